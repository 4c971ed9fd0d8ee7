"""The kernel that replays any tape. tape.py has the layout of the words that it reads."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rlrun.compiler.instructions import Kind
from rlrun.compiler.jit import depends_on_source, general_kernel, lean_kernel
from rlrun.compiler.loops import (
    BYTES,
    CODE,
    COLUMNS,
    EXTRA,
    HEADER,
    KIND,
    PLANES,
    ROWS,
    Words,
    run_conversion,
    run_map,
    run_reduction,
)
from rlrun.compiler.matmul import TILE, Strided, transpose_tile
from rlrun.compiler.streams import GOLDEN, SPREAD, scrambled
from rlrun.compiler.struct_types import MethodType
from rlrun.compiler.structs import Struct, method
from rlrun.errors import Diverged, RunError

f32 = np.float32


class NotFinite(Diverged):
    def __init__(self, name_at: int, value: float) -> None:
        super().__init__(f"its {ctypes.string_at(name_at).decode()} is {value}")


class OutOfRange(RunError):
    def __init__(self) -> None:
        super().__init__(
            "an index into a tensor is out of range. To see which line it is, run with agent.engine=torch"
        )


@depends_on_source
@intrinsic
def _pointer(_: Any, address: Any, dtype: Any) -> Any:
    kind = types.CPointer(dtype.dtype)
    return kind(types.int64, dtype), lambda context, builder, _, args: builder.inttoptr(
        args[0], context.get_value_type(kind)
    )


@depends_on_source
@intrinsic
def _method_at(_: Any, address: Any) -> Any:
    return MethodType((types.float64,))(types.int64), lambda context, builder, _, args: args[0]


@depends_on_source
@intrinsic
def _matrix(_: Any, at: Any, index: Any, plane: Any, rows: Any, columns: Any) -> Any:
    """An operand of the instruction at that address, as an array of float32."""
    kind = types.float32[:, :]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (at, index, plane, *shape), array = args, context.make_array(kind)(context, builder)
        from_operand = builder.add(at, builder.mul(index, index.type(8 * 4)))
        address, *strides = Words(builder, from_operand).operand(0, plane)
        data = builder.inttoptr(address, array.data.type)
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return array._getvalue()

    return kind(*[types.int64] * 5), generate


@general_kernel
def _operand(at: int, index: int, plane: int) -> tuple[int, int, int]:
    """An operand's address in `plane`, and its strides down and across."""
    words = _pointer(at + 8 * (HEADER + 4 * index), np.int64)
    return words[0] + plane * words[1], words[2], words[3]


@lean_kernel
def _split_colours(out: Strided, source: Strided) -> None:
    """Gives each colour of an RGB image its own row. With a constant stride, the loop vectorises."""
    pixels = _pointer(np.int64(source.ctypes.data), f32)
    red, green, blue = (
        _pointer(np.int64(out[0].ctypes.data), f32),
        _pointer(np.int64(out[1].ctypes.data), f32),
        _pointer(np.int64(out[2].ctypes.data), f32),
    )
    for j in range(out.shape[1]):
        red[j], green[j], blue[j] = pixels[3 * j], pixels[3 * j + 1], pixels[3 * j + 2]


@lean_kernel
def _copy(out: Strided, source: Strided) -> None:
    (rows, columns), tiled_rows, tiled_columns = out.shape, 0, 0
    if out.strides[1] == source.strides[0] == 4:
        if rows == 3 and source.strides[1] == 4 * 3:
            _split_colours(out, source)
            return
        tiled_rows, tiled_columns = rows - rows % TILE, columns - columns % TILE
        for i in range(0, tiled_rows, TILE):
            for j in range(0, tiled_columns, TILE):
                transpose_tile(source.T, out, j, i)
    for i in range(rows):
        for j in range(np.uint64(tiled_columns if i < tiled_rows else 0), np.uint64(columns)):
            out[i, j] = source[i, j]


@lean_kernel
def _argmax(out: Strided, x: Strided) -> None:
    for i in range(len(x)):
        highest, best = x[i, 0], 0
        for j in range(1, x.shape[1]):
            is_higher = (not x[i, j] <= highest) & (highest == highest)  # NaN counts as the highest
            highest, best = (x[i, j] if is_higher else highest), (j if is_higher else best)
        out[i, 0] = best


