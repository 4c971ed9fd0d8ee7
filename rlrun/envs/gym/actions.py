"""From agents' actions to an outside environment's, and from its masks to theirs."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rlrun.compiler.jit import Array
from rlrun.envs.gym.masks import read_mask
from rlrun.envs.gym.spaces import at, is_composite, leaves, name_of, nested
from rlrun.envs.layout import ActionParts
from rlrun.errors import RunError, UserError

# parts: a head for each choice. choice: one choice among all their combinations. flat: the same, but a Box of
# whole numbers is numbers, rounded. legacy: as flat, but they are cut off, and any finite bound is a bound.
Mode = Literal["parts", "choice", "flat", "legacy"]

MOST_COMBINATIONS = 4096
MOST_OPTIONS = 256  # a Box of whole numbers with a wider range is better learned as numbers
NO_BOUND = 1e9  # a bound as far out as this stands for none
LARGEST_WHOLE = 2.0**62


class Leaf(NamedTuple):
    name: str
    space: Any
    columns: slice  # of an agent's row, once a combination has been taken apart
    start: Array | None  # for choices, each one's first option

    @property
    def is_whole(self) -> bool:
        return not np.issubdtype(self.space.dtype, np.floating)

    def bounds(self) -> tuple[Array, Array]:
        """Of numbers, as float64 that will not overflow a cast."""
        most = LARGEST_WHOLE if self.is_whole else np.inf
        low, high = (
            end.ravel().astype(np.float64).clip(-most, most) for end in (self.space.low, self.space.high)
        )
        return low, high


def _options(space: Space[Any], mode: Mode) -> tuple[Array, Array] | None:
    """How many options each of a leaf's choices has, and its first. None if the leaf is numbers."""
    if isinstance(space, Discrete | MultiDiscrete):
        return np.ravel(space.n if isinstance(space, Discrete) else space.nvec), np.ravel(space.start)
    if isinstance(space, MultiBinary):
        return np.full(math.prod(space.shape), 2), np.zeros(math.prod(space.shape), np.int64)
    if not isinstance(space, Box):
        raise UserError(
            f"env: no agent takes actions of the space {space}. Convert it with one of env.wrappers."
        )
    counts = space.high.ravel().astype(np.float64) - space.low.ravel() + 1
    if mode in ("flat", "legacy") or np.issubdtype(space.dtype, np.floating) or counts.max() > MOST_OPTIONS:
        return None
    return counts.astype(np.int64), space.low.ravel()


