"""Converts agents' actions to an outside environment's, and the environment's masks to the agents' form."""

import functools
import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space, flatdim

from rlrun.compiler.jit import Array
from rlrun.envs.convert.arrays import beside, cast
from rlrun.envs.convert.masks import read_mask
from rlrun.envs.convert.members import BadObservation, numbers_of
from rlrun.envs.convert.nested import at, is_composite, leaves, name_of, nested
from rlrun.envs.layout import ActionParts
from rlrun.envs.multiagent import Values
from rlrun.errors import RunError, UserError

# How an action's discrete choices are shown to an agent. "parts" gives each choice a head. "choice" makes one
# choice among all their combinations. "flat" does that too, but treats a Box of integers as continuous.
Mode = Literal["parts", "choice", "flat"]

MOST_COMBINATIONS = 4096
MOST_OPTIONS = 256  # a Box of integers with a wider range is better learned as continuous
MAYBE_NO_BOUND, NO_BOUND = 1e9, 1e18  # see `_stands_for_none`
LARGEST_WHOLE = 2.0**62


class ActionForm(NamedTuple):
    """How an environment's actions are shown to an agent."""

    mode: Mode = "flat"
    scaled: bool = False  # whether each number that has two bounds runs from -1 to 1
    truncated: bool = False  # whether values become integers by truncation, and not by rounding
    infinite_from: float | None = None  # a bound this large means no bound. For None, see `_stands_for_none`.
    bounds: Any = None  # for scaled numbers, the lows and the highs that -1 and 1 stand for, if not their own

    def given_bounds(self, count: int) -> Array:
        """`bounds` as (2, count) floats."""
        if not all(np.size(each) in (1, count) for each in self.bounds):
            raise UserError(
                f"env.action_bounds should have 1 or {count} numbers for LOW and for HIGH, "
                f"since an action has {count}."
            )
        return np.array([np.resize(each, count) for each in self.bounds], np.float64)


USUAL = ActionForm()


class Stretch(NamedTuple):
    """Rescales an agent's actions to the environment's units, in float64. Each field has a value a column."""

    middle: Array
    half: Array
    low: Array
    high: Array

    @classmethod
    def only_clipping(cls, space: Any) -> Self:
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        return cls(np.zeros_like(low), np.ones_like(low), low, high)

    def __call__(self, rows: Values) -> Values:
        middle, half, low, high = (beside(rows, each) for each in self)
        return (middle + half * cast(rows, np.float64)).clip(low, high)


class Leaf(NamedTuple):
    name: str
    space: Any
    columns: slice  # where the leaf is in an agent's row, once a combination has been taken apart
    start: Array | None  # for discrete choices, each one's first option
    bounds: Array | None  # for continuous values, the lows and the highs


def _is_whole(space: Any) -> bool:
    return space.dtype.kind != "f"


def _bounds(space: Any) -> Array:
    """A Box's lows and highs, as float64 that stays within the Box when it is cast back."""
    bounds = np.array([space.low.ravel(), space.high.ravel()], np.float64)
    if not _is_whole(space):
        return bounds
    inward = np.where(np.abs(bounds) > 2.0**53, np.nextafter(bounds, bounds[::-1]), bounds)
    return inward.clip(-LARGEST_WHOLE, LARGEST_WHOLE)


def _stands_for_none(bounds: Array, dtype: Any) -> Array:
    """Whether each bound means "no bound": a huge number, a large power of ten, or an integer type's end."""
    size = np.abs(bounds).clip(1, NO_BOUND)
    is_round = size.astype(np.float32) == (10 ** np.log10(size).round()).astype(np.float32)
    is_end = size >= (np.iinfo(dtype).max - 2 if dtype.kind in "iu" else NO_BOUND)  # Gymnasium may keep 2 off
    return (size >= MAYBE_NO_BOUND) & (is_round | is_end)


def _meant_bounds(leaf: Leaf, infinite_from: float | None) -> Array:
    """A leaf's bounds in float32, with infinity in place of each one that means "no bound"."""
    assert leaf.bounds is not None
    bounds, dtype = leaf.bounds, leaf.space.dtype
    is_none = _stands_for_none(bounds, dtype) if infinite_from is None else np.abs(bounds) >= infinite_from
    is_none &= np.sign(bounds) == [[-1], [1]]  # a low bound far above zero is meant
    with np.errstate(over="ignore"):
        return np.where(is_none, np.copysign(np.inf, bounds), bounds).astype(np.float32)


