"""The rules for a convolution and its gradients. Each is a product with a view of an image's patches.

Here an image's axes are (batch, *sides, channels), and a kernel's are (*sides, inputs, outputs).
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from rlrun.compiler.instructions import FLOAT, Instruction, Kind, View
from rlrun.compiler.live import LARGEST_CONVOLUTION, Unrecordable
from rlrun.compiler.lowering import Lowering
from rlrun.compiler.primitives import Primitive

Sides = Sequence[int]


def _image(tape: Lowering, x: Tensor) -> View:
    return tape.floats(x).permuted([0, *range(2, x.dim()), 1])


def _kernel(tape: Lowering, weight: Tensor) -> View:
    return tape.floats(weight).permuted([*range(2, weight.dim()), 1, 0])


def _as_in_torch(image: View) -> View:
    return image.permuted([0, -1, *range(1, len(image.shape) - 1)])


def _each_side(numbers: Sides, x: Tensor) -> Sides:
    return list(numbers) * (x.dim() - 2) if len(numbers) == 1 else numbers


def _row_major(tape: Lowering, x: View) -> View:
    """Returns `x` with its last axis contiguous, along which the vectors run."""
    return x if x.strides[-1] == 1 or x.shape[-1] == 1 else tape.emit(Kind.COPY, _new(tape, x.shape), [x])


def _patches(tape: Lowering, image: View, kernel: Sides, stride: Sides, padding: Sides) -> View:
    """The view (batch, *the output's sides, *the kernel's sides, channels) of an image."""
    if any(padding):
        image = tape.padded(image, [(0, 0), *zip(padding, padding, strict=True), (0, 0)])
    (batch, *sides, channels), (per_image, *steps, per_channel) = image.shape, image.strides
    places = [(side - size) // hop + 1 for side, size, hop in zip(sides, kernel, stride, strict=True)]
    hops = [step * hop for step, hop in zip(steps, stride, strict=True)]
    shape, strides = [batch, *places, *kernel, channels], [per_image, *hops, *steps, per_channel]
    return View.of(image.buffer, image.offset, shape, strides)


def _operands(tape: Lowering, a: View, b: View, start: View | None = None) -> tuple[View, ...]:
    start = start or tape.constant(np.zeros(b.shape[-1]), FLOAT)
    return tape.contiguous(start, 0), a, _row_major(tape, b)


def _require_plain(dilation: Sides, transposed: bool, groups: int) -> None:
    if transposed or groups > 1 or max(dilation) > 1:
        raise Unrecordable("a convolution that is transposed, grouped or dilated")


def _new(tape: Lowering, shape: Sides) -> View:
    return tape.new(tuple(shape), FLOAT, range(len(shape)))


@Primitive
def convolution(
    tape: Lowering,
    out: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sides,
    padding: Sides,
    dilation: Sides,
    transposed: bool,
    output_padding: Sides,
    groups: int,
) -> View:
    _require_plain(dilation, transposed, groups)
    if weight.numel() * math.prod(out.shape[2:]) > LARGEST_CONVOLUTION:
        raise Unrecordable("a large convolution")
    patches = _patches(tape, _image(tape, x), weight.shape[2:], _each_side(stride, x), _each_side(padding, x))
    operands = _operands(tape, patches, _kernel(tape, weight), None if bias is None else tape.floats(bias))
    result = _new(tape, [len(out), *out.shape[2:], len(weight)])
    return _as_in_torch(tape.emit(Kind.PATCH_PRODUCT, result, operands, False))


@Primitive
def convolution_backward(
    tape: Lowering,
    outs: Sequence[Tensor | None],
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Any,
    stride: Sides,
    padding: Sides,
    dilation: Sides,
    transposed: bool,
    output_padding: Sides,
    groups: int,
    wanted: Sequence[bool],
) -> Any:
    _require_plain(dilation, transposed, groups)
    stride, padding, rank = _each_side(stride, x), _each_side(padding, x), x.dim() - 2
    above, kernel = _row_major(tape, _image(tape, gradient)), _kernel(tape, weight)
    of_image = _image_gradient(tape, above, kernel, x.shape[2:], stride, padding)
    patches = _patches(tape, _image(tape, x), weight.shape[2:], stride, padding)
    by_tap = patches.permuted([*range(1 + rank, 2 + 2 * rank), *range(1 + rank)])
    of_kernel = tape.emit(Kind.PATCH_PRODUCT, _new(tape, kernel.shape), _operands(tape, by_tap, above), False)
    # Summed over the batch first, since those rows are long.
    of_bias = tape.reduce("add", tape.reduce("add", above, [0], order=range(1 + rank)), range(rank))
    return _as_in_torch(of_image), of_kernel.permuted([-1, -2, *range(rank)]), of_bias


def _image_gradient(
    tape: Lowering, above: View, kernel: View, sides: Sides, stride: Sides, padding: Sides
) -> View:
    """The gradient of a convolution's input, given that of its output.

    Pixels that are a stride apart meet the same taps of the kernel. So each such set is one product, of those
    taps with the patches of `above`, which are read backwards.
    """
    (batch, *places, _), (*sizes, inputs, _) = above.shape, kernel.shape
    margins = [
        (max((size - 1 - pad) // hop + 1, 0), max((side - 1 + pad) // hop + 1 - count, 0))
        for side, size, hop, pad, count in zip(sides, sizes, stride, padding, places, strict=True)
    ]
    above = tape.padded(above, [(0, 0), *margins, (0, 0)])
    kernel, result = _row_major(tape, kernel.transposed()), _new(tape, [batch, *sides, inputs])
    for firsts in itertools.product(*(range(min(pair)) for pair in zip(stride, sides, strict=True))):
        pixels, taps, offset = result, kernel, above.offset
        for axis, (first, hop) in enumerate(zip(firsts, stride, strict=True)):
            place, tap = divmod(first + padding[axis], hop)
            pixels, taps = pixels.every(1 + axis, first, hop), taps.every(axis, tap, hop)
            offset += (place + margins[axis][0]) * above.strides[1 + axis]
        backwards = [-step for step in above.strides[1:-1]]
        shape = [*pixels.shape[:-1], *taps.shape[:-1]]
        strides = [*above.strides[:-1], *backwards, above.strides[-1]]
        operands = _operands(tape, View.of(above.buffer, offset, shape, strides), taps)
        tape.instructions.append(Instruction(Kind.PATCH_PRODUCT, pixels, operands, False))
    return result
