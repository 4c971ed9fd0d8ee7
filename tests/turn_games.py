"""Turn-based games such as a user might write, for `env=pettingzoo env.id=tests.turn_games:Name`."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv


class Game(AECEnv):
    metadata = {"name": "game"}
    possible_agents = ["a", "b"]

    def observation_space(self, agent):
        return self.sees

    def action_space(self, agent):
        return self.does

    def reset(self, seed=None, options=None):
        self.rng, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos, self.agent_selection = {name: {} for name in self.agents}, self.agents[0]
        self.begin()

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        self._cumulative_rewards[mover] = 0
        self._clear_rewards()
        self.play(mover, action)
        self._accumulate_rewards()
        self._deads_step_first()


class Nim(Game):
    """Take 1 to 3 stones, and win with the last. Perfect play leaves a multiple of 4."""

    sees = Dict(observation=Discrete(15), action_mask=Box(0, 1, (3,), np.int8))
    does = Discrete(3, start=1)

    def __init__(self, seeded=True):
        self.seeded = seeded

    def begin(self):
        self.stones = int((self.rng if self.seeded else np.random.default_rng()).integers(9, 15))

    def observe(self, agent):
        return {"observation": self.stones, "action_mask": np.int8(np.arange(1, 4) <= self.stones)}

    def play(self, mover, action):
        assert 1 <= action <= min(self.stones, 3)
        self.stones, self.agent_selection = self.stones - action, "b" if mover == "a" else "a"
        if not self.stones:
            self.rewards |= {mover: 1, self.agent_selection: -1}
            self.terminations = dict.fromkeys(self.agents, True)


class Script(Game):
    """Three seats move in the order `turns`, whatever they do. Move n pays a, b and c n, 10 n and 100 n.

    A seat sees how many moves have been made, and its mask is in `info`. `b_leaves` after that many.
    """

    possible_agents = ["a", "b", "c"]
    sees, does = Box(0, 99, (1,)), Discrete(3)

    def __init__(self, turns="aabcbca", b_leaves=None, cut=False):
        self.turns, self.b_leaves, self.cut = turns, b_leaves, cut

    def begin(self):
        self.made = 0
        self.show_masks()

    def show_masks(self):
        self.infos = {name: {"action_mask": np.arange(3) != self.made % 3} for name in self.agents}

    def observe(self, agent):
        return np.float32([self.made])

    def play(self, mover, action):
        assert mover == self.turns[self.made] and action != self.made % 3
        self.made += 1
        self.rewards = {name: self.made * 10 ** "abc".index(name) for name in self.agents}
        self.show_masks()
        if self.made == self.b_leaves:
            self.terminations["b"] = True
        if self.made == len(self.turns):
            (self.truncations if self.cut else self.terminations).update(dict.fromkeys(self.agents, True))
        else:
            self.agent_selection = self.turns[self.made]


class Secret(Game):
    """Each seat is shown a card of its own at its first move, and is paid for naming it at its second."""

    sees, does = Box(0, 1, (2,)), Discrete(2)

    def begin(self):
        self.cards, self.made = dict(zip("ab", self.rng.integers(2, size=2), strict=True)), 0

    def observe(self, agent):
        return np.float32(np.arange(2) == self.cards[agent]) * (self.made < 2)

    def play(self, mover, action):
        self.rewards[mover] = int(self.made >= 2 and action == self.cards[mover])
        self.made, self.agent_selection = self.made + 1, "b" if mover == "a" else "a"
        self.terminations = dict.fromkeys(self.agents, self.made == 4)


class Lopsided(Nim):
    def action_space(self, agent):
        return Discrete(3 if agent == "a" else 2)
