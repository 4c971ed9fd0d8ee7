"""Matrix multiplication for small float32 matrices, where BLAS spends much of its time packing them.

The product is built from tiles that stay in vector registers. Numba cannot be talked into that, so the tile
is written as LLVM instructions. Each entry is summed in index order whatever the tile, so a row of the
result does not depend on how many rows there are.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rlrun.jit import Array, depends_on_source, lean_kernel
from rlrun.numba_internals import cgutils

LANES = 8  # every width is padded to a multiple of this
# It takes at least eight independent sums to keep a core busy. A narrow tile is 8 rows of one register, and a
# wide one is 4 rows that fill half of the core's registers.
WIDE = 64 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 16

Strided = Annotated[Array, types.float32[:, :]]  # such as a transposed matrix, or a block of a larger one


class _Matrix:
    """Writes the instructions that read and write one array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)
        self.rows = builder.extract_value(self.array.shape, 0)

    def at(self, row: Any, column: Any) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, [row, column])

    def load(self, row: Any, column: Any, vector: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.at(row, column), vector.as_pointer()), align=4)

    def store(self, row: Any, column: Any, value: Any) -> None:
        self.builder.store(
            value, self.builder.bitcast(self.at(row, column), value.type.as_pointer()), align=4
        )


def _shuffled(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def _make_tile(rows: int, width: int) -> Any:
    """`tile(start, a, b, c, gate, relu, row, column)` computes `rows` x `width` entries of `matmul`."""
    vector = ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start, a, b, c, gate = (_Matrix(context, builder, signature.args[i], args[i]) for i in range(5))
        relu, row, column = args[5:]
        zero, zeros = row.type(0), vector(None)

        def broadcast(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return _shuffled(builder, first, first, [0] * width)

        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )
        one_start = builder.icmp_signed("==", start.rows, row.type(1))
        sums = {
            i: cgutils.alloca_once_value(
                builder, start.load(builder.select(one_start, zero, i), column, vector)
            )
            for i in [builder.add(row, row.type(offset)) for offset in range(rows)]
        }
        with cgutils.for_range(builder, b.rows) as loop:
            b_row = b.load(loop.index, column, vector)
            for i, total in sums.items():
                factor = broadcast(builder.load(a.at(i, loop.index)))
                builder.store(builder.call(multiply_add, [factor, b_row, builder.load(total)]), total)
        with builder.if_else(builder.icmp_signed(">", gate.rows, zero)) as (gated, ungated):
            with gated:
                for i, total in sums.items():
                    off = builder.fcmp_ordered("<=", gate.load(i, column, vector), zeros)
                    c.store(i, column, builder.select(off, zeros, builder.load(total)))
            with ungated:
                floor = broadcast(builder.select(relu, ir.FloatType()(0), ir.FloatType()(-math.inf)))
                for i, total in sums.items():
                    off = builder.fcmp_ordered(">", floor, result := builder.load(total))  # NaN stays
                    c.store(i, column, builder.select(off, floor, result))

    def tile(_: Any, start: Any, a: Any, b: Any, c: Any, gate: Any, relu: Any, row: Any, column: Any) -> Any:
        return types.void(start, a, b, c, gate, types.boolean, types.intp, types.intp), generate

    return depends_on_source(intrinsic(tile))


_wide_tile, _narrow_tile = _make_tile(4, WIDE), _make_tile(8, LANES)
_wide_row, _narrow_row = _make_tile(1, WIDE), _make_tile(1, LANES)


@lean_kernel
def matmul(start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
    """c = start + a @ b. `start` may be one row for all. Only `a` may be transposed, or larger than needed.

    With `relu`, c passes through a ReLU. If `gate` is not empty it is a ReLU's outputs, and c is a gradient
    that passes back through that ReLU.
    """
    rows, columns = c.shape
    wide_columns = columns - columns % WIDE
    for row in range(0, rows - 3, 4):
        for column in range(0, wide_columns, WIDE):
            _wide_tile(start, a, b, c, gate, relu, row, column)
    for row in range(rows - rows % 4, rows):
        for column in range(0, wide_columns, WIDE):
            _wide_row(start, a, b, c, gate, relu, row, column)
    for column in range(wide_columns, columns, LANES):
        for row in range(0, rows - 7, 8):
            _narrow_tile(start, a, b, c, gate, relu, row, column)
        for row in range(rows - rows % 8, rows):
            _narrow_row(start, a, b, c, gate, relu, row, column)


@depends_on_source
@intrinsic
def _transpose_tile(_: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, target = (_Matrix(context, builder, signature.args[i], args[i]) for i in range(2))
        (row, column), vector = args[2:], ir.VectorType(ir.FloatType(), LANES)
        rows = [source.load(builder.add(row, row.type(i)), column, vector) for i in range(LANES)]
        half = LANES // 2
        low, high = ([i + LANES * j for i in range(at, at + half) for j in (0, 1)] for at in (0, half))
        for _ in range(3):  # three riffles of the upper rows with the lower transpose 8 x 8
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffled(builder, *pair, order) for pair in pairs for order in (low, high)]
        for i, values in enumerate(rows):
            target.store(builder.add(column, row.type(i)), row, values)

    return types.void(source, target, types.intp, types.intp), generate


@lean_kernel
def transpose(source: Array, target: Array) -> None:
    """Both sides are multiples of LANES."""
    for row in range(0, len(source), LANES):
        for column in range(0, len(target), LANES):
            _transpose_tile(source, target, row, column)
