"""Matrix multiplication for small float32 matrices, where BLAS spends much of its time packing them.

The product is built from tiles that stay in vector registers. Numba cannot be talked into that, so the tile
is written as LLVM instructions. Each entry is summed in index order whatever the tile, so a row of the
result does not depend on how many rows there are.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rlrun.compiler.jit import Array, depends_on_source, inlined, lean_kernel
from rlrun.compiler.numba_internals import cgutils

TILE = 8  # the side of a block that is transposed in registers
# It takes at least eight independent sums to keep a core busy. A narrow tile is 8 rows of one register, and a
# wide one is 4 rows that fill half of the core's registers.
WIDE = 64 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 16
LANES = 16 if WIDE == 64 else 8  # the columns of a narrow tile, of which the last may be left out
SPAN = 64  # the columns of a tile of one row
# Such a tile can skip the zeros of a one-hot grid, or those that a ReLU leaves. That pays below this share
# of nonzeros, which is lower with four registers of 512 bits than with eight: they leave the core waiting.
SPARSE = 0.6 if WIDE < SPAN else 0.2
SPARSE_TURNED = 0.2  # the same limit for a transposed matrix, whose sums cannot stay in registers

Strided = Annotated[Array, types.float32[:, :]]  # such as a transposed matrix, or a block of a larger one


class _Matrix:
    """Writes the instructions that read and write one array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)
        self.rows, self.columns = (builder.extract_value(self.array.shape, axis) for axis in range(2))

    def at(self, row: Any, column: Any) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, [row, column])

    def load(self, row: Any, column: Any, vector: Any, count: Any = None) -> Any:
        pointer = self.builder.bitcast(self.at(row, column), vector.as_pointer())
        return load_lanes(self.builder, pointer, vector(None), count)

    def store(self, row: Any, column: Any, value: Any, count: Any = None) -> None:
        store_lanes(
            self.builder, self.builder.bitcast(self.at(row, column), value.type.as_pointer()), value, count
        )


class _Tables(_Matrix):
    """A matrix that is given as two arrays: each row's address, and each column's offset from that."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.builder = builder
        self.tables = [
            context.make_array(kind[axis])(context, builder, builder.extract_value(value, axis))
            for axis in range(2)
        ]
        self.rows, self.columns = (builder.extract_value(table.shape, 0) for table in self.tables)

    def at(self, row: Any, column: Any) -> Any:
        builder, places = self.builder, zip(self.tables, (row, column), strict=True)
        address, offset = (builder.load(builder.gep(table.data, [index])) for table, index in places)
        first = builder.inttoptr(address, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(first, [offset]), ir.FloatType().as_pointer())


def load_lanes(builder: Any, pointer: Any, filler: Any, count: Any) -> Any:
    """Loads a vector. With a `count`, it loads only that many lanes, and takes the rest from `filler`."""
    if count is None:
        return builder.load(pointer, align=4)
    arguments = [pointer, ir.IntType(32)(4), _first_lanes(builder, filler.type, count), filler]
    return _call_masked(builder, "load", filler.type, filler.type, arguments)


def store_lanes(builder: Any, pointer: Any, value: Any, count: Any) -> None:
    if count is None:
        builder.store(value, pointer, align=4)
    else:
        arguments = [value, pointer, ir.IntType(32)(4), _first_lanes(builder, value.type, count)]
        _call_masked(builder, "store", value.type, ir.VoidType(), arguments)


def _first_lanes(builder: Any, vector: Any, count: Any) -> Any:
    kind = ir.VectorType(ir.IntType(32), vector.count)
    first = builder.insert_element(kind(None), builder.trunc(count, kind.element), kind.element(0))
    return builder.icmp_signed(
        "<", kind(list(range(kind.count))), shuffled(builder, first, first, [0] * kind.count)
    )


def _call_masked(builder: Any, name: str, vector: Any, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(
        builder.module, signature, f"llvm.masked.{name}.v{vector.count}f32.p0"
    )
    return builder.call(function, arguments)


def shuffled(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def _add_scaled(builder: Any, total: Any, factor: Any, values: Any) -> Any:
    """total + factor x values, where `factor` is one number."""
    vector = values.type
    first = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{vector.count}f32"
    )
    return builder.call(multiply_add, [shuffled(builder, first, first, [0] * vector.count), values, total])


def add_pairs(builder: Any, total: Any, factor: Any, values: Any) -> Any:
    """total + factor x values, where each number is two in bfloat16. It needs AVX512-BF16."""
    register, halves = ir.VectorType(ir.FloatType(), 16), ir.VectorType(_Bfloat16(), 32)
    signature = ir.FunctionType(register, [register, halves, halves])
    dot = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512bf16.dpbf16ps.512")
    first = builder.insert_element(register(None), factor, ir.IntType(32)(0))
    factors, sums = builder.bitcast(shuffled(builder, first, first, [0] * 16), halves), []
    for at in range(0, values.type.count, 16):
        own, pairs = (shuffled(builder, x, x, range(at, at + 16)) for x in (total, values))
        sums.append(builder.call(dot, [own, factors, builder.bitcast(pairs, halves)]))
    while len(sums) > 1:
        joined = range(2 * sums[0].type.count)
        sums = [shuffled(builder, *pair, joined) for pair in zip(sums[::2], sums[1::2], strict=True)]
    return sums[0]


class _Bfloat16(ir.Type):
    """LLVM's type for it, which llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bfloat16)

    def __hash__(self) -> int:
        return hash(_Bfloat16)


