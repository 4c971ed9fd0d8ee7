"""Gymnasium's MountainCar with a sparse reward: 1 at the flag, and 0 until then."""

from typing import Any

from gymnasium.envs.classic_control import MountainCarEnv


class SparseMountainCar(MountainCarEnv):
    def step(self, action: Any) -> Any:
        obs, _, reached, truncated, info = super().step(action)
        return obs, float(reached), reached, truncated, info
