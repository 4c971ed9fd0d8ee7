"""Writes instructions, choosing how each result lies in memory so that the kernels' loops are long."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlrun.compiler.instructions import DOUBLE, FLOAT, Buffer, Instruction, Kind, Shape, View, dense_strides
from rlrun.compiler.instructions import merged_axes as merged
from rlrun.compiler.live import Unrecordable

SHORT = 16  # an axis with fewer entries does not fill a vector register
FEW_COLUMNS = 4
WIDE = 64  # the fewest terms and columns for which rounding to bfloat16 saves time
EXACT = 2**24  # float32 holds every whole number up to this
Places = tuple[View, View, int]  # starts, the offsets from those, and the unit of the offsets


def usual_order(shape: Shape) -> Shape:
    """The default memory order of a result: row-major, or column-major if the last axis is short."""
    last = next((size for size in reversed(shape) if size != 1), 1)
    return tuple(range(len(shape)))[:: 1 if last >= SHORT else -1]


class Builder:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.results: dict[Any, View] = {}  # so that nothing is computed twice

    def new(self, shape: Shape, dtype: Any = FLOAT, order: Sequence[int] | None = None) -> View:
        strides = dense_strides(shape, usual_order(shape) if order is None else order)
        return View(Buffer(math.prod(shape), dtype), 0, shape, strides)

    def constant(self, values: Any, dtype: Any) -> View:
        values = np.array(values, dtype, order="C")
        if (key := (values.shape, dtype, values.tobytes())) not in self.results:
            view = self.results[key] = self.new(values.shape, dtype, range(values.ndim))
            view.buffer.array, view.buffer.is_constant = values.ravel(), True
        return self.results[key]

    def emit(self, kind: Kind, out: View, inputs: Sequence[View], option: Any = None) -> View:
        """Adds an instruction that writes to the new view `out`. Returns that, or an equal earlier result."""
        key = kind, out[1:], out.buffer.room, option, *((view, view.buffer.version) for view in inputs)
        if key not in self.results:
            self.results[key] = out
            self.instructions.append(Instruction(kind, out, tuple(inputs), option))
        return self.results[key]

    def write(self, target: View, source: View) -> None:
        target.buffer.version += 1
        self.instructions.append(Instruction(Kind.COPY, target, (source.expanded(target.shape),)))

    def copy(self, x: View, dtype: Any, order: Sequence[int] | None = None) -> View:
        """Copies `x` to this dtype and memory order. An axis that is broadcast stays broadcast."""
        stored = View.of(x.buffer, x.offset, _varying(x.shape, [x]), x.strides)
        order = usual_order(x.shape) if order is None else order
        return self.emit(Kind.COPY, self.new(stored.shape, dtype, order), [stored]).expanded(x.shape)

    def as_type(self, x: View, dtype: Any) -> View:
        return x if x.buffer.dtype == dtype else self.copy(x, dtype, x.order)

    def contiguous(self, x: View, axis: int, dtype: Any = FLOAT) -> View:
        """Returns `x` with neighbours along `axis` adjacent in memory, copying it if necessary."""
        axis %= len(x.shape)
        if x.buffer.dtype == dtype and (x.strides[axis] == 1 or x.shape[axis] == 1):
            return x
        shape = [*_varying(x.shape, [x])[:axis], x.shape[axis], *_varying(x.shape, [x])[axis + 1 :]]
        stored = View.of(x.buffer, x.offset, shape, x.strides)
        order = [*(other for other in usual_order(x.shape) if other != axis), axis]
        return self.emit(Kind.COPY, self.new(stored.shape, dtype, order), [stored]).expanded(x.shape)

    def padded(self, x: View, margins: Sequence[tuple[int, int]]) -> View:
        """A copy of `x`, with these numbers of zeros before and after it along each axis."""
        shape = tuple(size + sum(pair) for size, pair in zip(x.shape, margins, strict=True))
        inside = whole = self.new(shape, FLOAT, x.order)
        whole.buffer.margins = shape, x.order, *margins
        for axis, (before, _) in enumerate(margins):
            inside = inside.narrowed(axis, before, x.shape[axis])
        return whole._replace(buffer=self.emit(Kind.COPY, inside, [x]).buffer)

    def map(self, formula: str, *operands: View | float, dtype: Any = FLOAT, order: Shape = ()) -> View:
        views = [x if isinstance(x, View) else self.constant(x, dtype) for x in operands]
        full = np.broadcast_shapes(*(view.shape for view in views))
        views = [self.as_type(view, dtype).expanded(full) for view in views]
        shape = _varying(full, views)
        views = [View.of(view.buffer, view.offset, shape, view.strides) for view in views]
        out = self.new(shape, dtype, order or _best_order(shape, views))
        inner = out.order[-1:]
        views = [
            self.copy(view, dtype, out.order) if any(view.strides[axis] > 1 for axis in inner) else view
            for view in views
        ]
        return self.emit(Kind.MAP, out, views, formula).expanded(full)

    def reduce(
        self, formula: str, x: View, axes: Sequence[int], dtype: Any = FLOAT, order: Sequence[int] = ()
    ) -> View:
        """Reduces `x` over `axes`. The order of a row's sum never depends on how many rows there are."""
        kept = [axis for axis in range(len(x.shape)) if axis not in axes]
        shape, length = tuple(x.shape[axis] for axis in kept), math.prod(x.shape[axis] for axis in axes)
        if length == 1:
            return x.reshaped(shape)
        is_last = math.prod(x.shape[max(axes) + 1 :]) == 1
        x = x.permuted([*kept, *sorted(axes, key=lambda axis: -x.strides[axis])])
        if len(merged([View(x.buffer, 0, x.shape[len(kept) :], x.strides[len(kept) :])])) > 1:
            x = self.emit(Kind.COPY, self.new(x.shape, dtype, range(len(x.shape))), [x])
        step = next(stride for size, stride in zip(x.shape[::-1], x.strides[::-1], strict=True) if size != 1)
        x = View.of(x.buffer, x.offset, (*shape, length), (*x.strides[: len(kept)], step))
        if along_rows := length >= SHORT and (is_last or step == 1):
            x, order = self.contiguous(x, -1, dtype), usual_order(shape)
        elif order := tuple(axis for axis in order or usual_order(shape) if shape[axis] != 1):
            x = self.contiguous(x, order[-1], dtype)
        out = self.new(shape, dtype, [*(axis for axis in range(len(shape)) if axis not in order), *order])
        return self.emit(Kind.REDUCE, out, [self.as_type(x, dtype)], (formula, along_rows))

    def scan(self, kind: Kind, x: View, axis: int) -> View:
        """Adds an ARGMAX or a CUMSUM along `axis`."""
        axes = [*(other for other in range(len(x.shape)) if other != axis), axis]
        out = self.new(x.shape).permuted(axes) if kind == Kind.CUMSUM else None
        x = self.as_type(x, FLOAT).permuted(axes)
        result = self.emit(kind, out or self.new(x.shape[:-1]), [x])
        return result.permuted(np.argsort(axes).tolist()) if out else result

    def product(self, a: View, b: View, start: View | None = None) -> View:
        """start + a @ b, for matrices or for batches of them."""
        shape = *_, rows, columns = (*a.shape[:-1], b.shape[-1])
        # Few columns would leave lanes idle. Then the vectors run along the rows of `a`, or down its columns.
        if columns <= FEW_COLUMNS and a.shape[-1] >= SHORT and a.strides[-1] == 1:
            return self.dots(a, b) if start is None else self.map("add", self.dots(a, b), start, 1)
        if start is None and columns < min(SHORT, rows) and a.strides[-2] == 1:
            return self.product(b.transposed(), a.transposed()).transposed()
        start = start or self.constant(np.zeros(columns), FLOAT)
        inputs = self.contiguous(start.expanded(shape), -1), self.as_type(a, FLOAT), self.contiguous(b, -1)
        return self.emit(Kind.PRODUCT, self.new(shape, FLOAT, range(len(shape))), inputs, False)

    def product_in_bfloat16(self, a: View, b: View, start: View | None = None) -> View:
        """start + a @ b, with `a` and `b` rounded to bfloat16 if they are wide enough for that to pay."""
        (*_, depth, columns), half = b.shape, b.shape[-2] // 2
        has_one_start = not (start and any(start.strides[:-1]))
        if len(b.shape) > 2 or depth % 2 or min(depth, columns) < WIDE or not has_one_start:
            return self.product(a, b, start)
        a = self.map("paired", a.narrowed(1, 0, half), a.narrowed(1, half, half), order=a.order)
        b = self.map("paired", b.narrowed(0, 0, half), b.narrowed(0, half, half), order=b.order)
        start = start or self.constant(np.zeros(columns), FLOAT)
        row = View.of(start.buffer, start.offset, [columns], start.strides[-1:] or [0])
        inputs = self.contiguous(row, 0), a, self.contiguous(b, -1)
        return self.emit(Kind.BFLOAT16_PRODUCT, self.new((a.shape[0], columns), FLOAT, (0, 1)), inputs, False)

    def dots(self, a: View, b: View) -> View:
        (*batch, rows, depth), columns = a.shape, b.shape[-1]
        a = self.as_type(a, FLOAT).reshaped([*batch, rows, 1, depth])
        b = self.contiguous(b, -2).transposed().reshaped([*batch, 1, columns, depth])
        inputs = [x.expanded([*batch, rows, columns, depth]) for x in (a, b)]
        return self.emit(Kind.REDUCE, self.new((*batch, rows, columns)), inputs, ("add", True))

    def offsets(self, x: View, indices: dict[int, View], wraps: bool) -> tuple[View, int]:
        """The offsets into `x` of these indices along its axes, and the unit that they count in.

        An index that is out of range gives NaN.
        """
        unit = math.gcd(*(x.strides[axis] for axis in indices)) or 1
        if sum(max(x.shape[axis] * x.strides[axis] // unit, x.shape[axis]) for axis in indices) > EXACT:
            raise Unrecordable(f"an index into more than {EXACT:,} numbers")
        total = self.constant(0, FLOAT)
        for axis, index in indices.items():
            size = x.shape[axis]
            total = self.map("offset", index, -size * wraps, size, x.strides[axis] // unit, total)
        return total, unit

    def gather(self, starts: View, offsets: View, unit: int) -> View:
        inputs = starts, offsets.expanded(starts.shape)
        return self.emit(Kind.GATHER, self.new(starts.shape), inputs, (False, unit))

    def scatter(self, x: View, values: View, locate: Callable[[View], Places], adds: bool) -> View:
        """A copy of `x` with `values` put in. `locate` gives their places, as for `gather`."""
        self.write(out := self.new(x.shape), x)
        starts, offsets, unit = locate(out)
        inputs = self.as_type(values, FLOAT).expanded(starts.shape), offsets.expanded(starts.shape)
        self.instructions.append(Instruction(Kind.SCATTER, starts, inputs, (adds, unit)))
        return out

    def call(self, method: Any) -> View:
        self.instructions.append(Instruction(Kind.CALL, out := self.new((), DOUBLE), (), method))
        return out


def _varying(shape: Shape, views: Sequence[View]) -> Shape:
    """`shape`, with 1 for each axis along which all the views are broadcast."""
    return tuple(
        size if any(x.strides[axis] for x in views) else min(size, 1) for axis, size in enumerate(shape)
    )


def _best_order(shape: Shape, views: Sequence[View]) -> Shape:
    """The memory order of a map's result.

    It is an operand's order if that saves copying the others, or if the result may be written back to that
    operand.
    """
    dense = [view for view in views if view.is_dense]
    if dense and all(view.strides == dense[0].strides or not any(view.strides) for view in views):
        return dense[0].order
    if len(weights := [view for view in dense if view.buffer.is_external]) and len(dense) > 1:
        return weights[0].order
    if images := [view for view in dense if len(shape) > 3 and view.strides[1] == 1]:
        return images[0].order  # channels last, as convolutions have them
    return usual_order(shape)
