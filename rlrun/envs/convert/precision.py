"""Finds the observations that need float64, because float32 would round their changes away."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

from rlrun.compiler.jit import Array
from rlrun.envs.convert.members import values_at
from rlrun.envs.convert.nested import Path, leaves, name_of
from rlrun.envs.layout import Part

# Both limits are on an entry's spread, as a share of its size. Below the first, float32 keeps fewer than 12
# bits of its changes. Below the second, the changes are float64's own rounding, and the entry is constant.
LEAST_SPREAD, ROUNDING = 2.0**-12, 2.0**-40
LARGEST_CONSTANT = 2.0**20  # a larger one may be a clock or a counter that has not moved yet


def widened(space: Space[Any], parts: Mapping[str, Part]) -> dict[str, Part]:
    """Returns `parts`, with the dtype float64 for each part whose leaf holds more than float32 can."""
    wide = {name_of(path) for path, _ in _wide_leaves(space, parts)}
    return {name: part._replace(dtype="float64") if name in wide else part for name, part in parts.items()}


def needs_float64(space: Space[Any], parts: Mapping[str, Part], samples: Sequence[Any]) -> bool:
    """Whether float32 would lose an observation's changes, judged by its bounds and by a few samples."""
    for path, leaf in _wide_leaves(space, parts):
        seen = [values.ravel() for values in values_at(path, samples) if values.size == leaf.low.size]
        rows = [row for row in seen if np.isfinite(row).all()]
        if loses_changes(np.array([leaf.low.ravel(), leaf.high.ravel()], np.float64)) or (
            rows and loses_changes(np.array(rows))
        ):
            return True
    return False


def _wide_leaves(space: Space[Any], parts: Mapping[str, Part]) -> list[tuple[Path, Box]]:
    return [
        (path, leaf)
        for path, leaf in leaves(space)
        if isinstance(leaf, Box) and not np.can_cast(leaf.low.dtype, np.float32)
        if name_of(path) in parts and not parts[name_of(path)].pixels
    ]


def loses_changes(rows: Array) -> bool:
    """Whether float32 would round away the differences between these rows."""
    size = np.abs(rows).max(axis=0)
    with np.errstate(all="ignore"):  # an infinite bound gives NaN, which passes neither test
        spread = np.ptp(rows, axis=0) / size
    return bool(((spread < LEAST_SPREAD) & ((spread > ROUNDING) | (size > LARGEST_CONSTANT))).any())
