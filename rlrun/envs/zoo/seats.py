"""Between PettingZoo's players, each with spaces of its own, and the rows that agents see."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, Space
from PIL import Image

from rlrun.compiler.jit import Array
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.masks import MASK
from rlrun.envs.gym.members import BadObservation
from rlrun.envs.gym.observations import Observations
from rlrun.envs.gym.spaces import decoded, encoded
from rlrun.envs.layout import SMALL_SIDE, WHOLE, ActionParts, Layout, Part, is_image
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.errors import UserError


def without_mask(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Dict) and MASK in space.spaces:
        return spaces.Dict({key: part for key, part in space.items() if key != MASK})
    return space


class Seat:
    """One player's. With no `parts` it is read as in format 1, where any array of bytes is an image."""

    def __init__(
        self,
        obs_space: Space[Any],
        action_space: Space[Any],
        picture_size: int,
        parts: dict[str, Part],
        grey: bool,
    ) -> None:
        self.obs_space, self.picture_size, self.parts, self.grey = obs_space, picture_size, parts, grey
        seen = without_mask(obs_space)
        self.has_mask = seen is not obs_space
        self.observations = Observations(seen)
        self.actions = Actions(action_space, "flat" if parts else "legacy")
        if isinstance(self.actions.space, ActionParts):
            raise UserError(f"env: with several players, no agent takes actions of the space {action_space}.")
        self.is_picture = is_image(seen) and (not parts or parts[WHOLE].pixels)  # a board is kept whole
        self.divisors = Layout(parts).divisors()
        self.size = (
            math.prod(self.picture_shape) if self.is_picture else spaces.flatdim(self.observations.space)
        )
        self.action_size = spaces.flatdim(self.actions.space)

    @property
    def picture_shape(self) -> tuple[int, ...]:
        """(channels, height, width), once it has been shrunk."""
        if self.grey:
            return 1, self.picture_size, self.picture_size
        part = self.parts[WHOLE]
        channels = math.prod(part.shape) // math.prod(part.sides)
        return channels, *(min(side, self.picture_size) for side in part.sides)

    @property
    def segments(self) -> tuple[Part, ...]:
        """Its row, part by part, if that holds an image. Pixels are scaled by then."""
        if self.is_picture:
            return (Part(self.picture_shape, spatial=True),)
        segments = tuple(
            Part(part.shape, spatial=True, channels_last=part.channels_last)
            if part.pixels or (part.spatial and min(part.sides) >= SMALL_SIDE)
            else Part((math.prod(part.shape),))
            for part in self.parts.values()
        )
        return segments if any(part.spatial for part in segments) else ()

    @property
    def converts_actions(self) -> bool:
        """Whether the agent's action is not yet one that the environment takes."""
        own = self.actions.outside
        return (
            bool(own.start)
            if isinstance(own, Discrete)
            else not (isinstance(own, Box) and own.dtype.kind == "f")
        )

    def row(self, obs: Any) -> Array:
        values = self.observations.batch([obs])[0]
        if not self.is_picture:
            return values.ravel() if self.divisors is None else values.ravel() / self.divisors
        if self.grey:
            channels = np.atleast_3d(values).mean(axis=2, dtype=np.float32)[None] / 255
        else:
            part = self.parts[WHOLE]
            first = np.moveaxis(values, -1, -3) if part.channels_last else values
            channels = first.reshape(-1, *part.sides).astype(np.float32) / 255
        if (sides := self.picture_shape[1:]) == channels.shape[1:]:
            return channels.ravel()
        return np.ravel(
            [
                np.array(Image.fromarray(each).resize((sides[1], sides[0]), Image.Resampling.BOX))
                for each in channels
            ]
        )

    def allowed(self, mask: Any) -> Array:
        """A flag for each of its actions, as the agent numbers them."""
        is_flat = isinstance(mask, np.ndarray | list) and all(map(np.isscalar, mask))
        if self.actions.table is not None and is_flat and len(mask) == self.action_size:
            return np.ravel(mask) != 0  # it has one for each combination already
        return self.actions.masks(self.actions.flags(mask)[None])[0]

    def own(self, actions: Array) -> Array:
        """Its part of a batch of actions, which are as wide as any player's."""
        space = self.actions.space
        if isinstance(space, Discrete):  # a player who has left has no mask to keep to
            return np.minimum(actions, space.n - 1)
        return actions[:, : self.action_size].clip(space.low, space.high)

    def outward(self, action: Array) -> Any:
        if isinstance(space := self.actions.outside, Discrete):  # much quicker than a batch of one
            return int(space.start + min(int(action), space.n - 1))
        return self.actions.outward(self.own(np.array([action])))[0]


