"""Converts an outside environment's observations to the batches that agents see."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, Space
from numpy.typing import DTypeLike

from rlrun.compiler.jit import Array
from rlrun.envs.convert.members import BadObservation, blank, places_of, require_finite, rows_of
from rlrun.envs.convert.nested import Path, at, is_composite, leaves, name_of, nested
from rlrun.envs.convert.sets import Things, TooManyThings, part_name
from rlrun.envs.layout import WHOLE, Layout, Part, is_image, number_space
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace, numbered
from rlrun.errors import RunError, UserError


def has_fixed_size(space: Space[Any]) -> bool:
    with contextlib.suppress(NotImplementedError):  # a custom space may not implement these
        return space.is_np_flattenable and spaces.flatdim(space) >= 0
    return False


class Observations:
    """Converts one player's observations to the form that agents see.

    A Box keeps its shape, as floats or bytes. A Discrete becomes one-hot, or its index if its part is one
    number. A Dict or a Tuple becomes named arrays. So does a Sequence, whose part says how many slots it is
    padded to.

    `parts` says which leaves are used, and how each is read. Without it, or with `flatten`, a Dict or a Tuple
    becomes one vector. `space` is always that flat form. `mask` is the number of mask flags beside an
    observation. With `flatten`, they end its one vector.
    """

    def __init__(
        self,
        outside: Space[Any],
        parts: Mapping[str, Part] | None = None,
        flatten: bool = False,
        mask: int = 0,
    ) -> None:
        self.outside, self.parts, self.flatten = outside, dict(parts or {}), flatten
        # These two and `parts` are enough to rebuild this object from a checkpoint.
        self.declared, self.reading = outside, dict[str, Any](flatten=flatten, mask=mask)
        self.floats = Layout(self.parts).floats
        self.leaves = {
            name: (path, leaf)
            for path, leaf in leaves(outside)
            if (name := part_name(path, leaf)) in self.parts or not parts
        }
        self.sets = {
            name: _things(self.leaves[name][1], part) for name, part in self.parts.items() if part.is_set
        }
        # Each leaf's space, with a set's as it is padded.
        self.fixed = {
            name: self.sets[name].space if name in self.sets else leaf
            for name, (_, leaf) in self.leaves.items()
        }
        self.is_index = (
            isinstance(outside, Discrete) and outside.n > 1 and self.parts.get(WHOLE) == Part((1,))
        )
        if not all(map(has_fixed_size, self.fixed.values())):
            raise UserError(
                f"env: observations of the space {outside} have no fixed size, which agents need. "
                "Add a wrapper to env.wrappers that converts them."
            )
        used = spaces.Tuple(self.fixed.values()) if is_composite(outside) or self.sets else outside
        if self.is_index:
            low, high = np.array([[0], [(count := spaces.flatdim(outside)) - 1]], np.float32)
            used = OneHotSpace(low, high, count, np.ones(1))
        box: Any = used if isinstance(used, Box) and used.shape else spaces.flatten_space(used)
        self.is_box = box is outside
        with np.errstate(over="ignore"):
            bounds = box.low.astype(self.floats), box.high.astype(self.floats)
        kept = is_image(box) or isinstance(box, OneHotSpace | MultiAgentSpace)
        self.space = self.without_flags = box if kept else numbered(used, Box(*bounds, dtype=self.floats))
        if flatten and mask:
            self.space = number_space(spaces.flatdim(box) + mask)
            self.layout = Layout.of(self.space, mask)
        elif not parts or (flatten and is_composite(outside)):
            self.layout = Layout.of(self.space)
        else:
            self.layout = Layout(dict(parts), mask=mask)

    def with_parts(self, parts: Mapping[str, Part]) -> "Observations":
        return Observations(self.outside, parts, **self.reading)

    def batch(self, observations: Sequence[Any], masks: Array | None = None) -> Array:
        """Converts observations to a batch. Raises `BadObservation` if one does not fit its space."""
        if self.is_box:
            return self._finished(rows_of(self.outside, observations, self.without_flags.dtype), masks)
        leaves = {
            name: [_part_of(obs, path) for obs in observations] for name, (path, _) in self.leaves.items()
        }
        return self.batch_by_leaf(leaves, masks)

    def batch_by_leaf(self, values: Mapping[str, Any], masks: Array | None = None) -> Array:
        """Converts observations that are given as a sequence of values for each leaf."""
        layout = self.layout
        if self.is_box:
            return self.batch(values[""], masks)
        if layout.named:
            parts = {
                name: self._rows(name, values[name], part.dtype).reshape(-1, *part.shape)
                for name, part in layout.parts.items()
            }
            return layout.batch(parts, masks)
        rows = [self._rows(name, values[name], self.floats) for name in self.leaves]
        return self._finished(np.concatenate([each.reshape(len(each), -1) for each in rows], 1), masks)

    def _finished(self, data: Array, masks: Array | None) -> Array:
        layout = self.layout
        return layout.batch(layout.ending_with(data, masks) if self.flatten and layout.mask else data, masks)

    def _rows(self, name: str, values: Sequence[Any], dtype: DTypeLike) -> Array:
        try:
            if name in self.sets:
                return self.sets[name].padded(values)
            if self.is_index:
                return places_of(self.leaves[name][1], values).astype(dtype)
            return rows_of(self.leaves[name][1], values, dtype)
        except TooManyThings:
            raise
        except BadObservation as fault:
            raise BadObservation(f"{name_of(self.leaves[name][0])} {fault}".strip()) from None

    def batch_from_envs(
        self,
        observations: Sequence[Any],
        masks: Array | None,
        terminated: Callable[[int], bool],
        place: Callable[[int], str] = lambda _: "",
    ) -> Array:
        """Calls `batch` during a run, and stops the run if an observation does not fit or is not finite.

        `place` tells the message where the observation came. Nothing acts on the last observation of a task
        that has `terminated`, so a bad one there is replaced with a blank.
        """
        with contextlib.suppress(BadObservation):
            return require_finite(self.batch(observations, masks))
        observations = list(observations)
        for i, obs in enumerate(observations):
            try:
                require_finite(self.batch([obs]))
            except BadObservation as fault:
                if not terminated(i):
                    raise RunError(f"the environment gave{place(i)} an observation {fault}") from None
                observations[i] = self.placeholder
        return self.batch(observations, masks)

    @functools.cached_property
    def placeholder(self) -> Any:
        """An observation that fits the space, for a place where none is read."""
        used = {path for path, _ in self.leaves.values()}
        return nested(
            self.outside, (blank(leaf) if path in used else None for path, leaf in leaves(self.outside))
        )

    def raw(self, flat: Array, frames: tuple[int, ...] = ()) -> dict[str, Array]:
        """Converts flat observations, or stacks of them, back to the environment's own leaves.

        A set stays padded.
        """
        raw, start, rows = {}, 0, flat.reshape(len(flat) * math.prod(frames), -1)
        for name, leaf in self.fixed.items():
            if self.is_index and isinstance(leaf, Discrete):
                return {
                    name: (rows.reshape(len(flat), *frames).astype(np.int64) + leaf.start).astype(leaf.dtype)
                }
            own = rows[:, start : (start := start + spaces.flatdim(leaf))]
            if isinstance(leaf, Box):
                values = own.reshape(len(own), *leaf.shape).astype(leaf.dtype)
            else:
                values = np.array([spaces.unflatten(leaf, row) for row in own], leaf.dtype)
            raw[name] = values.reshape(len(flat), *frames, *values.shape[1:])
        return raw

    def members(self, flat: Array) -> list[Any]:
        """Converts flat observations back to the environment's own. A leaf that is not read becomes None."""
        if self.is_box:
            return list(flat.astype(self.outside.dtype))
        raw: dict[str, Any] = self.raw(flat)
        raw |= {name: list(map(things.member, raw[name])) for name, things in self.sets.items()}
        names = [part_name(*each) for each in leaves(self.outside)]
        return [
            nested(self.outside, (raw[name][i] if name in raw else None for name in names))
            for i in range(len(flat))
        ]


def _things(leaf: Any, part: Part) -> Things:
    space = leaf.feature_space
    parts = {
        name_of(path): Part(
            own.shape if isinstance(own, Box) and own.shape else (spaces.flatdim(own),), part.dtype
        )
        for path, own in leaves(space)
    }
    return Things(leaf, Observations(space, parts, flatten=True), slots=part.shape[0])


def in_episode(steps: int) -> str:
    """A phrase for messages that says where in its episode an observation came."""
    return f", at step {steps:,} of an episode," if steps else ", at a reset,"


def _part_of(obs: Any, path: Path) -> Any:
    try:
        return at(obs, path)
    except (LookupError, TypeError):
        raise BadObservation(f"that lacks the part {name_of(path)}") from None
