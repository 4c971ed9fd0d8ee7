"""What agents share that learn continuous actions from replay.

Their actions lie in [-1, 1], and are stretched to the environment's bounds.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.learner import NetworkPolicy
from rlrun.agents.off_policy import OffPolicyAgent, OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step
from rlrun.jit import Array
from rlrun.settings import Fraction, NonNegative
from rlrun.streams import Noise


class BoundedPolicy(NetworkPolicy):
    def stretched(self, actions: Array) -> Array:
        space = self.setup.action_space
        return (space.low + (actions + 1) / 2 * (space.high - space.low)).clip(space.low, space.high)

    def best(self, obs: Array) -> Array:
        """A deterministic actor's actions, from -1 to 1."""
        raise NotImplementedError

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        best = self.best(obs)
        if deterministic:
            return self.stretched(best)
        return self.stretched(best + self.setup.settings.noise_sigma * _normal_like(best, noise))


class BoundedAgent(OffPolicyAgent):
    actions = ("bounded",)

    def explore(self, obs: Array) -> Array:
        """Actions in [-1, 1]."""
        raise NotImplementedError

    def act(self, obs: Array) -> Array:
        if self.clock.steps < self.settings.warmup_steps:
            shape = self.setup.action_shape
            self._chosen = (
                (2 * self.noise.uniform(int(np.prod(shape))) - 1).astype(np.float32).reshape(-1, *shape)
            )
        else:
            self._chosen = self.explore(obs)
        return self.policy.stretched(self._chosen)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        super().observe(obs, self._chosen, step)


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(OffPolicySettings):
    noise: Literal["gaussian", "ou"]
    noise_sigma: NonNegative
    noise_theta: Fraction


class NoisyAgent(BoundedAgent):
    """Explores by adding noise to its policy's `best` actions."""

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.drift = np.zeros((setup.num_envs, *setup.action_shape), np.float32)

    def explore(self, obs: Array) -> Array:
        # Ornstein-Uhlenbeck noise keeps most of its last value; Gaussian noise keeps none.
        kept = 1 - self.settings.noise_theta if self.settings.noise == "ou" else 0
        best = self.policy.best(obs)
        self.drift = kept * self.drift + self.settings.noise_sigma * _normal_like(best, self.noise)
        return (best + self.drift).clip(-1, 1)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.drift[step.ended | ~step.valid] = 0
        super().observe(obs, actions, step)

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.drift[:] = 0


def _normal_like(actions: Array, noise: Noise) -> Array:
    return noise.normal(actions[0].size).reshape(actions.shape)
