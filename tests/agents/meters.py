"""One task in any units: follow a meter. Every copy notes the actions that it is given, in plain units."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv

PLAYED = []
SHAPES = {"vector": (4,), "dict": (4,), "window": (5, 5, 1), "map": (28, 28, 1)}


class Meter(gymnasium.Env):
    """A number x is shown as shift + x times its own scale. One is constant, and one is a rare flag."""

    def __init__(self, form="vector", choices=True, scales=(1, 1), shift=0, reach=1, middle=0, pay=1):
        self.form, self.choices, self.reach, self.middle, self.pay = form, choices, reach, middle, pay
        self.scales = np.resize(np.array(scales, float), SHAPES[form])
        self.origin, self.dtype = shift * self.scales, np.float64 if shift > 1000 else np.float32
        box = Box(-np.inf, np.inf, SHAPES[form], self.dtype)
        self.observation_space = Dict(meter=box, mode=Discrete(3)) if form == "dict" else box
        ends = (reach * (middle + end) for end in (-1.0, 1.0))
        self.action_space = Discrete(3) if choices else Box(*ends, (1,), np.float64)

    def show(self):
        plain = self.np_random.uniform(-1, 1, self.scales.shape)
        plain.flat[2:4] = 0.5, self.np_random.random() < 0.05
        self.wanted, obs = plain.flat[0], (self.origin + plain * self.scales).astype(self.dtype)
        return {"meter": obs, "mode": int(self.np_random.integers(3))} if self.form == "dict" else obs

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.show(), {}

    def step(self, action):
        PLAYED.append(plain := action - 1 if self.choices else action[0] / self.reach - self.middle)
        reward, self.t = self.pay * (0.5 - abs(plain - self.wanted)), self.t + 1
        ends = self.np_random.random() < 0.05
        return self.show(), reward, ends, self.t == 7 and not ends, {}


class Meters(ParallelEnv):
    """The second player has the units of the first in reverse, and its own bounds. Each leaves by itself."""

    metadata, possible_agents = {}, ["a", "b"]

    def __init__(self, scales=(1, 1), reach=1, **rest):
        self.each = {
            "a": Meter(scales=scales, reach=reach, **rest),
            "b": Meter(scales=scales[::-1], reach=1 / reach, **rest),
        }

    def observation_space(self, agent):
        return self.each[agent].observation_space

    def action_space(self, agent):
        return self.each[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.each)
        obs = {name: self.each[name].reset(seed=seed and seed + i)[0] for i, name in enumerate(self.each)}
        return obs, {name: {} for name in obs}

    def step(self, actions):
        steps = {name: self.each[name].step(action) for name, action in actions.items()}
        self.agents = [name for name, step in steps.items() if not (step[2] or step[3])]
        return tuple({name: step[i] for name, step in steps.items()} for i in range(5))


class Insure(gymnasium.Env):
    """Action 0 pays 0. Action 1 pays 1, but once in 1,000 it loses 2,000."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        reward = float(action) * (-2000.0 if self.np_random.random() < 0.001 else 1.0)
        return np.ones(1, np.float32), reward, True, False, {"risked": float(action)}


class Prizes(Insure):
    action_space = Discrete(4)

    def step(self, action):
        return np.ones(1, np.float32), [20.0, 50.0, 100.0, 30.0][action], True, False, {}
