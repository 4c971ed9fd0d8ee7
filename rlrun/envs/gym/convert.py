"""Between an outside environment's spaces and the few kinds that agents see."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rlrun.envs.layout import Layout, Part, is_image
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace, numbered
from rlrun.errors import UserError
from rlrun.jit import Array

MOST_COMBINATIONS = 4096


def leaves(space: Space[Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Space[Any]]]:
    """The spaces within nested Dicts and Tuples, in the order that Gymnasium flattens, with their keys."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(part, (*path, key))
    else:
        yield path, space


class Observations:
    """Images stay bytes and other boxes become float32. Discrete becomes one-hot.

    A Dict or a Tuple becomes named arrays, or with `flatten` one vector. `space` is always the flat form.
    """

    def __init__(self, outside: Space[Any], flatten: bool = True) -> None:
        if not outside.is_np_flattenable:
            raise UserError(
                f"env: observations of the space {outside} have no fixed size, which agents need."
            )
        self.outside = outside
        box: Any = outside if isinstance(outside, Box) and outside.shape else spaces.flatten_space(outside)
        self.converts = box is not outside
        with np.errstate(over="ignore"):
            bounds = box.low.astype(np.float32), box.high.astype(np.float32)
        kept = is_image(box) or isinstance(box, OneHotSpace | MultiAgentSpace)
        self.space = box if kept else numbered(outside, Box(*bounds))
        self.layout = Layout.of(self.space)
        if isinstance(outside, spaces.Dict | spaces.Tuple) and not flatten:
            shapes = {
                ".".join(map(str, path)): leaf.shape if isinstance(leaf, Box) else (spaces.flatdim(leaf),)
                for path, leaf in leaves(outside)
            }
            self.layout = Layout({name: Part(shape) for name, shape in shapes.items()})

    def batch(self, observations: Sequence[Any]) -> Array:
        if self.converts:
            observations = [spaces.flatten(self.outside, obs) for obs in observations]
        flat = np.array(observations, self.space.dtype).reshape(len(observations), *self.space.shape)
        return self.layout.batch(self.layout.split(flat)) if self.layout.named else flat


class Actions:
    """Boxes become vectors. Discrete actions count from 0; several at once become one choice of all."""

    def __init__(self, outside: Space[Any]) -> None:
        self.outside = outside
        self.space: Box | Discrete
        if isinstance(outside, Box):
            self.space = Box(outside.low.astype(np.float32).ravel(), outside.high.astype(np.float32).ravel())
            return
        if isinstance(outside, Discrete | MultiDiscrete):
            counts, start = outside.n if isinstance(outside, Discrete) else outside.nvec, outside.start
        elif isinstance(outside, MultiBinary):
            counts, start = np.full(outside.shape, 2), np.int64(0)
        else:
            raise UserError(f"env: no agent takes actions of the space {outside}.")
        sizes = np.ravel(counts).tolist()
        if len(sizes) > 1 and math.prod(sizes) > MOST_COMBINATIONS:
            raise UserError(f"env: {outside} has more than {MOST_COMBINATIONS} combinations of actions.")
        table = np.indices(sizes).reshape(len(sizes), -1).T.reshape(-1, *np.shape(counts))
        self.table, self.space = (table + start).astype(outside.dtype), Discrete(len(table))

    def outward(self, actions: Array) -> Array:
        if isinstance(self.outside, Box):
            return actions.astype(self.outside.dtype).reshape(len(actions), *self.outside.shape)
        return self.table[actions]
