"""Matrix multiplication for small float32 matrices, where BLAS spends much of its time packing them.

The product is built from tiles that stay in vector registers. Numba cannot be talked into that, so the tile
is written as LLVM instructions. Each entry is summed in index order whatever the tile, so a row of the
result does not depend on how many rows there are.
"""

import math
from typing import Any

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


def _make_tile(rows: int, width: int) -> Any:
    """`tile(start, a, b, c, relu, row, column)` computes `rows` x `width` entries of `matmul`."""
    vector = ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds, (row, column) = signature.args, args[5:]
        start, a, b, c, relu = range(5)
        gated = isinstance(kinds[relu], types.Array)
        arrays = [context.make_array(kinds[i])(context, builder, args[i]) for i in range(4 + gated)]

        def address(which: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], index)

        def vector_at(which: int, *index: Any) -> Any:
            return builder.bitcast(address(which, *index), vector.as_pointer())

        def broadcast(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))

        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )
        tile_rows = [builder.add(row, row.type(i)) for i in range(rows)]
        initial = builder.load(vector_at(start, column), align=4)
        sums = [cgutils.alloca_once_value(builder, initial) for _ in tile_rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[b].shape, 0)) as loop:
            b_row = builder.load(vector_at(b, loop.index, column), align=4)
            for i, total in zip(tile_rows, sums, strict=True):
                factor = broadcast(builder.load(address(a, i, loop.index)))
                builder.store(builder.call(multiply_add, [factor, b_row, builder.load(total)]), total)
        for i, total in zip(tile_rows, sums, strict=True):
            result, zeros = builder.load(total), vector(None)
            if gated:
                off = builder.fcmp_ordered("<=", builder.load(vector_at(relu, i, column), align=4), zeros)
            else:
                floor = builder.select(args[relu], ir.FloatType()(0), ir.FloatType()(-math.inf))
                off = builder.fcmp_ordered("<", result, broadcast(floor))  # NaN stays
            builder.store(builder.select(off, zeros, result), vector_at(c, i, column), align=4)

    def tile(
        typing_context: Any, start: Any, a: Any, b: Any, c: Any, relu: Any, row: Any, column: Any
    ) -> Any:
        return types.void(start, a, b, c, relu, types.intp, types.intp), generate

    return depends_on_source(intrinsic(tile))


_wide_tile, _narrow_tile = _make_tile(4, WIDE), _make_tile(8, LANES)
_wide_row, _narrow_row = _make_tile(1, WIDE), _make_tile(1, LANES)


@lean_kernel
def matmul(start: Array, a: Array, b: Array, c: Array, relu: Array | bool) -> None:
    """c = start + a @ b, with `start` added to every row. Only `a` may be transposed, or larger than needed.

    `relu=True` passes c through a ReLU. Given a ReLU's outputs instead, c is a gradient and passes back
    through that ReLU.
    """
    rows, columns = c.shape
    wide_columns = columns - columns % WIDE
    for column in range(0, wide_columns, WIDE):
        for row in range(0, rows - 3, 4):
            _wide_tile(start, a, b, c, relu, row, column)
        for row in range(rows - rows % 4, rows):
            _wide_row(start, a, b, c, relu, row, column)
    for column in range(wide_columns, columns, LANES):
        for row in range(0, rows - 7, 8):
            _narrow_tile(start, a, b, c, relu, row, column)
        for row in range(rows - rows % 8, rows):
            _narrow_row(start, a, b, c, relu, row, column)
