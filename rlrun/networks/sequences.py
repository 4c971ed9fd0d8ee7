"""The inputs that a recurrent network takes in place of a plain batch of observations."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from rlrun.compiler.jit import Array
from rlrun.networks.lazy import Obs, Tensor


class Recalled(NamedTuple):
    """The input for acting: one observation from each episode, with the hidden state before it."""

    obs: Obs
    memory: Tensor
    next_memory: Tensor  # each network writes its own columns of this


class Sequences(NamedTuple):
    """The input for learning: runs of consecutive steps, each within one episode.

    The network gives a row of outputs for each step.
    """

    obs: Obs  # a row for each step, one sequence after another
    lengths: Array
    memory: Tensor  # the hidden state before each sequence, or before its burn-in
    burn_in: tuple[Obs, Array] | None = None  # like `obs` and `lengths`: steps that only refresh the memory
    wanted: Tensor | None = None  # the rows to give outputs for, if not all


Inputs: TypeAlias = "Obs | Recalled | Sequences"
