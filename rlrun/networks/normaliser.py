"""Running means and variances, for scaling observations and rewards."""

import math

import numpy as np

from rlrun.compiler.jit import Array, lean_kernel
from rlrun.compiler.structs import Doubles, Struct
from rlrun.state import Stateful

LIMIT = 10.0  # standard deviations at which a scaled value is clipped


class Normaliser(Struct, Stateful):
    count: int
    mean: Doubles
    variance: Doubles
    stored = {"count": "count", "mean": "mean", "variance": "variance"}

    def __init__(self, size: int) -> None:
        self.count, self.mean, self.variance = 0, np.zeros(size), np.ones(size)

    def update(self, batch: Array) -> None:
        absorb(self, batch.reshape(len(batch), len(self.mean)), np.ones(len(batch), np.bool_))

    def standardise(self, batch: Array) -> Array:
        standardise(
            self,
            batch.reshape(len(batch), len(self.mean)),
            rows := np.empty((len(batch), len(self.mean)), np.float32),
        )
        return rows.reshape(batch.shape)

    def rescale(self, values: Array) -> Array:
        """Divides by the standard deviation and keeps the sign, as rewards need."""
        return np.clip(values / float(np.sqrt(self.variance[0] + 1e-8)), -LIMIT, LIMIT)


@lean_kernel
def absorb(normaliser: Normaliser, rows: Array, valid: Array) -> None:
    """Welford's update."""
    mean, variance = normaliser.mean, normaliser.variance
    for i in range(len(rows)):
        if valid[i]:
            normaliser.count = count = normaliser.count + 1
            for j in range(len(mean)):
                offset = rows[i, j] - mean[j]
                mean[j] += offset / count
                variance[j] += (offset * (rows[i, j] - mean[j]) - variance[j]) / count


@lean_kernel
def standardise(normaliser: Normaliser, rows: Array, out: Array) -> None:
    """Columns beyond the normaliser's own are a mask's, and are copied."""
    for j in range(len(normaliser.mean), rows.shape[1]):
        for i in range(len(rows)):
            out[i, j] = rows[i, j]
    for j in range(len(normaliser.mean)):
        mean, scale = normaliser.mean[j], 1 / math.sqrt(normaliser.variance[j] + 1e-8)
        for i in range(len(rows)):
            out[i, j] = min(max((rows[i, j] - mean) * scale, -LIMIT), LIMIT)


@lean_kernel
def rescaled(normaliser: Normaliser, value: float) -> float:
    """`Normaliser.rescale`, for kernels."""
    return min(max(value / math.sqrt(normaliser.variance[0] + 1e-8), -LIMIT), LIMIT)
