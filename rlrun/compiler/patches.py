"""The product of an image's patches with a matrix, which is all that a convolution and its gradients need.

The patches overlap, so they are not copied into a matrix. Each operand has a table of where its rows are and
one of where its columns are, and the tiles of matmul.py find every entry through those.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.compiler.instructions import Instruction, View
from rlrun.compiler.jit import Array, inlined, lean_kernel
from rlrun.compiler.matmul import LANES, make_tile
from rlrun.compiler.structs import Indices, Struct, method

DEEPEST = 320  # a longer sum is taken in parts, so that its terms stay cached for all the tiles

_double_tile = make_tile(6, 2 * LANES, repeats_last_row=True)
_single_tile = make_tile(8, LANES, is_last=True, repeats_last_row=True)


def _offsets(shape: Sequence[int], strides: Sequence[int]) -> Array:
    """The byte offset of each entry along these axes, in row-major order."""
    offsets = np.zeros(1, np.int64)
    for size, stride in zip(shape, strides, strict=True):
        offsets = np.add.outer(offsets, 4 * stride * np.arange(size)).ravel()
    return offsets


class Spread(Struct):
    """A matrix whose entry (i, j) is at the address rows[i] + columns[j]."""

    rows: Indices
    columns: Indices

    def __init__(self, view: View, row_axes: int) -> None:
        assert view.buffer.array is not None
        first = view.buffer.array.ctypes.data + 4 * view.offset
        self.rows = first + _offsets(view.shape[:row_axes], view.strides[:row_axes])
        self.columns = _offsets(view.shape[row_axes:], view.strides[row_axes:])


class PatchProduct(Struct):
    """Runs one PATCH_PRODUCT instruction."""

    start: Spread
    a: Spread
    b: Spread
    c: Spread
    gate: Spread  # it has no rows if there is none
    relu: bool

    def __init__(self, instruction: Instruction) -> None:
        _, c, (start, a, b, *gate), self.relu = instruction
        assert c
        row_axes = len(c.shape) - 1
        self.start, self.b = Spread(start, 0), Spread(b, len(b.shape) - 1)
        self.a, self.c = Spread(a, row_axes), Spread(c, row_axes)
        self.gate = Spread(gate[0] if gate else c.narrowed(0, 0, 0), row_axes)

    @method
    def run(self) -> float:
        _multiply(self, 0, len(self.c.rows))
        return 0.0


@lean_kernel
def _multiply(p: PatchProduct, first: int, count: int) -> None:
    """Computes `count` rows of the product."""
    rows, depth = slice(np.int64(first), np.int64(first + count)), len(p.b.rows)
    c = p.c.rows[rows], p.c.columns
    for top in range(0, max(depth, 1), DEEPEST):
        part, is_last = slice(top, top + DEEPEST), top + DEEPEST >= depth
        so_far = c if top else (p.start.rows, p.start.columns)
        a, b = (p.a.rows[rows], p.a.columns[part]), (p.b.rows[part], p.b.columns)
        gate = p.gate.rows[rows] if is_last else p.gate.rows[:0], p.gate.columns
        _by_tiles(so_far, a, b, c, gate, p.relu and is_last)


@inlined
def _by_tiles(start: Any, a: Any, b: Any, c: Any, gate: Any, relu: bool) -> None:
    rows, columns = len(c[0]), len(c[1])
    doubled = columns - columns % (2 * LANES)
    for row in range(0, rows, 6):
        for column in range(0, doubled, 2 * LANES):
            _double_tile(start, a, b, c, gate, relu, row, column)
    for column in range(doubled, columns, LANES):
        for row in range(0, rows, 8):
            _single_tile(start, a, b, c, gate, relu, row, column)
