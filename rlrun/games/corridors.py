"""Three rows of cells with a small reward near the start and a large one far away: tests of exploration."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from rlrun.config.types import Fraction, Int
from rlrun.games.world import Encoding, Outcome, World

Length = Annotated[Int, Field(ge=2, le=500)]
LEFT, RIGHT = 0, 1


@dataclass(frozen=True)
class Chain(World):
    """The chain of Osband et al., 2016. Going right at every step earns exactly 10."""

    length: Length = 10

    actions = ("left", "right")
    encodings = ("onehot", "thermometer", "centred")

    @property
    def rows(self) -> tuple[str, ...]:
        return ("s" + "." * (self.length - 2) + "+",)

    @property
    def limit(self) -> int:
        return self.length + 9

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if action == LEFT:
            return [(1.0, max(state - 1, 0), 0.001 * (state == 0), False)]
        return [(1.0, min(state + 1, self.length - 1), float(state == self.length - 1), False)]

    def encoding(self, name: str) -> Encoding:
        n = self.length
        if name == "thermometer":
            return Encoding(np.tri(n, dtype=np.float32), np.ones(n), -1.0)
        if name == "centred":
            levels = (np.arange(n) - (n - 1) / 2) / 100
            return Encoding(np.outer(levels, np.ones(n)).astype(np.float32), np.full(n, 100 / n), (n - 1) / 2)
        return super().encoding(name)


@dataclass(frozen=True)
class FlippingChain(Chain):
    """The chain of Strens, 2000. An action is sometimes inverted, and going left loses all progress."""

    length: Length = 5
    flip: Fraction = 0.2

    @property
    def limit(self) -> int:
        return 1000

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        last = self.length - 1
        moves = {LEFT: (0, 10 / self.length), RIGHT: (min(state + 1, last), 10.0 * (state == last))}
        return [(1 - self.flip, *moves[action], False), (self.flip, *moves[1 - action], False)]


@dataclass(frozen=True)
class Bridge(World):
    """The bridge of Choshen et al., 2018. Falling off costs 100, so random moves almost never cross it."""

    length: Length = 5

    @property
    def rows(self) -> tuple[str, ...]:
        drop = "o" + "x" * self.length + "o"
        return drop, "es" + "." * (self.length - 1) + "f", drop

    @property
    def places(self) -> list[tuple[int, int]]:
        return [(1, 1 + state) for state in range(self.length)]

    @property
    def limit(self) -> int:
        return max(100, 2 * self.length)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if action not in (LEFT, RIGHT):
            return [(1.0, state, -100.0, True)]
        after = state + (1 if action == RIGHT else -1)
        if 0 <= after < self.length:
            return [(1.0, after, 0.0, False)]
        return [(1.0, state, 1.0 if action == LEFT else 10.0, True)]
