"""Running means and variances, for scaling observations and rewards."""

import numpy as np

from rlrun.jit import Array, kernel
from rlrun.state import Stateful

LIMIT = 10.0  # standard deviations at which a scaled value is clipped


@kernel
def _absorb(rows: Array, count: int, mean: Array, variance: Array) -> None:
    for row in rows:  # Welford's update
        count += 1
        for j in range(len(mean)):
            offset = row[j] - mean[j]
            mean[j] += offset / count
            variance[j] += (offset * (row[j] - mean[j]) - variance[j]) / count


@kernel
def _standardise(rows: Array, mean: Array, variance: Array) -> Array:
    result, scale = np.empty(rows.shape, np.float32), 1 / np.sqrt(variance + 1e-8)
    for i in range(len(rows)):
        for j in range(len(mean)):
            result[i, j] = min(max((rows[i, j] - mean[j]) * scale[j], -LIMIT), LIMIT)
    return result


class Normaliser(Stateful):
    stored = {"count": "count", "mean": "mean", "variance": "variance"}

    def __init__(self, size: int) -> None:
        self.count, self.mean, self.variance = 0, np.zeros(size), np.ones(size)

    def update(self, batch: Array) -> None:
        _absorb(batch.reshape(len(batch), len(self.mean)), self.count, self.mean, self.variance)
        self.count += len(batch)

    def standardise(self, batch: Array) -> Array:
        rows = batch.reshape(len(batch), len(self.mean))
        return _standardise(rows, self.mean, self.variance).reshape(batch.shape)

    def rescale(self, values: Array) -> Array:
        """Divides by the standard deviation and keeps the sign, as rewards need."""
        return np.clip(values / float(np.sqrt(self.variance[0] + 1e-8)), -LIMIT, LIMIT)
