"""The instructions that a recording is made of, and the views of buffers that they act on."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rlrun.compiler.jit import Array

# The kernels compute in the first two. The rest are only read from a tensor's memory, or written to it.
DTYPES = FLOAT, DOUBLE, *_ = tuple(map(np.dtype, ("float32", "float64", "int64", "int32", "uint8", "bool")))

Shape = tuple[int, ...]


@dataclass(eq=False)
class Buffer:
    size: int
    dtype: np.dtype[Any]
    array: Array | None = None  # an intermediate value gets its memory when the tape is laid out
    is_external: bool = False  # whether it is the memory of a tensor that outlives the recording
    is_constant: bool = False
    margins: Any = None  # those of a padded image. Nothing writes to them, so they stay zero.
    version: int = 0  # how often it has been written over

    @property
    def room(self) -> tuple[Any, ...]:
        """What two buffers must have in common for one to serve as the other."""
        return self.size, self.dtype, self.margins


class View(NamedTuple):
    """A strided view of a buffer. Offsets and strides count elements, and an axis of size 1 has stride 0."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    @classmethod
    def of(cls, buffer: Buffer, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Self:
        strides = [stride * (size != 1) for size, stride in zip(shape, strides, strict=True)]
        return cls(buffer, offset, tuple(shape), tuple(strides))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        """The view's axes, from the outermost in memory to the innermost."""
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -(self.strides[axis] or math.inf)))

    @property
    def is_dense(self) -> bool:
        return self.strides == dense_strides(self.shape, self.order)

    def permuted(self, axes: Sequence[int]) -> "View":
        shape, strides = ([each[axis] for axis in axes] for each in (self.shape, self.strides))
        return View.of(self.buffer, self.offset, shape, strides)

    def transposed(self) -> "View":
        """The view with its last two axes swapped."""
        return self.permuted([*range(len(self.shape) - 2), -1, -2])

    def expanded(self, shape: Sequence[int]) -> "View":
        return View.of(self.buffer, self.offset, shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def reshaped(self, shape: Sequence[int]) -> "View":
        """The view in another shape, which may differ only in axes of size 1."""
        strides = iter(stride for size, stride in zip(self.shape, self.strides, strict=True) if size != 1)
        return View.of(self.buffer, self.offset, shape, [next(strides) if size != 1 else 0 for size in shape])

    def narrowed(self, axis: int, start: int, size: int) -> "View":
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return View.of(self.buffer, self.offset + start * self.strides[axis], shape, self.strides)

    def every(self, axis: int, first: int, step: int) -> "View":
        """The view `[first::step]` along `axis`."""
        part = self.narrowed(axis, first, len(range(first, self.shape[axis], step)))
        strides = [stride * step if at == axis else stride for at, stride in enumerate(part.strides)]
        return View.of(self.buffer, part.offset, part.shape, strides)

    def array(self) -> Array:
        assert self.buffer.array is not None
        strides = [stride * self.buffer.dtype.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(self.buffer.array[self.offset :], self.shape, strides)


def dense_strides(shape: Sequence[int], order: Sequence[int]) -> Shape:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step * (shape[axis] != 1), step * shape[axis]
    return tuple(strides)


class Kind(enum.IntEnum):
    """The kinds of instruction. interpreter.py defines what each does."""

    END = 0
    MAP = enum.auto()
    COPY = enum.auto()
    PRODUCT = enum.auto()
    PATCH_PRODUCT = enum.auto()
    BFLOAT16_PRODUCT = enum.auto()
    REDUCE = enum.auto()
    ARGMAX = enum.auto()
    CUMSUM = enum.auto()
    GATHER = enum.auto()
    SCATTER = enum.auto()
    UNIFORM = enum.auto()
    CALL = enum.auto()
    REQUIRE_FINITE = enum.auto()
    IF = enum.auto()
    END_IF = enum.auto()


class Instruction(NamedTuple):
    kind: Kind
    out: View | None
    inputs: tuple[View, ...] = ()
    option: Any = None  # such as the name of a map's formula


def merged_axes(views: Sequence[View]) -> list[tuple[int, Shape]]:
    """The fewest loops that visit views of one shape, outermost first: each one's count and strides."""
    loops: list[tuple[int, Shape]] = []
    for axis in views[0].order:
        count, strides = views[0].shape[axis], tuple(view.strides[axis] for view in views)
        if loops and loops[-1][1] == tuple(stride * count for stride in strides):
            loops[-1] = loops[-1][0] * count, strides
        elif count != 1:
            loops.append((count, strides))
    return loops
