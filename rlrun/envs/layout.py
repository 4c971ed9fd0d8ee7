"""How observations and actions are laid out between an environment and an agent.

A batch of observations is always one NumPy array, so that stacking and storing need not know what is in it.
If the observation has named parts, or a mask, that array is of records: `obs`, and beside it `mask`.
The mask's flags are floats, so that to a kernel a record of floats is one row.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from rlrun.compiler.jit import Array
from rlrun.envs.multiagent import MultiAgentSpace, Values

WHOLE = ""  # the name of the one part of an observation that is a single array
SMALL_SIDE = 28  # an image with a side shorter than this suits small kernels


def is_image(space: Space[Any]) -> bool:
    return isinstance(space, Box) and space.dtype == np.uint8 and len(space.shape) >= 2


def number_space(size: int, dtype: Any = np.float32) -> Box:
    largest = float(np.finfo(np.float32).max)
    return Box(-largest, largest, (size,), dtype)


class Part(NamedTuple):
    """One array of an observation, and how a network is to read it."""

    shape: tuple[int, ...]
    dtype: str = "float32"  # or uint8; or float64, where float32 would round its changes away
    pixels: bool = False  # from 0 to 255, to be scaled to [0, 1]
    spatial: bool = False  # an image or a grid, which suits convolutions
    channels_last: bool = False
    has_units: bool = False  # for a segment of a player's row: a grid of numbers, and not of scaled pixels
    critic_only: bool = False  # whether the policy is kept from reading it
    is_set: bool = False  # a row for each slot: a thing's numbers, and then whether there is one

    @property
    def sides(self) -> tuple[int, ...]:
        """The part's (height, width)."""
        return self.shape[-3:-1] if self.channels_last else self.shape[-2:]


