"""Environments that go wrong after a while."""

from dataclasses import dataclass

import gymnasium
import numpy as np

import rlrun
from rlrun.games.catcher import Catcher
from tests.sweeps.faulty import Faulty


class Sour(Faulty):
    def step(self, action):
        obs, reward, *rest = super().step(action)
        if self.steps >= 300 and self.fault == "observation":
            obs = obs + np.nan
        return obs, np.inf if self.steps >= 300 and self.fault == "reward" else reward, *rest


def in_workers(num_envs, max_episode_steps, fault):
    def one():
        return gymnasium.wrappers.TimeLimit(Sour(fault), max_episode_steps)

    return gymnasium.vector.AsyncVectorEnv([one] * num_envs)


gymnasium.register("Sour-v0", Sour, max_episode_steps=5, disable_env_checker=True)
gymnasium.register("SourWorkers-v0", Sour, vector_entry_point=in_workers, max_episode_steps=5)


@rlrun.kernel
def _unlit(s, r, out):
    out[:] = np.nan


@dataclass(frozen=True)
class UnlitCatcher(Catcher):
    observe = staticmethod(_unlit)
