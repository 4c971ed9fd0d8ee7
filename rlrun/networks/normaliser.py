"""Running statistics of observations and of returns, and the scales that follow from them.

A clipped normaliser is the field's usual one: it adds 1e-8 to a variance, and cuts a scaled value off at 10.
So it loses a small quantity, and a rare large one. An invariant normaliser has no constant that is measured
in the environment's units, and where a value would be cut off it widens the scale instead.
"""

import math
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array, inlined, kernel, lean_kernel
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct, method
from rlrun.state import Stateful

LIMIT = 10.0  # the largest size of a scaled value


class Normaliser(Struct, Stateful):
    """Running statistics that standardise rows of numbers.

    Its arrays have an entry for each number of a row, one player after another.
    """

    invariant: bool
    players: int  # how many have their own statistics. Their rows alternate, unless there are `ids`.
    ids: int  # the width of the one-hot player id that begins each row
    count: int
    counts: Indices  # how many rows each player has had
    mean: Doubles
    variance: Doubles
    low: Doubles
    high: Doubles
    varied: Flags  # whether the entry has had more than two values
    kept: Flags  # whether the entry is left as it is
    centre: Doubles  # a standardised value is (value - centre) x factor + offset
    factor: Doubles
    offset: Doubles

    stored = {"count": "count", "mean": "mean", "variance": "variance"}

    def __init__(self, width: int, players: int = 1, ids: int = 0, kept: Array | None = None) -> None:
        size = players * width
        self.width, self.players, self.ids, self.counts = width, players, ids, np.zeros(players, np.int64)
        self.mean, self.variance = np.zeros(size), np.ones(size)
        self.low, self.high = np.full(size, np.inf), np.full(size, -np.inf)
        self.varied, (self.centre, self.factor, self.offset) = np.zeros(size, np.bool_), np.zeros((3, size))
        self.kept = np.zeros(size, np.bool_) if kept is None else np.resize(kept, size)
        self.invariant = isinstance(self, InvariantNormaliser)
        _set_scales(self)

    def update(self, batch: Array, valid: Array | None = None) -> None:
        rows = batch.reshape(-1, self.width)
        update_statistics(self, rows, np.ones(len(rows), np.bool_) if valid is None else valid.ravel())

    def standardise(self, batch: Array) -> Array:
        rows = batch.reshape(-1, self.width)
        standardise(self, rows, scaled := np.empty(rows.shape, np.float32))
        return scaled.reshape(batch.shape)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        _set_scales(self)


class InvariantNormaliser(Normaliser):
    stored = {"counts": "counts", "low": "low", "high": "high", "varied": "varied"}


@inlined
def _player_of(normaliser: Normaliser, rows: Array, i: int) -> int:
    for player in range(normaliser.ids):
        if rows[i, player]:
            return player
    return i % normaliser.players


@lean_kernel
def update_statistics(normaliser: Normaliser, rows: Array, valid: Array) -> None:
    """Adds the valid rows to the running statistics, by Welford's algorithm."""
    mean, variance, low, high = normaliser.mean, normaliser.variance, normaliser.low, normaliser.high
    width, varied = len(mean) // normaliser.players, normaliser.varied
    for i in range(len(rows)):
        if not valid[i]:
            continue
        player = _player_of(normaliser, rows, i)
        normaliser.count = count = normaliser.count + 1
        if normaliser.invariant:
            normaliser.counts[player] = count = normaliser.counts[player] + 1
            for j in range(width):
                k, value = player * width + j, rows[i, j]
                varied[k] |= (low[k] < high[k]) & (value != low[k]) & (value != high[k])
                low[k], high[k] = min(low[k], value), max(high[k], value)
        for j in range(width):
            k = player * width + j
            offset = rows[i, j] - mean[k]
            mean[k] += offset / count
            variance[k] += (offset * (rows[i, j] - mean[k]) - variance[k]) / count
    _set_scales(normaliser)


@lean_kernel
def _set_scales(normaliser: Normaliser) -> None:
    centre, factor, is_blank = normaliser.centre, normaliser.factor, True
    for k in range(len(centre)):
        mean, low, high = normaliser.mean[k], normaliser.low[k], normaliser.high[k]
        if normaliser.kept[k]:
            centre[k], factor[k] = 0, 1
        elif not normaliser.invariant:
            centre[k], factor[k] = mean, 1 / math.sqrt(normaliser.variance[k] + 1e-8)
        elif normaliser.varied[k]:
            farthest = max(high - mean, mean - low)
            centre[k], factor[k] = mean, 1 / max(math.sqrt(normaliser.variance[k]), farthest / LIMIT)
        elif low < high:  # a flag, or a part of a one-hot: 0 or 1, however rarely it is set
            centre[k], factor[k] = low, 1 / (high - low)
        else:  # a constant tells nothing
            centre[k], factor[k] = mean, 0
        is_blank &= normaliser.kept[k] or factor[k] == 0
    # On an input of only zeros, ReLUs that start with no bias would never learn.
    for k in range(len(centre)):
        normaliser.offset[k] = is_blank and not normaliser.kept[k]


@lean_kernel
def standardise(normaliser: Normaliser, rows: Array, out: Array) -> None:
    """Writes the standardised rows to `out`. Extra columns hold an action mask, and are copied unchanged."""
    centre, factor, offset = normaliser.centre, normaliser.factor, normaliser.offset
    width = len(centre) // normaliser.players
    for i in range(len(rows)):
        first = np.uint64(_player_of(normaliser, rows, i) * width)  # unsigned, so that the loop vectorises
        for j in range(np.uint64(width)):
            k = first + j
            out[i, j] = min(max((rows[i, j] - centre[k]) * factor[k] + offset[k], -LIMIT), LIMIT)
        for j in range(width, rows.shape[1]):
            out[i, j] = rows[i, j]


@kernel
def standardised_rows(normaliser: Normaliser | None, rows: Matrix) -> Matrix:
    if normaliser is None:
        return rows
    scaled = np.empty(rows.shape, np.float32)
    standardise(normaliser, rows, scaled)
    return scaled


class RewardScale(Struct):
    """Scales rewards so that discounted `returns` have a standard deviation of `spread`."""

    returns: Normaliser | None  # if None, rewards stay as they are
    spread: float

    @method
    def unit(self) -> float:
        """The number that rewards are divided by."""
        returns = self.returns
        if returns is None:
            return 1.0
        if not returns.invariant:
            return math.sqrt(returns.variance[0] + 1e-8) / self.spread
        largest = max(returns.high[0], -returns.low[0])
        return max(math.sqrt(returns.variance[0]), largest / LIMIT) / self.spread if largest > 0 else 1.0

    # An on-policy agent keeps `to_keep(rewards)`, and divides by `kept_unit` when it learns. An invariant
    # scale widens at a rare large reward, which must not then count for less than the small ones before it.

    @method
    def to_keep(self, rewards: Doubles) -> Doubles:
        kept = rewards.copy()
        if self.returns is not None and not self.returns.invariant:
            scale_rewards(self, kept)
        return kept

    @method
    def kept_unit(self) -> float:
        return self.unit() if self.returns is not None and self.returns.invariant else 1.0


@lean_kernel
def scale_rewards(scale: RewardScale, rewards: Array) -> None:
    """Divides rewards by the scale's unit, in place. A clipped normaliser also clips them."""
    if scale.returns is not None:
        unit, limit = scale.unit(), np.inf if scale.returns.invariant else LIMIT
        for i in range(len(rewards)):
            rewards[i] = min(max(rewards[i] / unit, -limit), limit)
