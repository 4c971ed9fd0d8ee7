"""Breakout: a ball that moves diagonally, a paddle of one cell, and a wall that returns once it is gone."""

import numpy as np

from rlrun.compiler.jit import Array, Record, lean_kernel
from rlrun.compiler.streams import integer
from rlrun.games.minatar.game import LAST, LEFT, NOOP, RIGHT, SIDE, MiniGame, inside, record, sideways

PADDLE, BALL, TRAIL, BRICK = range(4)  # the channels
WALL_TOP, WALL_BOTTOM = 1, 3

STATE = record(
    *("paddle", "x", "y", "dx", "dy", "trail_x", "trail_y", "bricks_left"),
    bricks=(np.uint8, (SIDE, SIDE)),
    struck=np.bool_,  # whether the ball met a brick on the last step
    over=np.bool_,
)


@lean_kernel
def _build_wall(s: Record) -> None:
    for y in range(WALL_TOP, WALL_BOTTOM + 1):
        for x in range(SIDE):
            s.bricks[y, x] = 1
        s.bricks_left += SIDE


@lean_kernel
def start(s: Record, rng: Record) -> None:
    s.x, s.dx = (LAST, -1) if integer(rng, 0, 1) else (0, 1)
    s.paddle, s.y, s.dy = 4, WALL_BOTTOM, 1
    s.trail_x, s.trail_y = s.x, s.y
    _build_wall(s)


@lean_kernel
def step(s: Record, rng: Record, action: int) -> int:
    s.paddle = sideways(s.paddle, action)
    x, y, reward = s.x + s.dx, s.y + s.dy, 0
    if not inside(x):  # a bounce off a side takes the step's sideways move
        x, s.dx = s.x, -s.dx
    strikes = y >= 0 and s.bricks[y, x] == 1
    if y < 0:
        y, s.dy = 0, 1
    elif strikes and not s.struck:  # straight after one brick, the ball passes through others
        s.bricks[y, x], reward = 0, 1
        s.bricks_left -= 1
        y, s.dy = s.y, -s.dy
    elif y == LAST:
        if not s.bricks_left:
            _build_wall(s)
        if s.paddle == s.x:
            y, s.dy = s.y, -1
        elif s.paddle == x:  # the paddle's corner sends it back the way that it came
            y, s.dx, s.dy = s.y, -s.dx, -1
        else:
            s.over = True
    s.trail_x, s.trail_y, s.x, s.y, s.struck = s.x, s.y, x, y, strikes
    return reward


@lean_kernel
def draw(s: Record, grid: Array) -> None:
    grid[LAST, s.paddle, PADDLE] = grid[s.y, s.x, BALL] = grid[s.trail_y, s.trail_x, TRAIL] = 1
    for y in range(WALL_TOP, WALL_BOTTOM + 1):
        for x in range(SIDE):
            grid[y, x, BRICK] = s.bricks[y, x]


GAME = MiniGame(STATE, (NOOP, LEFT, RIGHT), start, step, draw)
