"""Guesses how each part of an observation should be read: as pixels, as a grid, or as a vector."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space, flatdim

from rlrun.envs.convert.members import CHOICES, values_at
from rlrun.envs.convert.nested import is_composite, leaves
from rlrun.envs.convert.observations import has_fixed_size
from rlrun.envs.convert.sets import part_name
from rlrun.envs.layout import SMALL_SIDE, Part, is_image
from rlrun.errors import UserError, suggest
from rlrun.wording import counted

Kind = Literal["auto", "pixels", "grid", "vector"]
Channels = Literal["auto", "first", "last"]

LEAST_SIDE = 5  # on anything narrower, a convolution has nothing to slide over
MOST_CODES = 32  # category codes are small numbers, even where their space claims to reach 255


def read(
    space: Space[Any],
    samples: Sequence[Any],
    kinds: Kind | Mapping[str, Any],
    channels: Channels | Mapping[str, Any],
    omit: Sequence[str],
    critic_only: Sequence[str] = (),
    slots: Callable[[], int] | None = None,
) -> dict[str, Part]:
    """Decides how to read each part that is used, by name. `samples` are a few observations.

    `slots` gives the room for a set's things. Without it, sets are refused.
    """
    named = {part_name(path, leaf): (path, leaf) for path, leaf in leaves(space)}
    by_key = {
        "env.read_as": _by_name(kinds, named),
        "env.channels": _by_name(channels, named),
        "env.omit": omit,
        "env.critic_only": critic_only,
    }
    for key, names in by_key.items():
        for name in (name for name in names if not any(_within(part, name) for part in named)):
            hint = suggest(name, named) if is_composite(space) else "This observation has no keys."
            raise UserError(f"{key}: {name} is not a part of the observation. {hint}")
    parts = {}
    for name, (path, leaf) in named.items():
        if is_omitted(name, omit) or (path and is_mission(leaf)):
            continue
        if not (has_fixed_size(leaf) or (slots and is_set(leaf))):
            way_out = f"Leave it out with 'env.omit=[{name}]', or convert" if path else "Convert"
            raise UserError(
                f"env: the observation{f' {name}' * bool(path)} is a {type(leaf).__name__}, which has "
                f"no fixed size. {way_out} it with a wrapper in env.wrappers."
            )
        kind, order = (_chosen(name, by_key[key]) for key in ("env.read_as", "env.channels"))
        if slots and isinstance(leaf, spaces.Sequence):
            part = Part((slots(), flatdim(leaf.feature_space) + 1), is_set=True)
        else:
            part = _part(leaf, values_at(path, samples), kind, order, bool(path))
        parts[name] = part._replace(critic_only=is_omitted(name, critic_only))
        if kind in ("pixels", "grid") and not parts[name].spatial and not (path and isinstance(kinds, str)):
            raise UserError(
                f"env.read_as: {name or 'the observation'} has no rows and columns, so it cannot be read "
                f"as {kind}. Use vector or auto."
            )
    if not parts:
        raise UserError(f"env.omit={list(omit)} leaves nothing of the observation. Keep at least one part.")
    if all(part.critic_only for part in parts.values()):
        raise UserError(f"env.critic_only={list(critic_only)} leaves the policy nothing to see.")
    return parts


def is_set(leaf: Space[Any]) -> bool:
    """Whether a leaf is a Sequence of things that are arrays, or Dicts or Tuples of them."""
    things = leaves(leaf.feature_space) if isinstance(leaf, spaces.Sequence) else ()
    kinds = [isinstance(own, (Box, *CHOICES)) for _, own in things]
    return bool(kinds) and all(kinds)


def is_mission(leaf: Space[Any]) -> bool:
    """Whether a leaf is MiniGrid's text instruction. Its usual tasks need none, so it is always left out."""
    return type(leaf).__name__ == "MissionSpace"


def described(part: Part) -> str:
    if part.critic_only:
        return f"{described(part._replace(critic_only=False))}, for the critic only"
    if part.is_set:
        return f"as a set of up to {part.shape[0]:,} things of {counted(part.shape[1] - 1, 'number')}"
    if not part.spatial:
        return f"{part.shape} as a vector"
    order = f", channels {'last' if part.channels_last else 'first'}" * (len(part.shape) > 2)
    return f"{part.shape} as {'pixels scaled to [0, 1]' if part.pixels else 'a grid'}{order}"


def is_omitted(name: str, omit: Sequence[str]) -> bool:
    return any(_within(name, each) for each in omit)


def _within(name: str, outer: str) -> bool:
    return name == outer or name.startswith(f"{outer}.")


def _by_name(choice: str | Mapping[str, Any], names: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Expands a setting to a value for each part's name. A single word applies to every part.

    A dotted key on the command line arrives as nested sections.
    """
    if isinstance(choice, str):
        return {prefix[:-1]: choice} if prefix else dict.fromkeys(names, choice)
    inner = [_by_name(value, names, f"{prefix}{key}.") for key, value in choice.items()]
    return {name: word for each in inner for name, word in each.items()}


def _chosen(name: str, words: Any) -> str:
    return (
        words[max(outer, key=len)] if (outer := [each for each in words if _within(name, each)]) else "auto"
    )


def _part(leaf: Space[Any], samples: list[Any], kind: str, order: str, in_composite: bool) -> Part:
    if not (isinstance(leaf, Box) and leaf.shape):
        return Part((flatdim(leaf),))
    shape = leaf.shape
    last = len(shape) > 2 and (order == "last" or (order == "auto" and _channels_come_last(*shape[-3:])))
    if len(shape) < 2:
        kind = "vector"
    elif kind == "auto":
        kind = _kind(leaf, samples, min(shape[-3:-1] if last else shape[-2:]))
    as_bytes = is_image(leaf) and (kind != "vector" or not in_composite)
    return Part(shape, "uint8" if as_bytes else "float32", kind == "pixels", kind != "vector", last)


def _channels_come_last(first: int, middle: int, last: int) -> bool:
    """Guesses whether channels come last.

    Most images are square, and the rest have fewer channels than rows or columns.
    """
    return first == middle or (middle != last and last < first)


def _kind(box: Box, samples: list[Any], side: int) -> Kind:
    if box.low.min() == 0 and box.high.max() == 255 and (is_image(box) or side >= SMALL_SIDE):
        bright = any((sample >= MOST_CODES).any() for sample in samples)
        if side >= SMALL_SIDE or bright:
            return "pixels"
    # A small 2-D array of floats is usually a list of objects, and not a map.
    is_table = len(box.shape) == 2 and np.issubdtype(box.dtype, np.floating) and side < SMALL_SIDE
    return "grid" if side >= LEAST_SIDE and not is_table else "vector"