@contextlib.contextmanager
def _every_index(builder: Any, a: _Matrix, row: Any, depth: Any) -> Iterator[Any]:
    with cgutils.for_range(builder, depth) as loop:
        yield loop.index


@contextlib.contextmanager
def _nonzero_indices(builder: Any, a: _Matrix, row: Any, depth: Any) -> Iterator[Any]:
    """A loop over the columns where a row of `a` is not zero, found SPAN at a time as the bits of a word."""
    word, span = ir.IntType(SPAN), ir.VectorType(ir.FloatType(), SPAN)
    with cgutils.for_range_slice(builder, row.type(0), depth, row.type(SPAN)) as (first, _):
        # The last span is read from further back, so as to stay inside the row.
        last = builder.sub(depth, row.type(SPAN))
        at = builder.select(builder.icmp_signed("<", first, last), first, last)
        nonzero = builder.bitcast(builder.fcmp_unordered("!=", a.load(row, at, span), span(None)), word)
        bits = cgutils.alloca_once_value(builder, builder.lshr(nonzero, builder.sub(first, at)))
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(builder.icmp_unsigned("!=", left := builder.load(bits), word(0)), body, end)
        builder.position_at_end(body)
        builder.store(builder.and_(left, builder.sub(left, word(1))), bits)  # clears the lowest
        yield builder.add(first, builder.cttz(left, cgutils.true_bit))
        builder.branch(test)
        builder.position_at_end(end)


def make_tile(
    rows: int,
    width: int,
    indices: Any = _every_index,
    is_last: bool = False,
    repeats_last_row: bool = False,
    add_scaled: Any = _add_scaled,
) -> Any:
    """Builds `tile(start, a, b, c, gate, relu, row, column)`, which computes a `rows` x `width` block.

    With `is_last` the block may reach past the last column, and with `repeats_last_row` past the last row.
    """
    vector = ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        matrix = _Tables if isinstance(signature.args[0], types.BaseTuple) else _Matrix
        start, a, b, c, gate = (matrix(context, builder, signature.args[i], args[i]) for i in range(5))
        relu, row, column = args[5:]
        zero, zeros = row.type(0), vector(None)
        count = builder.sub(c.columns, column) if is_last else None
        own_rows = [builder.add(row, row.type(offset)) for offset in range(rows)]
        if repeats_last_row:
            last = builder.sub(c.rows, row.type(1))
            own_rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in own_rows]

        one_start = builder.icmp_signed("==", start.rows, row.type(1))
        sums = {
            i: cgutils.alloca_once_value(
                builder, start.load(builder.select(one_start, zero, i), column, vector, count)
            )
            for i in own_rows
        }
        with indices(builder, a, row, b.rows) as k:
            b_row = b.load(k, column, vector, count)
            for i, total in sums.items():
                builder.store(
                    add_scaled(builder, builder.load(total), builder.load(a.at(i, k)), b_row), total
                )
        with builder.if_else(builder.icmp_signed(">", gate.rows, zero)) as (gated, ungated):
            with gated:
                for i, total in sums.items():
                    off = builder.fcmp_ordered("<=", gate.load(i, column, vector, count), zeros)
                    c.store(i, column, builder.select(off, zeros, builder.load(total)), count)
            with ungated:
                floor = builder.select(relu, zeros, vector([-math.inf] * width))
                for i, total in sums.items():
                    off = builder.fcmp_ordered(">", floor, result := builder.load(total))  # NaN stays
                    c.store(i, column, builder.select(off, floor, result), count)

    def tile(_: Any, start: Any, a: Any, b: Any, c: Any, gate: Any, relu: Any, row: Any, column: Any) -> Any:
        return types.void(start, a, b, c, gate, types.boolean, types.intp, types.intp), generate

    return depends_on_source(intrinsic(tile))


