"""Scaling of observations and rewards by their running statistics."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.compiler.structs import Doubles, Flags, Matrix, Struct, method
from rlrun.envs.base import Step
from rlrun.envs.hindsight import ACHIEVED, DESIRED, has_alike_goals
from rlrun.envs.layout import Layout
from rlrun.envs.multiagent import ABSENT
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.normaliser import LIMIT, InvariantNormaliser, Normaliser, RewardScale, update_statistics


class ObsNormaliser(Normaliser):
    """Standardises each number of an observation, before it is rounded to float32. Masks stay as they are."""

    stored, optional = {"sets": "of_sets"}, ("sets",)

    def __init__(self, layout: Layout) -> None:
        self.layout, self.names = (
            layout,
            tuple(name for name in layout.normalisable if name not in layout.sets),
        )
        # All the things in a set share one scale, so that their order does not matter.
        kind = InvariantNormaliser if isinstance(self, InvariantNormaliser) else Normaliser
        self.of_sets = [kind(layout.parts[name].shape[-1] - 1) for name in layout.sets] or None
        # Hindsight replay needs one scale for both goals, even if it starts from another agent's policy.
        self.pools_goals = isinstance(self, InvariantNormaliser) and has_alike_goals(layout)
        self.shape = (
            (*layout.frames, sum(layout.sizes(self.names).values())) if layout.named else layout.flat_shape
        )
        scaled = {name: layout.parts[name]._replace(dtype="float32") for name in layout.normalisable}
        self.scaled_layout = replace(layout, parts={**layout.parts, **scaled})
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
        if self.invariant and self.layout.players:  # the zero row of a player who has left does not count
            present = np.ones(obs.shape[:2], np.bool_) if step.fates is None else step.fates != ABSENT
            valid = valid[:, None] & present
        self.take_in(obs, valid)

    def take_in(self, obs: Array, valid: Array | None = None) -> None:
        for name, own in self._sets():
            slots = obs["obs"][name][slice(None) if valid is None else valid]
            own.update(np.ascontiguousarray(slots[slots[..., -1] > 0, :-1]))
        if self.pools_goals and DESIRED in self.names:
            for goal in ACHIEVED, DESIRED:  # each place sees both goals, so their statistics stay equal
                both = obs.copy()
                both["obs"][ACHIEVED] = both["obs"][DESIRED] = obs["obs"][goal]
                self.update(self.layout.flat(both, self.names), valid)
        elif self.names:
            self.update(self.layout.flat(obs, self.names), valid)

    def _sets(self) -> Iterator[tuple[str, Normaliser]]:
        return zip(self.layout.sets, self.of_sets or (), strict=True)

    def normalised(self, obs: Array) -> Array:
        layout = self.layout
        if not obs.dtype.names:
            return self.standardise(obs)
        scaled = obs.astype(self.scaled_layout.dtype)
        for name, own in self._sets():
            scaled["obs"][name][..., :-1] = own.standardise(np.ascontiguousarray(obs["obs"][name][..., :-1]))
        if self.names:
            flat = self.standardise(layout.flat(obs, self.names))
            for name, values in layout.split(flat, self.names).items() if layout.named else [("", flat)]:
                (scaled["obs"][name] if layout.named else scaled["obs"])[...] = values
        return scaled

    def on_tensors(self, obs: Obs) -> Obs:
        """Normalises as `normalised` does, but with PyTorch operations, for export."""
        shape = (3, self.ids, *self.shape) if self.ids else (3, *self.shape)
        scales = _scales(self).reshape(shape)
        if isinstance(obs, dict):  # it lacks the parts that only critics read
            parts = self.layout.split(scales, self.names)
            for name, own in self._sets():  # the flag stays as it is
                parts[name] = torch.cat([_scales(own), torch.tensor([[0.0], [1.0], [0.0]]).double()], 1)
            return {
                name: _standardised(obs[name], parts[name]) if name in parts else obs[name] for name in obs
            }
        return _standardised(obs, scales[:, obs[:, : self.ids].argmax(1)] if self.ids else scales)


class InvariantObsNormaliser(ObsNormaliser, InvariantNormaliser):
    pass


def _scales(normaliser: Normaliser) -> Tensor:
    return torch.tensor(np.array([normaliser.centre, normaliser.factor, normaliser.offset]))


def _standardised(values: Tensor, scales: Tensor) -> Tensor:
    centre, factor, offset = scales.unbind()
    return ((values.double() - centre) * factor + offset).float().clamp(-LIMIT, LIMIT)


class Outcome(NamedTuple):
    """A `Step` in the form that kernels take."""

    obs: Matrix
    reward: Doubles
    terminated: Flags
    truncated: Flags
    ended: Flags
    valid: Flags


class Normalisers(Struct, Component):
    """Updates a policy's running statistics of observations and returns, if it keeps any."""

    obs: Normaliser | None
    rewards: RewardScale
    flat_returns: Doubles
    gamma: float
    reward_clip: float

    stored = {"returns": "returns"}

    def __init__(
        self,
        obs: ObsNormaliser | None,
        rewards: RewardScale,
        returns: Array,
        gamma: float,
        clip: float | None,
    ) -> None:
        self.obs, self.rewards, self.gamma, self.reward_clip = obs, rewards, gamma, clip or np.inf
        self.returns = returns  # each running episode's discounted return so far
        self.flat_returns = returns.ravel()

    def update(self, obs: Array, step: Step) -> Step:
        """Updates the statistics, and returns the step with its rewards clipped.

        Rewards are scaled later, when the agent learns from them.
        """
        if isinstance(self.obs, ObsNormaliser):
            self.obs.observe(obs, step)
        reward = np.array(step.reward, np.float64).reshape(self.returns.size)  # kernels check no bounds
        return step._replace(
            reward=self.take_rewards(reward, step.ended, step.valid).reshape(self.returns.shape)
        )

    @method
    def update_on_rows(self, obs: Matrix, step: Outcome) -> Doubles:
        if self.obs is not None:
            update_statistics(self.obs, obs, step.valid)
        return self.take_rewards(step.reward, step.ended, step.valid)

    @method
    def take_rewards(self, rewards: Doubles, ended: Flags, valid: Flags) -> Doubles:
        """Returns the rewards clipped, and updates the statistics of returns.

        If each player has a reward, the rewards of one environment are adjacent.
        """
        clipped, returns, players = np.empty(len(rewards)), self.flat_returns, len(rewards) // len(ended)
        for i in range(len(rewards)):
            clipped[i] = min(max(rewards[i], -self.reward_clip), self.reward_clip)
        if self.rewards.returns is not None:
            # Rewards are scaled by the spread of discounted returns (Engstrom et al., 2020).
            counted = np.empty(len(rewards), np.bool_)
            for i in range(len(rewards)):
                returns[i], counted[i] = self.gamma * returns[i] + clipped[i], valid[i // players]
            update_statistics(self.rewards.returns, returns.reshape(len(returns), 1), counted)
            for i in range(len(rewards)):
                returns[i] = 0 if ended[i // players] else returns[i]
        return clipped

    def for_one_episode(self) -> Normalisers:
        """A twin that adds to the same statistics of returns, from episodes that no environment plays."""
        return Normalisers(None, self.rewards, np.zeros(1), self.gamma, self.reward_clip)

    @method
    def take_in_turn(self, rewards: Doubles, ended: Flags) -> None:
        """Takes the rewards of consecutive steps, and clips them in place."""
        valid = np.ones(1, np.bool_)
        for i in range(len(rewards)):
            rewards[i] = self.take_rewards(rewards[i : i + 1], ended[i : i + 1], valid)[0]

    def abandon_episodes(self) -> None:
        self.returns[:] = 0
