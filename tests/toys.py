"""Tasks whose answers are known, for `env=gym env.id=tests.toys:Name-v0`.

Each takes the option `actions`: "discrete", "bounded" or "unbounded".
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

# The bounds are uneven and off centre, so that an agent that ignored them would miss.
LOW, HIGH = np.float32([-1, 0]), np.float32([2, 1])
AIMS = np.float32([[1.4, 0.3], [-0.4, 0.7], [0.5, 0.5]])
ACTIONS = {"discrete": Discrete(3), "bounded": Box(LOW, HIGH), "unbounded": Box(-np.inf, np.inf, (2,))}


def choose(obs):
    """A controller for any of these tasks' choices."""
    return int(np.argmax(obs["time"] if isinstance(obs, dict) else obs)) % 3


def steer(obs):
    return AIMS[choose(obs)]


class Match(gymnasium.Env):
    """Shows one of three cues, and pays 1 for the action that goes with it: at best 5 an episode.

    `obs` is how the cue is shown: "vector", "pixels", "index", "bits" or "dict".
    """

    def __init__(self, actions="discrete", obs="vector", picture=(12, 12), steps=5):
        self.action_space, self.obs, self.steps = ACTIONS[actions], obs, steps
        self.observation_space = {
            "vector": Box(0, 1, (3,)),
            "pixels": Box(0, 255, tuple(picture), np.uint8),
            "index": Discrete(3),
            "bits": MultiBinary(3),
            "dict": Dict(cue=Discrete(3), time=Box(0, 1, (1,))),
        }[obs]
        self.P = {
            cue: {
                a: [(1 / 3, after, float(a == (cue + 1) % 3), False) for after in range(3)] for a in range(3)
            }
            for cue in range(3)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show_cue(), {}

    def step(self, action):
        if isinstance(self.action_space, Discrete):
            reward = float(action == (self.cue + 1) % 3)
        else:
            assert (self.action_space.low <= action).all() and (action <= self.action_space.high).all()
            reward = 1 - float(((action - AIMS[self.cue]) ** 2).sum())
        self.time += 1
        return self.show_cue(), reward, self.time == self.steps, False, {}

    def show_cue(self):
        self.cue = int(3 * self.np_random.random())
        if self.obs == "index":
            return self.cue
        if self.obs == "dict":
            return {"cue": self.cue, "time": np.float32([self.time / self.steps])}
        shown = np.zeros(self.observation_space.shape, self.observation_space.dtype)
        shown[self.cue :: 3] = 255 if self.obs == "pixels" else 1
        return shown


class Later(gymnasium.Env):
    """The action that goes with the cue costs 0.1 at once, and is paid 1 at the next step.

    Five steps earn at best 3.5. A learner that looks only at each step's own reward avoids that action.
    """

    def __init__(self, actions="discrete", obs="vector"):
        self.match, self.action_space = Match(actions, "index", steps=0), ACTIONS[actions]
        self.observation_space = Discrete(6) if obs == "index" else Box(-np.inf, np.inf, (4,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.match.np_random, self.owed = self.np_random, 0.0
        return self.show(self.match.reset()[0]), {}

    def step(self, action):
        paid, (cue, self.owed, *_) = self.owed, self.match.step(action)
        return self.show(cue), paid - 0.1 * self.owed, False, False, {}

    def show(self, cue):
        if isinstance(self.observation_space, Discrete):
            return cue + 3 * int(self.owed)
        return np.float32([*np.eye(3)[cue], self.owed])


class Halves(Match):
    """Each key of its Dict tells only half of the cue, so a policy that lacks one earns at most 3.4 of 5."""

    def __init__(self, actions="discrete"):
        super().__init__(actions, "index")
        self.observation_space = Dict(
            first=Discrete(2), more=Dict(noise=Box(0, 1, (2,)), second=Box(0, 1, (1, 1)))
        )

    def show_cue(self):
        cue, noise = super().show_cue(), self.np_random.random(2, np.float32)
        return {"first": int(cue == 0), "more": {"noise": noise, "second": np.float32([[cue == 1]])}}


class Wage(gymnasium.Env):
    """Pays 1 a step whatever is done. It is cut at 8 steps, or with `ends` truly ends there.

    Only the one that ends shows the time, since only there does a state's value depend on it.
    """

    def __init__(self, actions="discrete", obs="vector", ends=False):
        self.action_space, self.obs, self.ends = ACTIONS[actions], obs, ends
        self.observation_space = Discrete(9) if obs == "index" else Box(0, 1, (9,))
        after = {time: (1.0, min(time + 1, 8) * ends, 1.0, ends and time >= 7) for time in range(9)}
        self.P = {time: {action: [after[time]] for action in range(3)} for time in after}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def step(self, action):
        self.time += 1
        return self.show(), 1.0, self.ends and self.time == 8, False, {}

    def show(self):
        shown = self.time if self.ends else 0
        return shown if self.obs == "index" else np.eye(9, dtype=np.float32)[shown]


gymnasium.register("Match-v0", Match, disable_env_checker=True)
gymnasium.register("Later-v0", Later, max_episode_steps=5, disable_env_checker=True)
gymnasium.register("Halves-v0", Halves, disable_env_checker=True)
gymnasium.register("Wage-v0", Wage, max_episode_steps=8, disable_env_checker=True)
