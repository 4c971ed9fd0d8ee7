"""Snake: it moves continuously, not on a grid, and grows by eating.

The head eats and bites through a thin bar held ahead of it. Only segments that it has grown can be bitten.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer
from rlrun.config.types import Int
from rlrun.games.boxes import Box, centred, overlap
from rlrun.games.game import Game, Runner, Side, View, state_type
from rlrun.games.screen import fill_rect
from rlrun.games.squash import squash

UP, LEFT, RIGHT, DOWN = range(4)  # headings, and the actions that set them. Opposites add up to 3.
DX, DY = (0, -1, 1, 0), (-1, 0, 0, 1)
LONGEST = 512  # a snake this long is still paid for food, but grows no more
OBSERVED = 128  # segments in the raw numbers
BODY_AT = 5  # where they begin: after the head, the food and the length
GREY, RED, PINK = 0x191919, 0xFF0000, 0xFF6464
STARTING_GREEN, EVEN_GREEN, ODD_GREEN = 0x64FF64, 0x00FF00, 0xC8FFC8


@kernel
def _bar_centre(r: Record, x: float, y: float, heading: int) -> tuple[float, float]:
    reach = r.side if heading >= RIGHT else r.bar_thickness  # further going right or down
    return x + DX[heading] * reach, y + DY[heading] * reach


@kernel
def _bar(r: Record, x: float, y: float, heading: int) -> Box:
    """The collision bar that a head at (x, y) holds ahead of it."""
    width, height = (r.bar_thickness, r.side) if DX[heading] else (r.side, r.bar_thickness)
    return centred(*_bar_centre(r, x, y, heading), width, height)


@kernel
def _segment(r: Record, x: float, y: float) -> Box:
    return centred(x, y, r.side // 2, r.side // 2)


@kernel
def _place_food(s: Record, r: Record, rng: Record) -> None:
    for _ in range(100):  # not for ever, in case the snake lies on every spot
        s.food_x = r.food_side * (2 + integer(rng, 0, r.food_columns - 1))
        s.food_y = r.food_side * (2 + integer(rng, 0, r.food_rows - 1))
        taken = False
        for i in range(s.length):
            taken |= s.x[i] == s.food_x and s.y[i] == s.food_y
        if not taken:
            return


@kernel
def _crashed(s: Record, r: Record, mouth: Box) -> bool:
    for i in range(r.init_length, s.length):
        if overlap(mouth, _segment(r, s.x[i], s.y[i])):
            return True
    x, y = s.x[0], s.y[0]
    return x < 0 or y < 0 or x + r.side / 2 > r.width or y + r.side / 2 > r.height


@kernel
def _room_to_body(raw: Array, r: Record) -> tuple[int, int, int, int]:
    """The pixels left between the bar and the harmful part of the body, after one move in each heading."""
    x, y, size = np.float64(raw[0]), np.float64(raw[1]), r.side // 2
    # Bars for opposite headings sweep the same lane.
    lane_left, up_bar, _, _ = _bar(r, x, y - r.step, UP)
    left_bar, lane_top, _, _ = _bar(r, x - r.step, y, LEFT)
    right_bar = _bar(r, x + r.step, y, RIGHT)[0]
    down_bar = _bar(r, x, y + r.step, DOWN)[1]
    up = left = right = down = r.width  # a whole screen stands for nothing in the way
    for i in range(r.init_length, min(int(raw[4]), OBSERVED)):
        at_x, at_y, _, _ = _segment(r, np.float64(raw[BODY_AT + 2 * i]), np.float64(raw[BODY_AT + 2 * i + 1]))
        if -size < at_x - lane_left < r.side:
            if at_y < up_bar + r.bar_thickness:
                up = min(up, up_bar - at_y - size + 1)
            if at_y + size > down_bar:
                down = min(down, at_y - down_bar - r.bar_thickness + 1)
        if -size < at_y - lane_top < r.side:
            if at_x < left_bar + r.bar_thickness:
                left = min(left, left_bar - at_x - size + 1)
            if at_x + size > right_bar:
                right = min(right, at_x - right_bar - r.bar_thickness + 1)
    return max(up, 0), max(left, 0), max(right, 0), max(down, 0)


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    x, y, seen = np.float64(raw[0]), np.float64(raw[1]), min(int(raw[4]), OBSERVED)
    dx, dy = x - raw[BODY_AT + 2], y - raw[BODY_AT + 3]  # the next segment trails the head's last move
    heading = (RIGHT if dx > 0 else LEFT) if abs(dx) > abs(dy) else (DOWN if dy > 0 else UP)
    to_wall = (y, x, r.width - r.side / 2 - x, r.height - r.side / 2 - y)
    to_body = _room_to_body(raw, r)
    for way in range(4):
        out[way] = way == heading
        out[4 + way] = 2 * to_wall[way] / (r.width if DX[way] else r.height) - 1
        out[8 + way] = 1 - squash(to_body[way], 3.0 * r.side)
        # 1 when a move that way is fatal, falling fast with the room that it leaves.
        out[12 + way] = 1 - squash(min(max(to_wall[way] - r.step, 0.0), to_body[way]), 2 * r.step)

    out[16], out[17] = (raw[2] - x) / (r.width / 2), (raw[3] - y) / (r.height / 2)
    out[18], out[19] = squash(raw[2] - x, r.food_side / 2), squash(raw[3] - y, r.food_side / 2)
    # Where the bulk of the body lies: turning away from it keeps the head out of its own coils.
    sum_x = sum_y = 0.0
    for i in range(seen):
        sum_x, sum_y = sum_x + raw[BODY_AT + 2 * i], sum_y + raw[BODY_AT + 2 * i + 1]
    out[20], out[21] = squash(sum_x / seen - x, r.width / 8), squash(sum_y / seen - y, r.width / 8)
    out[22] = 2 * seen / OBSERVED - 1


@dataclass(frozen=True)
class Snake(Game):
    width: Annotated[Int, Field(ge=51, le=2048)] = 64  # any smaller, and the bar is empty: it cannot eat
    height: Side = 64
    init_length: Annotated[Int, Field(ge=3, le=OBSERVED)] = 3

    actions = ("up", "left", "right", "down", "noop")
    figures: ClassVar = {"score": "eaten"}
    state = state_type(
        ("length", np.int64),
        ("heading", np.int64),
        ("food_x", np.int64),
        ("food_y", np.int64),
        ("eaten", np.int64),
        ("fresh", np.bool_),  # no frame has run yet, and the head has no bar
        ("x", np.float64, LONGEST),  # the segments, head first
        ("y", np.float64, LONGEST),
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        side, food_side = round(0.05 * self.width), round(0.09 * self.width)
        if self.height <= 4 * food_side:
            raise ValueError(
                f"height={self.height} leaves no room for food at width={self.width}; "
                f"use at least {4 * food_side + 1}"
            )
        return super().rules(runner) | {
            "init_length": self.init_length,
            "step": round(0.45 * self.width) * (1000 / runner.fps / 1000),  # the head's move in a frame
            "side": side,
            "bar_thickness": round(0.25 * side),
            "food_side": food_side,
            "food_columns": len(range(2 * food_side, self.width - 2 * food_side, food_side)),
            "food_rows": len(range(2 * food_side, self.height - 2 * food_side, food_side)),
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.length, s.heading, s.eaten, s.fresh = r.init_length, RIGHT, 0, True
        for i in range(s.length):
            s.x[i], s.y[i] = r.width / 2 - r.side * i, r.height / 2
        _place_food(s, r, rng)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        # Eating and death are judged before the snake turns or moves, so both are reported one frame late.
        s.score += r.tick
        mouth = _segment(r, s.x[0], s.y[0]) if s.fresh else _bar(r, s.x[0], s.y[0], s.heading)
        if overlap(mouth, centred(s.food_x, s.food_y, r.food_side, r.food_side)):
            s.score += r.positive
            s.eaten += 1
            if s.length < LONGEST:
                s.x[s.length], s.y[s.length] = s.x[s.length - 1], s.y[s.length - 1]
                s.length += 1
            _place_food(s, r, rng)
        if _crashed(s, r, mouth):
            s.over = True
        if s.over:
            s.score += r.loss

        if action != r.noop and action + s.heading != 3:
            s.heading = action
        ahead_x, ahead_y = s.x[0], s.y[0]
        for i in range(1, s.length):
            x, y = s.x[i], s.y[i]
            s.x[i], s.y[i] = 0.9 * ahead_x + 0.1 * x, 0.9 * ahead_y + 0.1 * y
            ahead_x, ahead_y = x, y
        s.x[0] += DX[s.heading] * r.step
        s.y[0] += DY[s.heading] * r.step
        s.fresh = False

    def raw_size(self) -> int:
        return BODY_AT + 2 * OBSERVED

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        raw[0], raw[1], raw[2], raw[3], raw[4] = s.x[0], s.y[0], s.food_x, s.food_y, s.length
        body = raw[BODY_AT:]
        body.fill(0)
        for i in range(min(s.length, OBSERVED)):
            body[2 * i], body[2 * i + 1] = s.x[i], s.y[i]

    def raw_from_ple(self, state: Mapping[str, Any]) -> list[float]:
        body = state["snake_body_pos"]
        raw = [state["snake_head_x"], state["snake_head_y"], state["food_x"], state["food_y"], len(body)]
        raw += [coordinate for segment in body[:OBSERVED] for coordinate in segment]
        return raw + [0.0] * (self.raw_size() - len(raw))

    def views(self) -> dict[str, View]:
        return {"features": View(23, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        # As in PLE, everything is drawn with its corner, not its centre, on its position.
        canvas.fill(GREY)
        for i in range(s.length - 1, 0, -1):
            colour = STARTING_GREEN if i < r.init_length else ODD_GREEN if i % 2 else EVEN_GREEN
            fill_rect(canvas, int(s.x[i]), int(s.y[i]), r.side, r.side, colour)
        x, y = _bar_centre(r, s.x[0], s.y[0], s.heading)
        _, _, width, height = _bar(r, s.x[0], s.y[0], s.heading)
        fill_rect(canvas, int(x), int(y), width, height, RED)
        fill_rect(canvas, s.food_x, s.food_y, r.food_side, r.food_side, PINK)
