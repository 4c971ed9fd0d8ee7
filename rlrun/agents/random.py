"""Uniformly random play: the floor that any learner should beat."""

import numpy as np

from rlrun.agents.base import Fixed, Policy
from rlrun.agents.explore.strategy import epsilon_greedy
from rlrun.jit import Array
from rlrun.streams import Noise


class RandomPolicy(Policy):
    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        size = self.setup.action_size
        if self.setup.layout.mask:
            return epsilon_greedy(self.setup.allowed(np.zeros((len(obs), size)), obs), noise, 1.0)
        if self.setup.discrete:
            return (noise.uniform()[:, 0] * size).astype(np.int64)
        low, high = self.setup.bounds
        if not np.isfinite([low, high]).all():
            return noise.normal(size).clip(low, high)
        return (low + noise.uniform(size) * (high - low)).astype(np.float32)


class Random(Fixed):
    Policy = RandomPolicy
    actions = ("discrete", "bounded", "unbounded")
