"""E-values (Choshen, Fox and Loewenstein, 2018): visit counts that also know what is unexplored ahead.

E is an action-value function that starts high and is learned by SARSA with every reward 0. How far it has
fallen gives a generalised count, n. The counters that hold E are in counters.py.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from rlrun.agents.base import Agent
from rlrun.agents.explore.counters import CounterSettings, NetworkCounter, TableCounter
from rlrun.agents.explore.strategy import NOT_NOISY, WeightedSettings, WeightedStrategy, epsilon_greedy
from rlrun.agents.next_actions import NextActions
from rlrun.compiler.jit import Array
from rlrun.config.switches import Needs
from rlrun.config.types import NonNegative
from rlrun.envs.base import Step

LEAST_COUNT = 1e-8


@dataclass(frozen=True, kw_only=True)
class EValueSettings(WeightedSettings, CounterSettings):
    use: Literal["reward", "action", "lll"]
    bonus: Annotated[
        Literal["sqrt", "inverse", "ucb"],
        Needs("explore.use=action or reward", lambda own, _: own.use != "lll"),
    ]
    lll_on: Annotated[
        Literal["softmax", "epsilon"], Needs("explore.use=lll", lambda own, _: own.use == "lll")
    ]
    weight: Annotated[
        NonNegative, Needs("explore.lll_on=softmax, if use is lll", lambda own, _: not own.follows_epsilon)
    ]
    with_epsilon: Annotated[bool | None, NOT_NOISY]  # type: ignore[assignment]

    @property
    def follows_epsilon(self) -> bool:
        """Whether LLL takes its action probabilities from `schedule.epsilon`, and so has no temperature."""
        return self.use == "lll" and self.lll_on == "epsilon"


class EValues(WeightedStrategy):
    Settings = EValueSettings
    settings: EValueSettings
    looks_ahead = True
    stored = {"counter": "counter", "next_actions": "next_actions"}

    def __init__(self, agent: Agent, settings: EValueSettings) -> None:
        super().__init__(agent, settings)
        counter = TableCounter if settings.in_table(self.setup) else NetworkCounter
        self.counter = counter(agent, settings)
        self.next_actions = NextActions()

    @classmethod
    def takes_random_actions(cls, settings: Any) -> bool:
        # A reward bonus cannot lead to an action that was never tried.
        return settings.use == "reward" if settings.with_epsilon is None else settings.with_epsilon

    @classmethod
    def needs_states(cls, settings: object) -> bool:
        return isinstance(settings, EValueSettings) and settings.counter == "table"

    def scores(self, q: Array, obs: Array) -> Array:
        if self.settings.use == "reward":
            return q
        counts = np.maximum(self.counter.counts(obs), LEAST_COUNT)
        if self.settings.use == "action":
            return q + self.weight * self._bonus(counts)
        # LLL takes the action that lags most behind the share f of visits that a random rule would give it.
        if self.settings.lll_on == "softmax":
            return q - self.weight * np.log(counts)  # (ln f - ln n) x temperature, less a constant
        epsilon = self.setup.schedule.epsilon.at(self.clock)
        shares = np.full(q.shape, epsilon / q.shape[1])
        shares[np.arange(len(q)), epsilon_greedy(q, self.noise, 0.0)] += 1 - epsilon
        return self.setup.allowed(shares / counts, obs)  # in the same order as ln f - ln n

    def observe(self, obs: Array, actions: Array, step: Step) -> Step:
        learned = step
        if self.settings.use == "reward":
            # A first visit raises n to about 1 - gamma. Without that floor, its bonus could be 1e8.
            counts = self.counter.counts(obs)[np.arange(len(obs)), actions]
            learned = self.rewarded(step, self._bonus(np.maximum(counts, 1 - self.settings.gamma)))
        for transition in self.next_actions.complete(obs, actions, step, self.act):
            self.counter.learn(*transition)
        return learned

    def _bonus(self, counts: Array) -> Array:
        if self.settings.bonus == "ucb":
            return np.sqrt(2 * math.log(max(self.clock.steps, 1)) / counts)
        return 1 / (counts if self.settings.bonus == "inverse" else np.sqrt(counts))

    def tables(self, obs: Array) -> dict[str, Array]:
        return {"e": self.counter.values(obs), "e_counts": self.counter.counts(obs)}

    def abandon_episodes(self) -> None:
        self.next_actions.abandon_episodes()
        self.counter.abandon_episodes()
