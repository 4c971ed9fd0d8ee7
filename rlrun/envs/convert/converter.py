"""The converter between agents and an outside environment, for training, loaded policies and export alike."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, flatdim

from rlrun.compiler.jit import Array
from rlrun.envs.convert.actions import ActionForm, Actions, Stretch
from rlrun.envs.convert.arrays import cast
from rlrun.envs.convert.codec import decoded, encoded
from rlrun.envs.convert.masks import MASK, MaskSource
from rlrun.envs.convert.members import BadObservation
from rlrun.envs.convert.observations import Observations
from rlrun.envs.convert.team import Row, team_space, widest
from rlrun.envs.layout import Layout, Part
from rlrun.envs.multiagent import MultiAgentSpace, Values

ALONE = None  # the name of the one player of a Gymnasium environment, or of a turn-based game


class Player(NamedTuple):
    observations: Observations  # in a team, a `Row`
    actions: Actions


@dataclass(frozen=True)
class Converter:
    """Converts an environment's observations and actions, with an entry in `players` for each player.

    In a team, each player has a row of the observation and of the action, padded to one length.
    """

    players: Mapping[Any, Player]
    mask_source: MaskSource | None = None  # a team finds the masks in its observations without this
    mask_optional: bool = False  # whether the environment gives no mask at some steps
    ignores_masks: bool = False  # otherwise a mask that has no `mask_source` stops the run
    state: Row | None = None  # converts a team's `state()`, for a central critic

    @classmethod
    def plain(cls, observation_space: Space[Any], action_space: Space[Any]) -> Self:
        """A converter for one player with no mask, whose observation is one array."""
        return cls({ALONE: Player(Observations(observation_space), Actions(action_space))})

    @property
    def is_team(self) -> bool:
        return ALONE not in self.players

    @functools.cached_property
    def observations(self) -> Observations:
        return self.players[ALONE].observations

    @functools.cached_property
    def actions(self) -> Actions:
        return self.players[ALONE].actions

    @property
    def sees_flags(self) -> bool:
        """Whether the agent sees the mask as a part of its observation, with a flag for each option."""
        size = self.layout.sizes().get(MASK)
        return self.mask_source == "observation" and size == sum(self.actions.choices)

    def with_parts(self, parts: Mapping[str, Part]) -> Self:
        return replace(self, players={ALONE: Player(self.observations.with_parts(parts), self.actions)})

    def for_policy(self) -> Self:
        """The converter without what only critics read."""
        if self.state:
            return replace(self, state=None)
        return self.with_parts(self.layout.for_actor().parts) if self.layout.has_critic_parts else self

    # What agents see, before frames are stacked.

    @property
    def obs_space(self) -> Box:
        return self.team if self.is_team else self.observations.space

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.of(self.team) if self.is_team else self.observations.layout

    @functools.cached_property
    def action_space(self) -> Box | Discrete:
        return widest([actions.space for _, actions in self.players.values()])

    @functools.cached_property
    def unscaled_action_space(self) -> Box | Discrete:
        return widest([actions.unscaled_space for _, actions in self.players.values()])

    # The environment's side.

    @property
    def env_obs_space(self) -> Space[Any]:
        each = [(name, observations.declared) for name, (observations, _) in self.players.items()]
        return Dict(each) if self.is_team else each[0][1]

    @property
    def env_action_space(self) -> Space[Any]:
        each = [(name, actions.outside) for name, (_, actions) in self.players.items()]
        return Dict(each) if self.is_team else each[0][1]

    @functools.cached_property
    def acts_in_one_array(self) -> bool:
        """Whether this is a team whose actions, as the environment takes them, fit in one array."""
        return self.is_team and all(actions.is_plain for _, actions in self.players.values())

    def in_env_units(self, actions: Values) -> Values:
        """Rescales a batch of an agent's actions to members of `unscaled_action_space`, in the same shape."""
        return actions if self._stretch is None else cast(self._stretch(actions), np.float32)

    @functools.cached_property
    def _stretch(self) -> Stretch | None:
        if not self.is_team:
            return self.actions.stretch
        if not any(actions.stretch for _, actions in self.players.values()):
            return None
        space = self.unscaled_action_space
        assert isinstance(space, Box)
        table = np.zeros((len(Stretch._fields), len(self.players), *space.shape))
        table[2], table[3] = space.low, space.high  # so that the padding stays within the space
        for i, (_, actions) in enumerate(self.players.values()):
            table[:, i, : actions.size] = actions.stretch or Stretch.only_clipping(actions.space)
        return Stretch(*table)

    def by_leaf(self, actions: Values) -> dict[str, Values]:
        """Converts an agent's actions to the environment's, with an array for each of `action_leaves`."""
        if not self.is_team:
            return self.actions.by_leaf(actions)
        if self.acts_in_one_array:
            return {"": self.in_env_units(actions)}
        return {
            f"{name}.{key}": values
            for i, (name, (_, own)) in enumerate(self.players.items())
            for key, values in own.by_leaf(own.unpadded(actions[:, i])).items()
        }

    @property
    def action_leaves(self) -> list[Space[Any]]:
        if self.acts_in_one_array:
            return [self.unscaled_action_space]
        return [leaf.space for _, actions in self.players.values() for leaf in actions.leaves]

    # The members below are for teams only.

    @functools.cached_property
    def _rows(self) -> list[Row]:
        return [row for row, _ in self.players.values() if isinstance(row, Row)]

    @functools.cached_property
    def team(self) -> MultiAgentSpace:
        space = self.action_space
        given = not self.ignores_masks and (self.mask_source or any(row.has_mask for row in self._rows))
        is_uneven = any(actions.space != space for _, actions in self.players.values())
        flags = flatdim(space) if isinstance(space, Discrete) and (given or is_uneven) else 0
        return team_space(list(map(str, self.players)), self._rows, flags, self.state)

    def team_rows(self, obs: Mapping[Any, Any], masks: Mapping[Any, Any], state: Any = None) -> Array:
        """Builds a team's observation, a row for each player, with any masks from `info`.

        The row of a player who is not in `obs` is all zeros.

        Raises ValueError, with a message that begins with a player's name, for what does not fit.
        """
        rows, flags = np.zeros(self.team.shape, self.team.dtype), self.team.mask
        if self.state and obs:
            present, first = [name in obs for name in self.players], self.team.seen
            try:
                rows[present, first : first + self.state.size] = self.state.of(state)
            except BadObservation as fault:
                raise ValueError(f"from state() a value {fault}") from None
        for values, row, (name, (_, actions)) in zip(rows, self._rows, self.players.items(), strict=True):
            if name not in obs:
                continue
            try:
                values[: row.size] = row.of(obs[name])
                if flags:
                    given = obs[name].get(MASK) if row.has_mask else masks.get(name)
                    values[-flags:][: actions.size] = actions.mask_from(None if self.ignores_masks else given)
            except BadObservation as fault:
                raise ValueError(f"{name} an observation {fault}") from None
            except ValueError as error:
                raise ValueError(f"{name} an action mask that does not fit: {error}") from None
        return rows

    def team_actions(self, rows: Array) -> dict[Any, Any]:
        """Converts one environment's rows of actions to a dict of each player's own action."""
        pairs = zip(self.players.items(), rows, strict=True)
        return {name: actions.outward_from_team(row) for (name, (_, actions)), row in pairs}

    def stored(self) -> dict[str, Any]:
        players = [
            {"name": name, **_stored(observations)}
            | {"action_space": encoded(actions.outside), "acting": actions.form._asdict()}
            for name, (observations, actions) in self.players.items()
        ]
        state = {"state": _stored(self.state)} if self.state else {}
        return {"players": players} | state | {name: getattr(self, name) for name in _ABOUT_MASKS}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        players = {
            each["name"]: Player(
                _restored(Observations if each["name"] is ALONE else Row, each),
                Actions(decoded(each["action_space"]), ActionForm(**each["acting"])),
            )
            for each in stored["players"]
        }
        state = _restored(Row, stored["state"]) if "state" in stored else None
        return cls(players, state=state, **{name: stored[name] for name in _ABOUT_MASKS})


def _stored(observations: Observations) -> dict[str, Any]:
    return {
        "observation_space": encoded(observations.declared),
        "parts": {key: tuple(part) for key, part in observations.parts.items()},
        "reading": observations.reading,
    }


def _restored(kind: type, stored: dict[str, Any]) -> Any:
    parts = {key: Part(*part) for key, part in stored["parts"].items()}
    return kind(decoded(stored["observation_space"]), parts, **stored["reading"])


_ABOUT_MASKS = ("mask_source", "mask_optional", "ignores_masks")
