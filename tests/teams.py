"""Tasks for several players whose answers are known, for `env=pettingzoo env.id=tests.teams:Name`."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from pettingzoo import ParallelEnv

from tests import toys  # noqa: F401


class Team(ParallelEnv):
    metadata: ClassVar = {}
    possible_agents: ClassVar = ["a", "b"]

    def observation_space(self, agent):
        return self.sees[agent]

    def action_space(self, agent):
        return self.does[agent]

    def all(self, value):
        return dict.fromkeys(self.possible_agents, value)


class Match(Team):
    """Each player has a toy of its own."""

    toy = "Match-v0"

    def __init__(self, **options):
        self.toys = {name: gymnasium.make(self.toy, **options) for name in self.possible_agents}
        self.sees, self.does = (
            self.all(self.toys["a"].observation_space),
            self.all(self.toys["a"].action_space),
        )

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {
            name: toy.reset(seed=seed + i)[0] for i, (name, toy) in enumerate(self.toys.items())
        }, self.all({})

    def step(self, actions):
        results = [self.toys[name].step(actions[name]) for name in self.agents]
        parts = [dict(zip(self.agents, part, strict=True)) for part in zip(*results, strict=True)]
        self.agents = [] if any(results[0][2:4]) else self.agents
        return parts


class Wage(Match):
    toy = "Wage-v0"


class Halves(Match):
    toy = "Halves-v0"


class Later(Match):
    toy = "Later-v0"


class TwoSteps(Team):
    """The matrix game of Rashid et al., 2018. The first player chooses a game: one that pays 7 whatever is
    done, or one that pays 8 if both choose their second action, and 1 or 0 otherwise.
    """

    PAYS = ([[7, 7], [7, 7]], [[0, 1], [1, 8]])

    def __init__(self, actions="discrete"):
        self.sees, self.does = self.all(Discrete(3)), self.all(Discrete(2))

    def reset(self, seed=None, options=None):
        self.agents, self.game = list(self.possible_agents), None
        return self.all(0), self.all({})

    def step(self, actions):
        over = self.game is not None
        reward = self.PAYS[self.game][actions["a"]][actions["b"]] if over else 0
        self.game, self.agents = actions["a"], [] if over else self.agents
        return self.all(1 + self.game), self.all(reward), self.all(over), self.all(False), self.all({})


class Uneven(Team):
    """A player earns the number of its action, which must be allowed.

    `a` has four actions, of which the last is masked at every step but the first. `b` has two, sees a
    picture, and leaves after one step. The episode is cut after three.
    """

    def __init__(self, actions="discrete"):
        masked = Dict(observation=Box(0, 3, (1,)), action_mask=MultiBinary(4))
        self.sees = {"a": masked, "b": Box(0, 255, (16, 8, 3), np.uint8)}
        self.does = {"a": Discrete(4), "b": Discrete(2)}

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.show(), self.all({})

    def show(self):
        mask = np.int8([1, 1, 1, self.time == 0])
        obs = {
            "a": {"observation": np.float32([self.time]), "action_mask": mask},
            "b": np.full((16, 8, 3), 51, np.uint8),
        }
        return {name: obs[name] for name in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert self.show()["a"]["action_mask"][actions["a"]] and actions.get("b", 0) < 2
        self.time += 1
        obs, infos = self.show(), {name: {} for name in actions}
        self.agents = ["a"] if self.time < 3 else []
        return (
            obs,
            actions,
            {name: name == "b" for name in actions},
            dict.fromkeys(actions, self.time == 3),
            infos,
        )


class Dials(Team):
    """Each player earns the sum of its action. `a` may not turn its first dial to 2."""

    def __init__(self, actions="discrete"):
        self.sees = self.all(Discrete(4))
        self.does = {"a": MultiDiscrete([3, 2]), "b": Discrete(3, start=-1)}
        if actions != "discrete":
            self.does = {"a": Box(0, 3, (2,), np.int64), "b": Box(-0.3, 0.3, (1,), np.float64)}

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.all(0), self.infos()

    def infos(self):
        return {"a": {"action_mask": [[1, 1, 0], [1, 1]]}, "b": {}}

    def step(self, actions):
        assert all(action in self.does[name] for name, action in actions.items())
        assert actions["a"][0] != 2 or isinstance(self.does["a"], Box)
        self.time += 1
        self.agents = [] if self.time == 3 else self.agents
        rewards = {name: float(np.sum(action)) for name, action in actions.items()}
        return self.all(self.time), rewards, self.all(self.time == 3), self.all(False), self.infos()


class Whisper(Team):
    """Each player is shown a cue at the start, and is paid 1 for naming it at its last step.

    Player a leaves after three steps, and b after five. Between the first step and the last, action 0 is
    forbidden at every other one. `state()` is a secret number.
    """

    LAST: ClassVar = {"a": 3, "b": 5}

    def __init__(self, actions="discrete", has_state=True, form="array"):
        self.sees = self.all(Box(-1, 1, (1,)))
        self.does = self.all(Discrete(2) if actions == "discrete" else Box(-1, 1, (1,)))
        self.has_state, self.form, self.is_masked = has_state, form, actions == "discrete"

    def state(self):
        forms = {"array": np.float32([self.secret]), "far": np.array([1e9 + self.secret]), "none": None}
        forms["dict"] = {"a": self.secret, "b": [2, 3]}
        return forms[self.form] if self.has_state else super().state()

    def views(self, names):
        info = {"action_mask": np.int8([self.t % 2 == 0, 1])} if self.is_masked else {}
        return {name: np.float32([self.cues[name] * (self.t == 0)]) for name in names}, dict.fromkeys(
            names, info
        )

    def reset(self, seed=None, options=None):
        rng = np.random.default_rng(seed)
        self.agents, self.t, self.secret = ["a", "b"], 0, rng.random()
        self.cues = dict(zip(self.agents, rng.choice([-1, 1], 2), strict=True))
        return self.views(self.agents)

    def step(self, actions):
        self.t += 1
        left = {name: self.t == self.LAST[name] for name in actions}
        paid = {
            name: float(left[name] and (np.sum(actions[name]) > 0) == (self.cues[name] > 0)) for name in left
        }
        self.agents, (obs, infos) = [name for name in actions if not left[name]], self.views(actions)
        return obs, paid, left, dict.fromkeys(actions, False), infos
