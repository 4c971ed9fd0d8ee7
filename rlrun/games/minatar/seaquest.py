"""Seaquest: a submarine shoots fish and other submarines, picks up divers, and surfaces for oxygen."""

import numpy as np

from rlrun.compiler.jit import Array, Record, general_kernel, lean_kernel
from rlrun.compiler.streams import integer
from rlrun.errors import RunError
from rlrun.games.minatar.game import (
    ACTIONS,
    DOWN,
    FIRE,
    FIRST_LANE,
    LAST,
    LAST_LANE,
    LEFT,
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

# The channels. A thing's `kind` is the one that it is drawn in.
FRONT, BACK, BULLET, TRAIL, TORPEDO, FISH, SUB, OXYGEN_BAR, DIVER_BAR, DIVER = range(10)
GONE = -1
FULL_OXYGEN, FULL_CREW = 200, 6
RELOAD, SUB_RELOAD = 5, 10
SUB_SHARE = 1 / 3
ENEMY_EVERY, DIVER_EVERY = 20, 30  # the first of these falls by one with each level
ENEMY_PAUSE, LEAST_PAUSE, DIVER_PAUSE = 5, 2, 5  # steps between moves

# Enemies are densest at the last level: one a step, each staying 30 steps. A submarine's torpedo is gone by
# the time of its next, and outlives it by 10 steps at most. That is 31 + 41, with 3 divers and 3 bullets.
MOST_THINGS = 80
THING = np.dtype([(name, np.int8) for name in ("kind", "x", "y", "heading", "wait", "reload_wait")])
STATE = record(
    *("x", "y", "heading", "oxygen", "divers", "level", "reload_wait", "enemy_wait", "diver_wait", "count"),
    things=(THING, MOST_THINGS),  # the first `count` of them, oldest first
    over=np.bool_,
)


@lean_kernel
def start(s: Record, rng: Record) -> None:
    s.x, s.heading, s.oxygen, s.enemy_wait, s.diver_wait = 5, -1, FULL_OXYGEN, ENEMY_EVERY, DIVER_EVERY


@general_kernel
def _add(s: Record, kind: int, x: int, y: int, heading: int) -> None:
    if s.count == MOST_THINGS:
        raise RunError("the compiled Seaquest has no room for another object. Use env.compiled=false")
    thing = s.things[s.count]
    thing.kind, thing.x, thing.y, thing.heading = kind, x, y, heading
    thing.wait, thing.reload_wait = _pause(s, kind), SUB_RELOAD
    s.count += 1


@lean_kernel
def _pause(s: Record, kind: int) -> int:
    if kind in (BULLET, TORPEDO):
        return 0
    return DIVER_PAUSE if kind == DIVER else max(ENEMY_PAUSE - s.level // 2, LEAST_PAUSE)


@lean_kernel
def _spawn_enemy(s: Record, rng: Record) -> None:
    x, heading = entrance(rng)
    kind = SUB if chance(rng, SUB_SHARE) else FISH
    y = integer(rng, FIRST_LANE, LAST_LANE)
    for other in s.things[: s.count]:
        if other.kind in (FISH, SUB) and other.y == y and other.heading != heading:
            return  # enemies never meet head on
    _add(s, kind, x, y, heading)


@lean_kernel
def _touch(s: Record, thing: Record) -> None:
    if thing.x == s.x and thing.y == s.y:
        if thing.kind in (FISH, SUB, TORPEDO):
            s.over = True
        elif thing.kind == DIVER and s.divers < FULL_CREW:
            thing.kind = GONE
            s.divers += 1


@general_kernel
def _collides(s: Record, thing: Record, kind: int) -> bool:
    """Whether `thing` shares its cell with a thing of `kind`. If so, removes it and the oldest of those."""
    for other in s.things[: s.count]:
        if other.kind == kind and other.x == thing.x and other.y == thing.y:
            other.kind = thing.kind = GONE
            return True
    return False


@general_kernel
def _advance(s: Record, kind: int) -> int:
    """Moves the things of one kind, newest first. Returns how many of them were shot."""
    shot = 0
    for i in range(s.count - 1, -1, -1):
        thing = s.things[i]
        if thing.kind != kind:
            continue
        _touch(s, thing)
        if thing.wait:
            thing.wait -= 1
        else:
            thing.x, thing.wait = thing.x + thing.heading, _pause(s, kind)
            _touch(s, thing)
            if not inside(thing.x):
                thing.kind = GONE
            elif kind == BULLET:
                shot += _collides(s, thing, FISH) or _collides(s, thing, SUB)
            elif kind in (FISH, SUB):
                shot += _collides(s, thing, BULLET)
        if kind == SUB:  # even one that has just been shot
            if thing.reload_wait == 0:
                _add(s, TORPEDO, thing.x, thing.y, thing.heading)
            thing.reload_wait = thing.reload_wait - 1 if thing.reload_wait else SUB_RELOAD
    return shot


@lean_kernel
def _surface(s: Record) -> int:
    if s.divers == 0:
        s.over = True
        return 0
    reward = 0
    if s.divers == FULL_CREW:
        reward, s.divers = s.oxygen * SIDE // FULL_OXYGEN, 0
    s.oxygen = FULL_OXYGEN
    s.divers -= 1  # after a full crew the package counts -1, and with fewer than none it is safe to surface
    s.level += 1
    return reward


@lean_kernel
def step(s: Record, rng: Record, action: int) -> int:
    if s.enemy_wait == 0:
        _spawn_enemy(s, rng)
        s.enemy_wait = max(ENEMY_EVERY - s.level, 1)
    if s.diver_wait == 0:
        x, heading = entrance(rng)
        _add(s, DIVER, x, integer(rng, FIRST_LANE, LAST_LANE), heading)
        s.diver_wait = DIVER_EVERY

    was_under = s.y > 0
    if action == FIRE and s.reload_wait == 0:
        _add(s, BULLET, s.x, s.y, s.heading)
        s.reload_wait = RELOAD
    elif action in (LEFT, RIGHT):
        s.x, s.heading = sideways(s.x, action), 1 if action == RIGHT else -1
    s.y = min(max(s.y + (action == DOWN) - (action == UP), 0), LAST_LANE)

    reward, kept = 0, 0
    for kind in BULLET, DIVER, SUB, TORPEDO, FISH:
        reward += _advance(s, kind)
    for thing in s.things[: s.count]:
        if thing.kind != GONE:
            s.things[kept] = thing
            kept += 1
    s.count = kept

    s.enemy_wait -= 1
    s.diver_wait -= 1
    s.reload_wait = max(s.reload_wait - 1, 0)
    s.over |= s.oxygen <= 0
    if s.y > 0:
        s.oxygen -= 1
    elif was_under:
        reward += _surface(s)
    return reward


@lean_kernel
def draw(s: Record, grid: Array) -> None:
    grid[s.y, s.x, FRONT] = grid[s.y, s.x - s.heading, BACK] = 1
    for x in range(s.oxygen * SIDE // FULL_OXYGEN):
        grid[LAST, x, OXYGEN_BAR] = 1
    for x in range(LAST - s.divers, LAST):
        grid[LAST, x, DIVER_BAR] = 1
    for thing in s.things[: s.count]:
        grid[thing.y, thing.x, thing.kind] = 1
        if thing.kind in (FISH, SUB, DIVER) and inside(thing.x - thing.heading):
            grid[thing.y, thing.x - thing.heading, TRAIL] = 1


GAME = MiniGame(STATE, ACTIONS, start, step, draw)
