"""A bulldozer pushes soil up a board of 8 by 8 cells, into six holes. A cell is [row, column]."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer
from rlrun.config.types import Int
from rlrun.games.game import Game, Runner, View, state_type
from rlrun.games.screen import fill_rect

SIDE, CELL, TALLEST = 8, 16, 4
HOLE = -1  # on the board, where other numbers are units of soil
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
HOLES = ((0, 2), (0, 3), (0, 4), (0, 5), (1, 3), (1, 4))
SOIL = ((5, 3), (5, 5), (4, 4), (6, 4), (5, 4), (5, 4))
REACH = 3  # cells that the features show on each side of the dozer
WINDOW = 2 * REACH + 1


@kernel
def _on_board(row: int, column: int) -> bool:
    return 0 <= row < SIDE and 0 <= column < SIDE


@kernel
def _push(s: Record, r: Record, row: int, column: int, down: int, right: int) -> bool:
    """Pushes the pile at this cell on by one. Returns whether it gave way."""
    pile, to_row, to_column = s.board[row, column], row + down, column + right
    if not _on_board(to_row, to_column) or pile + s.board[to_row, to_column] > TALLEST:
        return False
    s.score -= r.uphill * pile * down
    if s.board[to_row, to_column] == HOLE:
        s.filled += 1
        s.over = s.filled == len(HOLES)
        s.score += r.positive + r.win * s.over
    s.board[row, column] = 0
    s.board[to_row, to_column] += pile  # a hole takes one unit
    return True


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    """Writes the features: the dozer's place, the board, and the soil and obstacles near the dozer."""
    row, column, board = int(raw[0]), int(raw[1]), raw[2:].reshape(SIDE, SIDE)
    out[0], out[1] = 2 * row / (SIDE - 1) - 1, 2 * column / (SIDE - 1) - 1
    out[2 : len(raw)] = raw[2:]
    near = out[len(raw) :].reshape(2, WINDOW, WINDOW)
    for y in range(WINDOW):
        for x in range(WINDOW):
            there = row + y - REACH, column + x - REACH
            cell = board[there] if _on_board(*there) else HOLE
            near[0, y, x], near[1, y, x] = max(cell, 0), cell == HOLE


@dataclass(frozen=True)
class Bulldozer(Game):
    width: Annotated[Int, Field(ge=SIDE * CELL, le=SIDE * CELL)] = SIDE * CELL
    height: Annotated[Int, Field(ge=SIDE * CELL, le=SIDE * CELL)] = SIDE * CELL

    actions = ("up", "down", "left", "right")
    rewards: ClassVar = {"uphill": 1.0, "positive": 10.0, "win": 20.0}
    max_frames = 100
    figures: ClassVar = {"score": "filled"}
    state = state_type(
        ("row", np.int64), ("column", np.int64), ("filled", np.int64), ("board", np.int64, (SIDE, SIDE))
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        return {"noop": len(MOVES)}  # it is no action of this game

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.row, s.column, s.filled, s.board[:] = 7, 4, 0, 0
        right, down = integer(rng, -1, 1), integer(rng, -1, 0)
        for row, column in HOLES:
            s.board[row, column] = HOLE
        for row, column in SOIL:
            s.board[row + down, column + right] += 1

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        if action == r.noop:
            return
        down, right = MOVES[action]
        row, column = s.row + down, s.column + right
        if not _on_board(row, column) or s.board[row, column] == HOLE:
            return
        if s.board[row, column] == 0 or _push(s, r, row, column, down, right):
            s.row, s.column = row, column

    def raw_size(self) -> int:
        return 2 + SIDE * SIDE

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        raw[0], raw[1] = s.row, s.column
        for i in range(SIDE * SIDE):
            raw[2 + i] = s.board[i // SIDE, i % SIDE]

    def views(self) -> dict[str, View]:
        return {"features": View(self.raw_size() + 2 * WINDOW**2, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        for row in range(SIDE):
            for column in range(SIDE):
                cell = s.board[row, column]
                colour = 0x000000 if cell == HOLE else 0x3A4030 if cell == 0 else 0x6E4A28 + cell * 0x1E1C14
                fill_rect(canvas, column * CELL, row * CELL, CELL, CELL, colour)
        fill_rect(canvas, s.column * CELL, s.row * CELL, CELL, CELL, 0xFFFF50)
