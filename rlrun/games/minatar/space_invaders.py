"""Space Invaders: a cannon shoots at a block of aliens, which speeds up as it thins and with each wave.

Aliens and bullets are rows of bits, with bit x for column x, so that a whole row moves in one shift.
"""

import numpy as np

from rlrun.compiler.jit import Array, Record, lean_kernel
from rlrun.games.minatar.game import FIRE, LAST, LEFT, NOOP, RIGHT, SIDE, MiniGame, inside, record, sideways

CANNON, ALIEN, GOING_LEFT, GOING_RIGHT, BULLET, BOMB = range(6)  # the channels
WAVE_ROWS, WAVE_ROW, WAVE_SIZE = 4, 0b0011111100, 24
RELOAD, BOMB_EVERY = 5, 10
MARCH_EVERY, QUICKEST_WAVE = 12, 6  # steps between moves: in the first wave, and the least in any whole wave

ROWS = (np.int32, SIDE)
STATE = record(
    *("x", "heading", "aliens_left", "march_every", "march_wait", "bomb_wait", "reload_wait"),
    aliens=ROWS,
    bullets=ROWS,
    bombs=ROWS,
    over=np.bool_,
)


@lean_kernel
def _new_wave(s: Record) -> None:
    for y in range(WAVE_ROWS):
        s.aliens[y] = WAVE_ROW
    s.aliens_left = WAVE_SIZE


@lean_kernel
def start(s: Record, rng: Record) -> None:
    s.x, s.heading, s.bomb_wait = 5, -1, BOMB_EVERY
    s.march_every = s.march_wait = MARCH_EVERY
    _new_wave(s)


@lean_kernel
def _has(row: int, x: int) -> bool:
    return row >> x & 1 == 1


@lean_kernel
def _lower(rows: Array, top: int) -> None:
    for y in range(LAST, 0, -1):
        rows[y] = rows[y - 1]
    rows[0] = top


@lean_kernel
def _march(s: Record) -> None:
    columns = 0
    for row in s.aliens:
        columns |= row
    if _has(columns, 0 if s.heading < 0 else LAST):
        s.heading = -s.heading
        s.over |= s.aliens[LAST] != 0
        _lower(s.aliens, s.aliens[LAST])  # the last observation shows those that landed in the top row
    else:
        for y in range(SIDE):
            s.aliens[y] = s.aliens[y] >> 1 if s.heading < 0 else s.aliens[y] << 1


@lean_kernel
def _drop_bomb(s: Record) -> None:
    """Drops a bomb from the lowest alien in the column nearest to the cannon. A tie goes to the left."""
    for distance in range(SIDE):
        for x in (s.x - distance, s.x + distance):
            for y in range(LAST, -1, -1):
                if inside(x) and _has(s.aliens[y], x):
                    s.bombs[y] |= 1 << x
                    return


@lean_kernel
def step(s: Record, rng: Record, action: int) -> int:
    s.x = sideways(s.x, action)
    for y in range(LAST - 1):
        s.bullets[y] = s.bullets[y + 1]
    s.bullets[LAST - 1] = 0
    if action == FIRE and s.reload_wait == 0:
        s.bullets[LAST - 1], s.reload_wait = 1 << s.x, RELOAD
    _lower(s.bombs, 0)
    s.over = _has(s.bombs[LAST] | s.aliens[LAST], s.x)
    if s.march_wait == 0:
        s.march_wait = min(s.aliens_left, s.march_every)
        _march(s)
        s.over |= _has(s.aliens[LAST], s.x)
    if s.bomb_wait == 0:
        s.bomb_wait = BOMB_EVERY
        _drop_bomb(s)

    reward = 0
    for y in range(SIDE):
        if s.aliens[y] & s.bullets[y]:  # no row has two bullets
            s.aliens[y] ^= s.bullets[y]
            s.bullets[y] = 0
            reward += 1
    s.aliens_left -= reward
    if not s.aliens_left:
        s.march_every = max(s.march_every - 1, QUICKEST_WAVE)
        _new_wave(s)
    s.reload_wait = max(s.reload_wait - 1, 0)
    s.march_wait -= 1
    s.bomb_wait -= 1
    return reward


@lean_kernel
def _draw_rows(rows: Array, grid: Array, channel: int) -> None:
    for y in range(SIDE):
        row = rows[y]
        if row:
            for x in range(SIDE):
                grid[y, x, channel] = _has(row, x)


@lean_kernel
def draw(s: Record, grid: Array) -> None:
    grid[LAST, s.x, CANNON] = 1
    going = GOING_LEFT if s.heading < 0 else GOING_RIGHT
    for rows, channel in (s.aliens, ALIEN), (s.aliens, going), (s.bullets, BULLET), (s.bombs, BOMB):
        _draw_rows(rows, grid, channel)


GAME = MiniGame(STATE, (NOOP, LEFT, RIGHT, FIRE), start, step, draw)
