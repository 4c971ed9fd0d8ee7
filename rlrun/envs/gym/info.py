"""Extracts the numbers in an environment's `info`, each of which becomes a metric."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.convert.masks import MASK
from rlrun.envs.statistics import SUM

NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def numbers_in(info: Mapping[Any, Any], prefix: str = "") -> dict[str, float]:
    """Each number in `info`, by name. A nested one is named like `cost/fuel`."""
    numbers = {}
    for key, value in info.items():
        if isinstance(value, NUMBERS):
            numbers[f"{prefix}{key}"] = float(value)
        elif isinstance(value, Mapping):
            numbers |= numbers_in(value, f"{prefix}{key}/")
        elif isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "biuf" and key != MASK:
            numbers[f"{prefix}{key}"] = float(value.item())
    return numbers


def by_name(each: Sequence[Mapping[str, float]]) -> dict[str, Array]:
    """Turns each environment's numbers into an array for each name, with 0 where an environment gave none."""
    names = dict.fromkeys(name for numbers in each for name in numbers)
    return {name: np.array([numbers.get(name, 0.0) for numbers in each]) for name in names}


def with_sums(last: Mapping[str, float], sums: Mapping[str, float]) -> dict[str, float]:
    """An episode's metrics: each number's last value and its sum.

    Where `info` already uses a sum's name, its own value is kept.
    """
    return dict(last) | {name + SUM: total for name, total in sums.items() if name + SUM not in last}


def columns_in(info: Mapping[Any, Any], count: int, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each named array in a vector environment's `info`, with NaN where `_key` marks no value."""
    # It goes last, so wins.
    for key, values in sorted(info.items(), key=lambda item: item[0] == "final_info"):
        if isinstance(values, Mapping):
            yield from columns_in(values, count, prefix if key == "final_info" else f"{prefix}{key}/")
        elif isinstance(values, np.ndarray) and values.shape == (count,) and values.dtype.kind in "biuf":
            if str(key).startswith("_") and str(key)[1:] in info:
                continue
            yield f"{prefix}{key}", np.where(info.get(f"_{key}", True), values, np.nan)
