"""Observations that each stand for one of finitely many states, so that a table can have a row for each."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rlrun.compiler.jit import Array, kernel

MOST_STATES = 1_000_000


@kernel
def _numbers(obs: Array, weights: Array, offset: float, count: int) -> Array:
    states = np.empty(len(obs), np.int64)
    for i in range(len(obs)):
        total = offset
        for j in range(len(weights)):
            total += obs[i, j] * weights[j]
        states[i] = min(max(round(total), 0), count - 1)  # kernels that use these check no bounds
    return states


class OneHotSpace(Box):
    """A Box of vectors that stand for states. A vector's state is `obs @ weights + offset`, rounded."""

    def __init__(self, low: Array, high: Array, count: int, weights: Array, offset: float = 0.0) -> None:
        super().__init__(low, high, dtype=np.float32)
        self.count, self.weights, self.offset = count, np.array(weights, np.float64), float(offset)

    def states(self, obs: Array) -> Array:
        return _numbers(obs, self.weights, self.offset, self.count)


def numbered(outside: Space[Any], flat: Box) -> Box:
    """Returns `flat`, the flattened form of `outside`, as a OneHotSpace if it has few enough states."""
    digits = _digits(outside)
    if not digits or math.prod(count for count, _ in digits) > MOST_STATES:
        return flat
    weights, count = [], 1
    for base, values in digits:
        weights += [count * value for value in values]
        count *= base
    return OneHotSpace(flat.low, flat.high, count, np.array(weights))


def _digits(space: Space[Any]) -> list[tuple[int, range]] | None:
    """Lists each finite part's number of values, and the value that each of its flat entries stands for.

    Returns None if the space is not finite.
    """
    if isinstance(space, Discrete | MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).tolist()
        return [(count, range(count)) for count in counts]
    if isinstance(space, MultiBinary):
        return [(2, range(1, 2))] * math.prod(space.shape)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = [_digits(part) for part in (space.values() if isinstance(space, spaces.Dict) else space)]
        return None if None in parts else [digit for part in parts for digit in part or ()]
    return None
