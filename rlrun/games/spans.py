"""Operations on a short run of pixels at once, as LLVM instructions. None of them checks bounds.

Numba's own loops take longer to set up than such a run takes to process.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rlrun.compiler.jit import depends_on_source
from rlrun.compiler.numba_internals import cgutils

SPAN = 8  # pixels
MOST_ROWS = 0xFFFF // 255
CHANNEL_BITS = 21  # a sum of colours holds red, green and blue side by side, with this much room for each

_COLOURS, _SUMS = ir.VectorType(ir.IntType(32), SPAN), ir.VectorType(ir.IntType(64), SPAN)


def _pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The pointers &target[at] and &source[start], from the arguments `(target, at, source, start)`."""
    pointers = []
    for i in 0, 2:
        array = context.make_array(signature.args[i])(context, builder, args[i])
        pointers.append(builder.gep(array.data, [args[i + 1]]))
    return pointers


def _load(builder: Any, pointer: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4)


def _store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


@depends_on_source
@intrinsic
def overlay(typing_context: Any, canvas: Any, at: Any, image: Any, start: Any) -> Any:
    """Draws SPAN pixels of `image` on `canvas`, except those that are CLEAR. Indices are flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, source = _pointers(context, builder, signature, args)
        under, colours = _load(builder, target, _COLOURS), _load(builder, source, _COLOURS)
        # All ones for CLEAR, else zero. A `select` would become a masked store, which is slow on AMD's CPUs.
        clear = builder.ashr(colours, _COLOURS(24))
        shown = builder.or_(builder.and_(under, clear), builder.and_(colours, builder.not_(clear)))
        _store(builder, target, shown)

    return types.void(canvas, types.intp, image, types.intp), generate


@depends_on_source
@intrinsic
def sum_down(typing_context: Any, sums: Any, at: Any, canvas: Any, start: Any, rows: Any) -> Any:
    """Sums SPAN columns of `canvas`, over at most MOST_ROWS, into as many 64-bit `sums`. Indices are flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, source = _pointers(context, builder, signature, args)
        width = builder.extract_value(context.make_array(canvas)(context, builder, args[2]).shape, 1)
        # With green taken out, red and blue each have 16 bits to grow into.
        totals = {mask: cgutils.alloca_once_value(builder, _COLOURS(None)) for mask in (0xFF00FF, 0x00FF00)}
        with cgutils.for_range(builder, args[4]) as loop:
            colours = _load(builder, builder.gep(source, [builder.mul(loop.index, width)]), _COLOURS)
            for mask, total in totals.items():
                builder.store(builder.add(builder.load(total), builder.and_(colours, _COLOURS(mask))), total)
        red_blue, green = (builder.zext(builder.load(total), _SUMS) for total in totals.values())
        red = builder.shl(builder.lshr(red_blue, _SUMS(16)), _SUMS(2 * CHANNEL_BITS))
        green, blue = builder.shl(green, _SUMS(CHANNEL_BITS - 8)), builder.and_(red_blue, _SUMS(0xFFFF))
        _store(builder, target, builder.or_(builder.or_(red, green), blue))

    return types.void(sums, types.intp, canvas, types.intp, types.intp), generate


@depends_on_source
@intrinsic
def copy_bytes(typing_context: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """Copies between two contiguous arrays of bytes. Indices are flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, *_pointers(context, builder, signature, args), args[4], 1)

    return types.void(target, types.intp, source, types.intp, types.intp), generate
