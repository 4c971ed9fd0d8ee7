"""PuckWorld: keep a sliding puck near a green target and away from a slow red pursuer. It never ends."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import uniform
from rlrun.games.game import Game, Runner, Side, View, state_type
from rlrun.games.puck import ACTIONS, BLUE, GREEN, RED, WHITE, puck_features, puck_rules, slide
from rlrun.games.screen import disc_half_width, fill_disc, fill_rect
from rlrun.games.squash import squash

TARGET_FRAMES = 500  # how long the target stays in one place


@kernel
def _place_target(s: Record, r: Record, rng: Record) -> None:
    s.target[0] = uniform(rng, 3.0 * r.radius, r.width - 2.5 * r.radius)
    s.target[1] = uniform(rng, 3.0 * r.radius, r.height - 2.5 * r.radius)


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    # Velocity and the way to the target come twice: plain for crossing the screen, squashed for parking.
    puck_features(raw, r.max_x, r.max_y, out)
    for axis in range(2):
        to_target, to_pursuer = raw[4 + axis] - raw[axis], raw[6 + axis] - raw[axis]
        out[4 + axis] = squash(raw[2 + axis], 2 * r.push)
        out[6 + axis] = to_target / r.width
        out[8 + axis] = squash(to_target, float(r.radius))
        out[10 + axis] = squash(to_pursuer, r.reach / 2)
    # The two terms of the reward.
    out[12] = math.sqrt((raw[4] - raw[0]) ** 2 + (raw[5] - raw[1]) ** 2) / r.width
    out[13] = max(1 - math.sqrt((raw[6] - raw[0]) ** 2 + (raw[7] - raw[1]) ** 2) / r.reach, 0.0)


def _tints(colour: int) -> tuple[int, ...]:
    """How the floor, the puck and the target look through the translucent pursuer."""

    def blend(under: int) -> int:
        channels = zip(colour.to_bytes(3), under.to_bytes(3), strict=True)
        return int.from_bytes(bytes(u + int((c - u) * 191 / 255) for c, u in channels))

    return tuple(blend(under) for under in (WHITE, BLUE, GREEN))


RING_TINTS, CORE_TINTS = _tints(RED), _tints(0x6E2D2D)


@kernel
def _tint(canvas: Array, y: int, left: int, right: int, tints: tuple[int, ...]) -> None:
    """Tints a span of a row. Only three colours can lie under the pursuer, so a choice replaces blending."""
    floor, puck, target = np.uint32(tints[0]), np.uint32(tints[1]), np.uint32(tints[2])
    row = canvas[y]
    for x in range(max(left, 0), min(right, len(row))):
        under = row[np.uint64(x)]
        row[np.uint64(x)] = floor if under == WHITE else puck if under == BLUE else target


@dataclass(frozen=True)
class PuckWorld(Game):
    width: Side = 64
    height: Side = 64

    actions = ACTIONS
    rewards: ClassVar = {"tick": 0.0}
    max_frames = 1000
    figures: ClassVar = {"score": "score", "target_distance": "mean_distance"}
    state = state_type(
        ("pos", np.float64, 2),
        ("vel", np.float64, 2),
        ("target", np.float64, 2),
        ("pursuer", np.float64, 2),
        ("ticks", np.int64),
        ("mean_distance", np.float64),  # to the target, over the episode so far
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        puck = puck_rules(self.width, self.height, runner)
        lowest = math.ceil(5.5 * puck["radius"])
        if self.height < lowest:
            raise ValueError(
                f"height={self.height} leaves no room for the target at width={self.width}; "
                f"use a height of at least {lowest}"
            )
        return {
            **super().rules(runner),
            **puck,
            "push": 0.2 * self.width,
            "pursuer_speed": 0.05 * self.width,
            "reach": round(0.265 * self.width),  # the radius within which the pursuer costs
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.pos[0] = s.pos[1] = 1.5 * r.radius
        s.vel[0] = s.vel[1] = 0.0
        s.pursuer[0], s.pursuer[1] = r.width, r.height
        s.ticks, s.mean_distance = 0, 0.0
        _place_target(s, r, rng)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.ticks += 1
        s.score += r.tick
        slide(s.pos, s.vel, action, r.push, r.dt, r.max_x, r.max_y)

        distance = math.sqrt((s.pos[0] - s.target[0]) ** 2 + (s.pos[1] - s.target[1]) ** 2)
        dx, dy = s.pos[0] - s.pursuer[0], s.pos[1] - s.pursuer[1]
        lead = math.sqrt(dx**2 + dy**2)
        s.score += 2 * min(lead - r.reach, 0.0) / r.reach - distance
        s.mean_distance += (distance - s.mean_distance) / s.ticks

        if s.ticks % TARGET_FRAMES == 0:
            _place_target(s, r, rng)
        if lead > 0:
            s.pursuer[0] += dx / lead * r.pursuer_speed * r.dt
            s.pursuer[1] += dy / lead * r.pursuer_speed * r.dt

    def raw_size(self) -> int:
        return 8

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        for axis in range(2):
            raw[axis], raw[2 + axis] = s.pos[axis], s.vel[axis]
            raw[4 + axis], raw[6 + axis] = s.target[axis], s.pursuer[axis]

    def views(self) -> dict[str, View]:
        return {"features": View(14, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        fill_rect(canvas, 0, 0, r.width, r.height, WHITE)
        fill_disc(canvas, int(s.pos[0]), int(s.pos[1]), r.radius, BLUE)
        fill_disc(canvas, int(s.target[0]) - r.radius, int(s.target[1]) - r.radius, r.radius, GREEN)
        x, middle = int(s.pursuer[0]), int(s.pursuer[1])
        for y in range(max(middle - r.reach, 0), min(middle + r.reach, r.height)):
            ring, core = disc_half_width(r.reach, y - middle + r.reach), 0
            if -r.radius <= y - middle < r.radius:
                core = disc_half_width(r.radius, y - middle + r.radius)
                _tint(canvas, y, x - core, x + core, CORE_TINTS)
            _tint(canvas, y, x - ring, x - core, RING_TINTS)
            _tint(canvas, y, x + core, x + ring, RING_TINTS)
