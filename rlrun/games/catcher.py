"""Catcher: a paddle slides along the bottom to catch falling fruit. Positions are whole pixels."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer
from rlrun.config.types import Int
from rlrun.games.boxes import centred, overlap
from rlrun.games.game import Game, Runner, Side, View, state_type
from rlrun.games.screen import fill_rect
from rlrun.games.squash import squash

LEFT, RIGHT = 0, 1
DRAG = 0.9  # the share of its speed that the paddle keeps each frame
COAST = DRAG / (1 - DRAG)  # so, left alone, it travels this many frames' worth of its speed
BLACK, WHITE, PINK = 0x000000, 0xFFFFFF, 0xFF7878


@kernel
def _new_fruit(s: Record, r: Record, rng: Record) -> None:
    s.fruit_x = r.fruit_side * (2 + integer(rng, 0, r.fruit_columns - 1))
    s.fruit_y = -r.fruit_side * (1 + integer(rng, 0, r.fruit_rows - 1))


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    x, vel, fruit_x, fruit_y = raw[0], raw[1], raw[2], raw[3]
    offset = fruit_x - x
    out[0] = 2 * x / (r.width - r.paddle_width) - 1
    out[1] = vel / (r.push * COAST / 2)  # the walls keep it to about half its top speed
    out[2] = offset / (r.width / 2)
    out[3] = (r.paddle_y - fruit_y) / (0.7 * r.height) - 1
    out[4] = squash(offset, r.paddle_width / 2)  # within ±0.5 is a catch
    out[5] = squash(offset - vel * COAST, r.paddle_width)  # from where the paddle would come to rest


@dataclass(frozen=True)
class Catcher(Game):
    width: Side = 64
    height: Side = 64
    init_lives: Annotated[Int, Field(ge=1, le=10**9)] = 3

    actions = ("left", "right", "noop")
    figures: ClassVar = {"score": "caught"}
    state = state_type(
        ("x", np.int64),  # the paddle's left edge for walls and drawing, but its centre for catching fruit
        ("vel", np.float64),  # pixels per frame
        ("fruit_x", np.int64),
        ("fruit_y", np.int64),
        ("lives", np.int64),
        ("caught", np.int64),
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        side, paddle_height = round(0.06 * self.height), round(0.04 * self.height)
        if self.width <= 4 * side:
            raise ValueError(
                f"width={self.width} leaves no room for fruit at height={self.height}; "
                f"use at least {4 * side + 1}"
            )
        fall = 0.00095 * self.height * (1000 / runner.fps)
        if fall < 1:  # fractions are lost every frame
            raise ValueError(
                f"at fps={runner.fps} and height={self.height} the fruit would never fall; "
                f"keep fps below {0.95 * self.height:g}, or raise height"
            )
        return super().rules(runner) | {
            "lives": self.init_lives,
            "fruit_side": side,
            "fruit_columns": len(range(2 * side, self.width - 2 * side, side)),
            "fruit_rows": len(range(side, self.height // 2, side)),
            "fall": fall,
            "paddle_width": round(0.2 * self.width),
            "paddle_height": paddle_height,
            "paddle_y": self.height - paddle_height - 3,
            "push": 0.021 * self.width,
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.x, s.vel, s.lives, s.caught = (r.width - r.paddle_width) // 2, 0.0, r.lives, 0
        _new_fruit(s, r, rng)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.score += r.tick
        if s.fruit_y >= r.height:
            s.score += r.negative
            s.lives -= 1
            _new_fruit(s, r, rng)
        fruit = centred(s.fruit_x, s.fruit_y, r.fruit_side, r.fruit_side)
        if overlap(fruit, centred(s.x, r.paddle_y, r.paddle_width, r.paddle_height)):
            s.score += r.positive
            s.caught += 1
            _new_fruit(s, r, rng)

        s.vel = (s.vel + r.push * ((action == RIGHT) - (action == LEFT))) * DRAG
        x = s.x + s.vel
        if x <= 0:
            s.x, s.vel = 0, 0.0
        elif x + r.paddle_width >= r.width:
            s.x, s.vel = r.width - r.paddle_width, 0.0
        else:
            s.x = int(x)  # so the least speed to the left moves it a whole pixel
        s.fruit_y = int(s.fruit_y + r.fall)

        if s.lives == 0:
            s.over = True
            s.score += r.loss

    def raw_size(self) -> int:
        return 4

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        raw[0], raw[1], raw[2], raw[3] = s.x, s.vel, s.fruit_x, s.fruit_y

    def views(self) -> dict[str, View]:
        return {"features": View(6, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        canvas.fill(BLACK)
        fill_rect(canvas, s.x, r.paddle_y, r.paddle_width, r.paddle_height, WHITE)
        fill_rect(canvas, s.fruit_x, s.fruit_y, r.fruit_side, r.fruit_side, PINK)