class Seats:
    """Shorter rows are padded with zeros. So is the row of a player who has left. A checkpoint keeps this."""

    def __init__(self, each: dict[Any, Seat], masks_in_info: bool, ignores_masks: bool) -> None:
        self.each, self.masks_in_info, self.ignores_masks = each, masks_in_info, ignores_masks
        self.converts_actions = any(seat.converts_actions for seat in each.values())
        self.action_space = _widest([seat.actions.space for seat in each.values()])
        given = not ignores_masks and (masks_in_info or any(seat.has_mask for seat in each.values()))
        masked = isinstance(self.action_space, Discrete) and (
            given or any(seat.actions.space != self.action_space for seat in each.values())
        )
        mask, widest = spaces.flatdim(self.action_space) * masked, max(seat.size for seat in each.values())
        # The players share a network, so convolutions need their images to lie alike.
        kinds = {() if seat.grey else seat.segments for seat in each.values()}
        segments = kinds.pop() if len(kinds) == 1 else ()
        self.team = MultiAgentSpace(list(map(str, each)), widest + mask, mask=mask, segments=segments)

    def rows(self, obs: Mapping[Any, Any], masks: Mapping[Any, Any]) -> Array:
        """From the observations of the players who are in play, and any masks from `info`.

        Raises ValueError, with a message that begins with a player's name, for what does not fit.
        """
        rows, flags = np.zeros(self.team.shape, np.float32), self.team.mask
        for row, (name, seat) in zip(rows, self.each.items(), strict=True):
            if name not in obs:
                continue
            try:
                row[: seat.size] = seat.row(obs[name])
                if flags:
                    given = obs[name].get(MASK) if seat.has_mask else masks.get(name)
                    row[-flags:][: seat.action_size] = seat.allowed(None if self.ignores_masks else given)
            except BadObservation as fault:
                raise ValueError(f"{name} an observation {fault}") from None
            except ValueError as error:
                raise ValueError(f"{name} an action mask that does not fit: {error}") from None
        return rows

    def outward(self, actions: Array) -> dict[Any, Any]:
        """Each player's own action, from one environment's."""
        return {
            name: seat.outward(action)
            for (name, seat), action in zip(self.each.items(), actions, strict=True)
        }

    def stored(self) -> dict[str, Any]:
        each = {
            name: (
                encoded(seat.obs_space),
                encoded(seat.actions.outside),
                seat.picture_size,
                {key: tuple(part) for key, part in seat.parts.items()},
                seat.grey,
            )
            for name, seat in self.each.items()
        }
        return {"each": each, "masks_in_info": self.masks_in_info, "ignores_masks": self.ignores_masks}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        each = {
            name: Seat(
                decoded(sees), decoded(does), size, {key: Part(*part) for key, part in parts.items()}, grey
            )
            for name, (sees, does, size, parts, grey) in stored["each"].items()
        }
        return cls(each, stored["masks_in_info"], stored["ignores_masks"])


def _widest(each: list[Any]) -> Box | Discrete:
    """A space that holds every player's."""
    if len({type(space) for space in each}) > 1:
        raise UserError("env: some players' actions are discrete and some continuous, which no agent takes.")
    if isinstance(each[0], Discrete):
        return Discrete(max(space.n for space in each))
    size = max(len(space.low) for space in each)
    low, high = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
    for space in each:
        own = slice(len(space.low))
        low[own], high[own] = np.minimum(low[own], space.low), np.maximum(high[own], space.high)
    return Box(low, high)
