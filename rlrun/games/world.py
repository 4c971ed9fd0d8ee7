"""The base class of small worlds: options that define a finite task, and a map to show it on."""

import functools
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.games.screen import fill_disc, fill_rect, unpack

ARROWS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
MOST_STATES = 2500  # one-hot observations grow with the square of this

# On a map, + is floor that pays, and e is an exit that pays less than the goal.
COLOURS = {
    ".": 0xF2EEE4,
    "s": 0xCFE0F2,
    "+": 0xF5D77A,
    "o": 0x4A4F59,
    "f": 0x4FAE6A,
    "e": 0xB4DDB0,
    "x": 0xD4574A,
}
GRID, PLAYER = 0xD5D0C4, 0x1F4E8C

Outcome = tuple[float, int, float, bool]  # prob, next state, reward, whether the task ends


class Encoding(NamedTuple):
    """Each state's observation, and how to decode it: the state is `obs @ weights + offset`, rounded."""

    observations: Array
    weights: Array
    offset: float = 0.0


@dataclass(frozen=True)
class World:
    actions: ClassVar[tuple[str, ...]] = ("left", "right", "up", "down")
    encodings: ClassVar[tuple[str, ...]] = ("onehot",)

    @property
    def rows(self) -> tuple[str, ...]:
        """The map, as a string for each row."""
        raise NotImplementedError

    @property
    def places(self) -> list[tuple[int, int]]:
        """Each state's (row, column) on the map."""
        return [(row, column) for row, line in enumerate(self.rows) for column in range(len(line))]

    @property
    def limit(self) -> int:
        """The steps after which an episode is cut."""
        return 100

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        raise NotImplementedError

    def encoding(self, name: str) -> Encoding:
        count = len(self.places)
        return Encoding(np.eye(count, dtype=np.float32), np.arange(count))

    @functools.cached_property
    def cells(self) -> list[str]:
        """Each state's character on the map."""
        return [self.rows[row][column] for row, column in self.places]

    @functools.cached_property
    def start(self) -> int:
        return self.cells.index("s")

    @functools.cached_property
    def playable(self) -> Array:
        """The states in which an action can be taken: not walls, and not where the task has ended."""
        return np.array([state for state, cell in enumerate(self.cells) if cell in "s.+"])

    def with_arrows(self, actions: Array) -> list[str]:
        """The map, with `actions[state]` on each playable cell."""
        rows, places = [list(line) for line in self.rows], self.places
        for state in self.playable:
            row, column = places[state]
            rows[row][column] = ARROWS[self.actions[actions[state]]]
        return ["".join(row) for row in rows]

    def image(self, state: int) -> Array:
        """Draws the map, with the player in `state`, as (height, width, 3) bytes."""
        rows = self.rows
        side = min(max(960 // max(len(rows), len(rows[0])) // 2 * 2, 4), 64)
        canvas = np.full((len(rows) * side, len(rows[0]) * side), GRID, np.uint32)
        for row, line in enumerate(rows):
            for column, cell in enumerate(line):
                fill_rect(canvas, column * side + 1, row * side + 1, side - 2, side - 2, COLOURS[cell])
        row, column = self.places[state]
        radius = side // 3
        margin = side // 2 - radius
        fill_disc(canvas, column * side + margin, row * side + margin, radius, PLAYER)
        return unpack(canvas)
