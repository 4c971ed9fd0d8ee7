"""WaterWorld: a sliding puck eats good creeps and avoids bad ones, until no good one is left."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer, uniform
from rlrun.config.types import Int
from rlrun.games.boxes import centred, overlap
from rlrun.games.game import Game, Runner, Side, View, state_type
from rlrun.games.puck import ACTIONS, BLUE, GREEN, RED, WHITE, puck_features, puck_rules, slide
from rlrun.games.screen import fill_disc, fill_rect

MAX_CREEPS = 64
CLEARANCE = 1.5  # pixels between the puck and a new creep: so little that it can be eaten at once
NEAREST = 3  # how many creeps of each kind the features show

CREEP = np.dtype(
    [
        ("x", np.float64),
        ("y", np.float64),
        ("dx", np.float64),  # with dy, a unit vector
        ("dy", np.float64),
        ("speed", np.float64),
        ("jitter", np.float64),  # how much a bounce bends its path
        ("good", np.bool_),
    ],
    align=True,
)

# The sensors' unit vectors, clockwise on the screen from the one that points right.
_HALF_TURN = np.array([(1, 0), (4, 1), (1, 1), (1, 4), (0, 1), (-1, 4), (-1, 1), (-4, 1)])
_FULL_TURN = np.concatenate([_HALF_TURN, -_HALF_TURN])
RAYS = _FULL_TURN / np.linalg.norm(_FULL_TURN, axis=1, keepdims=True)


@kernel
def _hatch(creep: Record, s: Record, r: Record, rng: Record) -> None:
    creep.good = integer(rng, 0, 1) == 0
    low, high = 1.5 * r.radius, r.height - 1.5 * r.radius  # the original takes x's range from the height too
    while True:
        creep.x, creep.y = uniform(rng, low, high), uniform(rng, low, high)
        if math.sqrt((creep.x - s.pos[0]) ** 2 + (creep.y - s.pos[1]) ** 2) >= CLEARANCE:
            break
    creep.dx = (2 * integer(rng, 0, 1) - 1) / math.sqrt(2.0)
    creep.dy = (2 * integer(rng, 0, 1) - 1) / math.sqrt(2.0)
    creep.speed = uniform(rng, 0.0, 1.0) * r.push
    creep.jitter = uniform(rng, 0.0, 1.0)


@kernel
def _any_good(s: Record, r: Record) -> bool:
    found = False
    for i in range(r.num_creeps):
        found |= s.creeps[i].good
    return found


@kernel
def _eat(s: Record, r: Record, rng: Record) -> None:
    """Removes the creeps that the puck touches, and adds as many new ones at the end of the list."""
    side, kept = 2 * r.radius, 0
    puck = centred(s.pos[0], s.pos[1], side, side)
    for i in range(r.num_creeps):
        creep = s.creeps[i]
        if not overlap(puck, centred(creep.x, creep.y, side, side)):
            if kept < i:
                s.creeps[kept] = creep
            kept += 1
        elif creep.good:
            s.score += 1.0 if r.legacy else r.positive  # the original ignores its reward values here
            s.good_catches += 1
        else:
            s.score += -1.0 if r.legacy else r.negative
            s.bad_catches += 1
    s.net_catches = s.good_catches - s.bad_catches
    for i in range(kept, r.num_creeps):
        _hatch(s.creeps[i], s, r, rng)


@kernel
def _swim(creep: Record, r: Record) -> None:
    x, y = creep.x + creep.dx * creep.speed * r.dt, creep.y + creep.dy * creep.speed * r.dt
    if not r.radius < x <= r.width - r.radius:
        creep.dx *= -(1 + 0.5 * creep.jitter)
    if not r.radius < y <= r.height - r.radius:
        creep.dy *= -(1 + 0.5 * creep.jitter)
    creep.x = min(max(x, r.radius), r.width - r.radius)
    creep.y = min(max(y, r.radius), r.height - r.radius)
    length = math.sqrt(creep.dx**2 + creep.dy**2)
    creep.dx /= length
    creep.dy /= length


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    """Writes the features: the puck, then the nearest good creeps, then the nearest bad ones.

    A creep is the unit vector toward it and its nearness, which falls from 1 toward 0. An empty slot is
    zeros.
    """
    puck_features(raw, r.max_x, r.max_y, out)
    for i in range(4, len(out)):
        out[i] = 0
    for at in range(4, len(raw), 3):
        dx, dy = raw[at] - raw[0], raw[at + 1] - raw[1]
        distance = max(math.sqrt(dx**2 + dy**2), 1e-6)
        x, y, nearness = dx / distance, dy / distance, r.width / (r.width + 4 * distance)
        first = 4 if raw[at + 2] > 0 else 4 + 3 * NEAREST
        for slot in range(first, first + 3 * NEAREST, 3):
            if nearness > out[slot + 2]:  # it takes this slot, and whatever was there moves on
                out[slot], x = x, out[slot]
                out[slot + 1], y = y, out[slot + 1]
                out[slot + 2], nearness = nearness, out[slot + 2]


@kernel
def _sensors(raw: Array, r: Record, out: Array) -> None:
    """Writes, for each ray from the puck, the distance to the nearest creep within a radius of the ray.

    A distance is a share of the screen's diagonal: positive for a good creep, negative for a bad one, and 0
    for none.
    """
    for ray in range(len(RAYS)):
        out[ray] = 0
    for at in range(4, len(raw), 3):
        dx, dy = raw[at] - raw[0], raw[at + 1] - raw[1]
        distance = math.sqrt(dx**2 + dy**2) / r.diagonal
        for ray in range(len(RAYS)):
            along, beside = dx * RAYS[ray, 0] + dy * RAYS[ray, 1], dx * RAYS[ray, 1] - dy * RAYS[ray, 0]
            if abs(beside) <= r.radius and along > 0 and (out[ray] == 0 or distance < abs(out[ray])):
                out[ray] = distance * raw[at + 2]


@dataclass(frozen=True)
class WaterWorld(Game):
    width: Side = 48
    height: Side = 48
    num_creeps: Annotated[Int, Field(ge=1, le=MAX_CREEPS)] = 3

    actions = ACTIONS
    rewards: ClassVar = {"positive": 1.0, "negative": -1.0, "tick": 0.0, "win": 5.0}
    max_frames = 1000
    figures: ClassVar = {"score": "net_catches", "good_catches": "good_catches", "bad_catches": "bad_catches"}
    state = state_type(
        ("pos", np.float64, 2),
        ("vel", np.float64, 2),
        ("good_catches", np.int64),
        ("bad_catches", np.int64),
        ("net_catches", np.int64),
        ("creeps", CREEP, MAX_CREEPS),  # the first `num_creeps` are in play, oldest first
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        if not 1 <= self.num_creeps <= MAX_CREEPS:
            raise ValueError(f"num_creeps={self.num_creeps} does not fit; use 1 to {MAX_CREEPS}")
        puck = puck_rules(self.width, self.height, runner)
        lowest = 3 * puck["radius"] + 4  # any lower, and the puck's clearance could cover every hatching spot
        if self.height < lowest:
            raise ValueError(
                f"height={self.height} leaves no room for new creeps at width={self.width}; "
                f"use a height of at least {lowest}"
            )
        return {
            **super().rules(runner),
            **puck,
            "push": 0.25 * self.width,  # also a creep's top speed
            "num_creeps": self.num_creeps,
            "diagonal": math.hypot(self.width, self.height),
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.pos[0], s.pos[1] = r.width / 2, r.height / 2
        s.vel[0] = s.vel[1] = 0.0
        s.good_catches = s.bad_catches = s.net_catches = 0
        while True:
            for i in range(r.num_creeps):
                _hatch(s.creeps[i], s, r, rng)
            s.over = not _any_good(s, r)
            if r.legacy or not s.over:  # the original lets an episode be over before it begins
                break

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.score += r.tick
        slide(s.pos, s.vel, action, r.push, r.dt, r.max_x, r.max_y)
        _eat(s, r, rng)
        s.over = not _any_good(s, r)
        if s.over:
            s.score += r.win
        for i in range(r.num_creeps):
            _swim(s.creeps[i], r)

    def raw_size(self) -> int:
        return 4 + 3 * self.num_creeps

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        raw[0], raw[1], raw[2], raw[3] = s.pos[0], s.pos[1], s.vel[0], s.vel[1]
        at = 4
        for good in (True, False):
            for i in range(r.num_creeps):
                creep = s.creeps[i]
                if creep.good == good:
                    raw[at], raw[at + 1], raw[at + 2] = creep.x, creep.y, 1 if good else -1
                    at += 3

    def raw_from_ple(self, state: Mapping[str, Any]) -> list[float]:
        raw = [state[key] for key in ("player_x", "player_y", "player_velocity_x", "player_velocity_y")]
        for kind, sign in [("GOOD", 1), ("BAD", -1)]:
            for x, y in state["creep_pos"][kind]:
                raw += [x, y, sign]
        return raw

    def views(self) -> dict[str, View]:
        return {"features": View(4 + 2 * 3 * NEAREST, _features), "sensors": View(len(RAYS), _sensors)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        fill_rect(canvas, 0, 0, r.width, r.height, WHITE)
        fill_disc(canvas, int(s.pos[0]), int(s.pos[1]), r.radius, BLUE)
        for i in range(r.num_creeps):
            creep = s.creeps[i]
            left, top = int(creep.x) - r.radius, int(creep.y) - r.radius
            fill_disc(canvas, left, top, r.radius, GREEN if creep.good else RED)
