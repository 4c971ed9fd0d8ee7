"""Pixelcopter: a dot at a fixed x flies through a scrolling cave. Speeds are pixels per frame.

The cave is a row of columns, each with an opening about its y. Blocks float in it.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer, uniform
from rlrun.config.types import Int
from rlrun.games.boxes import Box, centred, overlap
from rlrun.games.game import Game, Runner, View, state_type
from rlrun.games.screen import fill_rect
from rlrun.games.squash import squash

UP = 0
FEWEST_COLUMNS = 13  # when no more than these remain, the cave is extended
MOST_COLUMNS = FEWEST_COLUMNS + 58  # an extension has the most columns at width 29
BLACK, WHITE, GREEN = 0x000000, 0xFFFFFF, 0x78F050

Side = Annotated[Int, Field(ge=20, le=2048)]  # any smaller, and the player's box is empty


@kernel
def _player(s: Record, r: Record) -> Box:
    return centred(r.player_x, s.y, r.player_width, r.player_height)


@kernel
def _block(s: Record, r: Record, i: int) -> Box:
    return centred(s.block_x[i], s.block_y[i], r.column_width, r.block_height)


@kernel
def _column(s: Record, r: Record, i: int) -> Box:
    return centred(s.column_x[i], s.column_y[i], r.column_width, r.column_height)


@kernel
def _add_block(s: Record, r: Record, rng: Record) -> None:
    s.block_x[s.blocks] = integer(rng, r.width, int(1.5 * r.width) - 1)
    s.block_y[s.blocks] = integer(rng, int(0.25 * r.height), int(0.75 * r.height) - 1)
    s.blocks += 1


@kernel
def _add_cave(s: Record, r: Record, rng: Record, left: int) -> None:
    """Adds four screens of cave, whatever the height and position at which the old cave ends."""
    frequency = 4.5 / r.width + uniform(rng, -0.01, 0.01)
    first = left + r.column_width // 2
    for x in range(first, first + 4 * r.width, r.column_width):
        wave = math.sin(frequency * x + uniform(rng, 0.0, 0.5))
        s.column_x[s.columns], s.column_y[s.columns] = x, int(r.height / 2 + r.height * 0.125 * wave)
        s.columns += 1


@kernel
def _crashed(s: Record, r: Record) -> bool:
    player = _player(s, r)
    for i in range(s.blocks):
        if overlap(player, _block(s, r, i)):
            return True
    for i in range(s.columns):
        if overlap(player, _column(s, r, i)):
            middle = s.column_y[i]
            if s.y - 0.05 * r.height <= middle - r.half_opening or s.y >= middle + r.half_opening:
                return True
    return s.y < 0.125 * r.height or s.y > 0.875 * r.height


@kernel
def _column_at_player(s: Record, r: Record) -> int:
    """The oldest column that the player is in, or the nearest where some sizes leave a gap in the cave."""
    player, nearest = _player(s, r), 0
    for i in range(s.columns):
        if overlap(player, _column(s, r, i)):
            return i
        if abs(s.column_x[i] - r.player_x) < abs(s.column_x[nearest] - r.player_x):
            nearest = i
    return nearest


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    y, vel, distance = raw[0], raw[1], raw[4]
    above, below = raw[2] - 0.05 * r.height, raw[3]  # the room before the ceiling or the floor kills
    # The heights at which the player hits the block are centred half a pixel or more below its y.
    over_block = raw[5] + r.player_height / 2 - y
    frames = min(distance / r.scroll, 0.5 * r.fps)  # until the block arrives, as far as is worth looking
    out[0] = (y - r.height / 2) / r.half_opening
    out[1] = vel / r.usual_speed
    out[2] = (above - below) / (2 * r.half_opening)
    out[3] = 2 * squash(max(above, 0.0), r.height / 10) - 1
    out[4] = 2 * squash(max(below, 0.0), r.height / 10) - 1
    out[5] = 2 * distance / r.width - 1
    out[6] = 1 - 2 * squash(distance, r.width / 4)
    out[7] = (raw[5] - r.height / 2) / r.half_opening
    out[8] = squash(over_block, r.block_height / 2)
    out[9] = squash(over_block - vel * frames, r.block_height / 2)  # if the player kept this speed
    # Positive when there is more room over the block than under it, were the cave to stay level.
    out[10] = squash(over_block + (above - below) / 2, r.block_height / 2)


@dataclass(frozen=True)
class Pixelcopter(Game):
    width: Side = 48
    height: Side = 48

    actions = ("up", "noop")
    figures: ClassVar = {"score": "passed", "blocks_passed": "blocks_passed"}
    state = state_type(
        ("y", np.float64),
        ("vel", np.float64),
        ("blocks", np.int64),  # how many there are. Blocks and columns are kept oldest first.
        ("block_x", np.float64, 2),
        ("block_y", np.int64, 2),
        ("columns", np.int64),
        ("column_x", np.float64, MOST_COLUMNS),
        ("column_y", np.int64, MOST_COLUMNS),
        ("blocks_passed", np.int64),
        ("passed", np.int64),  # blocks and columns: all that pays
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        rate, ms = 0.0004 * self.width, 1000 / runner.fps
        gravity = rate * 0.09 * ms
        return super().rules(runner) | {
            "scroll": rate * ms,
            "lift": rate * -0.875 * ms,
            "gravity": gravity,
            "usual_speed": math.sqrt(gravity * self.height),  # reached by falling half the screen
            "player_x": int(0.35 * self.width),
            "player_width": int(0.05 * self.width),
            "player_height": int(0.05 * self.height),
            "column_width": int(0.1 * self.width),  # blocks are as wide
            "column_height": int(1.5 * self.height),
            "block_height": int(0.2 * self.height),
            "half_opening": 0.25 * self.height,
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.y, s.vel = r.height / 2, 0.0
        s.blocks = s.columns = s.blocks_passed = s.passed = 0
        _add_block(s, r, rng)
        _add_cave(s, r, rng, 0)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.score += r.tick
        s.vel = (s.vel + (r.lift if action == UP else r.gravity)) * 0.99
        s.y += s.vel
        for i in range(s.blocks):
            s.block_x[i] -= r.scroll
        for i in range(s.columns):
            s.column_x[i] -= r.scroll
        if _crashed(s, r):
            s.over = True

        if s.blocks == 1 and s.block_x[0] <= r.player_x:
            s.score += r.positive
            s.blocks_passed += 1
            s.passed += 1
            _add_block(s, r, rng)
        if s.block_x[0] <= -r.column_width:
            s.block_x[0], s.block_y[0], s.blocks = s.block_x[1], s.block_y[1], 1

        kept = 0  # old and new cave can overlap, so the column that leaves is not always the oldest
        for i in range(s.columns):
            if s.column_x[i] <= -r.column_width:
                s.score += r.positive
                s.passed += 1
            else:
                s.column_x[kept], s.column_y[kept] = s.column_x[i], s.column_y[i]
                kept += 1
        s.columns = kept
        if s.columns <= FEWEST_COLUMNS:
            _add_cave(s, r, rng, r.width)

        if s.over:
            s.score += r.loss

    def raw_size(self) -> int:
        return 7

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        middle = s.column_y[_column_at_player(s, r)]
        block = s.blocks - 1  # a block is added when the one before is passed, so the newest is the next
        raw[0], raw[1] = s.y, s.vel
        raw[2], raw[3] = s.y - (middle - r.half_opening), middle + r.half_opening - s.y
        raw[4] = s.block_x[block] - r.player_x
        # As in PLE, the block's top and bottom are reported half a block too low.
        raw[5], raw[6] = s.block_y[block], s.block_y[block] + r.block_height

    def views(self) -> dict[str, View]:
        return {"features": View(11, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        canvas.fill(BLACK)
        fill_rect(canvas, *_player(s, r), WHITE)
        for i in range(s.blocks):
            fill_rect(canvas, *_block(s, r, i), GREEN)
        ceiling, floor = int(0.5 * r.height), int(1.05 * r.height)  # in rows from a column's top
        for i in range(s.columns):
            left, top, width, height = _column(s, r, i)
            if left < r.width:
                fill_rect(canvas, left, top, width, ceiling, GREEN)
                fill_rect(canvas, left, top + floor, width, height - floor, GREEN)
