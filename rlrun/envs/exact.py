"""A finite task written out as tables, and its exact values."""

from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, kernel
from rlrun.games.world import Outcome, World

TOLERANCE = 1e-12  # sweeps stop once no value changes by more than this share of the largest


class Model(NamedTuple):
    """A finite task's transition tables. Each has the shape (states, actions, outcomes)."""

    prob: Array
    next_state: Array
    reward: Array
    ends: Array  # whether the outcome ends the task

    def following(self, actions: Array) -> "Model":
        """The model that is left when each state's action is fixed to `actions[state]`."""
        return Model(*(table[np.arange(len(actions)), actions][:, None] for table in self))


def tabulate(outcomes: list[list[list[Outcome]]]) -> Model:
    """Builds a model from the list of outcomes of each action in each state."""
    most = max(len(each) for state in outcomes for each in state)
    padded = [[[*each, *[(0, 0, 0, True)] * (most - len(each))] for each in state] for state in outcomes]
    columns = np.moveaxis(np.array(padded, np.float64), -1, 0)
    kinds = np.float64, np.int64, np.float64, np.bool_
    return Model(*(np.ascontiguousarray(column, kind) for column, kind in zip(columns, kinds, strict=True)))


def model_of(world: World) -> Model:
    actions = range(len(world.actions))
    return tabulate([[world.outcomes(state, a) for a in actions] for state in range(len(world.places))])


@kernel
def _sweep_until_still(prob: Array, next_state: Array, reward: Array, ends: Array, gamma: float) -> Array:
    q, values = np.zeros((len(prob), prob.shape[1])), np.zeros(len(prob))
    while True:
        change = 0.0
        for s in range(len(q)):
            for a in range(q.shape[1]):
                q[s, a] = 0.0
                for k in range(prob.shape[2]):
                    future = 0.0 if ends[s, a, k] else gamma * values[next_state[s, a, k]]
                    q[s, a] += prob[s, a, k] * (reward[s, a, k] + future)
            change = max(change, abs(q[s].max() - values[s]))
            values[s] = q[s].max()
        if not change > TOLERANCE * np.abs(values).max():
            return q


def optimal_q(model: Model, gamma: float) -> Array:
    """Value iteration (Bellman, 1957): the (states, actions) values under best play. `gamma` is below 1."""
    return _sweep_until_still(*model, gamma)


def policy_values(model: Model, actions: Array, gamma: float) -> Array:
    """Each state's value to the policy that takes `actions[state]`."""
    return optimal_q(model.following(actions), gamma)[:, 0]
