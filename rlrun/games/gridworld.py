"""A grid world from a text map. Every cell is a state, counted along the rows."""

import functools
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlrun.config.types import DIGITS_AS_TEXT, Fraction, Real
from rlrun.games.maps import read_map
from rlrun.games.world import Encoding, Outcome, World

MOVES = ((0, -1), (0, 1), (-1, 0), (1, 0))
SIDEWAYS = ((2, 3), (2, 3), (0, 1), (0, 1))  # the moves that each action can slip into
PRIZES = {"f": 1.0, "x": -1.0}


@dataclass(frozen=True)
class GridWorld(World):
    map: Annotated[str | tuple[str, ...], DIGITS_AS_TEXT] = "small"
    slip: Fraction = 0.0
    step_cost: Real = 0.0
    living_cost: Real = 0.0

    encodings = ("onehot", "coordinates")

    @functools.cached_property
    def rows(self) -> tuple[str, ...]:
        return read_map(self.map)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if self.cells[state] not in "s.":
            return [(1.0, state, 0.0, True)]
        moves = [(1 - self.slip, action), *((self.slip / 2, move) for move in SIDEWAYS[action])]
        return [(prob, *self._moved(state, move)) for prob, move in moves if prob]

    def _moved(self, state: int, move: int) -> tuple[int, float, bool]:
        height, width = len(self.rows), len(self.rows[0])
        row, column = state // width + MOVES[move][0], state % width + MOVES[move][1]
        if not (0 <= row < height and 0 <= column < width) or (cell := self.rows[row][column]) == "o":
            return state, 0.0 - self.living_cost, False
        return row * width + column, PRIZES.get(cell, 0.0) - self.step_cost - self.living_cost, cell in PRIZES

    def encoding(self, name: str) -> Encoding:
        if name == "onehot":
            return super().encoding(name)
        # (x, y), each from -1 to 1.
        height, width = len(self.rows), len(self.rows[0])
        half = np.array([max(width - 1, 1), max(height - 1, 1)]) / 2
        weights = half * (1, width)
        return Encoding(
            (np.array(self.places)[:, ::-1] / half - 1).astype(np.float32), weights, weights.sum()
        )
