"""Between an outside environment's spaces and the few kinds that agents see."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rlrun.envs.joint import Joint
from rlrun.envs.numbered import Numbered, numbered
from rlrun.errors import UserError
from rlrun.jit import Array

MOST_COMBINATIONS = 4096


def is_picture(space: Space[Any]) -> bool:
    return isinstance(space, Box) and space.dtype == np.uint8 and len(space.shape) >= 2


class Observations:
    """Pictures stay bytes and other boxes become float32. The rest is flattened: Discrete becomes one-hot."""

    def __init__(self, outside: Space[Any]) -> None:
        if not outside.is_np_flattenable:
            raise UserError(
                f"env: observations of the space {outside} have no fixed size, which agents need."
            )
        self.outside = outside
        box: Any = outside if isinstance(outside, Box) and outside.shape else spaces.flatten_space(outside)
        self.flatten = box is not outside
        with np.errstate(over="ignore"):
            bounds = box.low.astype(np.float32), box.high.astype(np.float32)
        kept = is_picture(box) or isinstance(box, Numbered | Joint)
        self.space = box if kept else numbered(outside, Box(*bounds))

    def batch(self, observations: Sequence[Any]) -> Array:
        if self.flatten:
            observations = [spaces.flatten(self.outside, obs) for obs in observations]
        return np.array(observations, self.space.dtype).reshape(len(observations), *self.space.shape)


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
