"""Sets of things, which are Gymnasium's `Sequence`, as arrays of a fixed size.

A set becomes a row for each slot: a thing's numbers, and then a flag that is 1 if the slot holds a thing.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space
from gymnasium.vector.utils import concatenate, create_empty_array

from rlrun.compiler.jit import Array
from rlrun.envs.convert.members import BadObservation
from rlrun.envs.convert.nested import Path, at, is_composite, leaves, name_of

LONE_SET = "obs"  # the name of a set that is the whole observation
COUNT = "count"  # ends the name of an exported model's input for the number of things
MOST_SLOTS = 16_384


class TooManyThings(BadObservation):
    def __init__(self, count: int, slots: int) -> None:
        super().__init__(
            f"with {count:,} things in a set, and env.max_set_size={slots}. Add a larger one, such as "
            f"env.max_set_size={slots_for(count)}. A policy takes any size, so train.init_from keeps what "
            "a run has learned"
        )
        self.count = count


def part_name(path: Path, leaf: Space[Any]) -> str:
    return name_of(path) or LONE_SET * isinstance(leaf, spaces.Sequence)


def slots_for(count: int) -> int:
    """The room to leave for a set that has had this many things."""
    return max(16, -(-2 * count // 8) * 8)


def columns_of(leaf: spaces.Sequence, value: Any) -> dict[str, Any]:
    """A set's values for each leaf of its things' space, whether or not they came stacked."""
    thing, columns = leaf.feature_space, {}
    try:
        is_stacked = isinstance(value, Mapping) or (leaf.stack and is_composite(thing) and len(value))
        for path, _ in leaves(thing):
            columns[name_of(path)] = (
                at(value, path) if is_stacked or not path else [at(x, path) for x in value]
            )
        counts = set(map(len, columns.values()))
    except (LookupError, TypeError):
        raise BadObservation(f"that is not a sequence of things from {thing}") from None
    if len(counts) > 1:
        raise BadObservation(f"whose things' parts have different lengths, {sorted(counts)}")
    return columns


def count_of(leaf: spaces.Sequence, value: Any) -> int:
    return len(next(iter(columns_of(leaf, value).values())))


def is_one_set(leaf: spaces.Sequence, value: Any) -> bool:
    """Whether `value` is shaped as one set, and not as a batch of them."""
    try:
        pairs = zip(columns_of(leaf, value).values(), leaves(leaf.feature_space), strict=True)
        return all(not len(column) or np.shape(column)[1:] == own.shape for column, (_, own) in pairs)
    except ValueError:
        return False


class Things:
    """Converts the sets of one `Sequence`. `each` is the `Observations` that converts its things."""

    def __init__(self, leaf: spaces.Sequence, each: Any, slots: int) -> None:
        self.leaf, self.each, self.slots, self.width = leaf, each, slots, spaces.flatdim(leaf.feature_space)
        low, high = np.append(each.space.low, 0).clip(max=0), np.append(each.space.high, 1).clip(min=0)
        low, high = (np.tile(end, (slots, 1)).astype(each.floats) for end in (low, high))
        self.space = Box(low, high, dtype=each.floats)

    def padded(self, sets: Any) -> Array:
        """Converts sets to an array of (set, slot, numbers and flag)."""
        batch = np.zeros((len(sets), *self.space.shape), self.space.dtype)
        for rows, value in zip(batch, sets, strict=True):
            columns = columns_of(self.leaf, value)
            if (count := len(next(iter(columns.values())))) > self.slots:
                raise TooManyThings(count, self.slots)
            if count:
                rows[:count, :-1], rows[:count, -1] = self.each.batch_by_leaf(columns).reshape(count, -1), 1
        return batch

    def member(self, padded: Array) -> Any:
        """Converts one padded set back to the environment's own."""
        space, rows = self.leaf.feature_space, padded[padded[:, -1] > 0, :-1]
        things = self.each.members(rows.reshape(-1, *self.each.space.shape)) if len(rows) else []
        if not self.leaf.stack:
            return tuple(things)
        stack: Any = create_empty_array(space, len(things))
        return concatenate(space, things, stack) if things else stack

    def as_inputs(self, name: str, padded: Array) -> dict[str, Array]:
        """An exported model's inputs for padded sets: each leaf of the things, and then their count."""
        flags, filler = padded[..., -1:] > 0, self.each.batch([self.each.placeholder]).ravel()
        rows = np.where(flags, padded[..., :-1], filler).reshape(-1, self.width)
        inputs = {
            f"{name}.{key}".rstrip("."): values.reshape(*padded.shape[:-1], *values.shape[1:])
            for key, values in self.each.raw(rows).items()
        }
        count = f"{name}.{COUNT}"
        return inputs | {count + "_" * (count in inputs): flags.sum((-2, -1))}