@dataclass(frozen=True)
class Layout:
    parts: Mapping[str, Part]
    frames: tuple[int, ...] = ()  # with a stack of frames, the axis that comes before each part's own
    mask: int = 0  # how many flags say which actions are allowed
    # Whether the flags end each row, as for several players, so that networks see them.
    mask_in_rows: bool = False
    players: bool = False  # whether the first axis has a row for each player
    segments: tuple[Part, ...] = ()  # the parts that begin a row, if it holds images for convolutions
    ids: int = 0  # for independent learners, the width of the one-hot player id that begins each row

    @classmethod
    def of(cls, space: Box, mask: int = 0) -> Self:
        """The layout of observations that are one array, whose rows may end with `mask` flags."""
        shape, players = space.shape, isinstance(space, MultiAgentSpace)
        mask = space.mask if isinstance(space, MultiAgentSpace) else mask
        part = Part(
            shape, str(space.dtype), is_image(space), is_image(space), len(shape) > 2 and shape[-1] <= 4
        )
        segments = tuple(Part(*each) for each in getattr(space, "segments", ()))
        return cls({WHOLE: part}, mask=mask, mask_in_rows=mask > 0, players=players, segments=segments)

    @classmethod
    def vector(cls, size: int) -> Self:
        return cls({WHOLE: Part((size,))})

    def of_a_player(self, before: int = 0, rows: int = 1, after: int = 0) -> Self:
        """The layout of a network's input: one or more players' rows, with extra numbers at each end."""
        if not self.players:
            return self
        width = self.flat_shape[-1]
        rest = Part((width - sum(math.prod(part.shape) for part in self.segments),))
        segments = (Part((before,)), *(*self.segments, rest) * rows, Part((after,))) if self.segments else ()
        return replace(self.vector(before + rows * width + after), segments=segments)

    def in_segments(self) -> Self:
        """The layout with each segment as a named part, so that convolutions can take a row apart."""
        parts = {str(i): part for i, part in enumerate(self.segments) if math.prod(part.shape)}
        return type(self)(parts) if parts else self

    @property
    def has_critic_parts(self) -> bool:
        return any(part.critic_only for part in (*self.parts.values(), *self.segments))

    def for_actor(self) -> Self:
        """The layout without the named parts that only critics read."""
        return replace(self, parts={name: part for name, part in self.parts.items() if not part.critic_only})

    @functools.cached_property
    def sets(self) -> tuple[str, ...]:
        return tuple(name for name, part in self.parts.items() if part.is_set)

    def stacked(self, depth: int) -> Self:
        return replace(self, frames=(depth,))

    @functools.cached_property
    def named(self) -> bool:
        return WHOLE not in self.parts

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        if not self.named and (self.mask_in_rows or not self.mask):
            return np.dtype(self.parts[WHOLE].dtype)
        fields = [(name, part.dtype, part.shape) for name, part in self.parts.items()]
        obs = ("obs", fields) if self.named else ("obs", *fields[0][1:])
        return np.dtype([obs, ("mask", np.float32, (self.mask,))] if self.mask else [obs])

    @functools.cached_property
    def floats(self) -> type[np.floating[Any]]:
        """The type that holds the numbers of every part."""
        return np.float64 if any(part.dtype == "float64" for part in self.parts.values()) else np.float32

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one observation in a batch."""
        return self.frames if self.dtype.names else self.flat_shape

    @property
    def flat_shape(self) -> tuple[int, ...]:
        own = (sum(self.sizes().values()),) if self.named else self.parts[WHOLE].shape
        return (*self.frames, *own)

    @property
    def has_images(self) -> bool:
        return any(part.spatial for part in (*self.parts.values(), *self.segments))

    @property
    def has_only_small_images(self) -> bool:
        return all(
            min(part.sides) < SMALL_SIDE for part in (*self.parts.values(), *self.segments) if part.spatial
        )

    @functools.cached_property
    def normalisable(self) -> tuple[str, ...]:
        """The parts that `agent.normalise_obs` applies to."""
        return tuple(
            name
            for name, part in self.parts.items()
            if not part.pixels and (part.dtype != "uint8" or not self.named)
        )

    def sizes(self, names: tuple[str, ...] | None = None) -> dict[str, int]:
        return {name: math.prod(self.parts[name].shape) for name in (self.parts if names is None else names)}

    def divisors(self) -> Array | None:
        """The divisors that scale a flat observation's pixels to [0, 1], or None if it has no pixels."""
        if not any(part.pixels for part in self.parts.values()):
            return None
        each = np.array([255 if part.pixels else 1 for part in self.parts.values()], np.float32)
        return each.repeat(list(self.sizes().values())) if self.named else each

    def data(self, obs: Array) -> Array | dict[str, Array]:
        """The observations in a batch without their masks: an array, or named arrays."""
        if not obs.dtype.names:
            return obs
        return {name: obs["obs"][name].copy() for name in self.parts} if self.named else obs["obs"].copy()

    def masks(self, obs: Array) -> Array | None:
        """The action masks of a batch of observations, or None if every action is always allowed."""
        if not self.mask:
            return None
        if self.mask_in_rows:
            return obs[..., -self.mask :] > 0
        return (obs["mask"][:, -1] if self.frames else obs["mask"]) > 0

    def ending_with(self, data: Array, masks: Array | None) -> Array:
        """Flattens each observation and appends its mask's flags, as `mask_in_rows` lays them out."""
        flags = np.ones((len(data), self.mask)) if masks is None else masks
        return np.concatenate(
            [data.reshape(len(data), math.prod(data.shape[1:])), flags], 1, dtype=np.float32
        )

    @functools.cached_property
    def is_rows(self) -> bool:
        """Whether kernels can take an observation as it lies in memory, with a scale for each number."""
        floats = all(part.dtype == "float32" for part in self.parts.values())
        return floats and not (self.sets or (self.frames and self.dtype.names))

    @functools.cached_property
    def row_width(self) -> int:
        return math.prod(self.flat_shape) + self.mask * (not self.mask_in_rows)

    def rows(self, obs: Array) -> Array:
        """A batch as kernels take it: each observation's numbers as float32, and then any mask's flags."""
        if not obs.dtype.names:
            rows = np.ascontiguousarray(obs, np.float32)
        elif self.is_rows:
            rows = np.ascontiguousarray(obs, self.dtype).view(np.float32)
        else:
            rows = self.ending_with(self.flat(obs), self.masks(obs))
        rows = rows if rows.flags.writeable else rows.copy()
        # The kernels check no bounds: this reshape is what refuses rows of another length.
        return rows.reshape(len(obs), self.row_width)

    def write_rows(self, target: Array, obs: Array) -> None:
        """Sets `target` to `rows(obs)`. An image's bytes are converted on their way there."""
        target[...] = self.rows(obs) if obs.dtype.names else obs.reshape(target.shape)

    def flat(self, obs: Array, names: tuple[str, ...] | None = None) -> Array:
        """A batch as one array: its parts side by side, or only those called `names`."""
        if not obs.dtype.names:
            return obs
        if not self.named:
            return obs["obs"].copy()
        parts = [obs["obs"][name].reshape(*obs.shape, size) for name, size in self.sizes(names).items()]
        return np.concatenate(parts, axis=-1, dtype=self.floats)

    def split(self, flat: Values, names: tuple[str, ...] | None = None) -> dict[str, Values]:
        """Splits a flat array into its named parts, which undoes the method `flat`."""
        parts, start = {}, 0
        for name, size in self.sizes(names).items():
            parts[name] = flat[..., start : start + size].reshape(*flat.shape[:-1], *self.parts[name].shape)
            start += size
        return parts

    def batch(self, data: Array | Mapping[str, Array], masks: Array | None = None) -> Array:
        """Builds a batch from its observations and masks, which undoes the methods `data` and `masks`.

        A part that is not given is all zeros.
        """
        if not self.dtype.names:
            return np.asarray(data, self.dtype)
        parts = data if isinstance(data, Mapping) else {WHOLE: data}
        obs = np.zeros((len(next(iter(parts.values()))), *self.frames), self.dtype)
        for name, values in parts.items():
            if self.parts[name].is_set:  # it may come with fewer slots
                obs["obs"][name][..., : values.shape[-2], :] = values
            else:
                (obs["obs"][name] if self.named else obs["obs"])[...] = values
        if self.mask:
            obs["mask"] = True if masks is None else masks[:, None] if self.frames else masks
        return obs


class ActionParts(Box):
    """An action space of several parts, as one row: choices counted from 0, then continuous values."""

    def __init__(self, choices: tuple[int, ...], low: Array, high: Array) -> None:
        ends = np.array([[0] * len(choices) + list(low), [n - 1 for n in choices] + list(high)], np.float32)
        super().__init__(ends[0], ends[1], dtype=np.float32)
        self.choices = tuple(choices)


def choices_of(space: Box | Discrete) -> tuple[int, ...]:
    """How many options each of an action's choices has. A Discrete is one choice; a plain Box has none."""
    return (int(space.n),) if isinstance(space, Discrete) else getattr(space, "choices", ())
