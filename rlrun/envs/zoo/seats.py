"""Between PettingZoo's players, each with spaces of its own, and the rows that agents see."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, Space
from PIL import Image

from rlrun.envs.gym import guess
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import MASK
from rlrun.envs.gym.observations import Observations
from rlrun.envs.gym.spaces import decoded, encoded
from rlrun.envs.layout import WHOLE, ActionParts, Layout, Part, is_image
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.errors import UserError
from rlrun.jit import Array


def _without_mask(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Dict) and MASK in space.spaces:
        return spaces.Dict({key: part for key, part in space.items() if key != MASK})
    return space


class Seat:
    """One player's. With no `parts` it is read as in format 1, where any array of bytes is an image."""

    def __init__(
        self, obs_space: Space[Any], action_space: Space[Any], picture_size: int, parts: dict[str, Part]
    ) -> None:
        self.obs_space, self.picture_size, self.parts = obs_space, picture_size, parts
        seen = _without_mask(obs_space)
        self.has_mask = seen is not obs_space
        self.observations = Observations(seen)
        self.actions = Actions(action_space, "flat" if parts else "legacy")
        if isinstance(self.actions.space, ActionParts):
            raise UserError(f"env: with several players, no agent takes actions of the space {action_space}.")
        self.is_picture = is_image(seen) and (not parts or parts[WHOLE].pixels)  # a board is kept whole
        self.divisors = Layout(parts).divisors()
        self.size = picture_size**2 if self.is_picture else spaces.flatdim(self.observations.space)
        self.action_size = spaces.flatdim(self.actions.space)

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
        if not self.is_picture:
            row = self.observations.batch([obs]).ravel()
            return row if self.divisors is None else row / self.divisors
        grey = Image.fromarray(np.atleast_3d(obs).mean(axis=2, dtype=np.float32) / 255)
        return np.ravel(np.array(grey.resize((self.picture_size, self.picture_size), Image.Resampling.BOX)))

    def allowed(self, mask: Any) -> Array:
        if self.actions.table is not None and len(mask) == self.action_size:  # a flag for each combination
            return np.ravel(mask)
        return self.actions.masks(self.actions.flags(mask)[None])[0]

    def own(self, actions: Array) -> Array:
        """Its part of a batch of actions, which are as wide as any player's."""
        space = self.actions.space
        if isinstance(space, Discrete):  # a player who has left has no mask to keep to
            return np.minimum(actions, space.n - 1)
        return actions[:, : self.action_size].clip(space.low, space.high)

    def outward(self, action: Array) -> Any:
        chosen = self.actions.outward(self.own(np.array([action])))[0]
        return chosen.item() if isinstance(self.actions.outside, Discrete) else chosen


class Seats:
    """Shorter rows are padded with zeros. So is the row of a player who has left. A checkpoint keeps this."""

    def __init__(self, each: dict[Any, Seat], masks_in_info: bool) -> None:
        self.each, self.masks_in_info = each, masks_in_info
        self.converts_actions = any(seat.converts_actions for seat in each.values())
        self.action_space = _widest([seat.actions.space for seat in each.values()])
        masked = isinstance(self.action_space, Discrete) and (
            masks_in_info
            or any(seat.has_mask or seat.actions.space != self.action_space for seat in each.values())
        )
        mask, widest = spaces.flatdim(self.action_space) * masked, max(seat.size for seat in each.values())
        self.team = MultiAgentSpace(list(map(str, each)), widest + mask, mask=mask)

    @classmethod
    def of(cls, env: Any, picture_size: int, legacy: bool) -> Self:
        if not (names := getattr(env, "possible_agents", None)):
            raise UserError("env: rlrun needs to know the players beforehand, from `possible_agents`.")
        (obs, infos), each = env.reset(seed=0), {}
        for name in names:
            space, samples = env.observation_space(name), [obs[name]] if name in obs else []
            parts = {} if legacy else guess.read(_without_mask(space), samples, "auto", "auto", ())
            each[name] = Seat(space, env.action_space(name), picture_size, parts)
        return cls(each, any(MASK in infos.get(name, ()) for name in names))

    def rows(self, obs: Mapping[Any, Any], masks: Mapping[Any, Any]) -> Array:
        """From the observations of the players who are in play, and any masks from `info`."""
        rows, flags = np.zeros(self.team.shape, np.float32), self.team.mask
        for row, (name, seat) in zip(rows, self.each.items(), strict=True):
            if name in obs:
                row[: seat.size] = seat.row(obs[name])
                if flags:
                    given = obs[name][MASK] if seat.has_mask else masks.get(name)
                    row[-flags:][: seat.action_size] = 1 if given is None else seat.allowed(given)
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
            )
            for name, seat in self.each.items()
        }
        return {"each": each, "masks_in_info": self.masks_in_info}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        each = {
            name: Seat(decoded(sees), decoded(does), size, {key: Part(*part) for key, part in parts.items()})
            for name, (sees, does, size, parts) in stored["each"].items()
        }
        return cls(each, stored["masks_in_info"])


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
