"""Uniformly random play: the floor that any learner should beat."""

import numpy as np

from rlrun.agents.base import Fixed, Policy
from rlrun.agents.explore.rule import epsilon_greedy
from rlrun.jit import Array
from rlrun.streams import Noise


class RandomPolicy(Policy):
    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        space, size = self.setup.action_space, self.setup.action_size
        if self.setup.mask:
            return epsilon_greedy(self.setup.allowed(np.zeros((len(obs), size)), obs), noise, 1.0)
        if self.setup.discrete:
            return (noise.uniform()[:, 0] * size).astype(np.int64)
        if not space.is_bounded():
            return noise.normal(size).clip(space.low, space.high)
        return (space.low + noise.uniform(size) * (space.high - space.low)).astype(np.float32)


class Random(Fixed):
    Policy = RandomPolicy
    actions = ("discrete", "bounded", "unbounded")
