"""Exclusive or: the classic first test of a method that must grow a hidden node."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

CASES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)


class XOR(gymnasium.Env[Any, Any]):
    """The XOR task. An episode shows the four cases, and each pays 1 minus the answer's squared error."""

    observation_space, action_space = Box(0, 1, (2,)), Box(0, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.case = self.right = 0
        return CASES[0].copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        error = float(action[0]) - (self.case in (1, 2))
        self.case, self.right = self.case + 1, self.right + (abs(error) < 0.5)
        return CASES[self.case % 4].copy(), 1 - error**2, self.case == 4, False, {"right": self.right}
