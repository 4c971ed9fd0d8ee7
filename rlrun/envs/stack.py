"""Shows the latest few observations together."""

from collections.abc import Callable, Sequence

import numpy as np
from gymnasium.spaces import Box

from rlrun.envs.base import Envs, Step
from rlrun.envs.joint import Joint
from rlrun.jit import Array


class Stacked(Envs):
    """An observation's first axis is its frames, oldest first. An episode's first one is repeated."""

    def __init__(self, inner: Envs, depth: int) -> None:
        self.inner, self.depth = inner, depth
        self.count, self.action_space, self.fps = inner.count, inner.action_space, inner.fps
        self.game = inner.game
        low, high = (np.stack([bound] * depth) for bound in (inner.obs_space.low, inner.obs_space.high))
        self.obs_space = Box(low, high, dtype=low.dtype.type)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.frames = np.stack([self.inner.reset(seeds)] * self.depth, axis=1)
        return self.shown()

    def step(self, actions: Array, active: Array) -> Step:
        step = self.inner.step(actions, active)
        self.frames = np.concatenate([self.frames[:, 1:], step.obs[:, None]], axis=1)
        if (resetting := active & ~step.valid).any():
            self.frames[resetting] = step.obs[resetting, None]
        return step._replace(obs=self.shown())

    def restart(self, step: Step) -> Array:
        first = self.inner.restart(step._replace(obs=self.frames[:, -1]))
        self.frames = self.frames.copy()
        self.frames[step.ended] = first[step.ended, None]
        return self.shown()

    def shown(self) -> Array:
        return self.frames

    def seat(self, key: str, act: Callable[[Array], Array]) -> None:
        self.inner.seat(key, act)

    def figures(self, index: int) -> dict[str, float]:
        return self.inner.figures(index)

    def render(self, index: int) -> Array | None:
        return self.inner.render(index)

    def close(self) -> None:
        self.inner.close()


class StackedRows(Stacked):
    """For several players. The frames lie along each row: its common parts, its own, then the newest mask."""

    scratch = ("columns",)

    def __init__(self, inner: Envs, depth: int, joint: Joint) -> None:
        super().__init__(inner, depth)
        places = np.arange(depth * joint.width).reshape(depth, -1)
        common, own, mask = np.split(places, [joint.common, joint.width - joint.mask], axis=1)
        self.columns = np.concatenate([common.ravel(), own.ravel(), mask[-1]])
        self.obs_space = Joint(joint.players, len(self.columns), common.size, joint.mask)

    def shown(self) -> Array:
        return (
            self.frames.swapaxes(1, 2)
            .reshape(self.count, self.frames.shape[2], -1)
            .take(self.columns, axis=2)
        )


def stacked(envs: Envs, depth: int) -> Envs:
    if depth == 1:
        return envs
    return (
        StackedRows(envs, depth, envs.obs_space)
        if isinstance(envs.obs_space, Joint)
        else Stacked(envs, depth)
    )
