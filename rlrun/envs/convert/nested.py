"""Walks Gymnasium's nested spaces. A leaf is a space that is not a Dict or a Tuple."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

from gymnasium import spaces
from gymnasium.spaces import Space

Path = tuple[Any, ...]  # the keys that lead into Dicts and Tuples


def is_composite(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Dict | spaces.Tuple)


def children(space: Any) -> Iterator[tuple[Any, Space[Any]]]:
    return iter(space.items()) if isinstance(space, spaces.Dict) else enumerate(space)


def leaves(space: Space[Any], path: Path = ()) -> Iterator[tuple[Path, Space[Any]]]:
    """Yields the path and the space of each leaf, in the order that Gymnasium flattens them."""
    if not is_composite(space):
        yield path, space
        return
    for key, child in children(space):
        yield from leaves(child, (*path, key))


def name_of(path: Path) -> str:
    return ".".join(map(str, path))


def at(member: Any, path: Path) -> Any:
    return functools.reduce(operator.getitem, path, member)


def nested(space: Space[Any], values: Iterator[Any]) -> Any:
    """The member of `space` whose leaves are `values`."""
    if not is_composite(space):
        return next(values)
    members = {key: nested(child, values) for key, child in children(space)}
    return members if isinstance(space, spaces.Dict) else tuple(members.values())
