"""Agents that keep a table of values, with a row for each state: Q-learning, SARSA and value iteration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.agents.base import AGENT_STATE, Agent, Fixed, Policy, Setup
from rlrun.agents.explore.strategy import act_on, strategy_for
from rlrun.agents.next_actions import NextActions
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise
from rlrun.config.types import Discount, Fraction, Real, Share
from rlrun.envs.base import Step
from rlrun.envs.exact import optimal_q


class TablePolicy(Policy):
    stored = {"q": "q"}

    def __init__(self, setup: Setup[object]) -> None:
        super().__init__(setup)
        self.q = np.zeros((setup.one_hot.count, setup.action_size))

    def action_values(self, obs: Array) -> Array:
        return self.setup.allowed(self.q.take(self.setup.states(obs), axis=0), obs)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return act_on(self.action_values(obs), self.setup, noise, deterministic)


@dataclass(frozen=True)
class TabularSettings:
    lr: Share
    gamma: Fraction
    first_q: Real


@kernel
def td_update(
    q: Array,
    states: Array,
    actions: Array,
    outcome: Any,
    next_masks: Array | None,
    next_actions: Array | None,
    lr: float,
    gamma: float,
) -> tuple[int, float]:
    """Moves each Q(s, a) toward r + gamma x Q(s', a'). With no `next_actions`, a' is the best one allowed.

    Returns the number of updates, and the sum of their squared errors.
    """
    reward, next_states, terminated, valid = outcome
    updates, loss = 0, 0.0
    for i in range(len(states)):
        if valid[i]:
            ahead = q[next_states[i]]
            if next_masks is not None:
                ahead = np.where(next_masks[i], ahead, -np.inf)
            next_q = ahead.max() if next_actions is None else ahead[next_actions[i]]
            error = reward[i] + (0.0 if terminated[i] else gamma * next_q) - q[states[i], actions[i]]
            q[states[i], actions[i]] += lr * error
            updates, loss = updates + 1, loss + error * error
    return updates, loss


class QLearning(Agent):
    """Q-learning (Watkins, 1989): learns the optimal policy's values, whichever policy is played."""

    Settings = TabularSettings
    Policy = TablePolicy
    settings: TabularSettings
    policy: TablePolicy
    needs = "states"
    explores = masks = reads_layout = True
    curves = ("lr", "epsilon")
    stored, varying = AGENT_STATE | {"explore": "exploration"}, ("metrics",)

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.policy.q[:] = self.settings.first_q
        self.exploration = strategy_for(self)

    @property
    def lr(self) -> float:
        return self.settings.lr * self.setup.schedule.lr.at(self.clock)

    def act(self, obs: Array) -> Array:
        return self.exploration.act(obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.update(obs, actions, self.exploration.observe(obs, actions, step), None)

    def update(self, obs: Array, actions: Array, step: Step, next_actions: Array | None) -> None:
        states = self.setup.states
        outcome = step.reward, states(step.obs), step.terminated, step.valid
        next_masks = self.setup.layout.masks(step.obs)
        updates, loss = td_update(
            self.policy.q,
            states(obs),
            actions,
            outcome,
            next_masks,
            next_actions,
            self.lr,
            self.settings.gamma,
        )
        if updates:
            self.clock.updates += updates
            self.record(loss=loss / updates)

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"lr": self.lr}


class Sarsa(QLearning):
    """SARSA (Rummery and Niranjan, 1994): learns the values of the policy it plays, exploration included."""

    stored = {"next_actions": "next_actions"}

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.next_actions = NextActions()

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        step = self.exploration.observe(obs, actions, step)
        for transition in self.next_actions.complete(obs, actions, step, self.act):
            self.update(*transition)


@dataclass(frozen=True)
class PlanningSettings:
    gamma: Discount


class ValueIteration(Fixed):
    """Works out the exact values from the environment's rules before its first step, and plays by them."""

    Settings = PlanningSettings
    Policy = TablePolicy
    settings: PlanningSettings
    policy: TablePolicy
    needs = "model"

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        assert setup.model is not None
        self.policy.q[:] = optimal_q(setup.model, self.settings.gamma)

    def act(self, obs: Array) -> Array:
        return self.policy.act(obs, self.noise, deterministic=True)
