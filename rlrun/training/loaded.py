"""A stored policy, apart from any environment."""

import contextlib
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, Space

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.config.check import agent_setup
from rlrun.config.fit import Task, takes
from rlrun.config.schema import RunSettings
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import MASK
from rlrun.envs.gym.spaces import at
from rlrun.envs.layout import Layout
from rlrun.jit import Array
from rlrun.redaction import redacted
from rlrun.settings import parse
from rlrun.streams import derive_seeds
from rlrun.training.checkpoint import Checkpoint


def policy_in(stored: Checkpoint, layout: Layout | None = None) -> Policy:
    """It takes batches as `layout` says, or else as it learned to, with a mask if it can keep to one."""
    task = Task(*stored.spaces, layout or stored.layout)
    agent, setup = agent_setup(parse(RunSettings, stored.portable_config()), task)
    if layout is None and takes(agent).masks and not setup.layout.players:
        setup = replace(setup, layout=replace(setup.layout, mask=sum(setup.choices)))
    stored.load_into(policy := setup.engine.form_of(agent).Policy(setup))
    return policy


class LoadedPolicy:
    """A trained policy. Call it with one observation, or with a batch of them.

    `observation_space` and `action_space` are the agent's: one array, stacked and flattened, and choices
    that count from 0. `env_observation_space` and `env_action_space` are the environment's own.
    """

    def __init__(self, stored: Checkpoint, seed: int) -> None:
        interface = self._interface = stored.interface
        self.config = redacted(stored.portable_config())
        self.observation_space, self.action_space = stored.spaces
        self.env_observation_space: Space[Any] = (
            interface.observations.outside if interface else stored.spaces[0]
        )
        self.env_action_space: Space[Any] = interface.actions.outside if interface else stored.spaces[1]
        self._policy = policy_in(stored)
        self._layout, setup = self._policy.setup.layout, self._policy.setup
        self._seed, self._actor, self.has_memory = (
            seed,
            Actor(self._policy, [], True),
            setup.memory is not None,
        )
        self._episodes = 0  # how many it has been given at a time, since the last reset
        self._frames: deque[Array] = deque(maxlen=self.config["env"].get("frame_stack") or 1)

    def reset(self, episodes: Any = None) -> None:
        """Call this when an episode begins. It clears its memory, and forgets the frames that it has stacked.

        With batches, each row is an episode. `episodes` then says which begin anew, by flags or by indices.
        """
        if episodes is None:
            self._frames.clear()
            self._actor.forget(self._actor.everyone)
            self._episodes = 0
        elif self._episodes:
            self._actor.forget(np.arange(self._episodes)[episodes])

    def act(self, obs: Any, deterministic: bool = True, *, mask: Any = None) -> Any:
        batch, single = self._as_flat(obs) or self._as_own(obs)
        if self.has_memory and self._episodes not in (0, len(batch)):
            raise ValueError(
                f"This policy's memory is of a batch of {self._episodes}, and it was given {len(batch)}. "
                "Call reset() before other episodes."
            )
        if len(batch) > len(self._actor.everyone):
            self._actor = Actor(self._policy, derive_seeds(self._seed, "loaded policy", len(batch)), True)
        self._actor.deterministic, self._episodes = deterministic, len(batch)
        data: Any = self._layout.split(batch) if self._layout.named else batch
        given = None if mask is None else [mask] if single else mask
        if (
            given is None
            and self._interface
            and self._interface.mask_source == "observation"
            and MASK in data
        ):
            given = data[MASK][:, -1] if self._layout.frames else data[MASK]
        masks = None if given is None else self._masks(given, len(batch))
        actions = self._actor.act(self._layout.batch(data, masks), np.arange(len(batch)))
        actions = self._interface.actions.outward(actions) if self._interface else actions
        return actions[0] if single else actions

    __call__ = act

    def _as_flat(self, obs: Any) -> tuple[Array, bool] | None:
        """The batch, and whether it was one observation. None if `obs` is not as the agent saw them."""
        space = self.observation_space
        with contextlib.suppress(TypeError, ValueError):
            batch = np.array(obs, space.dtype)
            if space.shape in (batch.shape, batch.shape[1:]):
                return (batch[None], True) if batch.shape == space.shape else (batch, False)
        return None

    def _as_own(self, obs: Any) -> tuple[Array, bool]:
        if self._interface and self._is_one(obs):
            frame = self._flat([obs])[0]
            if frame.shape == self.observation_space.shape:
                return frame[None], True
            self._frames.extend([frame] * (1 if self._frames else self.observation_space.shape[0]))
            return np.stack(self._frames)[None], True
        if self._interface and (members := self._members(obs)):
            flat = self._flat(members)
            if self.observation_space.shape in (flat.shape, flat.shape[1:]):  # a stack of frames, or a batch
                return (flat[None], True) if flat.shape == self.observation_space.shape else (flat, False)
        own = f", or of the space {self.env_observation_space}" * (
            self.env_observation_space != self.observation_space
        )
        given = obs.shape if isinstance(obs, np.ndarray) else f"{obs!r:.200}"
        raise ValueError(
            f"This policy takes observations of shape {self.observation_space.shape}{own}, "
            f"or a batch of them, not {given}."
        )

    def _flat(self, members: list[Any]) -> Array:
        assert self._interface
        observations = self._interface.observations
        return observations.layout.flat(observations.batch(members))

    def _is_one(self, obs: Any) -> bool:
        """It goes by the shapes alone: environments often stray from their bounds and types."""
        assert self._interface
        with contextlib.suppress(LookupError, TypeError, ValueError):
            pairs = [(at(obs, path), leaf) for path, leaf in self._interface.observations.leaves.values()]
            return all(
                np.asarray(value).item() in range(leaf.start, leaf.start + leaf.n) and not np.ndim(value)
                if isinstance(leaf, Discrete)
                else leaf.shape is None or np.shape(value) == leaf.shape
                for value, leaf in pairs
            )
        return False

    def _members(self, obs: Any) -> list[Any]:
        """Of a list of observations, or of Gymnasium's batch of them, in which each key has an array."""
        assert self._interface
        with contextlib.suppress(LookupError, TypeError):
            if not isinstance(obs, Mapping) and all(map(self._is_one, obs)):
                return list(obs)
        with contextlib.suppress(LookupError, TypeError):
            path = next(iter(self._interface.observations.leaves.values()))[0]
            members = [_row(obs, i) for i in range(len(at(obs, path)))]
            return members if all(map(self._is_one, members)) else []
        return []

    def _masks(self, masks: Any, count: int) -> Array:
        if not self._layout.mask or self._layout.mask_in_rows:
            reason = "takes its masks in its rows" if self._layout.mask else "cannot keep to a mask"
            raise ValueError(f"This policy {reason}. Leave out mask=.")
        actions = self._interface.actions if self._interface else Actions(self.action_space)
        try:
            flags = np.array([actions.flags(mask) for mask in masks])
        except ValueError as error:
            raise ValueError(f"The mask does not fit: {error}.") from None
        if len(flags) != count or not actions.allows_something(flags).all():
            raise ValueError("Each observation needs a mask, and each mask must allow an action.")
        return actions.masks(flags)


