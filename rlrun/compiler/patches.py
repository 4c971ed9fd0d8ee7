"""The product of an image's patches with a matrix, which is all that a convolution and its gradients need.

The patches overlap, so they are not copied into a matrix. Each operand has a table of where its rows are and
one of where its columns are, and the tiles of matmul.py find every entry through those. With another
multiply-add, the same kernel multiplies numbers in bfloat16.
"""

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

from rlrun.compiler.instructions import Instruction, Kind, View
from rlrun.compiler.jit import Array, parallel_kernel, specialise
from rlrun.compiler.matmul import LANES, add_pairs, make_tile
from rlrun.compiler.structs import Indices, Method, Struct, method
from rlrun.compiler.wide import SMALL, keep_time

DEEPEST = 320  # a longer sum is taken in parts, so that its terms stay cached for all the tiles
WIDE_ROWS, NARROW_ROWS = 6, 8

WIDTH = 2 * LANES
_wide_tile = make_tile(WIDE_ROWS, WIDTH, repeats_last_row=True)
_narrow_tile = make_tile(NARROW_ROWS, LANES, is_last=True, repeats_last_row=True)
IN_BFLOAT16 = {
    "WIDTH": 64,
    "_wide_tile": make_tile(WIDE_ROWS, 64, repeats_last_row=True, add_scaled=add_pairs),
    "_narrow_tile": make_tile(NARROW_ROWS, LANES, is_last=True, repeats_last_row=True, add_scaled=add_pairs),
}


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


class Operands(Struct):
    """The matrices of c = start + a @ b, with the `gate` and `relu` of `matmul`."""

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
        self.start, self.b = Spread(start, len(start.shape) - 1), Spread(b, len(b.shape) - 1)
        self.a, self.c = Spread(a, row_axes), Spread(c, row_axes)
        self.gate = Spread(gate[0] if gate else c.narrowed(0, 0, 0), row_axes)


def _multiply(p: Operands, first: int, count: int) -> None:
    """Computes `count` rows of the product."""
    rows, depth, columns = slice(first, first + count), len(p.b.rows), len(p.c.columns)
    c, wide = (p.c.rows[rows], p.c.columns), columns - columns % WIDTH
    for top in range(0, max(depth, 1), DEEPEST):
        part, is_last = slice(top, top + DEEPEST), top + DEEPEST >= depth
        start = c if top else (p.start.rows, p.start.columns)
        a, b = (p.a.rows[rows], p.a.columns[part]), (p.b.rows[part], p.b.columns)
        gate, relu = (p.gate.rows[rows] if is_last else p.gate.rows[:0], p.gate.columns), p.relu and is_last
        for column in range(0, wide, WIDTH):
            for row in range(0, len(c[0]), WIDE_ROWS):
                _wide_tile(start, a, b, c, gate, relu, row, column)
        for column in range(wide, columns, LANES):
            for row in range(0, len(c[0]), NARROW_ROWS):
                _narrow_tile(start, a, b, c, gate, relu, row, column)


@functools.cache
def _multiplier(kind: Kind) -> Any:
    return Method(_multiply, specialise(_multiply, **IN_BFLOAT16 if kind == Kind.BFLOAT16_PRODUCT else {}))


class Product(Struct):
    """Runs one PATCH_PRODUCT or BFLOAT16_PRODUCT."""

    multiply: Callable[[int, int], None]
    rows: int

    @method
    def run(self) -> float:
        self.multiply(0, self.rows)
        return 0.0


class SharedProduct(Product):
    """Shares the rows among threads while that saves time, as wide.py does. It changes no bit."""

    threads: int
    now: Callable[[], float]
    pace: float
    saved: float

    @method
    def run(self) -> float:
        began, is_shared = self.now(), self.saved > 0
        if is_shared:
            _on_threads(self, self.threads)
        else:
            self.multiply(0, self.rows)
        keep_time(self, 1, self.now() - began, is_shared)
        return 0.0


@parallel_kernel
def _on_threads(product: SharedProduct, threads: int) -> None:
    share = -(-product.rows // threads)
    for thread in numba.prange(threads):
        product.multiply(int(thread) * share, share)


def runner_of(instruction: Instruction, threads: int) -> Callable[[], float]:
    p = Operands(instruction)
    multiply, rows = _multiplier(instruction.kind).__get__(p), len(p.c.rows)
    if threads == 1 or rows < NARROW_ROWS * threads or rows * len(p.b.rows) * len(p.b.columns) <= SMALL:
        return Product(multiply=multiply, rows=rows).run
    return SharedProduct(
        multiply=multiply, rows=rows, threads=threads, now=time.perf_counter, pace=math.inf
    ).run
