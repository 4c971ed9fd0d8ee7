"""A ferry earns its speed at each of 20 steps, and burns the square of that speed as fuel.

With a limit of 5 on the fuel, the best that it can do is a steady speed of 0.5, for a return of 10.
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Ferry(gymnasium.Env):
    observation_space, action_space = Box(0, 20, (1,)), Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.float32([self.t]), {}

    def step(self, action):
        self.t, speed = self.t + 1, float(action[0])
        return np.float32([self.t]), speed, self.t == 20, False, {"fuel": speed**2}
