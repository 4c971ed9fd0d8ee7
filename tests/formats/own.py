"""A user's environments and agent, which stored runs name. What they do must never change."""

import collections
from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Sequence

import rlrun


class Cued(gymnasium.Env):
    """Shows one of three cues, and pays for the action that goes with it, for five steps."""

    observation_space, action_space = Box(0, 1, (3,)), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.cue = 0, int(self.np_random.integers(3))
        return self.show(), self.info()

    def step(self, action):
        assert action in self.action_space
        reward = self.pay(action)
        self.time, self.cue = self.time + 1, int(self.np_random.integers(3))
        return self.show(), reward, self.time == 5, False, self.info()

    def pay(self, action):
        return float(action == self.cue)

    def show(self):
        return np.eye(3, dtype=np.float32)[self.cue]

    def info(self):
        return {}


class Knobs(Cued):
    action_space = MultiDiscrete([3, 2], start=[-1, 0])

    def pay(self, action):
        return float(action[0] == self.cue - 1) + float(action[1] == self.cue % 2)


class Keyed(Cued):
    observation_space = Dict(cue=Discrete(3), camera=Box(0, 255, (2, 2), np.uint8), time=Box(0, 1, (1,)))

    def show(self):
        camera = np.uint8([[self.cue, 1], [2, self.time]])
        return {"cue": self.cue, "camera": camera, "time": np.float32([self.time / 5])}


class Board(Cued):
    observation_space = Box(0, 1, (3, 3), np.uint8)

    def show(self):
        return np.diag(super().show()).astype(np.uint8)


class Masked(Cued):
    """It puts up with a masked action, which earns nothing."""

    def info(self):
        return {"action_mask": np.int8(np.arange(3) != (self.cue + 1) % 3)}


class Numbered(Cued):
    observation_space = Discrete(1001)

    def show(self):
        return 500 * self.cue


class Things(Cued):
    observation_space = Sequence(Box(0, 1, (1,)))

    def show(self):
        return (np.float32([self.time / 5]),) * self.cue


class Goals(Cued):
    observation_space = Dict(
        {name: Box(0, 2, (1,)) for name in ("observation", "achieved_goal", "desired_goal")}
    )
    chosen = 0

    def reset(self, **arguments):
        self.chosen = 0
        return super().reset(**arguments)

    def step(self, action):
        self.chosen, goal = action, self.cue
        _, reward, ended, *rest = super().step(action)
        self.cue = goal
        return self.show(), reward, False, ended, rest[1]

    def show(self):
        values = {"observation": self.time / 5, "achieved_goal": self.chosen, "desired_goal": self.cue}
        return {name: np.float32([value]) for name, value in values.items()}

    def compute_reward(self, achieved, desired, info):
        return (achieved == desired).all(-1).astype(float)


for each in Knobs, Keyed, Board, Masked, Numbered, Things, Goals:
    gymnasium.register(f"Stored{each.__name__}-v0", each)


class Scores(rlrun.Policy):
    def __init__(self, setup):
        super().__init__(setup)
        self.weights = np.zeros((setup.obs_space.low.size, setup.action_size))

    def act(self, obs, noise, deterministic):
        scores = obs.reshape(len(obs), -1) @ self.weights
        if not deterministic:
            scores = scores + noise.normal(self.setup.action_size)
        return self.setup.allowed(scores, obs).argmax(axis=1)


class Averaging(rlrun.Agent):
    """Moves each action's score toward its reward, with one of each kind of attribute that is saved."""

    @dataclass
    class Settings:
        lr: float = 0.01

    Policy, masks, scratch = Scores, True, ("latest",)

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.rng = np.random.default_rng(setup.seed_for("jitter"))
        self.recent, self.counts = collections.deque([0.0], 4), {}

    def observe(self, obs, actions, step):
        self.latest = step
        for i in np.flatnonzero(step.valid):
            row, weights = obs[i].ravel(), self.policy.weights[:, actions[i]]
            self.counts[int(actions[i])] = count = self.counts.get(int(actions[i]), 0) + 1
            error = step.reward[i] - np.mean(self.recent) - row @ weights + self.rng.normal() / count
            weights += self.settings.lr * error * row
            self.recent.append(float(step.reward[i]))
            self.record(loss=error**2)
            self.clock.updates += 1