@lean_kernel
def _cumsum(out: Strided, x: Strided) -> None:
    for i in range(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            out[i, j] = total = total + x[i, j]


@lean_kernel
def _move(at: int, plane: int, values: Strided, offsets: Strided) -> bool:
    """Runs a gather or a scatter. Returns whether every index was in range."""
    words = _pointer(at, np.int64)
    gathers, adds, unit = words[KIND] == Kind.GATHER, words[CODE], 4 * words[EXTRA]
    start, down, across = _operand(at, 1 if gathers else 0, plane)
    for i in range(len(values)):
        for j in range(values.shape[1]):
            if not offsets[i, j] >= 0:
                return False
            place = _pointer(start + i * down + j * across + unit * np.int64(offsets[i, j]), f32)
            if gathers:
                values[i, j] = place[0]
            else:
                place[0] = place[0] + values[i, j] if adds else values[i, j]
    return True


@lean_kernel
def draw_uniform(out: Strided, seed: int, counter: int, place: int) -> None:
    """Fills one row with uniform numbers in (0, 1), which depend only on `seed`, `counter` and `place`."""
    position = np.uint64((seed << 32) + counter) * SPREAD + np.uint64(place << 32) * GOLDEN
    for j in range(out.shape[1]):
        position += GOLDEN
        out[0, j] = (f32(np.int32(scrambled(position) >> np.uint64(41))) + f32(0.5)) * f32(2.0**-23)


class Player(Struct):
    multiply: Callable[[Strided, Strided, Strided, Strided, Strided, bool], None]  # as `matmul`

    @method
    def play(self, at: int) -> None:
        """Runs the instructions from this address to the END."""
        while _pointer(at, np.int64)[KIND] != Kind.END:
            words = _pointer(at, np.int64)
            kind, code, step = words[KIND], words[CODE], words[BYTES]
            rows, columns = words[ROWS], words[COLUMNS]
            for plane in range(words[PLANES]):
                if kind == Kind.MAP:
                    run_map(at, plane)
                    continue
                if kind == Kind.REDUCE:
                    run_reduction(at, plane)
                    continue
                if kind == Kind.PATCH_PRODUCT or kind == Kind.BFLOAT16_PRODUCT:
                    _method_at(code)()
                    continue
                first = _matrix(at, 0, plane, rows, columns)
                if kind == Kind.PRODUCT:
                    start = _matrix(at, 1, plane, rows if _operand(at, 1, plane)[1] else 1, columns)
                    a = _matrix(at, 2, plane, rows, words[EXTRA])
                    b = _matrix(at, 3, plane, words[EXTRA], columns)
                    is_gated = step > 8 * (HEADER + 4 * 4)
                    gate = _matrix(at, 4 * is_gated, plane, rows * is_gated, columns)
                    self.multiply(start, a, b, first, gate, code > 0)
                elif kind == Kind.COPY and code:
                    run_conversion(at, plane)
                elif kind == Kind.COPY:
                    _copy(first, _matrix(at, 1, plane, rows, columns))
                elif kind == Kind.ARGMAX:
                    _argmax(first, _matrix(at, 1, plane, rows, columns))
                elif kind == Kind.CUMSUM:
                    _cumsum(first, _matrix(at, 1, plane, rows, columns))
                elif kind == Kind.GATHER or kind == Kind.SCATTER:
                    values = _matrix(at, np.int64(kind == Kind.SCATTER), plane, rows, columns)
                    if not _move(at, plane, values, _matrix(at, 2, plane, rows, columns)):
                        raise OutOfRange()
                elif kind == Kind.UNIFORM:
                    counter = _pointer(_operand(at, 1, plane)[0], np.float64)[0]
                    draw_uniform(first, code, int(counter), words[EXTRA])
                elif kind == Kind.CALL:
                    _pointer(words[HEADER], np.float64)[0] = _method_at(code)()
                elif kind == Kind.REQUIRE_FINITE:
                    value = _pointer(words[HEADER], np.float64)[0]
                    if not math.isfinite(value):
                        raise NotFinite(code, value)
                elif kind == Kind.IF and not first[0, 0]:
                    step = code
            at += step
