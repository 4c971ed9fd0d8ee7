"""A simpler Flappy Bird than PLE's: the bird is a point, and a step holds the action for four ticks."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer
from rlrun.config.types import Int
from rlrun.games.game import Game, Runner, View, state_type
from rlrun.games.screen import fill_disc, fill_rect

FLAP = 0
WIDTH, HEIGHT, BIRD_X, TOP_SPEED = 640, 880, 50, 20
PIPE_WIDTH, PIPE_SPEED = 52, 3
TICKS, NUMBERS = 4, 5  # the ticks in a step, and the numbers observed at each tick
RING = 16  # more pipes than can be on the screen at once


@kernel
def _pipe_x(s: Record, r: Record, pipe: int) -> int:
    return WIDTH - PIPE_SPEED * (s.ticks - pipe * r.interval)


@kernel
def _note(s: Record, r: Record, tick: int) -> None:
    """Records the observed numbers after this tick of the step."""
    pipe = s.cleared
    while not r.this_pipe and _pipe_x(s, r, pipe) < BIRD_X:
        pipe += 1
    top = s.tops[pipe % RING]
    s.seen[tick, 0], s.seen[tick, 1] = s.y / HEIGHT, s.speed / TOP_SPEED
    s.seen[tick, 2] = (_pipe_x(s, r, pipe) - BIRD_X) / (WIDTH - BIRD_X)
    s.seen[tick, 3], s.seen[tick, 4] = top / HEIGHT, (top + r.gap) / HEIGHT


@kernel
def _new_pipe(s: Record, r: Record, rng: Record) -> None:
    s.tops[s.ticks // r.interval % RING] = 150 + 100 * integer(rng, 0, 4)


@kernel
def _tick(s: Record, r: Record, rng: Record, action: int) -> None:
    s.ticks += 1
    if s.ticks % r.interval == 0:
        _new_pipe(s, r, rng)
    s.speed += -2 if action == FLAP else 2
    s.y = max(s.y + s.speed, 0)
    s.speed = min(max(s.speed, -TOP_SPEED), TOP_SPEED)
    if _pipe_x(s, r, s.cleared) + PIPE_WIDTH < BIRD_X:
        s.cleared += 1
    top = s.tops[s.cleared % RING]
    s.over = s.y > HEIGHT or (_pipe_x(s, r, s.cleared) <= BIRD_X and not top <= s.y <= top + r.gap)


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    y, speed, distance, top, bottom = raw[-NUMBERS:]
    out[0], out[1], out[2] = 2 * y - 1, speed, 4 * distance - 1
    out[3], out[4] = 4 * (y - top), 4 * (bottom - y)


@dataclass(frozen=True)
class FlappyClassic(Game):
    width: Annotated[Int, Field(ge=WIDTH, le=WIDTH)] = WIDTH
    height: Annotated[Int, Field(ge=HEIGHT, le=HEIGHT)] = HEIGHT
    dist_to_pipe: Annotated[Int, Field(ge=20, le=190)] = 50
    dist_between_pipes: Annotated[Int, Field(ge=1, le=HEIGHT)] = 220
    obs_this_pipe: bool = False

    actions = ("up", "noop")
    rewards: ClassVar = {"positive": 1.0, "tick": 0.1, "loss": -1.0}
    max_frames = 1000
    figures: ClassVar = {"score": "cleared"}
    state = state_type(
        ("y", np.int64),
        ("speed", np.int64),
        ("ticks", np.int64),  # with a pipe's number, this says where it is
        ("cleared", np.int64),  # the pipes passed, which is also the number of the pipe ahead
        ("tops", np.int64, (RING,)),  # the top of each pipe's gap
        ("seen", np.float64, (TICKS, NUMBERS)),
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        return {
            "interval": self.dist_to_pipe,
            "gap": self.dist_between_pipes,
            "this_pipe": self.obs_this_pipe,
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.y, s.speed, s.ticks, s.cleared = HEIGHT // 2, 0, 0, 0
        _new_pipe(s, r, rng)
        for tick in range(TICKS):
            _note(s, r, tick)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        cleared = s.cleared
        for tick in range(TICKS):
            if not s.over:
                _tick(s, r, rng, action)
            _note(s, r, tick)
        s.score += r.loss if s.over else r.positive if s.cleared > cleared else r.tick

    def raw_size(self) -> int:
        return TICKS * NUMBERS

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        for i in range(len(raw)):
            raw[i] = s.seen[i // NUMBERS, i % NUMBERS]

    def views(self) -> dict[str, View]:
        return {"features": View(5, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        canvas.fill(0xDCEBF5)
        for pipe in range(max(s.cleared - 1, 0), s.ticks // r.interval + 1):
            x, top = _pipe_x(s, r, pipe), s.tops[pipe % RING]
            fill_rect(canvas, x, 0, PIPE_WIDTH, top, 0x4FAE6A)
            fill_rect(canvas, x, top + r.gap, PIPE_WIDTH, HEIGHT, 0x4FAE6A)
        fill_disc(canvas, BIRD_X - 9, s.y - 9, 9, 0xD9730D)
