"""Values that change over a run."""

import math
from dataclasses import dataclass
from typing import Literal

from rlrun.settings import NonNegative, Positive
from rlrun.state import Stateful


class Clock(Stateful):
    """How far a run has come. The loop counts steps and episodes; the agent counts its updates."""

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
        start, end, time = self.start, self.end, getattr(clock, self.unit)
        is_share = self.length <= 1 and self.unit == "steps"
        length = self.length * (clock.budget or 1) if is_share else self.length
        match self.shape:
            case "constant":
                return start
            case "linear":
                return end + (start - end) * (1 - time / length) if time < length else end
            case "cosine":
                return end + (start - end) * (1 + math.cos(math.pi * min(time / length, 1))) / 2
            case "exponential":
                return end + (start - end) * math.exp(-time / length)
            case "staircase":
                # A share of the budget can round up, which would put each drop one step late.
                return self._multiplied(self.factor or 0.5, math.floor(time / length + 1e-12))
        if self.factor:
            return self._multiplied(self.factor, time)
        return self._multiplied(end / start if start and end else 0.01, time / length)

    def _multiplied(self, factor: float, times: float) -> float:
        """start x factor^times, stopping at `end`."""
        if factor <= 1:
            return max(self.start * factor**times, min(self.start, self.end))
        return min(self.start * math.exp(min(times * math.log(factor), 700)), max(self.start, self.end))


@dataclass(frozen=True)
class Schedules:
    epsilon: Curve
    lr: Curve  # a factor on agent.lr
    clip: Curve
    bonus: Curve  # a factor on explore.weight

    def __post_init__(self) -> None:
        for name in "start", "end":
            if (value := getattr(self.epsilon, name)) > 1:
                raise ValueError(f"schedule.epsilon.{name}={value} is a probability, and should be at most 1")
