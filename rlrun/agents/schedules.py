"""Values that change over a run."""

import math
from dataclasses import dataclass
from typing import Literal

from numba.extending import register_jitable

from rlrun.compiler.structs import Struct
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


@dataclass(frozen=True)
class Curve:
    shape: Literal["constant", "linear", "exponential", "multiplicative", "cosine", "staircase"] = "constant"
    start: NonNegative = 1.0
    end: NonNegative = 0.0
    length: Positive = 1.0  # in steps, a length up to 1 is a share of the budget
    unit: Literal["steps", "episodes", "updates"] = "steps"
    factor: Positive | None = None

    def __post_init__(self) -> None:
        needs_length = self.shape != "constant" and not (self.shape == "multiplicative" and self.factor)
        if needs_length and self.unit != "steps" and self.length <= 1:
            raise ValueError(
                f"with unit={self.unit}, set length to a number of {self.unit} above 1, not {self.length:g}"
            )

    def at(self, clock: Clock) -> float:
        return value_of(self, clock)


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


@dataclass(frozen=True)
class Schedules:
    epsilon: Curve
    lr: Curve  # a factor on agent.lr
    clip: Curve
    bonus: Curve  # a factor on explore.weight
    entropy: Curve = Curve()  # a factor on agent.entropy_weight

    def __post_init__(self) -> None:
        for name in "start", "end":
            if (value := getattr(self.epsilon, name)) > 1:
                raise ValueError(f"schedule.epsilon.{name}={value} is a probability, and should be at most 1")
