"""Scaling of observations and rewards by their running statistics."""

from __future__ import annotations

import math
from typing import Protocol

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout
from rlrun.networks.lazy import Obs, torch
from rlrun.networks.normaliser import LIMIT, Normaliser


class ObsNormaliser(Normaliser):
    """Standardises each number of an observation. Masks stay as they are."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.names = layout, layout.normalisable
        self.shape = (
            (*layout.frames, sum(layout.sizes(self.names).values())) if layout.named else layout.flat_shape
        )
        super().__init__(math.prod(self.shape))

    def update(self, batch: Array) -> None:
        super().update(self.layout.flat(batch, self.names))

    def normalised(self, obs: Array) -> Array:
        layout = self.layout
        scaled = self.standardise(layout.flat(obs, self.names))
        if layout.mask_in_rows:
            scaled[..., -layout.mask :] = obs[..., -layout.mask :]
        if not obs.dtype.names:
            return scaled
        obs = obs.copy()
        for name, values in layout.split(scaled, self.names).items() if layout.named else [("", scaled)]:
            (obs["obs"][name] if layout.named else obs["obs"])[...] = values
        return obs

    def on_tensors(self, obs: Obs) -> Obs:
        """The same in PyTorch's operations, for export."""
        mean, factor = (
            torch.tensor(values.reshape(self.shape), dtype=torch.float32)
            for values in (self.mean, (self.variance + 1e-8) ** -0.5)
        )
        if isinstance(obs, dict):
            means, factors = self.layout.split(mean, self.names), self.layout.split(factor, self.names)
            return obs | {key: ((obs[key] - means[key]) * factors[key]).clamp(-LIMIT, LIMIT) for key in means}
        scaled, flags = ((obs - mean) * factor).clamp(-LIMIT, LIMIT), self.layout.mask
        return (
            torch.cat([scaled[..., :-flags], obs[..., -flags:]], -1) if self.layout.mask_in_rows else scaled
        )


class RewardSettings(Protocol):
    @property
    def gamma(self) -> float: ...
    @property
    def reward_clip(self) -> float | None: ...


class Normalisers(Component):
    """Keeps a policy's running statistics up to date, where it has any."""

    stored = {"returns": "returns"}

    def __init__(
        self, obs: ObsNormaliser | None, reward: Normaliser | None, returns: Array, settings: RewardSettings
    ) -> None:
        self.obs, self.reward, self.settings = obs, reward, settings
        self.returns = returns  # discounted, of each running episode so far

    def update(self, obs: Array, step: Step) -> Step:
        """Returns the step with its rewards clipped. They are scaled later, when they are learned from."""
        if clip := self.settings.reward_clip:
            step = step._replace(reward=step.reward.clip(-clip, clip))
        if self.obs is not None:
            self.obs.update(obs[step.valid])
        if self.reward is not None:
            # Rewards are scaled so that discounted returns have unit variance (Engstrom et al., 2020).
            self.returns[:] = self.settings.gamma * self.returns + step.reward
            self.reward.update(self.returns[step.valid].ravel())
            self.returns[step.ended] = 0
        return step

    def scaled(self, reward: Array) -> Array:
        return reward if self.reward is None else self.reward.rescale(reward)

    def abandon_episodes(self) -> None:
        self.returns[:] = 0