class LoadedTeam(LoadedPolicy):
    """For PettingZoo. It takes a dict of the players' observations, and returns a dict of their actions."""

    def __init__(self, stored: Checkpoint, seed: int) -> None:
        super().__init__(stored, seed)
        assert stored.seats
        self._seats, each = stored.seats, stored.seats.each.items()
        self.env_observation_space = Dict([(name, seat.obs_space) for name, seat in each])
        self.env_action_space = Dict([(name, seat.actions.outside) for name, seat in each])

    def act(self, obs: Any, deterministic: bool = True, *, mask: Any = None) -> Any:
        seats = self._seats
        if not isinstance(obs, Mapping):  # rows, as the agent saw them
            actions, single = super().act(obs, deterministic, mask=mask), np.ndim(obs) == 2
            if not seats.converts_actions:
                return actions
            return seats.outward(actions) if single else list(map(seats.outward, actions))
        if mask and not seats.team.mask:
            raise ValueError("This policy cannot keep to a mask. Leave out mask=.")
        depth = self._frames.maxlen or 1
        self._frames.extend([seats.rows(obs, mask or {})] * (1 if self._frames else depth))
        rows = np.hstack(self._frames)[:, seats.team.stacked_columns(depth)]
        return {
            name: action
            for name, action in seats.outward(super().act(rows, deterministic)).items()
            if name in obs
        }

    __call__ = act


def _row(batch: Any, index: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _row(values, index) for key, values in batch.items()}
    is_nested = isinstance(batch, tuple) and not isinstance(batch[0], str)
    return tuple(_row(values, index) for values in batch) if is_nested else batch[index]


def loaded(stored: Checkpoint, seed: int) -> LoadedPolicy:
    return (LoadedTeam if stored.seats else LoadedPolicy)(stored, seed)
