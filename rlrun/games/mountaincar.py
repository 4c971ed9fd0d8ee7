"""Gymnasium's MountainCar, with nothing to go by until the flag is reached."""

from typing import Any

from gymnasium.envs.classic_control import MountainCarEnv


class SparseMountainCar(MountainCarEnv):
    def step(self, action: Any) -> Any:
        obs, _, reached, truncated, info = super().step(action)
        return obs, float(reached), reached, truncated, info
