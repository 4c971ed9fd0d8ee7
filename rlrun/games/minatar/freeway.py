"""Freeway: a chicken crosses eight lanes as often as it can in a fixed time. A car sends it back."""

import numpy as np

from rlrun.compiler.jit import Array, Record, lean_kernel
from rlrun.compiler.streams import integer
from rlrun.games.minatar.game import DOWN, FIRST_LANE, LANES, LAST, NOOP, SIDE, UP, MiniGame, chance, record

CHICKEN, CAR = 0, 1  # the channels. Those after them are the trails, one for each `pause`.
COLUMN = 4  # the chicken's
HOP_EVERY = 3
LONGEST_PAUSE = 5
STEPS = 2501  # the package counts their running out as a true end, and not as a time limit

LANE = record("x", "heading", "pause", "wait")  # its car stands for `pause` steps between moves
STATE = record("y", "hop_wait", "steps", cars=(LANE, LANES), over=np.bool_)


@lean_kernel
def _new_traffic(s: Record, rng: Record) -> None:
    for car in s.cars:
        car.pause = car.wait = integer(rng, 1, LONGEST_PAUSE)
    for car in s.cars:
        car.heading = -1 if chance(rng, 0.5) else 1


@lean_kernel
def start(s: Record, rng: Record) -> None:
    s.y, s.hop_wait = LAST, HOP_EVERY
    _new_traffic(s, rng)


@lean_kernel
def step(s: Record, rng: Record, action: int) -> int:
    if s.hop_wait == 0 and action in (UP, DOWN):
        s.y, s.hop_wait = min(s.y + (1 if action == DOWN else -1), LAST), HOP_EVERY
    crossed = s.y == 0
    if crossed:
        s.y = LAST
        _new_traffic(s, rng)
    for lane, car in enumerate(s.cars):
        before = car.x
        if car.wait:
            car.wait -= 1
        else:
            car.x, car.wait = (car.x + car.heading) % SIDE, car.pause
        if s.y == FIRST_LANE + lane and (before == COLUMN or car.x == COLUMN):
            s.y = LAST
    s.hop_wait = max(s.hop_wait - 1, 0)
    s.steps += 1
    s.over = s.steps == STEPS
    return int(crossed)


@lean_kernel
def draw(s: Record, grid: Array) -> None:
    grid[s.y, COLUMN, CHICKEN] = 1
    for lane, car in enumerate(s.cars):
        grid[FIRST_LANE + lane, car.x, CAR] = 1
        grid[FIRST_LANE + lane, (car.x - car.heading) % SIDE, CAR + car.pause] = 1


GAME = MiniGame(STATE, (NOOP, UP, DOWN), start, step, draw)
