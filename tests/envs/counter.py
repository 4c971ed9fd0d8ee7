"""Small Gymnasium environments whose every step can be worked out by hand."""

import itertools

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import SyncVectorEnv


class Counter(gymnasium.Env):
    """Shows (episode, step), pays the step's number, and ends at step `ends_at`."""

    observation_space = Box(0, 1000, (2,), np.float32)
    action_space = Discrete(2)

    def __init__(self, ends_at=3, mode=None):  # `mode` is for its vector version, which gets the same options
        self.ends_at, self.episode = ends_at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.steps = self.episode + 1, 0
        return np.array([self.episode, 0], np.float32), {}

    def step(self, action):
        self.steps += 1
        obs = np.array([self.episode, self.steps], np.float32)
        return obs, self.steps, self.steps == self.ends_at, False, {"steps": self.steps, "note": "text"}


def counters(num_envs, mode, max_episode_steps, ends_at=3):
    def one():
        return gymnasium.wrappers.TimeLimit(Counter(ends_at), max_episode_steps)

    return SyncVectorEnv([one] * num_envs, autoreset_mode=mode)


class Walk(gymnasium.Env):
    """A random walk that actions push. If `wayward`, it draws on something that no seed reaches."""

    observation_space = Box(-1e6, 1e6, (1,), np.float64)
    outside = itertools.count()

    def __init__(self, action_space, wayward=False):
        self.action_space, self.wayward = action_space, wayward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.np_random.normal(size=1)
        return self.at, {}

    def step(self, action):
        self.at = self.at + np.sum(action) + self.np_random.normal() + self.wayward * next(self.outside)
        return self.at, 1.0, bool(self.np_random.random() < 0.1), False, {}


class Echo(gymnasium.Env):
    """Always shows `obs`, and keeps the actions that it is given."""

    def __init__(self, observation_space, obs, action_space):
        self.observation_space, self.obs, self.action_space = observation_space, obs, action_space
        self.taken = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.obs, {}

    def step(self, action):
        self.taken.append(action)
        return self.obs, 0.0, False, False, {}


gymnasium.register("adapters/Counter-v0", Counter, vector_entry_point=counters, max_episode_steps=100)
