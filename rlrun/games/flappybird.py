"""FlappyBird: a bird at a fixed x flaps through the gaps in scrolling pipes. Speeds are pixels per frame."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer, uniform
from rlrun.config.types import Int
from rlrun.games import flappybird_art, flappybird_pixels, patches
from rlrun.games.flappybird_art import BIRD_HEIGHT, PIPE_SPEED, PIPE_WIDTH
from rlrun.games.game import Game, Runner, View, state_type
from rlrun.games.screen import Camera, Screen, blit

FLAP = 0


@kernel
def _gap_top(r: Record, rng: Record) -> int:
    return integer(rng, r.highest_gap, r.lowest_gap)


@kernel
def _crashed(s: Record, r: Record) -> bool:
    for pipe in range(3):
        beside = r.bird_x - 26 < s.pipe_x[pipe] < r.bird_x + 43
        if beside and (s.y <= s.gap_top[pipe] or s.y + BIRD_HEIGHT > s.gap_top[pipe] + r.gap):
            return True
    return s.y <= 0 or s.y >= r.fatal_depth


@kernel
def _steer(s: Record, flap: bool) -> None:
    if s.boosted:  # a flap right after a boost cancels it
        s.vel, s.boosted = (0.0 if flap else s.vel), False
    elif flap:
        s.vel, s.boosted = -8.0, True
    else:
        if s.vel < 10:
            s.vel += 1
        if s.opening_flap:
            s.vel, s.boosted = s.vel - 9, True
    s.opening_flap = False


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    y = raw[0]
    out[0], out[1] = 2 * y / r.fatal_depth - 1, raw[1] / 10
    for pipe in range(2):
        distance, top, bottom = raw[2 + 3 * pipe], raw[3 + 3 * pipe], raw[4 + 3 * pipe]
        out[2 + 3 * pipe] = distance / (r.width / 4) - 1 - 2 * pipe  # pipes stand half a screen apart
        out[3 + 3 * pipe] = (y - top) / 100  # room above the bird
        out[4 + 3 * pipe] = (bottom - BIRD_HEIGHT - y) / 100  # and below it


@dataclass(frozen=True)
class FlappyBird(Game):
    width: Annotated[Int, Field(ge=128, le=2048)] = 288
    height: Annotated[Int, Field(ge=128, le=2048)] = 512
    pipe_gap: Annotated[Int, Field(ge=1)] = 100

    actions = ("up", "noop")
    max_frames = 40_000
    figures: ClassVar = {"score": "pipes_reached"}
    state = state_type(
        ("y", np.float64),
        ("vel", np.float64),
        ("boosted", np.bool_),  # the last frame was a flap's boost
        ("opening_flap", np.bool_),  # no frame has run yet
        ("pipe_x", np.float64, 3),  # centres
        ("gap_top", np.int64, 3),
        ("pipes_reached", np.int64),
        ("frames", np.int64),  # this and the colours are only for drawing
        ("sky_colour", np.int64),
        ("bird_colour", np.int64),
        ("pipe_colour", np.int64),
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        if runner.fps != 30:
            raise ValueError(f"FlappyBird runs only at fps=30, not {runner.fps}")
        highest, lowest = self.pipe_gap // 4, int(self.height * 0.79 * 0.6 - self.pipe_gap / 2)
        if lowest < highest:
            widest = int(self.height * 0.79 * 0.6 / 0.75)
            raise ValueError(f"pipe_gap={self.pipe_gap} does not fit on the screen; use at most {widest}")
        return super().rules(runner) | {
            "gap": self.pipe_gap,
            "highest_gap": highest,
            "lowest_gap": lowest,
            "bird_x": int(0.2 * self.width),
            "ground_y": int(0.79 * self.height),
            "fatal_depth": 0.79 * self.height - BIRD_HEIGHT,
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        if first:  # the original makes four draws that it never uses
            uniform(rng, 0.0, 1.0)
            for _ in range(3):
                _gap_top(r, rng)
        # `vel` is left alone: it is 0, or under `legacy` whatever the last episode ended with.
        s.y, s.boosted, s.opening_flap = r.height // 2, False, True
        s.pipes_reached = s.frames = 0
        s.sky_colour, s.bird_colour, s.pipe_colour = (
            integer(rng, 0, 1),
            integer(rng, 0, 2),
            integer(rng, 0, 1),
        )
        for pipe in range(3):
            s.pipe_x[pipe] = r.width + PIPE_WIDTH + pipe * r.width / 2
            s.gap_top[pipe] = _gap_top(r, rng)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        # Scoring and death are judged before anything moves, so a crash is reported one frame late.
        s.score += r.tick
        for pipe in range(3):
            if s.pipe_x[pipe] - 26 <= r.bird_x < s.pipe_x[pipe] - 22:
                s.score += r.positive
                s.pipes_reached += 1
        if _crashed(s, r):
            s.over = True
        if s.over:
            s.score += r.loss

        _steer(s, action == FLAP)
        s.y += s.vel
        for pipe in range(3):
            if s.pipe_x[pipe] < -PIPE_WIDTH:
                s.pipe_x[pipe] = r.width + PIPE_WIDTH + 0.2 * r.width
                s.gap_top[pipe] = _gap_top(r, rng)
            s.pipe_x[pipe] -= PIPE_SPEED
        s.frames += 1

    def raw_size(self) -> int:
        return 8

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        raw[0], raw[1] = s.y, s.vel
        passed = 0.0  # distances are to a pipe's far edge
        for rank in range(2):
            nearest, distance = 0, np.inf
            for pipe in range(3):
                ahead = s.pipe_x[pipe] + PIPE_WIDTH / 2 - r.bird_x
                if passed < ahead < distance:
                    nearest, distance = pipe, ahead
            if distance == np.inf:  # on a wide screen two pipes can be behind the bird
                distance = passed + r.width / 2
            raw[2 + 3 * rank] = passed = distance
            raw[3 + 3 * rank], raw[4 + 3 * rank] = s.gap_top[nearest], s.gap_top[nearest] + r.gap

    def views(self) -> dict[str, View]:
        return {"features": View(8, _features)}

    def art(self) -> tuple[Array, ...]:
        return flappybird_art.paint(self.width, self.height)

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        skies, pipes, ground, birds = art
        blit(canvas, skies[s.sky_colour][: r.ground_y], 0, 0)  # the ground hides the rest
        upper, lower = pipes[s.pipe_colour, 0], pipes[s.pipe_colour, 1]
        for pipe in range(3):
            left = int(s.pipe_x[pipe]) - PIPE_WIDTH // 2
            blit(canvas, upper, left, s.gap_top[pipe] - len(upper))
            blit(canvas, lower, left, s.gap_top[pipe] + r.gap)
        blit(canvas, ground, -(s.frames * PIPE_SPEED % flappybird_art.GROUND_PERIOD), r.ground_y)
        blit(canvas, birds[s.bird_colour, s.frames // 5 % 3], r.bird_x, int(s.y))

    def direct_camera(self, screen: Screen, count: int) -> Camera | None:
        if type(self) is not FlappyBird or not patches.suits(screen, self.width, self.height):
            return None  # a subclass may look different
        return flappybird_pixels.camera(self.width, self.height, screen)
