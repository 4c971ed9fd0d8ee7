"""Acting and exploring, for the agents that learn continuous actions from replay.

Their actions lie in [-1, 1], and are stretched to the environment's bounds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Literal, cast

import numpy as np

from rlrun.agents.base import Component
from rlrun.agents.deep import DeepAgent, DeepPolicy
from rlrun.agents.off_policy import OffPolicySettings
from rlrun.attributes import to_numpy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.config.switches import Needs
from rlrun.config.types import Fraction, NonNegative
from rlrun.envs.base import Step
from rlrun.networks.lazy import Obs, Tensor, torch

OU_NOISE = Needs("agent.noise=ou", lambda own, _: own.noise == "ou")


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(OffPolicySettings):
    noise: Literal["gaussian", "ou"]
    noise_sigma: NonNegative
    noise_theta: Annotated[Fraction, OU_NOISE]


class BoundedPolicy(DeepPolicy):
    def actions(self, obs: Obs) -> Tensor:
        """The best actions, from -1 to 1."""
        raise NotImplementedError

    def mode(self, obs: Obs, mask: Tensor | None) -> Tensor:
        low, high = map(self.tensor, self.setup.bounds)
        return (low + (self.actions(obs) + 1) / 2 * (high - low)).clamp(low, high)

    def best(self, obs: Array) -> Array:
        """For acting: `actions`, on the environment's observations."""
        with torch.no_grad():
            return to_numpy(self.actions(self.inputs(obs)))

    def draw(self, obs: Array, noise: Noise) -> Array:
        """Actions with chance in them: here the best, with Gaussian noise."""
        best = self.best(obs)
        return best + cast(NoiseSettings, self.settings).noise_sigma * _normal_like(best, noise)

    def stretched(self, actions: Array) -> Array:
        low, high = self.setup.bounds
        return (low + (actions + 1) / 2 * (high - low)).clip(low, high)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return self.stretched(self.best(obs) if deterministic else self.draw(obs, noise))


class BoundedExploration(Component):
    """Uniformly random actions during the warm-up, and after it the policy's own draws."""

    def __init__(self, agent: DeepAgent, policy: BoundedPolicy, settings: OffPolicySettings) -> None:
        self.clock, self.noise, self.policy, self.settings = agent.clock, agent.noise, policy, settings
        self.chosen: Array = np.zeros((agent.setup.num_envs, *agent.setup.action_shape), np.float32)

    def explore(self, obs: Array) -> Array:
        return self.policy.draw(obs, self.noise)

    def act(self, obs: Array) -> Array:
        if self.clock.steps < self.settings.warmup_steps:
            uniform = 2 * self.noise.uniform(math.prod(self.chosen.shape[1:])) - 1
            self.chosen = uniform.astype(np.float32).reshape(self.chosen.shape)
        else:
            self.chosen = self.explore(obs)
        return self.policy.stretched(self.chosen)

    def observe(self, actions: Array, step: Step) -> Array:
        """Returns the actions played, from -1 to 1. A subclass may have played others than `chosen`."""
        if np.array_equal(actions, self.policy.stretched(self.chosen)):
            return self.chosen
        low, high = self.policy.setup.bounds
        return (2 * (actions - low) / np.where(high > low, high - low, 1) - 1).astype(np.float32)


class ActionNoise(BoundedExploration):
    """After the warm-up, the policy's best actions with noise added."""

    settings: NoiseSettings
    stored = {"drift": "drift"}

    def __init__(self, agent: DeepAgent, policy: BoundedPolicy, settings: OffPolicySettings) -> None:
        super().__init__(agent, policy, settings)
        self.drift = np.zeros_like(self.chosen)

    @property
    def kept(self) -> float:
        """Ornstein-Uhlenbeck noise keeps most of its last value; Gaussian noise keeps none."""
        return 1 - self.settings.noise_theta if self.settings.noise == "ou" else 0

    def before_noise(self, obs: Array) -> Array:
        return self.policy.best(obs)

    def explore(self, obs: Array) -> Array:
        actions = self.before_noise(obs)
        self.drift[:] = self.kept * self.drift + self.settings.noise_sigma * _normal_like(actions, self.noise)
        return (actions + self.drift).clip(-1, 1)

    def observe(self, actions: Array, step: Step) -> Array:
        self.drift[step.ended | ~step.valid] = 0
        return super().observe(actions, step)

    def abandon_episodes(self) -> None:
        self.drift[:] = 0


def _normal_like(actions: Array, noise: Noise) -> Array:
    return noise.normal(actions[0].size).reshape(actions.shape)
