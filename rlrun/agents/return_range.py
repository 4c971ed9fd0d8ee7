"""Finds the range of discounted returns, for a distribution that is given no `v_min` or `v_max`."""

import numpy as np

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step

MARGIN = 1.25  # a better policy earns more than has been seen


class ReturnRange(Component):
    """Widens `ends`, the lowest and the highest return, in the environment's units. They always hold 0."""

    stored = {"running": "running", "ages": "ages"}

    def __init__(self, ends: Array, envs: int, gamma: float) -> None:
        self.ends, self.gamma = ends, gamma
        # The worst and the best discounted sum of the latest rewards, from any step of each episode on.
        self.running, self.ages = np.zeros((2, envs)), np.zeros(envs, np.int64)

    def update(self, step: Step) -> None:
        worst, best = self.running
        self.running[:] = self.gamma * np.stack([worst.clip(max=0), best.clip(min=0)])
        self.running += np.where(step.valid, step.reward, 0)
        self.ages += step.valid
        # Values bootstrap through a time limit, as if the rewards so far went on for ever.
        share = np.where(step.truncated & (self.gamma < 1), 1 - self.gamma**self.ages, 1)
        worst, best = MARGIN * self.running / share
        self.ends[:] = min(self.ends[0], worst.min()), max(self.ends[1], best.max())
        self.running[:, step.ended] = self.ages[step.ended] = 0

    def abandon_episodes(self) -> None:
        self.running[:] = self.ages[:] = 0
