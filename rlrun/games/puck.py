"""The sliding puck that the player steers in PuckWorld and WaterWorld. Speeds are pixels per second."""

from typing import Any

from rlrun.compiler.jit import Array, kernel
from rlrun.games.game import Runner

ACTIONS = ("up", "left", "right", "down", "noop")
UP, LEFT, RIGHT, DOWN = range(4)
FRICTION = 0.975  # the share of its speed that the puck keeps each frame, whatever the frame rate
WHITE, BLUE, GREEN, RED = 0xFFFFFF, 0x3C3C8C, 0x288C28, 0x965F5F


def puck_rules(width: int, height: int, runner: Runner) -> dict[str, Any]:
    """The puck's rules.

    Walls take its position as its top-left corner, and all else takes it as its centre.
    """
    radius = round(0.047 * width)
    return {
        "radius": radius,
        "max_x": float(width - 2 * radius),
        "max_y": float(height - 2 * radius),
        "dt": 1000 / runner.fps / 1000,  # by way of milliseconds, to round as the original does
    }


@kernel
def slide(pos: Array, vel: Array, action: int, push: float, dt: float, max_x: float, max_y: float) -> None:
    """Pushes the puck and moves it for one frame. A wall stops it dead on that axis."""
    vx = vel[0] + push * ((action == RIGHT) - (action == LEFT))
    vy = vel[1] + push * ((action == DOWN) - (action == UP))
    x, y = pos[0] + vx * dt, pos[1] + vy * dt
    vel[0] = vx * FRICTION if 0 <= x < max_x else 0.0
    vel[1] = vy * FRICTION if 0 <= y <= max_y else 0.0
    pos[0], pos[1] = min(max(x, 0.0), max_x), min(max(y, 0.0), max_y)


@kernel
def puck_features(raw: Array, max_x: float, max_y: float, out: Array) -> None:
    """The first four features of both games: the puck's place between the walls, and its velocity."""
    out[0], out[1] = 2 * raw[0] / max_x - 1, 2 * raw[1] / max_y - 1
    out[2], out[3] = raw[2] / (2 * max_x), raw[3] / (2 * max_x)  # 1 crosses the screen in half a second
