"""What MinAtar's five games share: a 10 by 10 grid, six actions, and the form that their rules take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, Record, lean_kernel
from rlrun.compiler.streams import uniform

SIDE = 10
LAST = SIDE - 1  # the bottom row, and the rightmost column
FIRST_LANE, LAST_LANE = 1, 8  # the rows that traffic crosses
LANES = LAST_LANE - FIRST_LANE + 1
NOOP, LEFT, UP, RIGHT, DOWN, FIRE = ACTIONS = tuple(range(6))


class MiniGame(NamedTuple):
    """The rules of one MinAtar game. In the kernels `s` is a game's state, and `rng` its random stream.

    The kernels draw the same random numbers as the package and in its order, so that a test can play both on
    one stream.
    """

    state: np.dtype[Any]
    minimal_actions: tuple[int, ...]
    start: Callable[[Record, Record], None]  # (s, rng), where `s` is zeroed
    step: Callable[[Record, Record, int], int]  # (s, rng, action): returns the reward, and may set `s.over`
    draw: Callable[[Record, Array], None]  # (s, grid): marks cells of a zeroed (row, column, channel) grid


def record(*numbers: str, **others: Any) -> np.dtype[Any]:
    """A state's dtype: an int32 field for each of `numbers`, and then the `others` with their types."""
    return np.dtype([*((name, np.int32) for name in numbers), *others.items()], align=True)


@lean_kernel
def inside(place: int) -> bool:
    return 0 <= place <= LAST


@lean_kernel
def sideways(x: int, action: int) -> int:
    return min(max(x + (action == RIGHT) - (action == LEFT), 0), LAST)


@lean_kernel
def chance(rng: Record, probability: float) -> bool:
    return uniform(rng, 0.0, 1.0) < probability


@lean_kernel
def entrance(rng: Record) -> tuple[int, int]:
    """The column at which something enters a lane, and its heading."""
    return (0, 1) if chance(rng, 0.5) else (LAST, -1)
