"""Independent learners: any one-player agent, in a task with several players.

The agent treats each player as one more environment, and learns from that player's own rewards. All players
share its networks, whose input says which player is acting.

With a central critic, a player's observation also has the team's state, which only the critic reads. That is
the environment's own state, or else every player's observation.
"""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from rlrun.agents.base import AGENT_STATE, Agent, Policy, Setup
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.memory import Memory
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout, Part, number_space
from rlrun.envs.multiagent import ABSENT, TERMINATED, TRUNCATED, is_present
from rlrun.networks.lazy import Tensor, torch
from rlrun.networks.sequences import Recalled


class PlayersNoise(Noise):
    """Noise with a row for each player. The players of one environment share its random stream."""

    def __init__(self, noise: Noise, players: int) -> None:
        self.streams, self.rows = noise.streams, noise.rows.repeat(players)


def with_ids(obs: Tensor) -> Tensor:
    """Puts a one-hot player id before each player's observation. Gives (batch x players, players + width)."""
    ids = torch.eye(obs.shape[1], device=obs.device).to(obs.dtype).expand(obs.shape[0], -1, -1)
    return torch.cat([ids, obs], 2).flatten(0, 1)


def _state_width(setup: Setup[Any]) -> int:
    """How many numbers of a player's observation are for the critic only."""
    team = setup.team
    return (team.for_critic or len(team.players) * team.width) * _player_agent(setup).central_critic


def _player_agent(setup: Setup[Any]) -> type[Agent]:
    assert setup.player_agent is not None
    return setup.player_agent


def _player_segments(setup: Setup[Any]) -> tuple[Part, ...]:
    team, layout, players = setup.team, setup.layout, len(setup.team.players)
    if not (width := _state_width(setup)):
        return layout.of_a_player(players).segments
    rest = team.seen - sum(math.prod(part.shape) for part in layout.segments)
    state = (not team.for_critic and layout.of_a_player(rows=players).segments) or [Part((width,))]
    own = Part((players,)), *layout.segments, Part((rest,))
    return (*own, *(part._replace(critic_only=True) for part in state), Part((team.mask,)))


def _player_setup(setup: Setup[Any]) -> Setup[Any]:
    team, players, settings = setup.team, len(setup.team.players), setup.settings
    space = number_space(players + team.seen + _state_width(setup) + team.mask, team.dtype)
    return replace(
        setup,
        settings=settings.for_players(players) if isinstance(settings, DeepSettings) else settings,
        obs_space=space,
        layout=replace(Layout.of(space, team.mask), segments=_player_segments(setup), ids=players),
        num_envs=setup.num_envs * players,
    )


def _with_state(rows: Any, setup: Setup[Any], state: Array | None = None) -> Any:
    """Puts a state, or zeros for a policy that only acts, into players' rows that begin with their ids."""
    if not (width := _state_width(setup)):
        return rows
    own, mask = (
        rows[:, : len(setup.team.players) + setup.team.seen],
        rows[:, rows.shape[1] - setup.team.mask :],
    )
    if isinstance(rows, np.ndarray):
        return np.hstack([own, np.zeros((len(rows), width), rows.dtype) if state is None else state, mask])
    return torch.cat([own, rows.new_zeros(rows.shape[0], width), mask], 1)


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
        self.player_policy: Any = _player_agent(setup).Policy(_player_setup(setup))

    @property
    def best_actions(self) -> Callable[[Any, Tensor | None], Tensor]:
        """The method that export needs. It exists only if the players' policy has one."""
        best, players = self.player_policy.best_actions, len(self.setup.team.players)

        def best_actions(inputs: Any, mask: Tensor | None) -> Tensor:
            mask = None if mask is None else mask.flatten(0, 1)
            if not isinstance(inputs, Recalled):
                return best(_with_state(with_ids(inputs), self.setup), mask).unflatten(0, (-1, players))
            memory = inputs.memory.unflatten(1, (players, -1)).flatten(0, 1)
            own = Recalled(
                _with_state(with_ids(cast(Tensor, inputs.obs)), self.setup), memory, memory.clone()
            )
            actions = best(own, mask).unflatten(0, (-1, players))
            inputs.next_memory.copy_(own.next_memory.unflatten(0, (-1, players)).flatten(1))
            return actions

        return best_actions

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        rows = _with_state(self.setup.team.rows_with_ids(obs), self.setup)
        return _by_player(self.player_policy.act(rows, PlayersNoise(noise, obs.shape[1]), deterministic), obs)

    @property
    def memory(self) -> Memory | None:
        """The hidden states of a recurrent policy, with a row for each player of each episode."""
        return getattr(self.player_policy, "memory", None)

    def with_memory(self, rows: Array) -> Self:
        other = copy.copy(self)
        other.player_policy = self.player_policy.with_memory(
            rows.reshape(len(rows) * len(self.setup.team.players), -1)
        )
        return other


class Independent(Agent):
    Policy = IndependentPolicy
    policy: IndependentPolicy
    stored, varying = AGENT_STATE | {"each": "player_agent"}, ("metrics",)
    scratch = ("_player",)

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.player_agent = _player_agent(setup)(_player_setup(setup), clock)
        self.policy.player_policy = self.player_agent.policy

    @functools.cached_property
    def _player(self) -> Any:
        return self.player_agent.step_kernels() or self.player_agent

    def record_tapes(self) -> None:
        self.player_agent.record_tapes()

    def act(self, obs: Array) -> Array:
        return _by_player(self._player.act(self._rows(obs)), obs)

    def _rows(self, obs: Array) -> Array:
        team, rows = self.setup.team, self.setup.team.rows_with_ids(obs)
        if team.for_critic or not self.player_agent.central_critic:
            return rows
        players, normaliser = len(team.players), self.policy.player_policy.obs_normaliser
        seen_by_each = obs.repeat(players, axis=0)  # (environment and player, player, number)
        if normaliser and not (present := is_present(seen_by_each)).all():
            # The zeros of a player who has left would depend on the units. The mean stands for nothing.
            means = normaliser.mean.reshape(normaliser.players, -1)[:, players + team.seen :]
            means = np.resize(means[:, : players * team.width], seen_by_each.shape)
            seen_by_each[~present, : team.seen] = means[~present, : team.seen]
        return _with_state(rows, self.setup, seen_by_each.reshape(len(rows), -1))

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        team = self.setup.team
        rows, next_rows = self._rows(obs), self._rows(step.obs)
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
        if memory := self.policy.memory:  # as in evaluation, a player who is out of play goes on remembering
            goes_on = (step.valid & ~step.ended).repeat(len(team.players))
            memory.rows = np.where(goes_on[:, None], memory.next_rows, np.float32(0))

    def run_pending_updates(self) -> None:
        self.player_agent.run_pending_updates()

    def abandon_episodes(self) -> None:
        self.player_agent.abandon_episodes()

    def replay_bytes(self) -> int:
        return self.player_agent.replay_bytes()

    def metrics(self) -> dict[str, float]:
        return self.player_agent.metrics()
