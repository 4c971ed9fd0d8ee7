"""A log's episodes as one task's agents see them, in a replay buffer that never changes."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.data import fitting
from rlrun.data.fitting import Source, Sources
from rlrun.data.log import Leaves, Log
from rlrun.data.reading import read
from rlrun.data.settings import DataSettings
from rlrun.envs.convert.converter import Converter
from rlrun.envs.spaces import Spaces
from rlrun.errors import UserError
from rlrun.replay.uniform import NO_STEP, STEP, TERMINAL_STEP, Column, Replay, Sample
from rlrun.replay.windows import runs

BLOCK_BYTES = 2**24  # of observations that are converted at once


class Fitted(NamedTuple):
    """A log that has been checked against a task's spaces, with the place of each of their leaves."""

    log: Log
    obs: Sources
    action: Sources
    flags: Source | None


class Filled(NamedTuple):
    replay: Replay
    places: Array  # each step's slot in the one ring. The steps of an episode stand together, in order.
    lengths: Array
    terminated: Array

    def blocks(self, places: Array | None = None) -> Iterator[Sample]:
        """Yields the steps at `places`, or all, a block at a time. The next block overwrites the arrays."""
        places = self.places if places is None else places
        rows = BLOCK_BYTES // (self.replay.frames[0, 0].nbytes * self.replay.stack) + 1
        for first in range(0, len(places), rows):
            slots = np.column_stack([np.zeros_like(block := places[first : first + rows]), block])
            yield self.replay.gather(slots, 1, 1.0, np.ones(0, np.float32))


@dataclass(frozen=True, eq=False)
class Dataset:
    """The data of a run. Its files are read only once they are needed, so a stored policy does without."""

    settings: DataSettings
    spaces: Spaces
    depth: int = 1  # the frames in a stack
    frame_skip: int | None = None  # the environment's, if there is one
    holds_out: bool = False
    has_policy: bool = False  # whether the spaces are those of a stored policy
    judges_all: bool = (
        False  # whether a stored policy is judged on episodes that its own run did not hold out
    )

    @functools.cached_property
    def log(self) -> Log:
        return read(self.settings)

    @functools.cached_property
    def converter(self) -> Converter:
        return fitting.frame_converter(self.spaces, self.depth)

    @functools.cached_property
    def fitted(self) -> Fitted:
        converter = self.converter
        log = fitting.as_written_today(self.log, converter)
        theirs = log.recorded and log.recorded.frame_skip
        if theirs and self.frame_skip not in (None, theirs):
            raise UserError(
                f"{log.files[0][0]} was recorded with env.frame_skip={theirs}, and this run has "
                f"{self.frame_skip}, so its steps mean something else. Add env.frame_skip={theirs}."
            )
        obs = fitting.sources(log, "obs", converter.env_obs_space, converter.observations.leaves)
        action = fitting.sources(log, "action", converter.env_action_space)
        fitting.require_members(log, converter, obs, action, not self.holds_out, self.has_policy)
        return Fitted(log, obs, action, fitting.flags_source(log, converter, obs))

    @functools.cached_property
    def held_out(self) -> Array:
        """The episodes that are not learned from. They are evenly spaced, and the same for every seed."""
        count = len(self.log.lengths)
        if self.judges_all or not self.holds_out:
            return np.arange(count * self.judges_all)
        if count < 2:
            raise UserError(
                f"{self.settings.path} has one episode, and env=none needs another to hold out. "
                "Name a column that divides it, such as the day, as data.columns.episode=NAME."
            )
        held = min(max(round(count * self.settings.held_out), 1), count - 1)
        return np.arange(1, held + 1) * count // held - 1

    @property
    def for_learning(self) -> Array:
        return np.setdiff1d(np.arange(len(self.log.lengths)), self.held_out, assume_unique=True)

    def best(self, share: float) -> Array:
        """The share of the episodes for learning that have the highest returns, with all that tie."""
        episodes = self.for_learning
        if share == 1:
            return episodes
        returns = self.rewarded("agent.best_share")[episodes]
        return episodes[returns >= np.sort(returns)[-math.ceil(share * len(returns))]]

    def rewarded(self, user: str) -> Array:
        """The episodes' returns. Raises, naming the `user` that needs them, if the log has no rewards."""
        if self.log.returns is None:
            raise UserError(
                f"{user} needs rewards, and {self.settings.path} is read without any. "
                "Name their column as data.columns.reward=NAME, or use agent=bc with all of the episodes."
            )
        return self.log.returns

    def filled(self, episodes: Array, bootstraps: bool = True) -> Filled:
        """Puts these episodes into a replay buffer.

        If the learner `bootstraps`, a last row that leads nowhere known is only the next observation of the
        step before it. Otherwise every last row is a step that ends the task.
        """
        log, layout, space = self.fitted.log, self.spaces.layout, self.spaces.actions
        lengths, terminated = log.lengths[episodes], log.terminated[episodes]
        steps, finals = runs(log.starts[episodes], lengths), (lengths + 1).cumsum() - 1
        places = runs(finals - lengths, lengths)  # each episode has one more slot, for where it led
        action = Column(space.shape or (), np.float32 if space.shape else np.int64)
        replay = Replay(finals[-1] + 1, 1, Column(layout.shape, layout.dtype), action, 0, self.depth)
        replay.heads[0] = finals[-1] + 1
        frames, actions, rewards, kinds, ages = (ring[0] for ring in replay.rings)

        kinds[places] = STEP
        kinds[finals - 1] = np.where(
            terminated | (not bootstraps), TERMINAL_STEP, np.where(log.has_final[episodes], STEP, NO_STEP)
        )
        ages[: finals[-1] + 1] = runs(np.zeros_like(lengths), lengths + 1).clip(max=self.depth - 1)
        rewards[places, 0] = 0 if log.reward is None else log.reward[steps]
        rows = BLOCK_BYTES // frames[0].nbytes + 1
        for first in range(0, len(steps), rows):
            block, slots = steps[first : first + rows], places[first : first + rows]
            frames[slots] = self._frames(log.obs, block)
            actions[slots] = self._actions(block).reshape(len(block), -1)
        for first in range(0, len(episodes), rows):
            frames[finals[first : first + rows]] = self._frames(log.final, episodes[first : first + rows])
        return Filled(replay, places, lengths, terminated)

    def _frames(self, values: Leaves, rows: Array) -> Array:
        _, obs, _, flags = self.fitted
        leaves = {name: _members(source, values, rows) for name, source in obs.items()}
        masks = flags and self.converter.actions.masks(flags.of(values, rows) != 0)
        frames = self.converter.observations.batch_by_leaf(leaves, masks).reshape(len(rows), -1)
        return frames.view(np.uint8) if frames.dtype.names else frames

    def _actions(self, steps: Array) -> Array:
        (log, _, action, flags), own = self.fitted, self.converter.actions
        chosen = own.from_leaves(
            {name: _members(source, log.action, steps) for name, source in action.items()}
        )
        for i in np.flatnonzero(~own.allowed(chosen, flags.of(log.obs, steps) != 0))[:1] if flags else ():
            column = next(iter(action.values())).labels[0]
            raise log.error(steps[i], column, "the action is one that the mask of its row forbids")
        return chosen


def _members(source: Source, values: Leaves, rows: Array) -> Array:
    """A leaf's values in its own shape and type, so that a table gives what the environment gave."""
    return source.of(values, rows).reshape(len(rows), *source.space.shape).astype(source.space.dtype)
