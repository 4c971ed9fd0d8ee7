"""Small tasks with goals, with sets, and with something that only a critic may see."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Sequence


class BitFlip(gymnasium.Env[Any, Any]):
    """Flip bits until they match the goal, within `bits` steps (Andrychowicz et al., 2017)."""

    def __init__(self, bits: int = 16) -> None:
        self.bits, self.action_space = bits, Discrete(bits)
        self.observation_space = Dict(
            {key: Box(0, 1, (bits,)) for key in ("observation", "achieved_goal", "desired_goal")}
        )

    def observe(self) -> dict[str, Any]:
        return {
            "observation": self.state.copy(),
            "achieved_goal": self.state.copy(),
            "desired_goal": self.goal.copy(),
        }

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        return -np.any(achieved_goal != desired_goal, axis=-1).astype(np.float32)

    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        return np.all(achieved_goal == desired_goal, axis=-1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.t, (self.state, self.goal) = (
            0,
            self.np_random.integers(2, size=(2, self.bits)).astype(np.float32),
        )
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.t, self.state[action] = self.t + 1, 1 - self.state[action]
        matches = bool((self.state == self.goal).all())
        return (
            self.observe(),
            matches - 1.0,
            matches,
            not matches and self.t == self.bits,
            {"is_success": matches},
        )


class Crowd(gymnasium.Env[Any, Any]):
    """Ten times, name the colour of the nearest of up to `most` things. The best is 10, and chance 3.33."""

    observation_space, action_space = Sequence(Box(0, 1, (4,)), stack=True), Discrete(3)

    def __init__(self, most: int = 12) -> None:
        self.most = most

    def show(self) -> Any:
        rng = self.np_random
        self.cue, count = int(rng.integers(3)), rng.integers(1, self.most + 1)
        distances = np.r_[rng.uniform(0, 0.3), rng.uniform(0.4, 1, count - 1)]
        colours = np.r_[self.cue, rng.integers(3, size=count - 1)]
        return rng.permutation(np.c_[distances, np.eye(3)[colours]]).astype(np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.t = 0
        return self.show(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, self.t = float(action == self.cue), self.t + 1
        return self.show(), reward, self.t == 10, False, {}


class Ferry(gymnasium.Env[Any, Any]):
    """Ten times, steer for the buoy. The tide pays or costs far more, and the helm cannot see it.

    `aim_sum` is the return without the tide: 10 at best, and 4.4 by chance.
    """

    observation_space = Dict(buoy=Box(-1, 1, (1,)), time=Box(0, 10, (1,)), tide=Box(-1, 1, (1,)))
    action_space = Box(-1, 1, (1,))

    def __init__(self, strength: float = 30.0) -> None:
        self.strength = strength

    def show(self) -> dict[str, Any]:
        self.buoy = self.np_random.uniform(-0.8, 0.8)
        values = {"buoy": self.buoy, "time": self.t, "tide": self.tide}
        return {key: np.array([value], np.float32) for key, value in values.items()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.t, self.tide = 0, self.np_random.uniform(-1, 1)
        return self.show(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        aim, self.t = max(0.0, 1 - abs(float(action[0]) - self.buoy)), self.t + 1
        return self.show(), aim + self.strength * self.tide, self.t == 10, False, {"aim": aim}
