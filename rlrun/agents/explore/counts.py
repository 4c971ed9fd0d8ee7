"""Exploration by exact visit counts: N(s, a), and N(s), its sum over actions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlrun.agents.base import Agent
from rlrun.agents.explore.strategy import WeightedSettings, WeightedStrategy
from rlrun.compiler.jit import Array, kernel
from rlrun.envs.base import Step


@kernel
def _count(visits: Array, states: Array, actions: Array, valid: Array) -> None:
    for i in range(len(states)):
        visits[states[i], actions[i]] += valid[i]


class Counting(WeightedStrategy):
    stored = {"visits": "visits"}

    def __init__(self, agent: Agent, settings: WeightedSettings) -> None:
        super().__init__(agent, settings)
        self.visits = np.zeros((self.setup.one_hot.count, self.setup.action_size), np.int64)

    @classmethod
    def needs_states(cls, settings: object) -> bool:
        return True

    def observe(self, obs: Array, actions: Array, step: Step) -> Step:
        _count(self.visits, self.setup.states(obs), actions, step.valid)
        return step


@dataclass(frozen=True, kw_only=True)
class CountSettings(WeightedSettings):
    of: Literal["state", "state_action", "next_state", "next_state_action"]


class CountBonus(Counting):
    """Adds 1 / (√c + 1) to the reward, where c is the visit count before this visit."""

    Settings = CountSettings
    settings: CountSettings

    def observe(self, obs: Array, actions: Array, step: Step) -> Step:
        ahead, by_action = self.settings.of.startswith("next"), self.settings.of.endswith("action")
        states = self.setup.states(step.obs if ahead else obs)
        counts = self.visits[states, actions] if by_action else self.visits[states].sum(axis=1)
        bonus = 1 / (np.sqrt(counts) + 1)
        if ahead:  # no action is ever counted where the task has ended, so a bonus there would never fade
            bonus[step.terminated] = 0
        return self.rewarded(super().observe(obs, actions, step), bonus)


class UCB1(Counting):
    """UCB1 (Auer et al., 2002): adds √(2 ln N(s) / N(s, a)) to each action's value."""

    def scores(self, q: Array, obs: Array) -> Array:
        counts = self.visits[self.setup.states(obs)]
        totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return q + self.weight * np.sqrt(2 * np.log(totals) / np.maximum(counts, 1))


class UCB2(Counting):
    """Adds 1 / √(1 + N(s, a)) to each action's value."""

    def scores(self, q: Array, obs: Array) -> Array:
        return q + self.weight / np.sqrt(1 + self.visits[self.setup.states(obs)])
