"""Metrics that kernels record, such as a loss. Each is logged as its mean since the last log."""

import enum
import math
from typing import Any

import numpy as np

from rlrun.compiler.structs import Doubles, Indices, Struct, method
from rlrun.errors import Diverged


class Metric(enum.IntEnum):
    loss = 0
    q = 1
    policy_loss = 2
    value_loss = 3
    actor_loss = 4
    entropy = 5
    kl = 6
    clip_fraction = 7
    explained_variance = 8
    temperature = 9


class NotFinite(Diverged):
    def __init__(self, metric: int, value: float) -> None:
        super().__init__(f"its {Metric(metric).name} is {value}")


class Totals(Struct):
    sums: Doubles
    counts: Indices

    def __init__(self) -> None:
        self.sums, self.counts = np.zeros(len(Metric)), np.zeros(len(Metric), np.int64)

    @method
    def add(self, metric: int, value: float) -> None:
        if not math.isfinite(value):
            raise NotFinite(metric, value)
        self.sums[metric] += value
        self.counts[metric] += 1

    def by_name(self) -> dict[str, list[Any]]:
        """As `Agent` keeps its own."""
        return {m.name: [self.sums.item(m), self.counts.item(m)] for m in Metric if self.counts[m]}

    def take_from(self, named: dict[str, list[Any]]) -> None:
        for metric in Metric:
            self.sums[metric], self.counts[metric] = named.pop(metric.name, (0, 0))
