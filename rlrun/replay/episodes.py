"""Whole episodes with their discounted returns, for Monte Carlo learners."""

import numpy as np

from rlrun.compiler.jit import Array, kernel
from rlrun.replay.uniform import Column
from rlrun.state import Stateful


@kernel
def discounted_returns(rewards: Array, gamma: float, last_value: float) -> Array:
    returns, later = np.empty(len(rewards), np.float32), last_value
    for t in range(len(rewards) - 1, -1, -1):
        returns[t] = later = rewards[t] + gamma * later
    return returns


class Episodes(Stateful):
    stored = {
        "running": "running",
        "lengths": "lengths",
        "finished": "finished",
        "finished_steps": "finished_steps",
    }
    varying = ("running", "finished")

    def __init__(self, envs: int, obs: Column, action: Column) -> None:
        # Each environment's running episode: observations, actions and rewards. These grow as needed.
        self.running = [
            np.zeros((envs, 64, *column.shape), column.dtype) for column in (obs, action, Column())
        ]
        self.lengths = np.zeros(envs, np.int64)
        self.finished: list[tuple[Array, Array, Array]] = []
        self.finished_steps = 0

    def add(self, obs: Array, action: Array, reward: Array, valid: Array) -> None:
        if self.lengths.max() == self.running[0].shape[1]:
            self.running = [np.concatenate([part, np.zeros_like(part)], axis=1) for part in self.running]
        envs = np.arange(len(obs))
        for part, values in zip(self.running, (obs, action, reward), strict=True):
            part[envs, self.lengths] = values
        self.lengths += valid

    def finish(self, env: int, gamma: float, last_value: float) -> None:
        obs, actions, rewards = (part[env, : self.lengths[env]].copy() for part in self.running)
        self.finished.append((obs, actions, discounted_returns(rewards, gamma, last_value)))
        self.finished_steps += len(obs)
        self.lengths[env] = 0

    def drain(self) -> list[Array]:
        """The observations, actions and returns of the episodes finished since the last call."""
        finished, self.finished, self.finished_steps = self.finished, [], 0
        return [np.concatenate(column) for column in zip(*finished, strict=True)]
