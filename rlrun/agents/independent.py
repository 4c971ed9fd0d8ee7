"""Independent learners: any one-player agent, in a task with several players.

The agent treats each player as one more environment, and learns from that player's own rewards. All players
share its networks, whose input says which player is acting.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.agents.base import AGENT_STATE, Agent, Policy, Setup
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout, number_space
from rlrun.envs.multiagent import ABSENT, TERMINATED, TRUNCATED
from rlrun.networks.lazy import Tensor, torch


class PlayersNoise(Noise):
    """Noise with a row for each player. The players of one environment share its random stream."""

    def __init__(self, noise: Noise, players: int) -> None:
        self.streams, self.rows = noise.streams, noise.rows.repeat(players)


def with_ids(obs: Tensor) -> Tensor:
    """Puts a one-hot player id before each player's observation. Gives (batch x players, players + width)."""
    ids = torch.eye(obs.shape[1], device=obs.device).to(obs.dtype).expand(obs.shape[0], -1, -1)
    return torch.cat([ids, obs], 2).flatten(0, 1)


def _player_setup(setup: Setup[Any]) -> Setup[Any]:
    players, settings = len(setup.team.players), setup.settings
    space = number_space(players + setup.team.width, setup.team.dtype)
    return replace(
        setup,
        settings=settings.for_players(players) if isinstance(settings, DeepSettings) else settings,
        obs_space=space,
        layout=replace(
            Layout.of(space, setup.team.mask),
            segments=setup.layout.of_a_player(players).segments,
            ids=players,
        ),
        num_envs=setup.num_envs * players,
    )


def _by_player(actions: Array, obs: Array) -> Array:
    return np.reshape(actions, (*obs.shape[:2], *np.shape(actions)[1:]))


def _by_row(metrics: dict[str, Array], players: Sequence[str]) -> dict[str, Array]:
    """Regroups a team's metrics, named PLAYER/NAME, into an array for each NAME with a row a player."""
    rows: dict[str, Array] = {}
    for (place, player), (name, values) in itertools.product(enumerate(players), metrics.items()):
        if (own := name.removeprefix(f"{player}/")) != name:
            rows.setdefault(own, np.zeros(len(values) * len(players)))[place :: len(players)] = values
    return rows


class IndependentPolicy(Policy):
    stored = {"each": "player_policy"}

    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        assert setup.player_agent is not None
        self.player_policy = setup.player_agent.Policy(_player_setup(setup))

    @property
    def best_actions(self) -> Callable[[Tensor, Tensor | None], Tensor]:
        """The method that export needs. It exists only if the players' policy has one."""
        best = self.player_policy.best_actions  # type: ignore[attr-defined]
        return lambda obs, mask: best(with_ids(obs), None if mask is None else mask.flatten(0, 1)).unflatten(
            0, (-1, obs.shape[1])
        )

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        rows, noise = self.setup.team.rows_with_ids(obs), PlayersNoise(noise, obs.shape[1])
        return _by_player(self.player_policy.act(rows, noise, deterministic), obs)


class Independent(Agent):
    Policy = IndependentPolicy
    policy: IndependentPolicy
    stored, varying = AGENT_STATE | {"each": "player_agent"}, ("metrics",)

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        assert setup.player_agent is not None
        self.player_agent = setup.player_agent(_player_setup(setup), clock)
        self.policy.player_policy = self.player_agent.policy

    @functools.cached_property
    def _player(self) -> Any:
        return self.player_agent.step_kernels() or self.player_agent

    def record_tapes(self) -> None:
        self.player_agent.record_tapes()

    def act(self, obs: Array) -> Array:
        return _by_player(self._player.act(self.setup.team.rows_with_ids(obs)), obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        team = self.setup.team
        rows, next_rows = team.rows_with_ids(obs), team.rows_with_ids(step.obs)
        terminated, truncated, valid = (
            flags.repeat(len(team.players)) for flags in (step.terminated, step.truncated, step.valid)
        )
        if step.fates is not None:
            fates = step.fates.ravel()
            valid &= fates != ABSENT
            terminated = valid & (terminated | (fates == TERMINATED))
            truncated = valid & ~terminated & (truncated | (fates == TRUNCATED))
        masks, next_masks = map(self.setup.layout.masks, (rows, next_rows))
        if masks is not None and next_masks is not None:  # a player with no action to take is out of play
            valid &= masks.any(axis=1)
            terminated = valid & (terminated | ~next_masks.any(axis=1))
            truncated &= valid & ~terminated
        assert step.shares is not None
        ended, metrics = terminated | truncated, _by_row(step.metrics, team.players)
        own = Step(next_rows, step.shares.ravel(), terminated, truncated, ended, valid, metrics=metrics)
        if valid.any():
            self._player.observe(rows, actions.reshape(len(rows), *actions.shape[2:]), own)

    def run_pending_updates(self) -> None:
        self.player_agent.run_pending_updates()

    def abandon_episodes(self) -> None:
        self.player_agent.abandon_episodes()

    def replay_bytes(self) -> int:
        return self.player_agent.replay_bytes()

    def metrics(self) -> dict[str, float]:
        return self.player_agent.metrics()
