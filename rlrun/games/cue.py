"""The plainest test of memory: see a cue, wait, and then name it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Cue(gymnasium.Env[Any, Any]):
    """A memory task: the first observation is a one-hot cue, which the agent must name `delay` steps later.

    The observation's last entry is 1 when the answer is due. The right answer pays 1, so guessing gets 1 /
    `cues`. Earlier actions do nothing.
    """

    def __init__(self, delay: int = 20, cues: int = 2) -> None:
        if not (isinstance(delay, int) and isinstance(cues, int) and delay >= 1 and 2 <= cues <= 1000):
            raise TypeError("delay should be a whole number from 1, and cues one from 2 to 1,000")
        self.delay, self.cues = delay, cues
        self.observation_space, self.action_space = Box(0, 1, (cues + 1,)), Discrete(cues)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(self.cues)), 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        answered, self.steps = self.steps == self.delay, self.steps + 1
        return self._observe(), float(answered and action == self.cue), answered, False, {}

    def _observe(self) -> Any:
        obs = np.zeros(self.cues + 1, np.float32)
        obs[self.cue], obs[-1] = self.steps == 0, self.steps == self.delay
        return obs
