"""Gymnasium's spaces: the leaves within nested ones, and each as plain values for a checkpoint."""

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
    """In the order that Gymnasium flattens them."""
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


def encoded(space: Space[Any]) -> dict[str, Any]:
    match space:
        case spaces.Dict():
            return {"dict": [(key, encoded(child)) for key, child in space.items()]}
        case spaces.Tuple() | spaces.OneOf():
            return {"tuple" if is_composite(space) else "one_of": list(map(encoded, space.spaces))}
        case spaces.Box():
            return {"low": space.low, "high": space.high}
        case spaces.Discrete():
            return {"n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"bits": space.n if isinstance(space.n, int) else list(space.shape)}
        case spaces.Text():
            return {"text": [space.max_length, space.min_length, "".join(space.character_list)]}
    return {}  # of another kind, which a policy can only have left out


def decoded(stored: dict[str, Any]) -> Space[Any]:
    match stored:
        case {"dict": inner}:
            return spaces.Dict([(key, decoded(child)) for key, child in inner])
        case {"tuple": inner}:
            return spaces.Tuple(map(decoded, inner))
        case {"one_of": inner}:
            return spaces.OneOf(map(decoded, inner))
        case {"low": low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype.type)
        case {"n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"nvec": nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, nvec.dtype.type, start=start)
        case {"bits": shape}:
            return spaces.MultiBinary(shape)
        case {"text": [most, least, characters]}:
            return spaces.Text(most, min_length=least, charset=characters)
    return Space()
