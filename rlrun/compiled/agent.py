"""What the compiled forms of agents and policies share.

Kernels take observations and actions as rows of float32. An observation that is such numbers already, with
any mask after them, goes to them as it is, so that acting is one call and learning another. Any other goes
through the definition's own `act` and `observe`, and only the update is a kernel.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, DeepPolicy, DeepSettings
from rlrun.agents.schedules import Clock, Curve, Schedules, value_of
from rlrun.compiled.totals import Metric, Totals
from rlrun.compiler.jit import Array, kernel, lean_kernel
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Doubles, Flags, Masks, Matrix, Struct, method
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout
from rlrun.networks.normaliser import Normaliser, standardise, update_statistics

f32 = np.float32


class Outcome(NamedTuple):
    """A `Step`, as kernels take it."""

    obs: Matrix
    reward: Doubles
    terminated: Flags
    truncated: Flags
    ended: Flags
    valid: Flags


def is_plain(layout: Layout) -> bool:
    return layout.dtype == f32 and not layout.mask and layout.divisors() is None


def is_rows(layout: Layout) -> bool:
    """Plain, or a single record of floats."""
    floats = all(part.dtype == "float32" and not part.pixels for part in layout.parts.values())
    return is_plain(layout) or (floats and bool(layout.dtype.names) and not layout.frames)


def as_rows(values: Array) -> Matrix:
    if values.dtype.names:
        return np.ascontiguousarray(values).reshape(len(values), 1).view(f32)
    return np.ascontiguousarray(values, f32).reshape(len(values), -1)


def outcome_of(step: Step) -> Outcome:
    return Outcome(as_rows(step.obs), np.ascontiguousarray(step.reward, np.float64), *step[2:6])


def masks_of(obs: Array, layout: Layout) -> Masks:
    """With no columns where every action is allowed."""
    masks = layout.masks(obs)
    return np.ones((len(obs), 0), np.bool_) if masks is None else np.ascontiguousarray(masks)


@kernel
def split(rows: Matrix, flags: int) -> tuple[Matrix, Masks]:
    """What a network takes of each row, and the mask that ends it."""
    width, masks = rows.shape[1] - flags, np.empty((len(rows), flags), np.bool_)
    if not flags:
        return rows, masks
    inputs = np.empty((len(rows), width), f32)
    for i in range(len(rows)):
        for j in range(width):
            inputs[i, j] = rows[i, j]
        for j in range(flags):
            masks[i, j] = rows[i, width + j] > 0
    return inputs, masks


@kernel
def normalised(normaliser: Normaliser | None, rows: Matrix) -> Matrix:
    if normaliser is None:
        return rows
    scaled = np.empty(rows.shape, f32)
    standardise(normaliser, rows, scaled)
    return scaled


class CompiledPolicy(Struct, DeepPolicy):
    obs_normaliser: Normaliser | None  # type: ignore[assignment]
    flags: int  # of the mask that ends each row

    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        self.flags = setup.layout.mask

    def choose(self, obs: Matrix, noise: Noise, deterministic: bool) -> Matrix:
        """`act`, as a method that kernels can call on observations that are rows."""
        raise NotImplementedError


class Scaling(Struct):
    """The compiled form of `Normalisers`."""

    obs: Normaliser | None
    reward: Normaliser | None
    returns: Doubles
    gamma: float
    reward_clip: float
    return_spread: float
    discount: Curve
    clock: Clock

    def __init__(self, agent: DeepAgent) -> None:
        own, s = agent.normalisers, agent.settings
        super().__init__(obs=own.obs, reward=own.reward, returns=own.returns)
        self.discount, self.clock = agent.setup.schedule.discount, agent.clock
        self.gamma, self.reward_clip, self.return_spread = s.gamma, s.reward_clip or np.inf, s.return_spread

    @method
    def update(self, obs: Matrix, step: Outcome) -> Doubles:
        """Returns the step's rewards, clipped."""
        reward, returns = np.empty(len(obs)), self.returns
        for i in range(len(obs)):
            reward[i] = min(max(step.reward[i], -self.reward_clip), self.reward_clip)
        if self.obs is not None:
            update_statistics(self.obs, obs, step.valid)
        if self.reward is not None:
            for i in range(len(obs)):
                returns[i] = self.gamma * returns[i] + reward[i]
            update_statistics(self.reward, returns.reshape(len(obs), 1), step.valid)
            for i in range(len(obs)):
                returns[i] = 0 if step.ended[i] else returns[i]
        return reward


class CompiledAgent(Struct, DeepAgent):
    settings: DeepSettings
    schedule: Schedules
    clock: Clock
    totals: Totals
    scratch: ClassVar[tuple[str, ...]] = ("schedule", "totals", "act_on_rows", "learn_from_rows")

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        self.schedule, self.totals = setup.schedule, Totals()
        # `act` and `observe` as kernels, where the observations and the settings allow that.
        self.act_on_rows: Callable[[Matrix], Matrix] | None = None
        self.learn_from_rows: Callable[[Matrix, Matrix, Outcome], None] | None = None
        super().__init__(setup, clock)

    def act(self, obs: Array) -> Array:
        if self.act_on_rows is None:
            return super().act(obs)
        actions = self.act_on_rows(as_rows(obs))
        return actions[:, 0].astype(np.int64) if self.setup.discrete else actions

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        if self.learn_from_rows is None:
            super().observe(obs, actions, step)
        else:
            self.learn_from_rows(as_rows(obs), as_rows(actions), outcome_of(step))

    def record(self, **metrics: Any) -> None:
        for name in metrics.keys() & Metric.__members__:
            self.totals.add(Metric[name].value, float(metrics.pop(name)))
        super().record(**metrics)

    def metrics(self) -> dict[str, float]:
        self._totals |= self.totals.by_name()
        self.totals.take_from({})
        return super().metrics()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"metrics": self._totals | self.totals.by_name()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._totals = dict(self._totals)
        self.totals.take_from(self._totals)


@lean_kernel
def gamma_of(scaling: Scaling) -> float:
    return scaling.gamma * value_of(scaling.discount, scaling.clock)


@lean_kernel
def lr_of(agent: CompiledAgent) -> float:
    return agent.settings.lr * value_of(agent.schedule.lr, agent.clock)


@lean_kernel
def copy_into(target: Array, source: Array) -> None:
    """Both are contiguous, and of one size. `target[:] = source` takes seconds to compile."""
    flat_target, flat_source = target.reshape(target.size), source.reshape(source.size)
    for i in range(len(flat_target)):
        flat_target[i] = flat_source[i]
