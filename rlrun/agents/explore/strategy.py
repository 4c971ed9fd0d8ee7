"""The base class of exploration strategies, and the two simplest: epsilon-greedy and softmax."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Protocol, cast

import numpy as np

from rlrun.agents.base import Agent, Component, NoSettings, Setup
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise, uniform
from rlrun.config.switches import Needs
from rlrun.config.types import NonNegative
from rlrun.envs.base import Step

# Noisy layers explore in place of random actions.
NOT_NOISY = Needs("agent.noisy=false", lambda _, parts: not getattr(parts.setup.settings, "noisy", False))


@kernel
def epsilon_greedy(scores: Array, noise: Noise, epsilon: float) -> Array:
    """Picks each row's best action, breaking ties at random, or with probability `epsilon` a random one.

    An action whose score is minus infinity is never taken. If every action has that score, the result is 0.
    """
    assert len(noise.rows) >= len(scores)  # kernels check no bounds
    actions, streams, rows = np.empty(len(scores), np.int64), noise.streams, noise.rows
    for i in range(len(scores)):
        actions[i] = 0
        rng = streams[rows[i]]
        least, candidates = -np.inf, 0  # a candidate's score must be at least `least`
        if uniform(rng, 0.0, 1.0) >= epsilon:
            for action in range(scores.shape[1]):
                least = max(least, scores[i, action])
        for action in range(scores.shape[1]):
            candidates += scores[i, action] >= least and scores[i, action] > -np.inf
        skip = int(uniform(rng, 0.0, 1.0) * candidates)
        for action in range(scores.shape[1]):
            if scores[i, action] >= least and scores[i, action] > -np.inf:
                actions[i] = action if skip == 0 else actions[i]
                skip -= 1
    return actions


@kernel
def action_rows(actions: Array) -> Array:
    """Converts discrete actions to a float32 column, the form in which kernels pass actions."""
    rows = np.empty((len(actions), 1), np.float32)
    for i in range(len(actions)):
        rows[i, 0] = actions[i]
    return rows


def act_on(q: Array, setup: Setup[object], noise: Noise, deterministic: bool) -> Array:
    """Chooses actions from Q-values outside training: greedily, or else with the schedule's last epsilon."""
    return q.argmax(axis=1) if deterministic else epsilon_greedy(q, noise, last_epsilon(setup))


def last_epsilon(setup: Setup[object]) -> float:
    curve = setup.schedule.epsilon
    return curve.start if curve.shape == "constant" else curve.end


class ValuePolicy(Protocol):
    def action_values(self, obs: Array) -> Array:
        """Q-values, shaped (rows, actions), with minus infinity for masked actions."""


@dataclass(frozen=True, kw_only=True)
class WeightedSettings:
    weight: NonNegative
    with_epsilon: Annotated[bool, NOT_NOISY]


class Strategy(Component):
    """Epsilon-greedy exploration. Subclasses change the actions' scores, or the rewards that are learned."""

    Settings: ClassVar[type] = NoSettings  # a dataclass with a field for each key of its YAML file
    # Whether it asks for the policy's next action in advance, which would disturb a recurrent policy's hidden
    # state.
    looks_ahead: ClassVar[bool] = False
    scratch = ("agent", "policy", "clock", "noise")  # these are the agent's, and so saved already

    def __init__(self, agent: Agent, settings: object) -> None:
        self.agent, self.policy, self.settings = agent, cast(ValuePolicy, agent.policy), settings
        self.setup, self.clock, self.noise = agent.setup, agent.clock, agent.noise
        self.uses_epsilon = self.takes_random_actions(settings)

    @classmethod
    def takes_random_actions(cls, settings: object) -> bool:
        return getattr(settings, "with_epsilon", True)

    @classmethod
    def needs_states(cls, settings: object) -> bool:
        """Whether it keeps a table, and so cannot take continuous observations."""
        return False

    def scores(self, q: Array, obs: Array) -> Array:
        """The scores to be greedy on. A masked action has a Q of minus infinity, and must keep that score."""
        return q

    def observe(self, obs: Array, actions: Array, step: Step) -> Step:
        """Receives a step, and returns the step that the agent should learn from, with any reward bonus."""
        return step

    def tables(self, obs: Array) -> dict[str, Array]:
        """The strategy's values for each of these observations and each action, by name, for heat maps."""
        return {}

    @property
    def epsilon(self) -> float:
        return self.setup.schedule.epsilon.at(self.clock) if self.uses_epsilon else 0.0

    def act(self, obs: Array) -> Array:
        return epsilon_greedy(self.scores(self.policy.action_values(obs), obs), self.noise, self.epsilon)

    def metrics(self) -> dict[str, float]:
        return {"epsilon": self.epsilon}


class WeightedStrategy(Strategy):
    """A strategy whose strength follows `schedule.bonus`."""

    Settings: ClassVar[type] = WeightedSettings
    settings: WeightedSettings

    @property
    def weight(self) -> float:
        return self.settings.weight * self.setup.schedule.bonus.at(self.clock)

    def rewarded(self, step: Step, bonus: Array) -> Step:
        bonus = self.weight * bonus
        self.agent.record(bonus=bonus.sum() / len(bonus))
        return step._replace(reward=step.reward + bonus)

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"explore_weight": self.weight}


class Softmax(WeightedStrategy):
    """Draws actions in proportion to exp(Q / temperature). The weight is the temperature."""

    def scores(self, q: Array, obs: Array) -> Array:
        # The argmax of scores plus Gumbel noise is a softmax sample, and a temperature of 0 is greedy.
        return q - self.weight * np.log(-np.log(self.noise.uniform(q.shape[1])))


def strategy_for(agent: Agent) -> Strategy:
    strategy, settings = agent.setup.explore
    return strategy(agent, settings)


def learned_tables(agent: Agent, obs: Array) -> dict[str, Array]:
    """An agent's Q-values and its strategy's tables for these observations, by name, for heat maps."""
    values = getattr(agent.policy, "action_values", None) or getattr(agent.policy, "q_values", None)
    strategy = getattr(agent, "exploration", None)
    unit = getattr(agent.policy, "reward_unit", 1.0)
    return ({"q": unit * values(obs)} if values else {}) | (
        strategy.tables(obs) if isinstance(strategy, Strategy) else {}
    )
