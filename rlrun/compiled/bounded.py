"""The compiled form of agents/bounded.py: a whole step of acting, and of learning, on plain observations."""

from collections.abc import Callable

import numpy as np

from rlrun.agents.bounded import ActionNoise, BoundedExploration
from rlrun.compiled.agent import Outcome
from rlrun.compiled.off_policy import ReplayLearner
from rlrun.compiler.streams import Noise, normals, uniforms
from rlrun.compiler.structs import Matrix, Struct, Vector, method

f32 = np.float32


class Explorer(Struct):
    draw: Callable[[Matrix], Matrix]  # the algorithm's own actions, from -1 to 1
    learner: ReplayLearner
    noise: Noise
    low: Vector
    high: Vector
    drift: Matrix  # an `ActionNoise`'s, or no rows
    kept: float  # of that, at each step
    sigma: float

    def __init__(
        self, exploration: BoundedExploration, draw: Callable[[Matrix], Matrix], learner: ReplayLearner
    ) -> None:
        self.draw, self.learner, self.noise = draw, learner, exploration.noise
        self.low, self.high = (np.array(bound, f32) for bound in exploration.policy.setup.bounds)
        self.drift = np.zeros((0, 0), f32)
        if isinstance(exploration, ActionNoise):
            self.drift = exploration.drift
            self.kept = exploration.kept
            self.sigma = exploration.settings.noise_sigma

    @method
    def act(self, obs: Matrix) -> Matrix:
        n, low, high = len(obs), self.low, self.high
        if self.learner.clock.steps < self.learner.settings.warmup_steps:
            actions, shares = np.empty((n, len(low)), f32), uniforms(self.noise, len(low))
            for i in range(n):
                for j in range(len(low)):
                    actions[i, j] = 2 * shares[i, j] - 1
        else:
            actions = self.draw(obs)
            if len(self.drift):
                self.add_noise(actions)
        for i in range(n):
            for j in range(len(low)):
                stretched = low[j] + (actions[i, j] + 1) / 2 * (high[j] - low[j])
                actions[i, j] = min(max(stretched, low[j]), high[j])
        return actions

    @method
    def add_noise(self, actions: Matrix) -> None:
        noise = normals(self.noise, actions.shape[1])
        for i in range(len(actions)):
            for j in range(actions.shape[1]):
                self.drift[i, j] = self.kept * self.drift[i, j] + self.sigma * noise[i, j]
                actions[i, j] = min(max(actions[i, j] + self.drift[i, j], -1), 1)

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        low, high, played = self.low, self.high, np.empty(actions.shape, f32)
        for i in range(len(obs)):
            for j in range(len(low)):
                played[i, j] = 2 * (actions[i, j] - low[j]) / (high[j] - low[j] or 1) - 1
                if len(self.drift) and (step.ended[i] or not step.valid[i]):
                    self.drift[i, j] = 0
        self.learner.observe(obs, played, step)
