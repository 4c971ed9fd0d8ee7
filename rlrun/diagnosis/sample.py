"""Records the first steps that a policy plays, for diagnosis.

The findings about a policy use the first 20,000 steps of its final evaluation, or 2,000 on a compiled game.
"""

from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout

MOST_STEPS, MOST_BYTES = 20_000, 2**24  # MOST_BYTES limits only the observations


class Trace(NamedTuple):
    """One episode, or its beginning."""

    obs: Array  # in the layout's form; fewer than the steps once MOST_BYTES is reached
    actions: Array  # (steps, numbers)
    rewards: Array
    terminated: bool
    ended: bool


class Sample:
    """Recorded episodes, in waves. In one wave, each environment of a batch plays one episode."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.clear()

    def clear(self) -> None:
        self.waves: list[tuple[list[Array], list[tuple[Array, ...]]]] = []
        self.steps = self.bytes = 0

    def begin(self, starting: Array) -> None:
        self.waves.append(([], []))

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        if self.steps >= MOST_STEPS:
            return
        observations, outcomes = self.waves[-1]
        outcomes.append((step.valid, actions.copy(), step.reward, step.terminated, step.ended))
        self.steps += int(np.count_nonzero(step.valid))
        if self.bytes < MOST_BYTES:
            observations.append(obs.copy())
            self.bytes += obs.nbytes

    def traces(self) -> list[Trace]:
        traces = []
        for observations, outcomes in (wave for wave in self.waves if wave[1]):
            valid, actions, rewards, terminated, ended = map(np.array, zip(*outcomes, strict=True))
            shape = len(observations), valid.shape[1], *self.layout.shape
            obs = np.array(observations, self.layout.dtype).reshape(shape)
            for env in np.flatnonzero(valid.any(axis=0)):
                rows = np.flatnonzero(valid[:, env])
                own = obs[rows[rows < len(obs)], env], actions[rows, env].reshape(len(rows), -1)
                ends = bool(terminated[rows[-1], env]), bool(ended[rows[-1], env])
                traces.append(Trace(*own, rewards[rows, env], *ends))
        return traces
