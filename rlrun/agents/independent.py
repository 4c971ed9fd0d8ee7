"""Independent learners: any one-player agent, in a task with several players.

The agent takes each player for one more environment, and learns from that player's own rewards. All share its
networks, which are told whose row they see.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.agents.base import Agent, Policy, Setup
from rlrun.agents.learner import LearnerSettings
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step, number_space
from rlrun.jit import Array
from rlrun.streams import Noise


class PlayersNoise(Noise):
    """A row for each player, all those of one environment drawing from its stream."""

    def __init__(self, noise: Noise, players: int) -> None:
        self.streams, self.rows = noise.streams, noise.rows.repeat(players)


def _for_each(setup: Setup) -> Setup:
    players, settings = len(setup.joint.players), setup.settings
    return replace(
        setup,
        settings=settings.for_players(players) if isinstance(settings, LearnerSettings) else settings,
        obs_space=number_space(players + setup.joint.width),
        num_envs=setup.num_envs * players,
    )


def _by_player(actions: Array, obs: Array) -> Array:
    return np.reshape(actions, (*obs.shape[:2], *np.shape(actions)[1:]))


class IndependentPolicy(Policy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.each = setup.each.Policy(_for_each(setup))

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        rows, noise = self.setup.joint.named_rows(obs), PlayersNoise(noise, obs.shape[1])
        return _by_player(self.each.act(rows, noise, deterministic), obs)


class Independent(Agent):
    Policy = IndependentPolicy

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.each: Any = setup.each(_for_each(setup), clock)
        self.policy.each = self.each.policy

    def act(self, obs: Array) -> Array:
        return _by_player(self.each.act(self.setup.joint.named_rows(obs)), obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        joint = self.setup.joint
        rows, next_rows = joint.named_rows(obs), joint.named_rows(step.obs)
        terminated, truncated, valid = (
            flags.repeat(len(joint.players)) for flags in (step.terminated, step.truncated, step.valid)
        )
        if joint.mask:  # a player with no action to take is out of play
            valid &= rows[:, -joint.mask :].any(axis=1)
            terminated = valid & (terminated | ~next_rows[:, -joint.mask :].any(axis=1))
            truncated &= valid & ~terminated
        own = Step(next_rows, step.shares.ravel(), terminated, truncated, terminated | truncated, valid)
        if valid.any():
            self.each.observe(rows, actions.reshape(len(rows), *actions.shape[2:]), own)

    def abandon_episodes(self) -> None:
        self.each.abandon_episodes()

    def replay_bytes(self) -> int:
        return self.each.replay_bytes()

    def metrics(self) -> dict[str, float]:
        return self.each.metrics()
