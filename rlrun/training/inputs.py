"""Reads the observations that a loaded policy is called with, in any of the forms that it accepts.

The form is chosen by shape alone, and the environment's own forms are tried before the agent's. Values are
checked afterwards, so one that is out of range is an error, and never a reason to try another form.
"""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rlrun.compiler.jit import Array
from rlrun.envs.convert.members import BadObservation, is_alike, numbers_of, require_finite
from rlrun.envs.convert.nested import Path, children, is_composite
from rlrun.envs.convert.observations import Observations
from rlrun.envs.convert.sets import TooManyThings, is_one_set


class Input(NamedTuple):
    flat: Array  # a row for each observation
    single: bool
    members: Any = None  # the environment's own observations; if set, `flat` has no stacked frames yet


class InputReader:
    """Reads inputs for the agent's `space`. Without `observations`, that is the environment's space too."""

    def __init__(self, space: Box, observations: Observations | None) -> None:
        self.space, self.observations = space, observations
        self.used = {path for path, _ in observations.leaves.values()} if observations else set()

    def read(self, obs: Any) -> Input:
        for reading in self._one, self._one_hot, self._batch, self._as_seen, self._loosely:
            try:
                if found := reading(obs):
                    return found._replace(flat=require_finite(found.flat))
            except TooManyThings:  # the policy makes room
                raise
            except BadObservation as fault:
                raise ValueError(f"This policy was given an observation {fault}.") from None
        outside = self.observations.outside if self.observations else self.space
        if self.observations and self.observations.sets:
            raise ValueError(
                f"This policy takes observations of the space {outside}, or a list of them, not {obs!r:.200}."
            )
        own = f", or of the space {outside}" * (outside != self.space)
        given = obs.shape if isinstance(obs, np.ndarray) else f"{obs!r:.200}"
        raise ValueError(
            f"This policy takes observations of shape {self.space.shape}{own}, "
            f"or a batch of them, not {given}."
        )

    def _one(self, obs: Any) -> Input | None:
        return self._own([obs], True) if self._is_one(obs) else None

    def _one_hot(self, obs: Any) -> Input | None:
        """Reads a one-hot vector of floats, which cannot be mistaken for a batch of Discrete states."""
        seen = self.observations
        is_states = seen and isinstance(seen.outside, Discrete) and not seen.is_index
        if is_states and _shape(obs) == self.space.shape and np.asarray(obs).dtype.kind == "f":
            with contextlib.suppress(BadObservation):
                return self._as_seen(obs)
        return None

    def _batch(self, obs: Any) -> Input | None:
        """Reads a batch as a vector environment returns it, or a list of observations."""
        if not self.observations:
            return None
        outside = self.observations.outside
        if outside.shape is not None:
            shape = _shape(obs)
            return self._own(obs, False) if shape and shape[0] and shape[1:] == outside.shape else None
        by_column = isinstance(obs, Mapping | tuple) and self._rows(obs)
        is_list = isinstance(obs, list | tuple) or (isinstance(obs, np.ndarray) and obs.ndim)
        members = by_column or (list(obs) if is_list and all(map(self._is_one, obs)) else [])
        return self._own(members, False) if members else None

    def _as_seen(self, obs: Any) -> Input | None:
        """Reads observations in the agent's own form: flattened, with stacked frames."""
        seen = self.observations
        shape = None if seen and (seen.sets or seen.is_index) else _shape(obs)  # those forms are our own
        if shape is None or self.space.shape not in (shape, shape[1:]) or not shape[0]:
            return None
        single = shape == self.space.shape
        flat = numbers_of([obs] if single else obs, self.space.shape, self.space.dtype)
        if self.observations and not self.observations.is_box:
            self._require_choices(flat.reshape(-1, flat.shape[-1]), self.observations)
        return Input(flat, single)

    def _loosely(self, obs: Any) -> Input | None:
        """Reads an observation with missing or extra axes of length 1, or a Tuple's batch given as a list."""
        if self._is_one(obs, exactly=False):
            return self._own([obs], True)
        return self._own(members, False) if self.observations and (members := self._rows(obs)) else None

    def _own(self, members: Any, single: bool) -> Input:
        assert self.observations
        return Input(self.observations.layout.flat(self.observations.batch(members)), single, members)

    def _is_one(self, obs: Any, exactly: bool = True) -> bool:
        if not self.observations or (values := self._leaves(obs, self.observations.outside)) is None:
            return False
        for value, leaf in values:
            if isinstance(leaf, spaces.Sequence):
                fits = is_one_set(leaf, value)
            elif leaf.shape is None:
                fits = leaf.contains(value)
            else:
                shape = _shape(value)
                fits = shape == leaf.shape or (
                    not exactly and shape is not None and is_alike(shape, leaf.shape)
                )
            if not fits:
                return False
        return True

    def _leaves(self, obs: Any, space: Space[Any], path: Path = ()) -> list[tuple[Any, Space[Any]]] | None:
        """The values of the leaves that are used. None unless `obs` is nested as `space` is."""
        if not any(used[: len(path)] == path for used in self.used):
            return []
        if not is_composite(space):
            return [(obs, space)]
        if isinstance(space, spaces.Tuple):
            is_sequence = isinstance(obs, list | tuple) or (isinstance(obs, np.ndarray) and obs.ndim)
            obs = dict(enumerate(obs)) if is_sequence and len(obs) == len(space) else None
        if not isinstance(obs, Mapping):
            return None
        found = []
        for key, child in children(space):
            is_needed = (*path, key) in self.used
            if (is_needed and key not in obs) or (
                inner := self._leaves(obs.get(key), child, (*path, key))
            ) is None:
                return None
            found += inner
        return found

    def _rows(self, batch: Any) -> list[Any]:
        """Splits a batch with a column for each leaf into observations. Empty if it is not such a batch."""
        assert self.observations
        outside = self.observations.outside
        with contextlib.suppress(TypeError):  # a value has no length
            counts = {len(column) for column, _ in self._leaves(batch, outside) or ()}
            members = [_row(batch, outside, i) for i in range(counts.pop())] if len(counts) == 1 else []
            return members if all(map(self._is_one, members)) else []
        return []

    @staticmethod
    def _require_choices(rows: Array, observations: Observations) -> None:
        start = 0
        for leaf in observations.fixed.values():
            own = rows[:, start : (start := start + spaces.flatdim(leaf))]
            if not isinstance(leaf, Discrete | MultiDiscrete | MultiBinary):
                continue
            fits = np.isin(own, (0, 1)).all()
            if fits and not isinstance(leaf, MultiBinary):
                counts = np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec)
                fits = (np.add.reduceat(own, counts.cumsum() - counts, axis=1) == 1).all()
            if not fits:
                raise BadObservation(f"that is not the flattened form of a member of {leaf}")


def _shape(value: Any) -> tuple[int, ...] | None:
    try:
        return np.shape(value)
    except ValueError:  # its rows differ in length
        return None


def _row(batch: Any, space: Space[Any], index: int) -> Any:
    """One observation of a batch. A missing part becomes None, since the policy may not need it."""
    try:
        if not is_composite(space):
            return batch[index]
        parts = {}
        for key, child in children(space):
            parts[key] = _row(batch.get(key) if isinstance(batch, Mapping) else batch[key], child, index)
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    except (LookupError, TypeError):
        return None
