"""Stored policies that can be called from Python without an environment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import derive_seeds
from rlrun.config.parsing import parse
from rlrun.envs.convert.actions import Actions
from rlrun.envs.convert.masks import MASK, MASK_PLACES, mask_of
from rlrun.envs.convert.members import BadObservation, require_finite
from rlrun.envs.convert.sets import TooManyThings, slots_for
from rlrun.envs.layout import Layout
from rlrun.envs.spaces import Spaces
from rlrun.envs.stack import deployed, with_slots
from rlrun.redaction import redacted
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.schema import RunSettings
from rlrun.training.building.fit import Task
from rlrun.training.building.setup import agent_setup
from rlrun.training.inputs import Input, InputReader

NOT_GIVEN: Any = object()  # no mask was passed; None means that the environment gave no mask


def policy_in(stored: Checkpoint, layout: Layout | None = None) -> Policy:
    """Builds the policy of a checkpoint.

    It takes batches in `layout`, or by default in the layout it was trained with, plus a mask if it supports
    one.
    """
    task = Task(replace(stored.spaces, layout=layout or stored.spaces.layout))
    agent, setup = agent_setup(parse(RunSettings, stored.portable_config()), task)
    if layout is None and agent.masks and agent.reads_layout and not setup.layout.players:
        setup = replace(setup, layout=replace(setup.layout, mask=sum(setup.choices)))
    stored.load_into(policy := agent.Policy(setup))
    return policy


class LoadedPolicy:
    """A trained policy. Call it with one observation, or with a batch of them.

    `observation_space` and `action_space` are the agent's spaces. An observation is one array, stacked and
    flattened. Discrete actions count from 0, and continuous ones are in the environment's units.
    `env_observation_space` and `env_action_space` are the environment's own spaces. The policy needs no part
    that is in `env.critic_only`, and takes a set of any size, in the environment's own form only.

    A batch of Dict or Tuple actions is returned as a list. `mask=None` is accepted only if the environment
    gave no mask at some steps of training.
    """

    def __init__(self, stored: Checkpoint, seed: int) -> None:
        self.config, self._stored, self._seed = redacted(stored.portable_config()), stored, seed
        self._depth = self.config["env"].get("frame_stack") or 1
        spaces = self._build(stored.spaces)
        edge = spaces.converter
        self.observation_space, self.action_space = spaces.obs, spaces.unscaled_actions
        self.env_observation_space: Space[Any] = edge.env_obs_space if edge else spaces.obs
        self.env_action_space: Space[Any] = edge.env_action_space if edge else spaces.actions
        self._actor, self.has_memory = Actor(self._policy, [], True), self._policy.setup.memory is not None
        self._episodes = 0  # the batch size since the last reset
        self._frames: Array | None = None  # each episode's latest stack of frames
        self._begun: list[int] = []  # the episodes that were reset since the last call

    def _build(self, trained: Spaces) -> Spaces:
        """Builds the policy for the spaces that it was trained in. Returns those that it is called with."""
        spaces = self._spaces = deployed(trained, self._depth)
        self._policy, self._converter = policy_in(replace(self._stored, spaces=trained)), spaces.one_player
        self._layout = self._policy.setup.layout
        self._reader = InputReader(spaces.obs, self._converter.observations if self._converter else None)
        return spaces

    def _read(self, obs: Any) -> Input:
        while True:
            try:
                return self._reader.read(obs)
            except TooManyThings as larger:  # the weights fit any number of slots
                before = self._spaces.layout
                now = self._build(
                    with_slots(self._stored.spaces, self._depth, slots_for(larger.count))
                ).layout
                self._actor.policy = self._policy
                if self._frames is not None:
                    self._frames = now.flat(now.batch(before.split(self._frames)))

    def reset(self, episodes: Any = None) -> None:
        """Clears the policy's memory and its stacked frames. Call this when an episode begins.

        In a batch, each row is an episode. `episodes` then selects the ones to reset, by flags or by indices.
        """
        if episodes is None:
            self._frames, self._episodes = None, 0
            self._actor.forget(self._actor.everyone)
        elif self._episodes:
            self._actor.forget(rows := np.arange(self._episodes)[episodes])
            self._begun += np.ravel(rows).tolist()

    def act(self, obs: Any, deterministic: bool = True, *, mask: Any = NOT_GIVEN) -> Any:
        given = self._read(obs)
        masks, flat = self._masks(mask, given), given.flat
        if self.has_memory:
            self._require_same_batch("memory is", self._episodes, len(flat))
        if given.members is not None and self._depth > 1:
            flat = self._stacked(flat)
        if len(flat) > len(self._actor.everyone):
            self._actor = Actor(self._policy, derive_seeds(self._seed, "loaded policy", len(flat)), True)
        self._actor.deterministic, self._episodes = deterministic, len(flat)
        if self._layout.mask_in_rows and masks is not None:
            flat[:, -self._layout.mask :] = masks
        data: Any = self._spaces.layout.split(flat) if self._layout.named else flat
        actions = self._actor.act(self._layout.batch(data, masks), np.arange(len(flat)))
        actions = self._converter.actions.outward(actions) if self._converter else actions
        return actions[0] if given.single else actions

    __call__ = act

    @staticmethod
    def _require_same_batch(state: str, before: int, now: int) -> None:
        if before not in (0, now):
            raise ValueError(
                f"This policy's {state} for a batch of {before}, but it was given a batch of {now}. "
                "Call reset() before you change the batch size."
            )

    def _stacked(self, frames: Array) -> Array:
        """Adds new frames to each episode's stack.

        As in training, an episode's first frame fills its stack.
        """
        filled = np.stack([frames] * self._depth, axis=1)
        if self._frames is not None:
            self._require_same_batch("stacked frames are", len(self._frames), len(frames))
            going_on = np.setdiff1d(np.arange(len(frames)), self._begun)
            filled[going_on, :-1] = self._frames[going_on, 1:]
        self._frames, self._begun = filled, []
        return filled

    def _masks(self, mask: Any, given: Input) -> Array | None:
        count, layout = len(given.flat), self._layout
        if mask is NOT_GIVEN or mask is None:
            each = self._masks_unasked(given, is_none=mask is None)
        elif not layout.mask or layout.players:
            reason = "takes its masks in its rows" if layout.mask else "does not support masks"
            raise ValueError(f"This policy {reason}. Leave out mask=.")
        else:
            each = [mask] * count if given.single or mask is True else _by_row(mask, count)
        if each is None:
            return None
        actions = self._converter.actions if self._converter else Actions(self.action_space)
        try:
            flags = np.array([actions.flags(mask) for mask in each])
        except ValueError as error:
            raise ValueError(f"The mask does not fit: {error}.") from None
        if len(flags) != count or not actions.allows_something(flags).all():
            raise ValueError(
                "Each observation needs a mask, and each mask must allow an action. Where a vector "
                "environment's info has False in `_action_mask`, fill that row with ones."
            )
        return actions.masks(flags)

    def _masks_unasked(self, given: Input, is_none: bool) -> Any:
        """The masks that the observations themselves hold. Raises if the policy needs masks and has none."""
        converter, layout = self._converter, self._spaces.layout
        if not (converter and (source := converter.mask_source)):
            return None
        if given.members is None and layout.mask_in_rows:
            return None
        if source == "observation" and given.members is not None:
            each = [mask_of(None, member, None, source) for member in given.members]
            if all(mask is not None for mask in each):
                return each
        elif converter.sees_flags:
            flags = layout.split(given.flat)[MASK]
            return flags[:, -1] if layout.frames else flags
        if is_none and converter.mask_optional:
            return None
        raise ValueError(
            f"This policy learned with action masks from {MASK_PLACES[source]}, and without one it would "
            "choose forbidden actions. Pass it as mask=..., or mask=True where every action is allowed."
        )


def _by_row(masks: Any, count: int) -> Any:
    """Splits a batch of masks into rows. A vector environment has an array for each key of a nested mask."""
    if not isinstance(masks, Mapping):
        return masks
    columns = {key: _by_row(values, count) for key, values in masks.items() if not str(key).startswith("_")}
    if any(len(column) != count for column in columns.values()):
        return []
    return [{key: column[i] for key, column in columns.items()} for i in range(count)]


class LoadedTeam(LoadedPolicy):
    """A team's policy, for PettingZoo. It maps a dict of players' observations to a dict of their actions.

    `mask` is then a dict too. Called with rows, it also returns a dict if any player's actions are neither a
    Box of floats nor a Discrete from 0.
    """

    def __init__(self, stored: Checkpoint, seed: int) -> None:
        super().__init__(stored, seed)
        assert self._spaces.converter
        self._team = self._spaces.converter

    def act(self, obs: Any, deterministic: bool = True, *, mask: Any = NOT_GIVEN) -> Any:
        converter = self._team
        if not isinstance(obs, Mapping):  # rows, as the agent saw them
            actions, single = super().act(obs, deterministic, mask=mask), np.ndim(obs) == 2
            if converter.acts_in_one_array:
                return converter.in_env_units(actions)
            return converter.team_actions(actions) if single else list(map(converter.team_actions, actions))
        masks = self._players_masks(mask)
        for name in (name for name in (*obs, *masks) if name not in converter.players):
            raise ValueError(
                f"{name!r} is not one of this team's players, which are {list(converter.players)}."
            )
        try:
            rows = require_finite(converter.team_rows(obs, masks))
        except BadObservation as fault:
            raise ValueError(f"This policy was given an observation {fault}.") from None
        except ValueError as error:
            raise ValueError(f"This call gives {error}.") from None
        frames = self._stacked(rows[None])[0]
        actions = super().act(
            np.hstack(list(frames))[:, converter.team.stacked_columns(self._depth)], deterministic
        )
        return {name: action for name, action in converter.team_actions(actions).items() if name in obs}

    __call__ = act

    def _players_masks(self, mask: Any) -> Mapping[Any, Any]:
        """The masks by player.

        A player without one may take any action, as environments often mask only some.
        """
        converter = self._team
        keeps_masks = converter.team.mask and not converter.ignores_masks
        if mask is NOT_GIVEN or mask is None:
            if keeps_masks and converter.mask_source:
                raise ValueError(
                    "This team learned with action masks from info, and without them it would choose "
                    "forbidden actions. Pass mask={player: its mask}, or mask={} where all are allowed."
                )
            return {}
        if not isinstance(mask, Mapping):
            raise ValueError("For a team, mask= is a dict with each player's mask under its name.")
        if not keeps_masks and any(each is not None for each in mask.values()):
            raise ValueError("This policy does not support masks. Leave out mask=.")
        return mask


def loaded(stored: Checkpoint, seed: int) -> LoadedPolicy:
    is_team = stored.spaces.converter and stored.spaces.converter.is_team
    return (LoadedTeam if is_team else LoadedPolicy)(stored, seed)
