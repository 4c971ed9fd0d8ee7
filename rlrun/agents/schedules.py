"""Schedules: values that change over a run, such as epsilon and the learning rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from numba.extending import register_jitable

from rlrun.compiler.live import is_recording, live_value, unwatched
from rlrun.compiler.structs import Struct, method
from rlrun.config.switches import Needs, Parts
from rlrun.config.types import NonNegative, Positive
from rlrun.state import Stateful


class Clock(Struct, Stateful):
    """How far a run has come. The loop counts steps and episodes; the agent counts its updates."""

    budget: int
    steps: int
    episodes: int
    updates: int
    stored = {"steps": "steps", "episodes": "episodes", "updates": "updates"}

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.steps = self.episodes = self.updates = 0


CHANGING = Needs(
    "{section}.shape=linear, or another that is not constant", lambda own, _: own.shape != "constant"
)
NO_FACTOR = Needs(
    "{section}.factor=null, if the shape is multiplicative",
    lambda own, _: not (own.shape == "multiplicative" and own.factor),
)
BY_FACTOR = Needs(
    "{section}.shape=multiplicative or staircase", lambda own, _: own.shape in ("multiplicative", "staircase")
)


@dataclass(frozen=True)
class Curve:
    shape: Literal["constant", "linear", "exponential", "multiplicative", "cosine", "staircase"]
    start: NonNegative
    end: Annotated[NonNegative, CHANGING]
    length: Annotated[Positive, CHANGING, NO_FACTOR]  # with unit=steps, 1 or less is a share of the budget
    unit: Annotated[Literal["steps", "episodes", "updates"], CHANGING]
    factor: Annotated[Positive | None, BY_FACTOR]

    def __post_init__(self) -> None:
        needs_length = self.shape != "constant" and not (self.shape == "multiplicative" and self.factor)
        if needs_length and self.unit != "steps" and self.length <= 1:
            raise ValueError(
                f"with unit={self.unit}, set length to a number of {self.unit} above 1, not {self.length:g}"
            )

    @unwatched
    def at(self, clock: Clock) -> float:
        return (
            live_value(lambda: _CurveNow(curve=self, clock=clock).value)
            if is_recording()
            else value_of(self, clock)
        )


@register_jitable  # plain Python, which kernels can call too
def value_of(curve: Curve, clock: Clock) -> float:
    start, end, in_steps = curve.start, curve.end, curve.unit == "steps"
    if curve.shape == "constant":
        return start
    time = clock.steps if in_steps else clock.episodes if curve.unit == "episodes" else clock.updates
    length = curve.length * (clock.budget or 1) if curve.length <= 1 and in_steps else curve.length
    if curve.shape == "linear":
        return end + (start - end) * (1 - time / length) if time < length else end
    if curve.shape == "cosine":
        return end + (start - end) * (1 + math.cos(math.pi * min(time / length, 1.0))) / 2
    if curve.shape == "exponential":
        return end + (start - end) * math.exp(-time / length)
    # The other two are start x factor^times, stopping at `end`.
    if curve.shape == "staircase":
        # A share of the budget can round up, which would put each drop one step late.
        factor, times = curve.factor or 0.5, float(math.floor(time / length + 1e-12))
    elif curve.factor:
        factor, times = curve.factor, float(time)
    else:
        factor, times = end / start if start and end else 0.01, time / length
    if factor <= 1:
        return max(start * factor**times, min(start, end))
    return min(start * math.exp(min(times * math.log(factor), 700.0)), max(start, end))


class _CurveNow(Struct):
    curve: Curve
    clock: Clock

    @method
    def value(self) -> float:
        return value_of(self.curve, self.clock)


def _read_with(switch: str, is_on: Callable[[Parts], object]) -> Needs:
    return Needs(switch, lambda _, parts: parts.has_users_code or is_on(parts))


def _for_epsilon(switch: str, is_on: Callable[[Parts], object]) -> Needs:
    """The condition for reading epsilon.

    LLL also reads it, as does a Q-policy that samples outside training.
    """

    def is_read(parts: Parts) -> object:
        draws = not parts.run.eval.deterministic or parts.setup.seats > 1
        in_lll = getattr(parts.setup.explore[1], "follows_epsilon", False)
        return (draws and hasattr(parts.agent.Policy, "action_values")) or in_lll or is_on(parts)

    return _read_with(switch, is_read)


def _takes_random_actions(parts: Parts) -> bool:
    strategy, settings = parts.setup.explore
    return strategy.takes_random_actions(settings)


def _has_bonus(parts: Parts) -> object:
    settings = parts.setup.explore[1]
    return getattr(settings, "weight", 0) and not getattr(settings, "follows_epsilon", False)


@dataclass(frozen=True)
class Schedules:
    epsilon: Annotated[
        Curve,
        _for_epsilon(
            "an agent that learns actions' values, such as dqn", lambda parts: "epsilon" in parts.agent.curves
        ),
        _for_epsilon("agent.noisy=false", lambda parts: not getattr(parts.setup.settings, "noisy", False)),
        _for_epsilon("explore.with_epsilon=true", _takes_random_actions),
    ]
    lr: Annotated[Curve, _read_with("an agent that has agent.lr", lambda parts: "lr" in parts.agent.curves)]
    clip: Annotated[Curve, _read_with("agent=ppo", lambda parts: "clip" in parts.agent.curves)]
    bonus: Annotated[Curve, _read_with("a strategy with explore.weight above 0, such as softmax", _has_bonus)]
    entropy: Annotated[
        Curve,
        _read_with("agent=ppo, a2c or reinforce", lambda parts: "entropy" in parts.agent.curves),
        _read_with(
            "agent.entropy_weight other than 0",
            lambda parts: getattr(parts.setup.settings, "entropy_weight", 0),
        ),
    ]
    discount: Annotated[
        Curve,
        _read_with(
            "an agent that trains a network, such as dqn", lambda parts: "discount" in parts.agent.curves
        ),
    ]
    anchor: Annotated[
        Curve,
        Needs("train.init_from", lambda _, parts: parts.run.train.init_from),
        Needs("agent=dqn, td3, sac, ppo or a2c", lambda _, parts: "anchor" in parts.agent.curves),
        Needs(
            "one player, and a network without memory",
            lambda _, parts: not (parts.setup.layout.players or parts.setup.memory),
        ),
    ]

    def __post_init__(self) -> None:
        for name in "start", "end":
            if (value := getattr(self.epsilon, name)) > 1:
                raise ValueError(f"schedule.epsilon.{name}={value} is a probability, and should be at most 1")
            if (value := getattr(self.discount, name)) > 1:
                raise ValueError(
                    f"schedule.discount.{name}={value} scales agent.gamma, and should be at most 1"
                )
