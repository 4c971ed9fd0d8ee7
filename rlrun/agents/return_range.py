"""The range of returns that C51's atoms span: from `v_min` to `v_max`, or else the range seen so far."""

import functools
import math
from typing import Annotated

import numpy as np
from numba import types

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.structs import Doubles, Flags, Indices, Struct, method
from rlrun.networks.normaliser import RewardScale

MARGIN = 1.25  # a better policy earns more than has been seen


class Support(Struct):
    """The returns of the first and the last atom, in the units of a batch's rewards."""

    v_min: float  # NaN if this end is taken from `seen`
    v_max: float
    is_typed_unscaled: bool  # whether v_min and v_max are in the environment's units
    seen: Doubles
    rewards: RewardScale

    @method
    def ends(self) -> tuple[float, float]:
        unit = self.rewards.unit()
        typed_unit = unit if self.is_typed_unscaled else 1.0
        low = self.seen[0] / unit if math.isnan(self.v_min) else self.v_min / typed_unit
        high = self.seen[1] / unit if math.isnan(self.v_max) else self.v_max / typed_unit
        if low < high:
            return low, high
        return (low, low + 1) if math.isnan(self.v_max) else (high - 1, high)  # the range is still empty

    @method
    def low(self) -> float:
        return self.ends()[0]

    @method
    def high(self) -> float:
        return self.ends()[1]


class ReturnRange(Struct, Component):
    """Tracks the lowest and the highest return in `ends`, in the environment's units.

    The range includes 0.
    """

    ends: Doubles
    running: Annotated[Array, types.float64[:, ::1]]
    ages: Indices
    gamma: float

    stored = {"running": "running", "ages": "ages"}

    def __init__(self, ends: Array, envs: int, gamma: float) -> None:
        self.ends, self.gamma = ends, gamma
        # The lowest and the highest discounted sum of each episode's latest rewards, over all starting steps.
        self.running, self.ages = np.zeros((2, envs)), np.zeros(envs, np.int64)

    @method
    def update(self, reward: Doubles, truncated: Flags, ended: Flags, valid: Flags) -> None:
        gamma, running, ends = self.gamma, self.running, self.ends
        for env in range(len(self.ages)):
            paid = reward[env] if valid[env] else 0.0
            worst, best = gamma * min(running[0, env], 0.0) + paid, gamma * max(running[1, env], 0.0) + paid
            age = self.ages[env] + valid[env]
            # Values bootstrap through a time limit, as if the rewards so far went on for ever.
            share = 1 - gamma ** float(age) if truncated[env] and gamma < 1 else 1.0
            ends[0], ends[1] = min(ends[0], MARGIN * worst / share), max(ends[1], MARGIN * best / share)
            if ended[env]:
                worst, best, age = 0.0, 0.0, 0
            running[0, env], running[1, env], self.ages[env] = worst, best, age

    def take_in(self, rewards: Doubles, ended: Flags, truncated: Flags) -> None:
        """Widens the range to hold the returns of whole episodes that no environment plays."""
        _update_in_turn(self._for_one_episode, rewards, ended, truncated)

    @functools.cached_property
    def _for_one_episode(self) -> "ReturnRange":
        return ReturnRange(self.ends, 1, self.gamma)

    def abandon_episodes(self) -> None:
        self.running[:] = self.ages[:] = 0


@kernel
def _update_in_turn(returns: ReturnRange, rewards: Doubles, ended: Flags, truncated: Flags) -> None:
    valid = np.ones(1, np.bool_)
    for i in range(len(rewards)):
        returns.update(rewards[i : i + 1], truncated[i : i + 1], ended[i : i + 1], valid)
