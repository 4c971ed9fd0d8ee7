"""Checks what an environment returns against the space that it declares. A Box's bounds are not enforced."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space
from numpy.typing import DTypeLike

from rlrun.compiler.jit import Array, lean_kernel
from rlrun.envs.convert.arrays import beside
from rlrun.envs.convert.nested import Path, at
from rlrun.envs.multiagent import Values
from rlrun.errors import RunError

CHOICES = (Discrete, MultiDiscrete, MultiBinary)


class BadObservation(ValueError):
    """An observation that does not fit its space. The message follows the words "an observation"."""


def rows_of(leaf: Space[Any], values: Sequence[Any], dtype: DTypeLike) -> Array:
    """Stacks a leaf's values into a batch. A Box keeps its shape, and others flatten as in Gymnasium."""
    if isinstance(leaf, Box):
        return numbers_of(values, leaf.shape, dtype)
    if isinstance(leaf, CHOICES):
        return _flat_choices(leaf, values).astype(dtype)
    try:
        return np.array([spaces.flatten(leaf, value) for value in values], dtype)
    except (LookupError, TypeError, ValueError, AssertionError) as error:
        raise BadObservation(f"that is not in {leaf} ({error})") from None


def numbers_of(values: Sequence[Any], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Stacks values into a batch of this shape and dtype, or raises `BadObservation`.

    Axes of length 1 may be missing or extra, since they leave no doubt about where a number belongs.
    """
    try:
        batch = np.array(values)
    except ValueError:  # their shapes differ
        if len(values) == 1:
            raise BadObservation(f"with rows of uneven length, where its space has shape {shape}") from None
        return np.concatenate([numbers_of([value], shape, dtype) for value in values])
    if batch.dtype.kind not in "biuf":
        batch = _as_numbers(batch)
    if batch.shape[1:] != shape:
        if not is_alike(batch.shape[1:], shape):
            raise BadObservation(f"of shape {batch.shape[1:]}, where its space has shape {shape}")
        batch = batch.reshape(len(batch), *shape)
    if batch.dtype == dtype:
        return batch
    if np.dtype(dtype).kind == "f":
        return batch.astype(dtype)
    with np.errstate(invalid="ignore"):
        cast = batch.astype(dtype)
    if (changed := cast != batch).any():
        raise BadObservation(
            f"with the value {batch[changed][0]:g}, which its space's {cast.dtype} cannot hold. "
            "Return whole numbers from 0 to 255, or declare a Box of float32"
        )
    return cast


def is_alike(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return [size for size in shape if size != 1] == [size for size in other if size != 1]


def _as_numbers(batch: Array) -> Array:
    for value in batch.flat:
        if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
            raise BadObservation(f"with {np.asarray(value).tolist()!r:.50} in place of a number")
    return batch.astype(np.float64)


def _flat_choices(leaf: Discrete[Any] | MultiDiscrete[Any] | MultiBinary, values: Sequence[Any]) -> Array:
    places = places_of(leaf, values)
    if isinstance(leaf, MultiBinary):
        return places
    return one_hot(leaf, places.astype(np.int64) + np.ravel(leaf.start))


def places_of(leaf: Any, values: Sequence[Any]) -> Array:
    """A row for each value of a space of choices, with each choice counted from 0."""
    rows = numbers_of(values, leaf.shape or (), np.float64).reshape(len(values), -1)
    if isinstance(leaf, MultiBinary):
        places, counts = rows, np.array([2])
    else:
        places, counts = (
            rows - np.ravel(leaf.start),
            np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec),
        )
    if not (inside := (places >= 0) & (places < counts) & (places == np.floor(places))).all():
        raise BadObservation(f"with the value {rows[~inside][0]:g}, which is not in its space, {leaf}")
    return places


def one_hot(leaf: Discrete[Any] | MultiDiscrete[Any], rows: Values) -> Values:
    """One-hot encodes the choices along the last axis, as Gymnasium flattens them."""
    if isinstance(leaf, Discrete):
        return rows == beside(rows, np.arange(start := int(leaf.start), start + int(leaf.n)))
    counts = leaf.nvec.ravel().astype(np.int64)
    choices = np.arange(len(counts)).repeat(counts)
    options = np.arange(len(choices)) + (leaf.start.ravel() - counts.cumsum() + counts)[choices]
    return rows[..., beside(rows, choices)] == beside(rows, options)


def values_at(path: Path, samples: Sequence[Any]) -> list[Array]:
    """Takes the leaf at `path` from each sample. A sample that does not fit is skipped, and refused later."""
    values = []
    for obs in samples:
        with contextlib.suppress(LookupError, TypeError, ValueError):
            values.append(np.asarray(at(obs, path), np.float64))
    return values


def blank(leaf: Space[Any]) -> Any:
    """A placeholder value that is valid for this leaf."""
    if isinstance(leaf, Box):
        return np.zeros(leaf.shape, leaf.dtype)
    if isinstance(leaf, spaces.Sequence):
        return ()
    (seeded := copy.deepcopy(leaf)).seed(0)
    return seeded.sample()


def require_finite(values: Array) -> Array:
    if not is_finite(values):
        raise BadObservation("that is not a finite number")
    return values


def refuse_nan(rewards: Array) -> None:
    if not is_finite(rewards):
        raise RunError("the environment gave a reward that is not a finite number")


def is_finite(values: Array) -> bool:
    if values.dtype.names:
        return all(is_finite(values[name]) for name in values.dtype.names)
    if values.dtype.char in "fd":  # NumPy's own check takes longer than many an environment's step
        return _all_finite(values.ravel())
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


@lean_kernel
def _all_finite(values: Array) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= math.isfinite(values[i])
    return finite
