"""Environments with goals, each with one of the habits that hindsight replay has to deal with."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Walk(gymnasium.Env):
    """Step along a line from 0. A step costs its distance from the goal, plus the toll in its `info`."""

    observation_space = Dict(
        {key: Box(-99, 99, (1,)) for key in ("observation", "achieved_goal", "desired_goal")}
    )

    def __init__(self, goal=None, steps=6, wall=99, actions="discrete", toll=0.0, pay=1.0):
        self.fixed_goal, self.steps, self.wall, self.toll, self.pay = goal, steps, wall, toll, pay
        self.action_space = Discrete(2) if actions == "discrete" else Box(-1, 1, (1,))
        self.info = {"toll": np.zeros(2)}  # which each step writes over

    def observe(self):
        values = {"observation": self.t, "achieved_goal": self.place, "desired_goal": self.goal}
        return {key: np.float32([value]) for key, value in values.items()}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -self.pay * abs(achieved_goal[0] - desired_goal[0]) - info["toll"][0]

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return bool(np.all(achieved_goal == desired_goal))  # for a batch too, this gives one flag

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.place, self.goal = 0, 0, self.fixed_goal or self.np_random.integers(2, 5)
        return self.observe(), {}

    def step(self, action):
        self.t, self.place = self.t + 1, self.place + (1 if np.sum(action) > 0 else -1)
        self.info["toll"][:], obs = self.toll * self.t, self.observe()
        arguments = obs["achieved_goal"], obs["desired_goal"], self.info
        crashed, reached = self.place == self.wall, self.place == self.goal
        reward = self.compute_reward(*arguments) - 100 * crashed
        return obs, reward, crashed or reached, self.t == self.steps, self.info | {"is_success": reached}


class NoEnding(Walk):
    compute_terminated = property()


class NoReward(NoEnding):
    def step(self, action):
        return self.observe(), -1.0, False, True, {}

    compute_reward = property()


class DeafToGoals(NoEnding):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return -1.0 - info["toll"][0]


class Rare(Walk):
    """Pays only at the goal, and says `is_success` only there."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.pay * np.all(achieved_goal == desired_goal, axis=-1)

    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, info if info["is_success"] else {}


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class LatePrize(gymnasium.Wrapper):
    """Adds a prize at the goal, but only after its first 100 steps."""

    steps = 0

    def step(self, action):
        obs, reward, *rest, info = self.env.step(action)
        self.steps += 1
        return obs, reward + 10 * (info["is_success"] and self.steps > 100), *rest, info
