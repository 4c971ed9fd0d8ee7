"""Environments, controllers and agents for the tests of findings."""

import os
from pathlib import Path

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from gymnasium.vector import SyncVectorEnv

import rlrun
from tests.outside import Cued
from tests.teams import Match

BRIEF = "tracking.video_frames=0 checkpoint.every=0 threads=1 device=cpu"


def on(name, more=""):
    return f"env=gym env.factory=tests.diagnosis.cases:{name} {BRIEF} {more}".split()


class Pays(Cued):
    """Ten steps that each pay `pay`, whatever is done."""

    def __init__(self, pay=1.0):
        self.amount = pay

    def pay(self, action):
        return self.amount


class Tallied(Cued):
    """Its episodes have 5 to 14 steps. Each step adds a byte to the file that TALLY names."""

    def reset(self, **kwargs):
        first = super().reset(**kwargs)
        self.steps = int(self.np_random.integers(-4, 6))
        return first

    def step(self, action):
        with Path(os.environ["TALLY"]).open("ab") as file:
            file.write(b".")
        return super().step(action)


class Fragile(Cued):
    """Breaks at a wrong action, but only after more steps than the look before a run takes."""

    is_armed = False

    def pay(self, action):
        assert action == self.cue or not Fragile.is_armed, "the gearbox is gone"
        return super().pay(action)


class Endless(Cued):
    def step(self, action):
        return *super().step(action)[:2], False, False, {}


class Timed(Endless):
    def step(self, action):
        return *super().step(action)[:3], self.steps == 10, {}


class Costly(Cued):
    """`info` has the action as `cost/fuel`, and on the fourth step alone, a `bump`."""

    def step(self, action):
        *rest, _ = super().step(action)
        return *rest, {"cost": {"fuel": float(action)}} | ({"bump": 2} if self.steps == 4 else {})


gymnasium.register(
    "Costly-v0", Costly, vector_entry_point=lambda num_envs, **_: SyncVectorEnv([Costly] * num_envs)
)


class CostlyTeam(Match):
    def step(self, actions):
        *rest, _ = super().step(actions)
        return *rest, {name: {"cost": {"fuel": float(action)}} for name, action in actions.items()}


class Auditor(rlrun.Agent):
    """Keeps each step that it is given, with the actions."""

    class Policy(rlrun.Policy):
        def act(self, obs, noise, deterministic):
            return (3 * noise.uniform()[:, 0]).astype(int)

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.seen = []

    def observe(self, obs, actions, step):
        self.seen.append((actions, step))


class Plant(gymnasium.Env):
    """Its spaces have every kind of part. It pays 1 for the action that `operator` gives."""

    observation_space = Dict(
        level=Box(0, 1e9, (2,), np.float64), mode=Discrete(3, start=5), dials=Tuple([MultiDiscrete([2, 4])])
    )
    action_space = Dict(gear=Discrete(3, start=-1), flow=Box(15, 30, (1,)), valves=MultiDiscrete([2, 4]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def show(self):
        level, (mode, *dials) = 1e9 * self.np_random.random(2), self.np_random.integers([3, 2, 4])
        self.obs = {"level": level, "mode": mode + 5, "dials": (np.array(dials),)}
        return self.obs

    def step(self, action):
        wanted, self.steps = operator(self.obs), self.steps + 1
        reward = all(np.abs(action[key] - wanted[key]).max() < 1e-4 for key in wanted)
        return self.show(), float(reward), self.steps == 10, False, {}


def operator(obs):
    """The flow is in digits that float32 would lose."""
    return {"gear": obs["mode"] - 6, "flow": 15 + obs["level"][0] % 15, "valves": obs["dials"][0]}


def follow(obs):
    return obs.argmax()


def lowest_allowed(obs, mask):
    return mask.argmax()


def always_first(obs):
    return 0


def always_second(obs):
    return 1


def too_high(obs):
    return 3


def in_between(obs):
    return 0.5


def nothing(obs):
    pass


class Counter:
    """Is right only if it is called for one episode's ten steps in turn."""

    calls = 0

    def act(self, obs):
        self.calls += 1
        return obs.argmax() if obs.max() == (self.calls - 1) % 10 + 1 else (obs.argmax() + 1) % 3


counter = Counter()


class Counting(Cued):
    observation_space = Box(0, 11, (3,))

    def observe(self):
        return super().observe() * (self.steps + 1)


class Sound(rlrun.DQN):
    pass


class NeverEnds(rlrun.DQN):
    def loss(self, batch):
        return super().loss(batch._replace(discount=torch.full_like(batch.discount, 0.99)))


class OutOfStep(rlrun.DQN):
    def loss(self, batch):
        return super().loss(batch._replace(obs=batch.obs.flip(0)))


class Backwards(rlrun.PPO):
    def loss(self, batch):
        return super().loss(batch._replace(advantage=-batch.advantage))


class Myopic(rlrun.DQN):
    def loss(self, batch):
        return super().loss(batch._replace(discount=0 * batch.discount))


class Script(rlrun.Agent):
    class Policy(rlrun.Policy):
        def __init__(self, setup):
            super().__init__(setup)
            self.choice = 0

        def act(self, obs, noise, deterministic):
            return np.full(len(obs), self.choice)

    def observe(self, obs, actions, step):
        pass


class Blind(rlrun.Agent):
    """A bandit, with one value for each action."""

    class Policy(rlrun.Policy):
        def __init__(self, setup):
            super().__init__(setup)
            self.values = np.zeros(setup.action_size)

        def act(self, obs, noise, deterministic):
            at_random = (len(self.values) * noise.uniform()[:, 0]).astype(int)
            return np.full(len(obs), self.values.argmax()) if deterministic else at_random

    def observe(self, obs, actions, step):
        np.add.at(self.policy.values, actions, 0.05 * (step.reward - self.policy.values[actions]))
