"""Finds the observations that need float64, because float32 would round their changes away."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from rlrun.compiler.jit import Array
from rlrun.envs.convert.members import values_at
from rlrun.envs.convert.nested import Path, at, leaves, name_of
from rlrun.envs.convert.sets import columns_of, part_name
from rlrun.envs.layout import Part

# Both limits are on an entry's spread, as a share of its size. Below the first, float32 keeps fewer than 12
# bits of its changes. Below the second, the changes are float64's own rounding, and the entry is constant.
LEAST_SPREAD, ROUNDING = 2.0**-12, 2.0**-40
LARGEST_CONSTANT = 2.0**20  # a larger one may be a clock or a counter that has not moved yet


def widened(space: Space[Any], parts: Mapping[str, Part]) -> dict[str, Part]:
    """Returns `parts`, with the dtype float64 for each part whose leaf holds more than float32 can."""
    wide = _wide_leaves(space, parts)
    return {name: part._replace(dtype="float64") if name in wide else part for name, part in parts.items()}


def needs_float64(space: Space[Any], parts: Mapping[str, Part], samples: Sequence[Any]) -> bool:
    """Whether float32 would lose an observation's changes, judged by its bounds and by a few samples."""
    for path, leaf in _wide_leaves(space, parts).values():
        if isinstance(leaf, spaces.Sequence):
            if _set_needs_float64(leaf, path, samples):
                return True
        elif _box_needs_float64(leaf, values_at(path, samples)):
            return True
    return False


def _box_needs_float64(box: Box, samples: Sequence[Array]) -> bool:
    rows = [each.ravel() for each in samples if each.size == box.low.size and np.isfinite(each).all()]
    bounds = np.array([box.low.ravel(), box.high.ravel()], np.float64)
    return loses_changes(bounds) or (bool(rows) and loses_changes(np.array(rows)))


def _set_needs_float64(leaf: spaces.Sequence, path: Path, samples: Sequence[Any]) -> bool:
    sets = []
    for obs in samples:
        with contextlib.suppress(LookupError, TypeError, ValueError):  # it is refused later
            sets.append(columns_of(leaf, at(obs, path)))
    return any(
        _box_needs_float64(own, values_at((), [thing for each in sets for thing in each[name_of(inner)]]))
        for inner, own in leaves(leaf.feature_space)
        if isinstance(own, Box) and _is_wide(own)
    )


def _is_wide(leaf: Space[Any]) -> bool:
    if isinstance(leaf, spaces.Sequence):
        return any(_is_wide(own) for _, own in leaves(leaf.feature_space))
    return isinstance(leaf, Box) and not np.can_cast(leaf.low.dtype, np.float32)


def _wide_leaves(space: Space[Any], parts: Mapping[str, Part]) -> dict[str, tuple[Path, Any]]:
    named = {part_name(path, leaf): (path, leaf) for path, leaf in leaves(space) if _is_wide(leaf)}
    return {name: named[name] for name in named if name in parts and not parts[name].pixels}


def loses_changes(rows: Array) -> bool:
    """Whether float32 would round away the differences between these rows."""
    size = np.abs(rows).max(axis=0)
    with np.errstate(all="ignore"):  # an infinite bound gives NaN, which passes neither test
        spread = np.ptp(rows, axis=0) / size
    return bool(((spread < LEAST_SPREAD) & ((spread > ROUNDING) | (size > LARGEST_CONSTANT))).any())
