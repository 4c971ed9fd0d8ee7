"""Acting and exploration for the off-policy agents with continuous actions.

Their actions lie in [-1, 1], and are rescaled to the environment's bounds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np

from rlrun.agents.base import Component, Setup
from rlrun.agents.deep import DeepAgent
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array, copy_into, kernel
from rlrun.compiler.streams import Noise, normals, uniforms
from rlrun.compiler.structs import Flags, Matrix, Struct, Vector, method
from rlrun.config.switches import Needs
from rlrun.config.types import Fraction, NonNegative
from rlrun.envs.base import Step
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.recorded import Outputs

ANCHOR_SPREAD = 0.2  # an action this far from the starting policy's costs half of schedule.anchor
OU_NOISE = Needs("agent.noise=ou", lambda own, _: own.noise == "ou")


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(OffPolicySettings):
    noise: Literal["gaussian", "ou"]
    noise_sigma: NonNegative
    noise_theta: Annotated[Fraction, OU_NOISE]


@kernel
def stretched(actions: Matrix, low: Vector, high: Vector) -> Matrix:
    """Rescales actions from [-1, 1] to the bounds `low` and `high`."""
    result = np.empty(actions.shape, np.float32)
    for i in range(len(actions)):
        for j in range(len(low)):
            share = (actions[i, j] + np.float32(1)) / np.float32(2)
            result[i, j] = min(max(low[j] + share * (high[j] - low[j]), low[j]), high[j])
    return result


class BoundedPolicy(DeepPolicy):
    scratch: ClassVar[tuple[str, ...]] = ("low", "high")

    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        size = math.prod(setup.action_shape)  # with several players, their actions stand side by side
        self.low, self.high = (np.resize(bound, size).astype(np.float32) for bound in setup.bounds)
        self.predictions["best"] = Outputs(size)

    def actions(self, obs: Obs) -> Tensor:
        """The deterministic actions, in [-1, 1]."""
        raise NotImplementedError

    def best(self, obs: Obs, mask: None) -> Tensor:
        return self.actions(obs)

    def mode(self, obs: Obs, mask: Tensor | None) -> Tensor:
        low, high = map(self.tensor, self.setup.bounds)
        return (low + (self.actions(obs) + 1) / 2 * (high - low)).clamp(low, high)

    def as_replayed(self, actions: Array) -> Array:
        is_scaled = (self.low == -1) & (self.high == 1)
        span = np.where(self.high > self.low, self.high - self.low, 1)
        return np.where(is_scaled, actions, 2 * (actions - self.low) / span - 1)

    def distance_to(self, other: Self, obs: Obs, mask: Tensor | None) -> Tensor:
        with torch.no_grad():
            theirs = other.actions(obs)
        return (self.actions(obs) - theirs).square().sum(1).mean() / (2 * ANCHOR_SPREAD**2)

    def draw(self, normalised_obs: Array, noise: Noise) -> Array:
        """Samples stochastic actions. By default they are the deterministic ones plus Gaussian noise."""
        sigma = cast(NoiseSettings, self.settings).noise_sigma
        return self.predict("best", normalised_obs) + sigma * noise.normal(len(self.low))

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        obs = self.normalised(obs)
        actions = self.predict("best", obs) if deterministic else self.draw(obs, noise)
        return stretched(actions, self.low, self.high).reshape(len(obs), *self.setup.action_shape)


class BoundedExploration(Struct, Component):
    """Explores with uniformly random actions during the warm-up, then the policy's actions plus any noise."""

    clock: Clock
    noise: Noise
    warmup_steps: int
    low: Vector
    high: Vector
    chosen: Matrix  # the latest actions, from -1 to 1
    drift_rows: Matrix  # the current action noise; it has no rows with agent.noise=none
    kept: float  # Ornstein-Uhlenbeck noise keeps most of its last value; Gaussian noise keeps none
    sigma: float

    stored, optional = {"drift": "drift"}, ("drift",)

    def __init__(
        self, agent: DeepAgent, policy: BoundedPolicy, settings: Any, prediction: str = "best"
    ) -> None:
        self.clock, self.noise, self.policy, self.prediction = agent.clock, agent.noise, policy, prediction
        self.low, self.high, self.shape = policy.low, policy.high, (-1, *agent.setup.action_shape)
        self.warmup_steps, self.sigma = 0 if agent.anchor else settings.warmup_steps, settings.noise_sigma
        self.kept = 1 - settings.noise_theta if settings.noise == "ou" else 0
        self.chosen = np.zeros((agent.setup.num_envs, len(self.low)), np.float32)
        self.drift_rows = self.chosen[: 0 if settings.noise == "none" else None].copy()
        self.drift = None if settings.noise == "none" else self.drift_rows.reshape(self.shape)

    def act(self, obs: Array) -> Array:
        if self.clock.steps < self.warmup_steps:
            return self.at_random().reshape(self.shape)
        actions = self.policy.predict(self.prediction, self.policy.normalised(obs), self.noise)
        return self.around(np.ascontiguousarray(actions).reshape(self.chosen.shape)).reshape(self.shape)

    def observe(self, actions: Array, step: Step) -> Array:
        rows = np.ascontiguousarray(actions, np.float32).reshape(self.chosen.shape)
        return self.played(rows, step.ended, step.valid).reshape(self.shape)

    @method
    def at_random(self) -> Matrix:
        shares = uniforms(self.noise, len(self.low))
        for i in range(len(self.chosen)):
            for j in range(len(self.low)):
                self.chosen[i, j] = 2 * shares[i, j] - 1
        return stretched(self.chosen, self.low, self.high)

    @method
    def around(self, actions: Matrix) -> Matrix:
        drift, draws = self.drift_rows, normals(self.noise, len(self.low) if len(self.drift_rows) else 0)
        copy_into(self.chosen, actions)
        for i in range(len(drift)):
            for j in range(len(self.low)):
                drift[i, j] = self.kept * drift[i, j] + self.sigma * draws[i, j]
                self.chosen[i, j] = min(max(actions[i, j] + drift[i, j], -1), 1)
        return stretched(self.chosen, self.low, self.high)

    @method
    def played(self, actions: Matrix, ended: Flags, valid: Flags) -> Matrix:
        """Returns the actions that were played, rescaled to [-1, 1], and resets the noise of ended episodes.

        A subclass may have played other actions than `chosen`.
        """
        low, high, played = self.low, self.high, stretched(self.chosen, self.low, self.high)
        for i in range(len(played)):
            for j in range(len(low)):
                other = 2 * (actions[i, j] - low[j]) / (high[j] - low[j] or 1) - 1
                played[i, j] = self.chosen[i, j] if actions[i, j] == played[i, j] else other
                if len(self.drift_rows) and (ended[i] or not valid[i]):
                    self.drift_rows[i, j] = 0
        return played

    def abandon_episodes(self) -> None:
        self.drift_rows[:] = 0
