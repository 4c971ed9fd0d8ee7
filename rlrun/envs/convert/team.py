"""Lays out a team's players, each with spaces of its own, as rows of one array."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, Space
from PIL import Image

from rlrun.compiler.jit import Array
from rlrun.envs.convert.masks import MASK
from rlrun.envs.convert.observations import Observations
from rlrun.envs.layout import SMALL_SIDE, WHOLE, Layout, Part, is_image
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.errors import UserError


def without_mask(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Dict) and MASK in space.spaces:
        return spaces.Dict({key: part for key, part in space.items() if key != MASK})
    return space


class Row(Observations):
    """Converts one player's observation to a vector. With no `parts`, any array of bytes is an image."""

    def __init__(
        self, declared: Space[Any], parts: Mapping[str, Part], picture_size: int, grey: bool
    ) -> None:
        super().__init__(without_mask(declared), parts, flatten=True)
        self.declared, self.reading = declared, {"picture_size": picture_size, "grey": grey}
        self.picture_size, self.grey, self.has_mask = picture_size, grey, self.outside is not declared
        self.whole = self.layout.parts[WHOLE]
        self.is_picture = is_image(self.outside) and self.whole.pixels  # a board is not shrunk
        self.divisors = Layout(parts).divisors()
        self.size = math.prod(self.picture_shape if self.is_picture else self.space.shape)

    @property
    def picture_shape(self) -> tuple[int, ...]:
        """The image's (channels, height, width) after it has been shrunk."""
        if self.grey:
            return 1, self.picture_size, self.picture_size
        channels = math.prod(self.whole.shape) // math.prod(self.whole.sides)
        return channels, *(min(side, self.picture_size) for side in self.whole.sides)

    @property
    def segments(self) -> tuple[Part, ...]:
        """The parts that make up the row, if it holds an image. Pixels in a row are already scaled."""
        if self.is_picture:
            return (Part(self.picture_shape, spatial=True),)
        segments = tuple(
            Part(part.shape, spatial=True, channels_last=part.channels_last, has_units=not part.pixels)
            if part.pixels or (part.spatial and min(part.sides) >= SMALL_SIDE)
            else Part((math.prod(part.shape),))
            for part in self.parts.values()
        )
        return segments if any(part.spatial for part in segments) else ()

    def of(self, obs: Any) -> Array:
        values = self.batch([obs])[0]
        if not self.is_picture:
            return values.ravel() if self.divisors is None else values.ravel() / self.divisors
        if self.grey:
            channels = np.atleast_3d(values).mean(axis=2, dtype=np.float32)[None] / 255
        else:
            first = np.moveaxis(values, -1, -3) if self.whole.channels_last else values
            channels = first.reshape(-1, *self.whole.sides).astype(np.float32) / 255
        if (sides := self.picture_shape[1:]) == channels.shape[1:]:
            return channels.ravel()
        return np.ravel(
            [
                np.array(Image.fromarray(each).resize((sides[1], sides[0]), Image.Resampling.BOX))
                for each in channels
            ]
        )


def team_space(names: Sequence[str], rows: Sequence[Row], flags: int, state: Row | None) -> MultiAgentSpace:
    # The players share a network, so convolutions need their images in the same places.
    kinds = {() if row.grey else row.segments for row in rows}
    segments = kinds.pop() if len(kinds) == 1 else ()
    for_critic, dtype = (
        state.size if state else 0,
        np.result_type(*(row.floats for row in [*rows, state] if row)),
    )
    width = max(row.size for row in rows) + for_critic + flags
    return MultiAgentSpace(names, width, mask=flags, segments=segments, dtype=dtype, for_critic=for_critic)


def widest(each: Sequence[Any]) -> Box | Discrete:
    """An action space that holds every player's."""
    if len(each) == 1:
        return each[0]
    if len({type(space) for space in each}) > 1:
        raise UserError(
            "env: some players' actions are discrete and some continuous, which no agent takes. "
            "Give all players the same kind of action."
        )
    if isinstance(each[0], Discrete):
        return Discrete(max(space.n for space in each))
    size = max(len(space.low) for space in each)
    low, high = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
    for space in each:
        own = slice(len(space.low))
        low[own], high[own] = np.minimum(low[own], space.low), np.maximum(high[own], space.high)
    return Box(low, high)