_wide_tile, _narrow_tile = make_tile(4, WIDE), make_tile(8, LANES, is_last=True)
_wide_row, _narrow_row = make_tile(1, SPAN), make_tile(1, LANES, is_last=True)
_sparse_row = make_tile(1, SPAN, _nonzero_indices)


@depends_on_source
@intrinsic
def _scatter_row(_: Any, a: Any, b: Any, c: Any, row: Any, column: Any) -> Any:
    """Adds one row's share of a.T @ b to SPAN columns of `c`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a, b, c = (_Matrix(context, builder, signature.args[i], args[i]) for i in range(3))
        (row, column), vector = args[3:], ir.VectorType(ir.FloatType(), SPAN)
        b_row = b.load(row, column, vector)
        with _nonzero_indices(builder, a, row, c.rows) as k:
            c.store(
                k, column, _add_scaled(builder, c.load(k, column, vector), builder.load(a.at(row, k)), b_row)
            )

    return types.void(a, b, c, types.intp, types.intp), generate


@inlined
def _is_sparse(a: Strided, depth: int, share: float) -> bool:
    """Whether a sample of `a` has under `share` nonzeros.

    A wrong guess changes no sum, and costs only time.
    """
    if depth < SPAN or a.strides[1] != a.itemsize or len(a) < 8:
        return False
    nonzeros = 0
    for k in range(SPAN):
        nonzeros += (a[k % 8, k] != 0) + (a[len(a) - 1 - k % 8, k] != 0)
    return nonzeros < share * 2 * SPAN


@lean_kernel
def matmul(start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
    """c = start + a @ b. `start` may be one row for all. Only `a` may be transposed, or larger than needed.

    With `relu`, c passes through a ReLU. If `gate` is not empty it is a ReLU's outputs, and c is a gradient
    that passes back through that ReLU.
    """
    rows, columns = c.shape
    if columns % SPAN == 0 and _is_sparse(a, len(b), SPARSE):
        for row in range(rows):
            for column in range(0, columns, SPAN):
                _sparse_row(start, a, b, c, gate, relu, row, column)
        return
    is_plain = len(start) == 1 and not (relu or len(gate))
    if (
        columns % SPAN == 0 and is_plain and _is_sparse(a.T[: len(b)], rows, SPARSE_TURNED)
    ):  # a weights' gradient
        for row in range(rows):
            for column in range(columns):
                c[row, column] = start[0, column]
        for k in range(len(b)):
            for column in range(0, columns, SPAN):
                _scatter_row(a.T, b, c, k, column)
        return
    for row in range(0, rows - 3, 4):
        for column in range(0, columns - WIDE + 1, WIDE):
            _wide_tile(start, a, b, c, gate, relu, row, column)
    for column in range(columns - columns % WIDE, columns, LANES):
        for row in range(0, rows - 7, 8):
            _narrow_tile(start, a, b, c, gate, relu, row, column)
        for row in range(rows - rows % 8, rows - rows % 4):
            _narrow_row(start, a, b, c, gate, relu, row, column)
    for row in range(rows - rows % 4, rows):
        for column in range(0, columns - SPAN + 1, SPAN):
            _wide_row(start, a, b, c, gate, relu, row, column)
        for column in range(columns - columns % SPAN, columns, LANES):
            _narrow_row(start, a, b, c, gate, relu, row, column)


@depends_on_source
@intrinsic
def transpose_tile(_: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    """Writes the block of `source` that begins at (row, column) to `target`, at (column, row)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, target = (_Matrix(context, builder, signature.args[i], args[i]) for i in range(2))
        (row, column), vector = args[2:], ir.VectorType(ir.FloatType(), TILE)
        rows = [source.load(builder.add(row, row.type(i)), column, vector) for i in range(TILE)]
        half = TILE // 2
        low, high = ([i + TILE * j for i in range(at, at + half) for j in (0, 1)] for at in (0, half))
        for _ in range(3):  # three riffles of the upper rows with the lower transpose 8 x 8
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [shuffled(builder, *pair, order) for pair in pairs for order in (low, high)]
        for i, values in enumerate(rows):
            target.store(builder.add(column, row.type(i)), row, values)

    return types.void(source, target, types.intp, types.intp), generate
