"""Environments and wrappers with a planted mistake, for the benchmark of findings."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

Env = gymnasium.Env[Any, Any]


class DropsReward(gymnasium.RewardWrapper[Any, Any]):
    def reward(self, reward: Any) -> float:
        return 0.0


class DropsAction(gymnasium.ActionWrapper[Any, Any, Any]):
    def action(self, action: Any) -> Any:
        return 0 * action


class FreezesObservation(gymnasium.ObservationWrapper[Any, Any, Any]):
    def observation(self, observation: Any) -> Any:
        return np.ones_like(observation)


class PaysAtTheEnd(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, **kwargs: Any) -> Any:
        self.owed = 0.0
        return super().reset(**kwargs)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = super().step(action)
        self.owed += float(reward)
        return obs, self.owed * (terminated or truncated), terminated, truncated, info


class Turnstiles(Env):
    """Six turnstiles that look alike open in turn to a push and to a pull. Any fixed choice gets stuck."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.t = self.passed = 0
        return np.ones(1, np.float32), {}

    def step(self, action: Any) -> Any:
        self.t, self.passed = self.t + 1, self.passed + int(action == self.passed % 2)
        return np.ones(1, np.float32), -1.0, self.passed == 6, self.passed < 6 and self.t == 60, {}


class Crane(Env):
    """Hold a load at the height shown. Too hard a pull drops it, which costs `fine` and ends the shift."""

    observation_space, action_space = Box(-0.4, 0.4, (1,)), Box(-1, 1, (1,))

    def __init__(self, fine: float = 1.0) -> None:
        self.fine = fine

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.t, self.height = 0, self.np_random.uniform(-0.4, 0.4)
        return np.float32([self.height]), {}

    def step(self, action: Any) -> Any:
        self.t, dropped = self.t + 1, bool(abs(action[0]) > 0.6)
        reward = -self.fine if dropped else -abs(float(action[0]) - self.height)
        return np.float32([self.height]), reward, dropped, self.t == 30 and not dropped, {}
