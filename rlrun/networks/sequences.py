"""The inputs that a recurrent network takes in place of a plain batch of observations."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.networks.lazy import Obs, Tensor

FEWEST_SEQUENCES = 4  # fewer do not fill a tile of a matrix product


class Recalled(NamedTuple):
    """The input for acting: one observation from each episode, with the hidden state before it."""

    obs: Obs
    memory: Tensor
    next_memory: Tensor  # each network writes its own columns of this


class Sequences(NamedTuple):
    """The input for learning: runs of consecutive steps, each within one episode.

    The network gives a row of outputs for each entry of `wanted`.
    """

    obs: Obs  # a row for each step
    grid: Tensor  # (time, sequence): the row of `obs` at each place, or -1 beyond a sequence's end
    memory: Tensor  # the hidden state before each sequence, or before its burn-in
    wanted: Tensor  # places in the flattened grid
    burn_in: tuple[Obs, Tensor] | None = None  # like `obs` and `grid`: steps that only refresh the memory


Inputs: TypeAlias = "Obs | Recalled | Sequences"


def room_for(lengths: Array, most_steps: int, is_recorded: bool) -> tuple[int, int]:
    """The shape of a grid for sequences of these lengths, none of which is above `most_steps`.

    Each shape needs its own tape, so for those it is rounded up to one of a few.
    """
    steps, count = int(lengths.max()), len(lengths)
    if not is_recorded:
        return steps, count
    steps, room = 1 << (steps - 1).bit_length(), max(1 << (count - 1).bit_length(), FEWEST_SEQUENCES)
    smaller = room * 3 // 4
    is_enough = count <= smaller and smaller % FEWEST_SEQUENCES == 0
    return steps if 3 * steps < 2 * most_steps else most_steps, smaller if is_enough else room


def laid_out(lengths: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The `grid` of sequences whose rows come one after another, and each row's place in it."""
    sequence, time = np.nonzero(np.arange(shape[0]) < lengths[:, None])
    grid = np.full(shape, -1)
    grid[time, sequence] = np.arange(len(time))
    return grid, time * shape[1] + sequence


def filled_up(rows: Array, count: int) -> Array:
    """`count` rows: these, and then as many of them again as it takes."""
    return rows.take(np.arange(count), axis=0, mode="wrap")
