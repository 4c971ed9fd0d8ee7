"""From an outside environment's observations to the batches that agents see."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from rlrun.envs.gym.spaces import at, is_composite, leaves, name_of
from rlrun.envs.layout import WHOLE, Layout, Part, is_image
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace, numbered
from rlrun.errors import UserError
from rlrun.jit import Array


def has_fixed_size(space: Space[Any]) -> bool:
    with contextlib.suppress(NotImplementedError):  # a space of someone's own need not say
        return space.is_np_flattenable and spaces.flatdim(space) >= 0
    return False


class Observations:
    """A Box keeps its shape, as float32 or bytes. Discrete becomes one-hot; a Dict or Tuple, named arrays.

    `parts` says which leaves are used, and how each is read. Without it, or with `flatten`, a Dict or Tuple
    becomes one vector. `space` is always that flat form. `mask` is the number of flags beside an observation.
    """

    def __init__(
        self,
        outside: Space[Any],
        parts: Mapping[str, Part] | None = None,
        flatten: bool = False,
        mask: int = 0,
    ) -> None:
        self.outside, self.parts, self.flatten = outside, parts, flatten
        self.leaves = {
            name_of(path): (path, leaf)
            for path, leaf in leaves(outside)
            if parts is None or name_of(path) in parts
        }
        if not all(has_fixed_size(leaf) for _, leaf in self.leaves.values()):
            raise UserError(
                f"env: observations of the space {outside} have no fixed size, which agents need."
            )
        used = spaces.Tuple(leaf for _, leaf in self.leaves.values()) if is_composite(outside) else outside
        box: Any = used if isinstance(used, Box) and used.shape else spaces.flatten_space(used)
        self.is_box = box is outside
        with np.errstate(over="ignore"):
            bounds = box.low.astype(np.float32), box.high.astype(np.float32)
        kept = is_image(box) or isinstance(box, OneHotSpace | MultiAgentSpace)
        self.space = box if kept else numbered(used, Box(*bounds))
        if parts is None or (flatten and is_composite(outside)):
            self.layout = Layout.of(self.space)
        else:
            self.layout = Layout(dict(parts), mask=mask)

    def batch(self, observations: Sequence[Any], masks: Array | None = None) -> Array:
        if self.is_box:
            data = np.array(observations, self.space.dtype).reshape(len(observations), *self.space.shape)
            return self.layout.batch(data, masks)
        parts = {}
        for name, (path, leaf) in self.leaves.items():
            values = [at(obs, path) for obs in observations]
            part = self.layout.parts[name] if self.layout.named else Part((-1,))
            rows = values if isinstance(leaf, Box) else [spaces.flatten(leaf, value) for value in values]
            parts[name] = np.array(rows, part.dtype).reshape(len(values), *part.shape)
        if self.layout.named:
            return self.layout.batch(parts, masks)
        return self.layout.batch(
            parts[WHOLE] if WHOLE in parts else np.concatenate([*parts.values()], 1), masks
        )

    def raw(self, flat: Array) -> dict[str, Array]:
        """The reverse: from flat observations, with any leading axes, to the environment's own leaves."""
        leading, raw, start = flat.shape[: flat.ndim - len(self.space.shape)], {}, 0
        rows = flat.reshape(-1, spaces.flatdim(self.space))
        for name, (_, leaf) in self.leaves.items():
            own = rows[:, start : (start := start + spaces.flatdim(leaf))]
            values = np.array([spaces.unflatten(leaf, row) for row in own], leaf.dtype)
            raw[name] = values.reshape(*leading, *values.shape[1:])
        return raw
