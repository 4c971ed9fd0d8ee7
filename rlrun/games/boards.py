"""Tic-tac-toe and Connect Four: two players place marks in turn, and the first with a whole line wins.

A board holds 0 where it is empty, and else 1 + the seat whose mark is there. Row 0 is the top.
"""

from dataclasses import dataclass

import numpy as np

from rlrun.compiler.jit import Array, lean_kernel
from rlrun.games.screen import fill_disc, fill_rect, unpack

GOES_ON, WON, DRAWN, ILLEGAL = range(4)
CELL = 64  # pixels along a cell's side
BOARD, HOLE, MARKS, LATEST = 0x24457A, 0x14202F, (0xE8543F, 0xF5CE42), 0xFFFFFF


@dataclass(frozen=True)
class Rules:
    rows: int
    columns: int
    line: int  # marks in a row that win
    falls: bool  # an action is then a column, and otherwise a cell, counted row by row

    @property
    def actions(self) -> int:
        return self.columns if self.falls else self.rows * self.columns


TICTACTOE, CONNECT_FOUR = Rules(3, 3, 3, False), Rules(6, 7, 4, True)


@lean_kernel
def _wins(board: Array, row: int, column: int, line: int) -> bool:
    for down, across in (0, 1), (1, 0), (1, 1), (1, -1):
        length = 1
        for way in 1, -1:
            i, j = row + way * down, column + way * across
            while 0 <= i < board.shape[0] and 0 <= j < board.shape[1] and board[i, j] == board[row, column]:
                length, i, j = length + 1, i + way * down, j + way * across
        if length >= line:
            return True
    return False


@lean_kernel
def place(board: Array, r: Rules, seat: int, action: int) -> int:
    """Makes a move. Returns GOES_ON, WON, DRAWN or ILLEGAL."""
    row, column = divmod(action, r.columns)
    if not 0 <= row < (1 if r.falls else r.rows) or board[row, column]:
        return ILLEGAL
    while r.falls and row + 1 < r.rows and not board[row + 1, column]:
        row += 1
    board[row, column] = seat + 1
    if _wins(board, row, column, r.line):
        return WON
    for i in range(r.rows):
        for j in range(r.columns):
            if not board[i, j]:
                return GOES_ON
    return DRAWN


def draw(board: Array, before: Array) -> Array:
    """Draws a board as (height, width, 3) bytes, with a dot on each mark that `before` lacks."""
    canvas = np.zeros((board.shape[0] * CELL, board.shape[1] * CELL), np.uint32)
    fill_rect(canvas, 0, 0, canvas.shape[1], canvas.shape[0], BOARD)
    for (row, column), mark in np.ndenumerate(board):
        fill_disc(canvas, column * CELL + 6, row * CELL + 6, CELL // 2 - 6, (HOLE, *MARKS)[mark])
        if mark and not before[row, column]:
            fill_disc(canvas, column * CELL + CELL // 2 - 5, row * CELL + CELL // 2 - 5, 5, LATEST)
    return unpack(canvas)


def action_at(r: Rules, x: int, y: int) -> int:
    """The action that a person means by a click on this pixel."""
    return x // CELL + (0 if r.falls else y // CELL * r.columns)
