"""A fixed number of steps from every environment, with generalised advantage estimates."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, fast_kernel, kernel
from rlrun.compiler.structs import Struct
from rlrun.envs.base import Step
from rlrun.replay.uniform import Column
from rlrun.replay.windows import runs
from rlrun.state import Stateful


class Experience(NamedTuple):
    """One row a step."""

    obs: Array
    action: Array
    log_prob: Array  # of the action, when it was taken
    advantage: Array
    returns: Array  # what the value function should have predicted
    # For a network with memory the rows are sequences, one after another. These have a row for each of those.
    lengths: Array | None = None
    memory: Array | None = None  # before its first step

    def rows(self, chosen: Array) -> "Experience":
        return Experience(*(column.take(chosen, axis=0) for column in self[:5]))

    def minibatches(self, size: int, rng: np.random.Generator) -> Iterator["Experience"]:
        """Shuffled, and made even, so that a few leftover steps do not get an update to themselves."""
        count, lengths = math.ceil(len(self.obs) / size), self.lengths
        if lengths is None or self.memory is None:
            yield from map(self.rows, np.array_split(rng.permutation(len(self.obs)), count))
            return
        for chosen in np.array_split(rng.permutation(len(lengths)), min(count, len(lengths))):
            steps = self.rows(runs((lengths.cumsum() - lengths)[chosen], lengths[chosen]))
            yield steps._replace(lengths=lengths[chosen], memory=self.memory[chosen])


@kernel
def advantages(
    rewards: Array, values: Array, ended: Array, last_values: Array, gamma: float, lam: float
) -> Array:
    """GAE (Schulman et al., 2016). Arrays are (time, environment).

    Where an episode `ended`, and on the last row, `last_values` is the value of where that step led.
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
    """The mean and the variance."""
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
    used: int  # rows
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
        self.used = 0

    @property
    def full(self) -> bool:
        return self.used == len(self.obs)

    def begin_step(self, obs: Array, action: Array, log_prob: Array, value: Array) -> None:
        t = self.used
        self.obs[t], self.actions[t], self.log_probs[t], self.values[t] = obs, action, log_prob, value

    def end_step(self, reward: Array, step: Step) -> None:
        t = self.used
        self.rewards[t], self.ended[t], self.valid[t] = reward, step.ended, step.valid
        self.last_values[t] = 0
        self.used += 1

    def bootstrap(self, envs: Array, values: Array) -> None:
        """Gives the value of where the latest step led, for episodes that go on beyond what is stored."""
        self.last_values[self.used - 1, envs] = values

    def drain(self, gamma: float, lam: float) -> Experience:
        """The steps of a full rollout, which then starts again."""
        self.used = 0
        advantage = advantages(self.rewards, self.values, self.ended, self.last_values, gamma, lam)
        with np.errstate(invalid="ignore"):  # a row that is not valid may have no allowed action's value
            columns = self.obs, self.actions, self.log_probs, advantage, advantage + self.values
        experience = Experience(*(column.reshape(-1, *column.shape[2:]) for column in columns))
        return experience if self.valid.all() else experience.rows(np.flatnonzero(self.valid))

    def as_sequences(self, drained: Experience, memories: Array, longest: int) -> Experience:
        """The steps just drained, in sequences that end with their episodes, or after `longest` steps."""
        env, t = np.nonzero(self.valid.T)
        index = np.arange(len(t))
        follows = (t > 0) & (self.valid & ~self.ended)[t - 1, env]
        since_break = index - np.maximum.accumulate(np.where(follows, 0, index))
        firsts = np.flatnonzero(since_break % longest == 0)
        row_of = self.valid.cumsum().reshape(self.valid.shape) - 1
        return drained.rows(row_of[t, env])._replace(
            lengths=np.diff(firsts, append=len(t)), memory=memories[t[firsts], env[firsts]]
        )
