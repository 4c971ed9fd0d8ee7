"""Dodge: step aside from falling rocks. From this folder: `rlrun train env=dodge --config-dir conf`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rlrun import Game, View, fill_disc, fill_rect, integer, kernel, state_type

LEFT, RIGHT = 0, 1
SIDE = 8  # of the player and of the rock, in pixels


@kernel
def drop_rock(s: Any, r: Any, rng: Any) -> None:
    """Drops the rock near the player, so that standing still does not pay."""
    s.rock_x = min(max(s.x + integer(rng, -SIDE, SIDE), 0), r.width - SIDE)
    s.rock_y = 0


@kernel
def features(raw: Any, r: Any, out: Any) -> None:
    """Networks learn best from numbers of about -1 to 1 that are relative to the player."""
    x, rock_x, rock_y = raw[0], raw[1], raw[2]
    out[0] = 2 * x / (r.width - SIDE) - 1
    out[1] = (rock_x - x) / (2 * SIDE)
    out[2] = 2 * rock_y / r.height - 1


@dataclass(frozen=True)
class Dodge(Game):
    # The fields are the game's options: env.options.fall=6.
    width: int = 64
    height: int = 64
    fall: int = 4

    actions = ("left", "right", "noop")
    rewards: ClassVar = {"positive": 1.0, "loss": -5.0}
    max_frames = 300
    figures: ClassVar = {"score": "dodged"}
    state = state_type(("x", np.int64), ("rock_x", np.int64), ("rock_y", np.int64), ("dodged", np.int64))

    def rules(self, runner: Any) -> dict[str, Any]:
        if self.fall < 1:
            raise ValueError(f"at fall={self.fall} the rock would never land; use 1 or more")
        return super().rules(runner) | {"fall": self.fall}

    @staticmethod
    @kernel
    def start(s: Any, r: Any, rng: Any, first: bool) -> None:
        s.x, s.dodged = (r.width - SIDE) // 2, 0
        drop_rock(s, r, rng)

    @staticmethod
    @kernel
    def frame(s: Any, r: Any, rng: Any, action: int) -> None:
        s.x = min(max(s.x + 2 * ((action == RIGHT) - (action == LEFT)), 0), r.width - SIDE)
        s.rock_y += r.fall
        if s.rock_y < r.height - SIDE:
            return
        if abs(s.rock_x - s.x) < SIDE:
            s.score += r.loss
            s.over = True
        else:
            s.score += r.positive
            s.dodged += 1
            drop_rock(s, r, rng)

    def raw_size(self) -> int:
        return 3

    @staticmethod
    @kernel
    def observe(s: Any, r: Any, raw: Any) -> None:
        raw[0], raw[1], raw[2] = s.x, s.rock_x, s.rock_y

    def views(self) -> dict[str, View]:
        return {"features": View(3, features)}

    @staticmethod
    @kernel
    def draw(s: Any, r: Any, art: Any, canvas: Any) -> None:
        canvas.fill(0x102030)
        fill_rect(canvas, s.x, r.height - SIDE, SIDE, SIDE, 0x60E080)
        fill_disc(canvas, s.rock_x, s.rock_y, SIDE // 2, 0xE0A060)
