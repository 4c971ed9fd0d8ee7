"""The rules of operations.py that write instructions themselves.

Each takes the `Lowering`, PyTorch's result, and then the operation's own arguments. It returns the value,
or one for each of several results.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.compiler.builder import Places
from rlrun.compiler.instructions import DOUBLE, FLOAT, Kind, View
from rlrun.compiler.live import Unrecordable
from rlrun.compiler.lowering import Lowering, computed_in


class Primitive:
    def __init__(self, lower: Callable[..., Any]) -> None:
        self.lower = lower


class Elementwise:
    """A formula in the arithmetic of lanes.py. Its parameters have the names and defaults of ATen's."""

    def __init__(self, formula: Callable[..., Any]) -> None:
        self.formula, self.signature = formula, inspect.signature(formula)

    def lower(self, name: str, tape: Lowering, out: Tensor, *args: Any, **kwargs: Any) -> View:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        dtype = out.dtype
        if dtype == torch.bool:  # a comparison is made in the type of what it compares
            dtype = torch.result_type(*args[:2]) if len(args) > 1 else args[0].dtype
            dtype = torch.int64 if dtype in (torch.uint8, torch.int32) else dtype
        elif name.startswith("bitwise"):
            raise Unrecordable(f"{name} of whole numbers")
        operands = [tape.view(x) if isinstance(x, Tensor) else x for x in bound.args]
        result = tape.map(name, *operands, dtype=computed_in(dtype))
        return tape.map("ne", result, 0) if name == "add" and out.dtype == torch.bool else result


@Primitive
def filled(tape: Lowering, out: Tensor, *_: Any, **__: Any) -> View:
    dtype = DOUBLE if out.element_size() > 4 or out.dtype == torch.int32 else FLOAT
    return tape.constant(out[(0,) * out.dim()].item(), dtype).expanded(out.shape)


@Primitive
def empty(tape: Lowering, out: Tensor, *_: Any, **__: Any) -> View:
    return filled.lower(tape, out.zero_())


@Primitive
def constant(tape: Lowering, out: Tensor, *_: Any, **__: Any) -> View:
    return tape.constant(out.numpy(), computed_in(out.dtype))


@Primitive
def copied(tape: Lowering, out: Tensor, x: Tensor, **_: Any) -> View:
    return tape.cast(x, out.dtype)


@Primitive
def uniform(tape: Lowering, out: Tensor, *_: Any, **__: Any) -> View:
    return tape.uniform(tuple(out.shape))


@Primitive
def joined(tape: Lowering, out: Tensor, parts: Sequence[Tensor], dim: int = 0) -> View:
    values, axis, start = [tape.cast(part, out.dtype) for part in parts if part.numel()], dim % out.dim(), 0
    if len(values) == 1:
        return values[0]
    result = tape.new(tuple(out.shape), FLOAT if out.dtype == torch.uint8 else computed_in(out.dtype))
    for value in values:
        tape.write(result.narrowed(axis, start, value.shape[axis]), value)
        start += value.shape[axis]
    return result


@Primitive
def product(tape: Lowering, out: Tensor, *tensors: Tensor, beta: float = 1, alpha: float = 1) -> View:
    if out.dtype not in (torch.float32, torch.bfloat16) or (beta, alpha) != (1, 1):
        raise Unrecordable(f"a product in {out.dtype}, or with alpha or beta")
    *start, a, b = map(tape.view, tensors)
    return (tape.product_in_bfloat16 if out.dtype == torch.bfloat16 else tape.product)(a, b, *start)


