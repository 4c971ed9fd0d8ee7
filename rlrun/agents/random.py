"""Uniformly random play: the floor that any learner should beat."""

import numpy as np

from rlrun.agents.base import Fixed, Policy
from rlrun.agents.explore.strategy import epsilon_greedy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise


class RandomPolicy(Policy):
    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        setup, choices = self.setup, self.setup.choices
        if setup.discrete and not setup.layout.mask:
            return (noise.uniform()[:, 0] * setup.action_size).astype(np.int64)
        scores = setup.allowed(np.zeros((len(obs), sum(choices))), obs)
        chosen = [
            epsilon_greedy(each, noise, 1.0) for each in np.split(scores, np.cumsum(choices), axis=1)[:-1]
        ]
        if setup.discrete:
            return chosen[0]
        low, high = (bound[len(choices) :] for bound in setup.bounds)
        if np.isfinite([low, high]).all():
            numbers = (low + noise.uniform(len(low)) * (high - low)).astype(np.float32)
        else:
            numbers = noise.normal(len(low)).clip(low, high)
        return np.column_stack([*chosen, numbers]).astype(np.float32)


class Random(Fixed):
    Policy = RandomPolicy
    actions = ("discrete", "bounded", "unbounded")
    takes_parts = True
