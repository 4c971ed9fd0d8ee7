"""Frame stacking, which shows the agent the latest few observations together."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box

from rlrun.compiler.jit import Array
from rlrun.envs.base import Act, Envs, Step
from rlrun.envs.layout import Part
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.spaces import Spaces


class Stacked(Envs):
    """Stacks frames along an observation's first axis, oldest first. An episode's first frame is repeated."""

    stored = {"inner": "inner", "frames": "frames"}

    def __init__(self, inner: Envs, depth: int) -> None:
        self.inner, self.depth = inner, depth
        self.count, self.fps, self.game = inner.count, inner.fps, inner.game
        self.spaces = stacked_spaces(inner.spaces, depth)
        self.frames = np.zeros((self.count, depth, *inner.layout.shape), inner.layout.dtype)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.frames = np.stack([self.inner.reset(seeds)] * self.depth, axis=1)
        return self.shown()

    def send(self, actions: Array, active: Array) -> None:
        self.inner.send(actions, active)

    def expect_restarts(self) -> None:
        self.inner.expect_restarts()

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

    def seat(self, key: str, act: Act) -> None:
        self.inner.seat(key, act)

    def metrics(self, index: int) -> dict[str, float]:
        return self.inner.metrics(index)

    def step_metrics(self) -> dict[str, Array]:
        return self.inner.step_metrics()

    def render(self, index: int) -> Array | None:
        return self.inner.render(index)

    def close(self) -> None:
        self.inner.close()


class StackedRows(Stacked):
    """Stacks frames for several players. A row has the common parts, the own parts, then the newest mask."""

    def __init__(self, inner: Envs, depth: int, team: MultiAgentSpace) -> None:
        super().__init__(inner, depth)
        self.columns = team.stacked_columns(depth)

    def shown(self) -> Array:
        return (
            self.frames.swapaxes(1, 2)
            .reshape(self.count, self.frames.shape[2], -1)
            .take(self.columns, axis=2)
        )


def stacked_spaces(spaces: Spaces, depth: int) -> Spaces:
    if depth == 1:
        return spaces
    if not isinstance(team := spaces.obs, MultiAgentSpace):
        low, high = (np.stack([bound] * depth) for bound in (spaces.obs.low, spaces.obs.high))
        return spaces.with_obs(Box(low, high, dtype=low.dtype.type))
    widths = len(team.stacked_columns(depth)), depth * team.common, team.mask
    segments = _stacked_segments(spaces.layout.segments, depth)
    return spaces.with_obs(
        MultiAgentSpace(team.players, *widths, segments, team.dtype, depth * team.for_critic)
    )


def deployed(spaces: Spaces, depth: int) -> Spaces:
    """The spaces of a loaded or exported policy, which takes nothing that only critics read."""
    if not spaces.converter or (converter := spaces.converter.for_policy()) is spaces.converter:
        return spaces
    return stacked_spaces(Spaces.through(converter), depth)


def with_slots(spaces: Spaces, depth: int, slots: int) -> Spaces:
    """The spaces with this much room in each set."""
    assert spaces.converter
    parts = spaces.converter.layout.parts
    sets = {name: parts[name]._replace(shape=(slots, parts[name].shape[1])) for name in spaces.layout.sets}
    return stacked_spaces(Spaces.through(spaces.converter.with_parts({**parts, **sets})), depth)


def _stacked_segments(segments: tuple[Part, ...], depth: int) -> tuple[Part, ...]:
    """The segments of a stacked row.

    A lone image's frames become channels, so convolutions see them together.
    """
    if len(segments) == 1:
        return (segments[0]._replace(shape=(depth, *segments[0].shape)),)
    return segments * depth


def stacked(envs: Envs, depth: int) -> Envs:
    if depth == 1:
        return envs
    return (
        StackedRows(envs, depth, envs.obs_space)
        if isinstance(envs.obs_space, MultiAgentSpace)
        else Stacked(envs, depth)
    )
