"""Scaling of observations and rewards by their running statistics."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout
from rlrun.envs.multiagent import ABSENT
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.normaliser import LIMIT, InvariantNormaliser, Normaliser, reward_unit


class ObsNormaliser(Normaliser):
    """Standardises each number of an observation, before it is rounded to float32. Masks stay as they are."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.names = layout, layout.normalisable
        self.shape = (
            (*layout.frames, sum(layout.sizes(self.names).values())) if layout.named else layout.flat_shape
        )
        scaled = {name: layout.parts[name]._replace(dtype="float32") for name in self.names}
        self.dtype = replace(layout, parts={**layout.parts, **scaled}).dtype
        kept = np.zeros(self.shape, np.bool_)
        if layout.mask_in_rows:
            kept[..., -layout.mask :] = True
        if not isinstance(self, InvariantNormaliser):
            super().__init__(kept.size, kept=kept)
            return
        if layout.segments:  # a player's images are scaled already
            images = np.concatenate(
                [
                    np.full(math.prod(part.shape), part.spatial and not part.has_units)
                    for part in layout.segments
                ]
            )
            kept[..., : len(images)] |= images
        kept[..., : layout.ids] = True
        # Each player may have units of its own, and its row may be padded where another's holds numbers.
        rows = self.shape[0] if layout.players else 1
        super().__init__(kept.size // rows, layout.ids or rows, layout.ids, kept)

    def observe(self, obs: Array, step: Step) -> None:
        valid = step.valid
        if self.invariant and self.layout.players:  # the blank row of a player who has left is no observation
            present = np.ones(obs.shape[:2], np.bool_) if step.fates is None else step.fates != ABSENT
            valid = valid[:, None] & present
        self.update(self.layout.flat(obs, self.names), valid)

    def normalised(self, obs: Array) -> Array:
        layout = self.layout
        scaled = self.standardise(layout.flat(obs, self.names))
        if not obs.dtype.names:
            return scaled
        obs = obs.astype(self.dtype)
        for name, values in layout.split(scaled, self.names).items() if layout.named else [("", scaled)]:
            (obs["obs"][name] if layout.named else obs["obs"])[...] = values
        return obs

    def on_tensors(self, obs: Obs) -> Obs:
        """`normalised` in PyTorch's operations, for export."""
        shape = (3, self.ids, *self.shape) if self.ids else (3, *self.shape)
        scales = torch.tensor(np.reshape([self.centre, self.factor, self.offset], shape))
        if isinstance(obs, dict):
            parts = self.layout.split(scales, self.names)
            return obs | {name: _standardised(obs[name], part) for name, part in parts.items()}
        return _standardised(obs, scales[:, obs[:, : self.ids].argmax(1)] if self.ids else scales)


class InvariantObsNormaliser(ObsNormaliser, InvariantNormaliser):
    pass


def _standardised(values: Tensor, scales: Tensor) -> Tensor:
    centre, factor, offset = scales.unbind()
    return ((values.double() - centre) * factor + offset).float().clamp(-LIMIT, LIMIT)


class RewardSettings(Protocol):
    @property
    def gamma(self) -> float: ...

    @property
    def reward_clip(self) -> float | None: ...

    @property
    def return_spread(self) -> float: ...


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
            self.obs.observe(obs, step)
        if self.reward is not None:
            # Rewards are scaled by the spread of discounted returns (Engstrom et al., 2020).
            self.returns[:] = self.settings.gamma * self.returns + step.reward
            self.reward.update(self.returns[step.valid])
            self.returns[step.ended] = 0
        return step

    def scaled(self, reward: Array) -> Array:
        if self.reward is None:
            return reward
        scaled = reward / reward_unit(self.reward, self.settings.return_spread)
        return scaled if self.reward.invariant else scaled.clip(-LIMIT, LIMIT)

    # An on-policy agent keeps `to_keep(reward)`, and divides by `kept_unit` when it learns. An invariant
    # scale widens at a rare large reward, which must not then count for less than the small ones before it.

    def to_keep(self, reward: Array) -> Array:
        return reward if self.reward and self.reward.invariant else self.scaled(reward)

    @property
    def kept_unit(self) -> float:
        returns = self.reward
        return reward_unit(returns, self.settings.return_spread) if returns and returns.invariant else 1.0

    def abandon_episodes(self) -> None:
        self.returns[:] = 0
