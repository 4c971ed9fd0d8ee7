"""Recorded steps as rows of numbers near 1, which the estimates are fitted to."""

import functools
from typing import NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box

from rlrun.agents.actor import Actor
from rlrun.compiler.jit import Array
from rlrun.data.dataset import Dataset
from rlrun.envs.layout import choices_of
from rlrun.replay.windows import runs

MOST_STEPS, MOST_NUMBERS = 200_000, 2**28  # of the held-out episodes, and as many again of the others
MOST_FEATURES = 512  # a larger observation, such as an image, is projected at random to PROJECTED numbers
PROJECTED = 128


class Scale(NamedTuple):
    mean: Array
    spread: Array

    @classmethod
    def of(cls, rows: Array) -> Self:
        spread = rows.std(axis=0, dtype=np.float64)
        return cls(rows.mean(axis=0, dtype=np.float64), np.where(np.ptp(rows, axis=0) > 0, spread, 1))

    def __call__(self, rows: Array) -> Array:
        return ((rows - self.mean) / self.spread).astype(np.float32)


class LoggedSteps:
    """The steps of the held-out episodes and then of the others, each episode's in order."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.layout, space = data, data.spaces.layout, data.spaces.actions
        most = min(MOST_STEPS, MOST_NUMBERS // self.layout.row_width)
        held, others = (_evenly(each, data.log.lengths, most) for each in (data.held_out, data.for_learning))
        self.filled = filled = data.filled(np.concatenate([held, others]), bootstraps=False)
        self.lengths, self.terminated, self.held_episodes = filled.lengths, filled.terminated, len(held)
        self.held_steps = int(self.lengths[: len(held)].sum())
        self.starts = self.lengths.cumsum() - self.lengths
        self.time = runs(np.zeros_like(self.lengths), self.lengths)
        self.is_last = self.time == self.lengths.repeat(self.lengths) - 1

        self.values = np.concatenate([self._values(block.obs) for block in filled.blocks()])
        self.scale = Scale.of(self.values)
        self.obs = self.scale(self.values)
        self.action = filled.replay.actions[0, filled.places]
        self.reward = filled.replay.rewards[0, filled.places, 0].astype(np.float64)

        self.choices = choices_of(space)
        numbers = slice(len(self.choices), None)
        self.ends = np.array([self.action.min(0), self.action.max(0)], np.float64)[:, numbers]
        if isinstance(space, Box):
            bounds = np.array([space.low, space.high], np.float64)[:, numbers]
            self.ends = np.where(np.isfinite(bounds), bounds, self.ends)
        if stretch := data.converter.actions.stretch:  # where the bounds are equal, the output has no effect
            self.ends *= stretch.half[numbers] > 0

    def _values(self, obs: Array) -> Array:
        values = self.layout.flat(obs).reshape(len(obs), -1)
        return values.copy() if values.shape[1] <= MOST_FEATURES else values @ _projection(values.shape[1])

    def chosen_by(self, actor: Actor, steps: int | None = None) -> Array:
        """What a policy does at each of the first `steps`, or at all."""
        blocks = self.filled.blocks(self.filled.places[:steps])
        return np.concatenate([actions_of(actor, block.obs) for block in blocks])

    def encoded(self, actions: Array) -> Array:
        """Actions as a network takes them: one-hot choices, and numbers from -1 to 1."""
        flags = [actions[:, i, None] == np.arange(count) for i, count in enumerate(self.choices)]
        return np.column_stack([*flags, 2 * self._shares(actions) - 1]).astype(np.float32)

    def gaps(self, actions: Array, others: Array) -> Array:
        """How far actions are apart, from 0 to 1: the mean over the choices, and the numbers' ranges."""
        differ = (actions != others)[..., : len(self.choices)]
        return np.concatenate([differ, np.abs(self._shares(actions) - self._shares(others))], -1).mean(-1)

    def _shares(self, actions: Array) -> Array:
        low, high = self.ends
        return (actions[..., len(self.choices) :] - low) / np.where(high > low, high - low, np.inf)


def actions_of(actor: Actor, obs: Array) -> Array:
    """A row for each observation's action. The actor's few random streams take turns."""
    streams = np.arange(len(obs)) % len(actor.everyone)
    size = 1 if actor.policy.one_at_a_time else len(obs)
    parts = [actor.act(obs[i : i + size], streams[i : i + size]) for i in range(0, len(obs), size)]
    return np.concatenate(parts).reshape(len(obs), -1)


def spaced(count: int, most: int) -> Array:
    """Up to `most` evenly spaced numbers below `count`."""
    return np.arange(taken := min(count, most)) * count // max(taken, 1)


def _evenly(episodes: Array, lengths: Array, most_steps: int) -> Array:
    share = most_steps / max(lengths[episodes].sum(), 1)
    return episodes[spaced(len(episodes), max(int(share * len(episodes)), 1))]


@functools.lru_cache(1)
def _projection(width: int) -> Array:
    return np.random.default_rng(0).standard_normal((width, PROJECTED), np.float32)
