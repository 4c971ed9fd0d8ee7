"""A fixed number of steps from every environment, with generalised advantage estimates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, copy_into, fast_kernel, kernel
from rlrun.compiler.structs import Doubles, Flags, Indices, Masks, Matrix, Struct, method
from rlrun.replay.uniform import Column
from rlrun.state import Stateful


class Experience(NamedTuple):
    """A batch of on-policy experience, with a row for each step."""

    obs: Array
    action: Array
    log_prob: Array  # the action's log-probability when it was taken
    advantage: Array
    returns: Array  # what the value function should have predicted

    def rows(self, chosen: Array) -> "Experience":
        return Experience(*(column.take(chosen, axis=0) for column in self))


def minibatches(items: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yields `count` shuffled minibatches.

    They are of even size, so that a few leftover items get no update of their own.
    """
    shuffled, (size, larger), end = items[rng.permutation(len(items))], divmod(len(items), count), 0
    for index in range(count):
        first, end = end, end + size + (index < larger)
        yield shuffled[first:end]


@kernel
def advantages(
    rewards: Array, values: Array, ended: Array, last_values: Array, gamma: float, lam: float
) -> Array:
    """Computes generalised advantage estimates (Schulman et al., 2016). Arrays are (time, environment).

    Where an episode `ended`, and on the last row, `last_values` holds the value of the next state.
    """
    result = np.empty(rewards.shape, np.float32)
    for env in range(rewards.shape[1]):
        later = 0.0
        for t in range(len(rewards) - 1, -1, -1):
            if ended[t, env] or t == len(rewards) - 1:
                later, next_value = 0.0, last_values[t, env]
            else:
                next_value = values[t + 1, env]
            later = rewards[t, env] + gamma * next_value - values[t, env] + gamma * lam * later
            result[t, env] = later
    return result


@fast_kernel
def moments(values: Array) -> tuple[float, float]:
    """Returns the mean and the variance of `values`."""
    total = squares = 0.0
    for i in range(len(values)):
        total += values[i]
    for i in range(len(values)):
        offset = values[i] - total / len(values)
        squares += offset * offset
    return total / len(values), squares / len(values)


@kernel
def explained_variance(errors: Array, returns: Array) -> float:
    """The share of the returns' variance that the critic predicted: 1 is all, 0 no more than a constant."""
    variance = moments(returns)[1]
    return 1 - moments(errors)[1] / variance if variance > 1e-12 else 0.0


class Rollout(Struct, Stateful):
    """The buffer of one rollout. Its arrays are indexed by time, then by environment."""

    used: int  # how many rows are filled
    log_probs: Matrix
    values: Matrix
    rewards: Matrix
    last_values: Matrix  # the next state's value, where an episode goes on beyond what is stored
    ended: Masks
    valid: Masks
    advantage: Matrix  # this and `returns` are computed once the rollout is full
    returns: Matrix
    stored = {
        "obs": "obs",
        "actions": "actions",
        "log_probs": "log_probs",
        "values": "values",
        "rewards": "rewards",
        "last_values": "last_values",
        "ended": "ended",
        "valid": "valid",
        "used": "used",
    }

    def __init__(self, length: int, envs: int, obs: Column, action: Column) -> None:
        self.obs = np.zeros((length, envs, *obs.shape), obs.dtype)
        self.actions = np.zeros((length, envs, *action.shape), action.dtype)
        self.log_probs, self.values, self.rewards, self.last_values = np.zeros((4, length, envs), np.float32)
        self.ended, self.valid = np.zeros((2, length, envs), np.bool_)
        self.advantage, self.returns = np.zeros((2, length, envs), np.float32)
        columns = self.obs, self.actions, self.log_probs, self.advantage, self.returns
        self.experience = Experience(*(column.reshape(-1, *column.shape[2:]) for column in columns))

    def begin_step(self, obs: Array, action: Array, log_prob: Array, value: Array) -> None:
        t = self.used
        self.obs[t], self.actions[t], self.log_probs[t], self.values[t] = obs, action, log_prob, value

    @method
    def end_step(self, reward: Doubles, terminated: Flags, truncated: Flags, valid: Flags) -> Indices:
        """Stores a step's outcome. Returns the environments that need `last_values`.

        They are the ones whose episode was cut short by a time limit or by the end of the rollout.
        """
        t, cut_short, count = self.used, np.empty(len(reward), np.int64), 0
        self.used += 1
        for env in range(len(reward)):
            self.rewards[t, env], self.last_values[t, env] = reward[env], 0
            self.ended[t, env], self.valid[t, env] = terminated[env] or truncated[env], valid[env]
            cut_short[count] = env
            count += not terminated[env] if self.used == len(self.valid) else truncated[env]
        return cut_short[:count]

    @method
    def drain(self, gamma: float, lam: float, unit: float) -> Indices:
        """Computes advantages and returns, with rewards divided by `unit`, and empties the rollout.

        Returns the rows of `experience` that hold valid steps.
        """
        self.used, rewards = 0, self.rewards.reshape(self.rewards.size)
        for i in range(len(rewards)):
            rewards[i] /= np.float32(unit)
        copy_into(
            self.advantage, advantages(self.rewards, self.values, self.ended, self.last_values, gamma, lam)
        )
        rows, count, envs = np.empty(len(rewards), np.int64), 0, self.valid.shape[1]
        for t in range(len(self.valid)):
            for env in range(envs):
                self.returns[t, env] = self.advantage[t, env] + self.values[t, env]
                rows[count] = t * envs + env
                count += self.valid[t, env]
        return rows[:count]

    def sequences(self, longest: int) -> list[Array]:
        """The rows just drained, in sequences that end with their episodes, or after `longest` steps."""
        env, t = np.nonzero(self.valid.T)
        index = np.arange(len(t))
        follows = (t > 0) & (self.valid & ~self.ended)[t - 1, env]
        since_break = index - np.maximum.accumulate(np.where(follows, 0, index))
        return np.split(t * self.valid.shape[1] + env, np.flatnonzero(since_break % longest == 0)[1:])
