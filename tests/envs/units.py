"""Environments in physical units, which refuse any action outside their spaces."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from tests.teams import Team

EPOCH = 1.7e9  # float32 rounds a time near this to 128 seconds


class Plant(gymnasium.Env):
    """It shows a clock that starts at `start`, and pays for heat near three quarters of `most`."""

    def __init__(self, start=EPOCH, most=4096.0, keyed=False, actions=None):
        self.start, self.most, self.keyed = start, most, keyed
        self.observation_space = clock = Box(-np.inf, np.inf, (1,), np.float64)
        self.action_space = heat = Box(0, most, (1,))
        if keyed:
            self.observation_space = Dict(clock=clock, level=Box(0, 9, (1,)), phase=Discrete(2, start=1))
            self.action_space = Dict(heat=heat, mode=Discrete(2), valve=Box(0, 10**6, (), np.int64))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def show(self):
        clock = np.array([self.start + self.time / 4])
        if self.keyed:
            return {"clock": clock, "level": np.float32([self.time]), "phase": 1}, {"action_mask": [0, 1]}
        return clock, {}

    def step(self, action):
        assert action in self.action_space, action
        self.time += 1
        heat, (obs, info) = action["heat"] if self.keyed else action, self.show()
        return obs, -abs(float(heat[0]) / self.most - 0.75), self.time == 5, False, info


class Plants(Team):
    """Each player has a plant, of a size of its own."""

    def __init__(self, start=EPOCH, actions=None):
        self.plants = {"a": Plant(start, 4096.0), "b": Plant(start, 2.0**-10)}
        self.sees = {name: plant.observation_space for name, plant in self.plants.items()}
        self.does = {name: plant.action_space for name, plant in self.plants.items()}

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {name: plant.reset()[0] for name, plant in self.plants.items()}, self.all({})

    def step(self, actions):
        results = [self.plants[name].step(actions[name]) for name in self.agents]
        parts = [dict(zip(self.agents, part, strict=True)) for part in zip(*results, strict=True)]
        self.agents = [] if results[0][2] else self.agents
        return parts
