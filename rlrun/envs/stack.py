"""Shows the latest few observations together."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box

from rlrun.envs.base import Envs, Step
from rlrun.jit import Array


class Stacked(Envs):
    """An observation's first axis is its frames, oldest first. An episode's first one is repeated."""

    def __init__(self, inner: Envs, depth: int) -> None:
        self.inner, self.depth = inner, depth
        self.count, self.action_space, self.fps = inner.count, inner.action_space, inner.fps
        low, high = (np.stack([bound] * depth) for bound in (inner.obs_space.low, inner.obs_space.high))
        self.obs_space = Box(low, high, dtype=low.dtype.type)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.frames = np.stack([self.inner.reset(seeds)] * self.depth, axis=1)
        return self.frames

    def step(self, actions: Array, active: Array) -> Step:
        step = self.inner.step(actions, active)
        self.frames = np.concatenate([self.frames[:, 1:], step.obs[:, None]], axis=1)
        if (resetting := active & ~step.valid).any():
            self.frames[resetting] = step.obs[resetting, None]
        return step._replace(obs=self.frames)

    def restart(self, step: Step) -> Array:
        first = self.inner.restart(step._replace(obs=step.obs[:, -1]))
        self.frames = step.obs.copy()
        self.frames[step.ended] = first[step.ended, None]
        return self.frames

    def figures(self, index: int) -> dict[str, float]:
        return self.inner.figures(index)

    def render(self, index: int) -> Array | None:
        return self.inner.render(index)

    def close(self) -> None:
        self.inner.close()