def axes_of(x: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim or range(x.dim())
    return [each % x.dim() for each in dims] if x.dim() else []


def reduction(formula: str) -> Primitive:
    def lower(tape: Lowering, out: Tensor, x: Tensor, dim: Any = None, *_: Any, **__: Any) -> View:
        if not x.numel():
            return filled.lower(tape, out)
        dtype = FLOAT if x.dtype == torch.bool and x.numel() < 2**24 else computed_in(out.dtype)
        return tape.reduce(formula, tape.cast(x, out.dtype), axes_of(x, dim), dtype)

    return Primitive(lower)


@Primitive
def argmax(tape: Lowering, out: Tensor, x: Tensor, dim: int | None = None, keepdim: bool = False) -> View:
    if dim is None and x.dim() != 1:
        raise Unrecordable("argmax over several axes")
    return tape.scan(Kind.ARGMAX, tape.floats(x), (dim or 0) % x.dim())


@Primitive
def cumsum(tape: Lowering, out: Tensor, x: Tensor, dim: int, dtype: Any = None) -> View:
    if out.dtype != torch.float32 and x.dtype != torch.bool:
        raise Unrecordable(f"cumsum in {out.dtype}")
    return tape.scan(Kind.CUMSUM, tape.floats(x), dim % x.dim())


def _along(tape: Lowering, x: View, dim: int, index: Tensor) -> Places:
    """The starts and offsets of `gather` and `scatter`."""
    axis = dim % len(x.shape)
    starts = View.of(x.buffer, x.offset, index.shape, [*x.strides[:axis], 0, *x.strides[axis + 1 :]])
    return starts, *tape.offsets(x, {axis: tape.view(index)}, wraps=False)


def _indexed(tape: Lowering, x: View, indices: Sequence[Tensor | None]) -> Places:
    """The starts and offsets of `x[indices]`."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise Unrecordable("an index that is a mask, and so gives a shape that varies")
    offsets, unit = tape.offsets(x, {axis: tape.view(index) for axis, index in given.items()}, wraps=True)
    rest = [(x.shape[axis], x.strides[axis]) for axis in range(len(x.shape)) if axis not in given]
    at = min(given) if max(given) - min(given) < len(given) else 0  # as NumPy places the indices' axes
    axes = [*rest[:at], *((size, 0) for size in offsets.shape), *rest[at:]]
    starts = View.of(x.buffer, x.offset, [size for size, _ in axes], [stride for _, stride in axes])
    return starts, offsets.reshaped([*offsets.shape, *[1] * len(rest[at:])]), unit


@Primitive
def gather(
    tape: Lowering, out: Tensor, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> View:
    return tape.gather(*_along(tape, tape.floats(x), dim, index))


@Primitive
def index(tape: Lowering, out: Tensor, x: Tensor, indices: Sequence[Tensor | None]) -> View:
    return tape.gather(*_indexed(tape, tape.floats(x), indices))


def scatter(adds: bool) -> Primitive:
    def lower(tape: Lowering, out: Tensor, x: Tensor, dim: int, index: Tensor, source: Any) -> View:
        values = tape.floats(source) if isinstance(source, Tensor) else tape.constant(source, FLOAT)
        values = values._replace(shape=tuple(index.shape)) if values.shape else values
        return tape.scatter(tape.floats(x), values, lambda new: _along(tape, new, dim, index), adds)

    return Primitive(lower)


@Primitive
def index_put(
    tape: Lowering, out: Tensor, x: Tensor, indices: Sequence[Any], values: Tensor, accumulate: bool = False
) -> View:
    return tape.scatter(
        tape.floats(x), tape.floats(values), lambda new: _indexed(tape, new, indices), accumulate
    )


def fused_adam(
    tape: Lowering, *lists: Sequence[Tensor], lr: Any, beta1: float, beta2: float, eps: float, **more: Any
) -> None:
    """The step of `torch.optim.Adam(fused=True)`, which has counted its steps already."""
    if any(more.values()):
        raise Unrecordable(f"Adam with {next(name for name in more if more[name])}")
    weights, gradients, means, squares, _, steps = lists
    lr = tape.view(lr) if isinstance(lr, Tensor) else lr
    for weight, gradient, mean, square, step in zip(weights, gradients, means, squares, steps, strict=True):
        g, m, v, count = map(tape.view, (gradient, mean, square, step))
        rate = tape.map("bias_corrected", lr, math.log(beta1), count, dtype=DOUBLE)
        square_rate = tape.map("bias_corrected", 1, math.log(beta2), count, dtype=DOUBLE)
        tape.assign(mean, tape.map("lerp", m, g, 1 - beta1, dtype=computed_in(weight.dtype)))
        tape.assign(square, tape.map("lerp_to_square", v, g, 1 - beta2, dtype=computed_in(weight.dtype)))
        operands = tape.view(weight), m, v, rate, square_rate, eps
        tape.assign(weight, tape.map("adam_step", *operands, dtype=computed_in(weight.dtype)))