def _options(space: Space[Any], mode: Mode) -> tuple[Array, Array] | None:
    """The number of options and the first option of each of a leaf's choices. None if it is continuous."""
    if isinstance(space, Discrete | MultiDiscrete):
        return np.ravel(space.n if isinstance(space, Discrete) else space.nvec), np.ravel(space.start)
    if isinstance(space, MultiBinary):
        return np.full(math.prod(space.shape), 2), np.zeros(math.prod(space.shape), np.int64)
    if not isinstance(space, Box):
        raise UserError(
            f"env: no agent takes actions of the space {space}. "
            "Add a wrapper to env.wrappers that converts them."
        )
    counts = space.high.ravel().astype(np.float64) - space.low.ravel() + 1
    if mode == "flat" or not _is_whole(space) or counts.max() > MOST_OPTIONS:
        return None
    return counts.astype(np.int64), space.low.ravel()


class Actions:
    """Converts between an environment's action space and the one that agents see.

    An agent's action is either one integer counted from 0, or a row: its discrete choices counted from 0, and
    then its continuous values.
    """

    def __init__(self, outside: Space[Any], form: ActionForm = USUAL) -> None:
        self.outside, self.form = outside, form
        found = [(name_of(path), leaf, _options(leaf, form.mode)) for path, leaf in leaves(outside)]
        self.choices = tuple(int(count) for *_, options in found if options for count in options[0])
        self.starts = np.cumsum([0, *self.choices[:-1]])  # where each choice's flags begin in a mask
        self.leaves, next_column = [], {True: 0, False: len(self.choices)}
        for name, leaf, options in found:
            first = next_column[bool(options)]
            next_column[bool(options)] = end = first + math.prod(leaf.shape or ())
            start, bounds = (options[1].astype(np.int64), None) if options else (None, _bounds(leaf))
            self.leaves.append(Leaf(name, leaf, slice(first, end), start, bounds))

        numbers = [_meant_bounds(leaf, form.infinite_from) for leaf in self.leaves if leaf.start is None]
        low, high = np.concatenate([np.zeros((2, 0), np.float32), *numbers], 1)
        if form.bounds and len(low):
            given = form.given_bounds(len(low)).astype(np.float32)
            if (given[0] > high).any() or (given[1] < low).any():
                raise UserError(f"env.action_bounds={given.tolist()} lie outside the actions, {outside}.")
            low, high = np.maximum(low, given[0]), np.minimum(high, given[1])
        self.is_bounded = bool(np.isfinite([low, high]).all())
        declared = [leaf.bounds for leaf in self.leaves if leaf.bounds is not None]
        # Whether a bound that the author may have meant is being treated as infinite.
        self.drops_a_bound = any(
            (np.isinf(meant) & (np.abs(own) < NO_BOUND)).any()
            for meant, own in zip(numbers, declared, strict=True)
        )
        self.table: Array | None = None  # each combination's choices
        combines = form.mode != "parts" and len(self.choices) > 1 and not numbers
        if combines and math.prod(self.choices) <= MOST_COMBINATIONS:
            self.table = np.indices(self.choices).reshape(len(self.choices), -1).T
        self.space = self.unscaled_space = self._space(low, high)
        self.size = flatdim(self.space)
        self.stretch: Stretch | None = None
        if form.scaled and (bounded := np.isfinite(low) & np.isfinite(high)).any():
            self.space = self._space(np.where(bounded, -1, low), np.where(bounded, 1, high))
            self.stretch = self._stretch(len(self.choices) + np.flatnonzero(bounded))
        self._is_row = isinstance(outside, Box) and outside.dtype == np.float32 and len(outside.shape) == 1

    def _space(self, low: Array, high: Array) -> Box | Discrete:
        if not self.choices:
            return Box(low, high)
        if self.table is not None or (len(self.choices) == 1 and not len(low)):
            return Discrete(math.prod(self.choices))
        return ActionParts(self.choices, low, high)

    def _stretch(self, columns: Array) -> Stretch:
        middle, half, low, high = stretch = Stretch.only_clipping(self.unscaled_space)
        for leaf in self.leaves:
            if leaf.bounds is not None:  # these have not been rounded to float32
                low[leaf.columns], high[leaf.columns] = leaf.bounds
        ends = self.form.given_bounds(len(columns)) if self.form.bounds else (low[columns], high[columns])
        middle[columns], half[columns] = (ends[1] + ends[0]) / 2, (ends[1] - ends[0]) / 2
        low[columns], high[columns] = np.maximum(low[columns], ends[0]), np.minimum(high[columns], ends[1])
        return stretch

    @property
    def is_plain(self) -> bool:
        """Whether the environment takes choices from 0 or floats, as agents give them."""
        own = self.outside
        return not own.start if isinstance(own, Discrete) else isinstance(own, Box) and not _is_whole(own)

    def by_leaf(self, actions: Values) -> dict[str, Values]:
        """Converts a batch of an agent's actions to the environment's, with an array for each leaf."""
        count, members = actions.shape[0], {}  # with `len`, an export would take only one size of batch
        rows = actions.reshape(count, -1) if self.table is None else beside(actions, self.table)[actions]
        rows = self.stretch(rows) if self.stretch else rows
        for leaf in self.leaves:
            values = rows[:, leaf.columns]
            if leaf.start is not None:
                values = cast(values, np.int64) + beside(values, leaf.start)
            elif leaf.bounds is not None and leaf.space.dtype != np.float32:
                # In float32, a bound may have been rounded outwards.
                values = values.round() if _is_whole(leaf.space) and not self.form.truncated else values
                values = cast(values, np.float64).clip(*(beside(values, end) for end in leaf.bounds))
            members[leaf.name] = cast(values, leaf.space.dtype).reshape((count, *leaf.space.shape))
        return members

    def outward(self, actions: Array) -> Any:
        """Converts an agent's actions to the environment's: an array, or a list for a Dict or a Tuple."""
        # The two usual cases are spared the loop over leaves, which can take as long as a step.
        if isinstance(own := self.outside, Discrete):
            return (actions.reshape(len(actions)).astype(np.int64) + own.start).astype(own.dtype)
        if self._is_row:
            return (self.stretch(actions) if self.stretch else actions).astype(np.float32)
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

    def inward(self, member: Any) -> Array:
        """Converts one of the environment's actions to the agent's form.

        Raises ValueError if it is invalid.
        """
        if (
            isinstance(own := self.outside, Discrete)
            and isinstance(member, int | np.integer)
            and (0 <= (choice := int(member) - int(own.start)) < self.size)
        ):
            return np.asarray(choice)  # much quicker than what follows
        members = {}
        for leaf, (path, _) in zip(self.leaves, leaves(self.outside), strict=True):
            try:
                members[leaf.name] = numbers_of([at(member, path)], leaf.space.shape, np.float64)
            except (LookupError, TypeError):
                raise ValueError(f"it lacks the part {leaf.name}") from None
            except BadObservation as fault:
                raise ValueError(f"it is an action {fault}") from None
            self._require_within(leaf, members[leaf.name].ravel())
        return self.from_leaves(members)[0, ...]

    def from_leaves(self, members: dict[str, Array]) -> Array:
        """Converts a batch of the environment's actions to the agent's form, which undoes `by_leaf`."""
        count = len(members[self.leaves[0].name])
        rows = np.zeros((count, max(leaf.columns.stop for leaf in self.leaves)))
        for leaf in self.leaves:
            values = members[leaf.name].reshape(count, -1)
            rows[:, leaf.columns] = values if leaf.start is None else values - leaf.start
        if self.stretch:
            rows = (rows - self.stretch.middle) / np.where(self.stretch.half, self.stretch.half, 1)
        if isinstance(self.space, Discrete):
            return np.asarray(np.ravel_multi_index(tuple(rows.T.astype(np.int64)), self.choices))
        return rows.astype(np.float32).clip(self.space.low, self.space.high)

    def _require_within(self, leaf: Leaf, values: Array) -> None:
        low, high = self._ends[leaf.name]
        values = values if leaf.start is None else values - leaf.start
        if not ((low <= values) & (values <= high)).all():
            raise ValueError("it lies beyond the bounds" if np.isfinite(values).all() else "it is not finite")
        if _is_whole(leaf.space) and (values != values.round()).any():
            raise ValueError("it is not a whole number")

    @functools.cached_property
    def _ends(self) -> dict[str, Any]:
        """The lowest and the highest value that each leaf accepts.

        A bound such as 0.1 is not exact in float32, so it gets a small tolerance.
        """
        largest = float(np.finfo(np.float32).max)
        return {
            leaf.name: (0, np.array(self.choices[leaf.columns]) - 1)
            if leaf.bounds is None
            else tuple((leaf.bounds + np.abs(leaf.bounds) * [[-1e-6], [1e-6]]).clip(-largest, largest))
            for leaf in self.leaves
        }

    def unpadded(self, actions: Values) -> Values:
        """Takes this player's part of a batch of actions that are padded to the widest in its team."""
        space = self.space
        if isinstance(space, Discrete):  # a player who has left has no mask to keep to
            return actions.clip(None, self.size - 1)
        return actions[:, : self.size].clip(beside(actions, space.low), beside(actions, space.high))

    def outward_from_team(self, action: Array) -> Any:
        if isinstance(space := self.outside, Discrete):  # much quicker than a batch of one
            return int(space.start + min(int(action), space.n - 1))
        return self.outward(self.unpadded(np.array([action])))[0]

    def mask_from(self, mask: Any) -> Array:
        """Converts one team player's mask to a flag for each action, as the agent numbers them."""
        is_flat = isinstance(mask, np.ndarray | list) and all(map(np.isscalar, mask))
        if self.table is not None and is_flat and len(mask) == self.size:
            return np.ravel(mask) != 0  # it has one for each combination already
        return self.masks(self.flags(mask)[None])[0]

    def flags(self, mask: Any) -> Array:
        """Flattens an environment's mask, which may be nested, to a flag for each option of each choice."""
        return read_mask(mask, self.outside, self._options_in)

    def flags_from_env(self, mask: Any) -> Array:
        """Calls `flags` during a run, and stops the run if the mask does not fit."""
        try:
            return self.flags(mask)
        except ValueError as error:
            raise RunError(f"the environment's action mask does not fit: {error}") from None

    def _options_in(self, space: Space[Any]) -> int:
        if space is self.outside:
            return sum(self.choices)
        return sum(
            int(found[0].sum()) for _, leaf in leaves(space) if (found := _options(leaf, self.form.mode))
        )

    def allowed(self, actions: Array, flags: Array) -> Array:
        """Whether each of a batch of an agent's actions is allowed by its row of `flags`."""
        rows = actions.reshape(len(actions), -1) if self.table is None else self.table[actions]
        places = rows[:, : len(self.choices)].astype(np.int64) + self.starts
        return np.all(flags[np.arange(len(flags))[:, None], places], axis=1)

    def allows_own(self, action: Any, flags: Array) -> bool:
        """Whether `flags` allows one action that is in the environment's own form."""
        pairs = zip(self.leaves, leaves(self.outside), strict=True)
        chosen = [
            np.ravel(at(action, path)) - leaf.start for leaf, (path, _) in pairs if leaf.start is not None
        ]
        return bool(flags[np.concatenate(chosen) + self.starts].all())

    def allows_something(self, flags: Array) -> Array:
        """Whether each row of the (batch, options) `flags` leaves every choice at least one option."""
        return np.all(np.logical_or.reduceat(flags, self.starts, axis=1), axis=1)

    def masks(self, flags: Values) -> Values:
        """Converts flags to the agent's masks. A combination is allowed if each of its choices is."""
        return flags if self.table is None else flags[:, beside(flags, self.table + self.starts)].all(2)

    def flags_of(self, masks: Array) -> Array:
        """Converts the agent's masks to flags. An option is allowed if any combination that has it is."""
        if self.table is None:
            return masks
        options = [
            self.table[:, i] == option for i, count in enumerate(self.choices) for option in range(count)
        ]
        return np.stack([masks[:, having].any(axis=1) for having in options], axis=1)


def _member(leaf: Leaf, values: Array, index: int) -> Any:
    return values[index] if isinstance(leaf.space, Discrete) else values[index, ...]
