"""What a network with memory takes in place of a batch of observations."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from rlrun.compiler.jit import Array
from rlrun.networks.lazy import Obs, Tensor


class Recalled(NamedTuple):
    """For acting: one observation of each episode, with what is remembered of the steps before it."""

    obs: Obs
    memory: Tensor
    next_memory: Tensor  # each network writes its own columns of this


class Sequences(NamedTuple):
    """For learning: runs of consecutive steps, each within one episode. Each step gets a row of outputs."""

    obs: Obs  # a row for each step, one sequence after another
    lengths: Array
    memory: Tensor  # before each sequence, or before its burn-in
    burn_in: tuple[Obs, Array] | None = None  # like `obs` and `lengths`: steps that only refresh the memory
    wanted: Tensor | None = None  # the rows to give outputs for, if not all


Inputs: TypeAlias = "Obs | Recalled | Sequences"