class Actions:
    """An agent's action is one whole number from 0, or a row: its choices from 0, and then its numbers."""

    def __init__(self, outside: Space[Any], mode: Mode = "legacy") -> None:
        self.outside, self.mode = outside, mode
        found = [(name_of(path), leaf, _options(leaf, mode)) for path, leaf in leaves(outside)]
        self.choices = tuple(int(count) for *_, options in found if options for count in options[0])
        self.starts = np.cumsum([0, *self.choices[:-1]])  # of each choice, among the flags of a mask
        self.leaves, next_column = [], {True: 0, False: len(self.choices)}
        for name, leaf, options in found:
            first = next_column[bool(options)]
            next_column[bool(options)] = end = first + math.prod(leaf.shape or ())
            self.leaves.append(
                Leaf(name, leaf, slice(first, end), options[1].astype(np.int64) if options else None)
            )

        bounds = np.concatenate(
            [np.zeros((2, 0)), *(each.bounds() for each in self.leaves if each.start is None)], 1
        )
        if mode != "legacy":
            bounds = np.where(np.abs(bounds) < NO_BOUND, bounds, np.copysign(np.inf, bounds))
        with np.errstate(over="ignore"):
            low, high = bounds.astype(np.float32)
        self.table: Array | None = None  # each combination's choices
        self.space: Box | Discrete
        if not self.choices:
            self.space = Box(low, high)
        elif len(self.choices) == 1 and not len(low):
            self.space = Discrete(self.choices[0])
        elif mode != "parts" and not len(low) and math.prod(self.choices) <= MOST_COMBINATIONS:
            self.table = np.indices(self.choices).reshape(len(self.choices), -1).T
            self.space = Discrete(len(self.table))
        else:
            self.space = ActionParts(self.choices, low, high)
        self._as_they_are = (
            isinstance(outside, Box) and outside.dtype == np.float32 and len(outside.shape) == 1
        )

    def by_leaf(self, actions: Array) -> dict[str, Array]:
        """A batch of an agent's actions, as a batch of members of each leaf."""
        rows, members = actions.reshape(len(actions), -1) if self.table is None else self.table[actions], {}
        for leaf in self.leaves:
            values = rows[:, leaf.columns]
            if leaf.start is not None:
                values = values.astype(np.int64) + leaf.start
            elif leaf.space.dtype != np.float32:  # float32 can round a bound outwards
                values = (values.round() if leaf.is_whole and self.mode != "legacy" else values).clip(
                    *leaf.bounds()
                )
            members[leaf.name] = values.astype(leaf.space.dtype).reshape(len(rows), *leaf.space.shape)
        return members

    def outward(self, actions: Array) -> Any:
        """The environment's own actions: an array of them, or for a Dict or a Tuple, a list."""
        if self._as_they_are:
            return actions.astype(np.float32)
        members = self.by_leaf(actions).values()
        if not is_composite(self.outside):
            return next(iter(members))
        return [
            nested(
                self.outside,
                (_member(leaf, values, i) for leaf, values in zip(self.leaves, members, strict=True)),
            )
            for i in range(len(actions))
        ]

    def flags(self, mask: Any) -> Array:
        """An environment's mask, which may be nested, as one row: a flag for each option of each choice."""
        return read_mask(mask, self.outside, self._options_in)

    def flags_from_env(self, mask: Any) -> Array:
        """The same during a run, which a mask that does not fit stops."""
        try:
            return self.flags(mask)
        except ValueError as error:
            raise RunError(f"the environment's action mask does not fit: {error}") from None

    def _options_in(self, space: Space[Any]) -> int:
        if space is self.outside:
            return sum(self.choices)
        return sum(int(found[0].sum()) for _, leaf in leaves(space) if (found := _options(leaf, self.mode)))

    def allowed(self, actions: Array, flags: Array) -> Array:
        """Whether each of a batch of an agent's actions keeps to its row of `flags`."""
        rows = actions.reshape(len(actions), -1) if self.table is None else self.table[actions]
        places = rows[:, : len(self.choices)].astype(np.int64) + self.starts
        return np.all(flags[np.arange(len(flags))[:, None], places], axis=1)

    def allows_own(self, action: Any, flags: Array) -> bool:
        """The same for one action in the environment's own form."""
        pairs = zip(self.leaves, leaves(self.outside), strict=True)
        chosen = [
            np.ravel(at(action, path)) - leaf.start for leaf, (path, _) in pairs if leaf.start is not None
        ]
        return bool(flags[np.concatenate(chosen) + self.starts].all())

    def allows_something(self, flags: Array) -> Array:
        """For (batch, options) flags: whether every choice has an option left."""
        return np.all(np.logical_or.reduceat(flags, self.starts, axis=1), axis=1)

    def masks(self, flags: Array) -> Array:
        """As the agent has them. A combination is allowed if each of its choices is."""
        return flags if self.table is None else np.all(flags[:, self.table + self.starts], axis=2)

    def flags_of(self, masks: Array) -> Array:
        """The reverse: an option is allowed if a combination that has it is."""
        if self.table is None:
            return masks
        options = [
            self.table[:, i] == option for i, count in enumerate(self.choices) for option in range(count)
        ]
        return np.stack([masks[:, having].any(axis=1) for having in options], axis=1)


def _member(leaf: Leaf, values: Array, index: int) -> Any:
    return values[index] if isinstance(leaf.space, Discrete) else values[index, ...]
