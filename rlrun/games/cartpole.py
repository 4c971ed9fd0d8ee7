"""CartPole (Barto, Sutton and Anderson, 1983), with the numbers of Gymnasium's CartPole-v1.

A state is the cart's place and speed, and then the pole's angle and spin.
"""

import math

from rlrun.compiler.jit import Array, Record, inlined
from rlrun.compiler.streams import uniform

GRAVITY, PUSH, SECONDS = 9.8, 10.0, 0.02
POLE_MASS, WHOLE_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
FURTHEST, STEEPEST = 2.4, math.radians(12)


@inlined
def start(state: Array, rng: Record) -> None:
    for j in range(4):
        state[j] = uniform(rng, -0.05, 0.05)


@inlined
def push(state: Array, action: int) -> bool:
    """Pushes the cart left (0) or right (1). Returns whether the episode has ended."""
    x, speed, angle, spin = state[0], state[1], state[2], state[3]
    sin, cos, moment = math.sin(angle), math.cos(angle), POLE_MASS * HALF_LENGTH
    drive = ((PUSH if action else -PUSH) + moment * spin**2 * sin) / WHOLE_MASS
    turning = (GRAVITY * sin - cos * drive) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / WHOLE_MASS))
    pulling = drive - moment * turning * cos / WHOLE_MASS
    state[0], state[1] = x + SECONDS * speed, speed + SECONDS * pulling
    state[2], state[3] = angle + SECONDS * spin, spin + SECONDS * turning
    return abs(state[0]) > FURTHEST or abs(state[2]) > STEEPEST
