"""Asterix: collect the gold that crosses the lanes, and dodge the enemies that do."""

import numpy as np

from rlrun.compiler.jit import Array, Record, lean_kernel
from rlrun.compiler.streams import integer
from rlrun.games.minatar.game import (
    DOWN,
    FIRST_LANE,
    LANES,
    LAST_LANE,
    LEFT,
    NOOP,
    RIGHT,
    SIDE,
    UP,
    MiniGame,
    chance,
    entrance,
    inside,
    record,
    sideways,
)

PLAYER, ENEMY, TRAIL, GOLD = range(4)  # the channels
GOLD_SHARE = 1 / 3
SPAWN_EVERY, MOVE_EVERY = 10, 5  # steps, at the first level
LEVEL_STEPS = 102

# A lane holds one thing at most. Its `heading` is 0 while it is empty.
LANE = record("x", "heading", "channel")
STATE = record("x", "y", "steps", "spawn_wait", "move_wait", lanes=(LANE, SIDE), over=np.bool_)


@lean_kernel
def start(s: Record, rng: Record) -> None:
    s.x, s.y, s.spawn_wait, s.move_wait = 5, 5, SPAWN_EVERY, MOVE_EVERY


@lean_kernel
def _spawn(s: Record, rng: Record) -> None:
    x, heading = entrance(rng)
    channel, empty = GOLD if chance(rng, GOLD_SHARE) else ENEMY, LANES
    for lane in s.lanes:
        empty -= lane.heading != 0
    skip = integer(rng, 0, empty - 1) if empty else -1
    for y in range(FIRST_LANE, LAST_LANE + 1):
        lane = s.lanes[y]
        if not lane.heading:
            if skip == 0:
                lane.x, lane.heading, lane.channel = x, heading, channel
            skip -= 1


@lean_kernel
def _meet(s: Record) -> int:
    lane = s.lanes[s.y]
    if not lane.heading or lane.x != s.x:
        return 0
    if lane.channel == ENEMY:
        s.over = True
        return 0
    lane.heading = 0
    return 1


@lean_kernel
def step(s: Record, rng: Record, action: int) -> int:
    level = s.steps // LEVEL_STEPS
    if s.spawn_wait == 0:
        _spawn(s, rng)
        s.spawn_wait = max(SPAWN_EVERY - level, 1)
    s.x = sideways(s.x, action)
    s.y = min(max(s.y + (action == DOWN) - (action == UP), FIRST_LANE), LAST_LANE)
    reward = _meet(s)
    if s.move_wait == 0:
        s.move_wait = max(MOVE_EVERY - level // 2, 1)
        for lane in s.lanes:
            lane.x += lane.heading
            lane.heading *= inside(lane.x)
        reward += _meet(s)
    s.spawn_wait -= 1
    s.move_wait -= 1
    s.steps += 1
    return reward


@lean_kernel
def draw(s: Record, grid: Array) -> None:
    grid[s.y, s.x, PLAYER] = 1
    for y in range(FIRST_LANE, LAST_LANE + 1):
        lane = s.lanes[y]
        if lane.heading:
            grid[y, lane.x, lane.channel] = 1
            if inside(lane.x - lane.heading):
                grid[y, lane.x - lane.heading, TRAIL] = 1


GAME = MiniGame(STATE, (NOOP, LEFT, UP, RIGHT, DOWN), start, step, draw)
