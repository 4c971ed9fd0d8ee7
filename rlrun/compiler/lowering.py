"""Keeps track of which view holds each tensor's value, as a function runs.

A tensor that existed before the recording is used in place, so a tape shares the modules' own weights. Any
other is an intermediate value, and may have another memory layout than in PyTorch. Views cost nothing either
way.
"""

import ctypes
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.compiler.builder import Builder
from rlrun.compiler.instructions import DOUBLE, DTYPES, FLOAT, Buffer, Instruction, Kind, View
from rlrun.compiler.live import Unrecordable

NUMPY_TYPES = {getattr(torch, dtype.name): dtype for dtype in DTYPES}


def computed_in(dtype: torch.dtype) -> Any:
    """The dtype that a tape computes `dtype` in: float64 holds integers exactly, and bools are 0 and 1."""
    if dtype not in (torch.float32, torch.bfloat16, torch.bool, torch.float64, torch.int64):
        raise Unrecordable(f"arithmetic in {dtype}")
    return DOUBLE if dtype in (torch.float64, torch.int64) else FLOAT


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class Lowering(Builder):
    def __init__(self, draws: tuple[int, Tensor] | None, bfloat16: bool = False) -> None:
        """Starts an empty tape. `draws` are the seed of any random numbers, and a counter of the replays.

        With `bfloat16`, an intermediate value may have that dtype. The tape holds it in float32.
        """
        super().__init__()
        self.draws, self.bfloat16 = draws, bfloat16
        self.external: dict[int, Buffer] = {}
        self.values: dict[int, tuple[Tensor, View]] = {}  # each intermediate tensor and its value, by memory
        self._branch: int | None = None  # where the open IF stands among the instructions
        self._before_branch: dict[int, bool] = {}  # the values from before that IF: whether each was moved

    def bind(self, tensor: Tensor, value: View) -> None:
        if tensor.numel():
            self.values[_memory(tensor)] = tensor.detach(), value.reshaped(tensor.shape)  # as `t_` finds it

    def view(self, tensor: Tensor) -> View:
        is_rounded = self.bfloat16 and tensor.dtype == torch.bfloat16 and _memory(tensor) in self.values
        if not (
            tensor.is_cpu and tensor.layout == torch.strided and (tensor.dtype in NUMPY_TYPES or is_rounded)
        ):
            raise Unrecordable(f"a tensor of {tensor.dtype} on {tensor.device}")
        geometry = int(tensor.storage_offset()), tensor.shape, tensor.stride()
        if not tensor.numel():
            return self.new(tuple(tensor.shape))
        if _memory(tensor) not in self.values:
            return View.of(self._external(tensor), *geometry)
        base, value = self.values[_memory(tensor)]
        if base.dtype != tensor.dtype:
            raise Unrecordable(f"a view of {base.dtype} as {tensor.dtype}")
        return _part(value, base, tensor) or View.of(self._as_in_torch(base, value).buffer, *geometry)

    def floats(self, tensor: Tensor) -> View:
        """A tensor's view as float32, for the kernels that take no other dtype."""
        view = self.view(tensor)
        if tensor.dtype not in (torch.float32, torch.bool, torch.uint8) and view.buffer.dtype != FLOAT:
            raise Unrecordable(f"this operation on {tensor.dtype}")
        return self.as_type(view, FLOAT)

    def cast(self, tensor: Tensor, dtype: torch.dtype) -> View:
        view, was = self.view(tensor), tensor.dtype
        dtype = torch.float32 if self.bfloat16 and dtype == torch.bfloat16 else dtype
        may_wrap = dtype in (torch.int32, torch.uint8) and was in (torch.int64, torch.int32) and dtype != was
        if dtype not in NUMPY_TYPES or may_wrap:
            raise Unrecordable(f"a cast from {was} to {dtype}")
        if dtype == was or was == torch.bool:
            return view
        if dtype == torch.bool:
            return self.map("ne", view, 0, dtype=DOUBLE if was == torch.float64 else FLOAT)
        if was.is_floating_point and not dtype.is_floating_point:
            return self.map("trunc", view, dtype=computed_in(was))
        return self.as_type(view, FLOAT) if dtype == torch.float32 else view

    def assign(self, tensor: Tensor, value: View) -> None:
        """Records `tensor.copy_(value)`."""
        if not tensor.numel():
            return
        key, value = _memory(tensor), value.expanded(tensor.shape)
        if key in self.values:
            base, old = self.values[key]
            if key in self._before_branch:  # it must have one place, whether the branch is taken or not
                if not self._before_branch[key]:
                    self._give_own_memory(key)
            elif _long_axes(base) == _long_axes(tensor):
                return self.bind(base, value)
            else:
                own = self.new(old.shape, DOUBLE if base.element_size() > 4 else FLOAT)
                self.write(own if _part(own, base, tensor) else (own := _laid_out_as(base, own)), old)
                self.bind(base, own)
        target = self.view(tensor)
        for other, (_, seen) in list(self.values.items()):
            if seen.buffer is target.buffer and other != key:  # such as a clone, which was not copied yet
                self._give_own_memory(other)
        if value != target:
            self.write(
                target, self.copy(value, value.buffer.dtype) if value.buffer is target.buffer else value
            )

    def begin_if(self, condition: Tensor) -> None:
        if self._branch is not None:
            raise Unrecordable("one run_if inside another")
        self.instructions.append(Instruction(Kind.IF, None, (self.as_type(self.view(condition), FLOAT),)))
        self._branch, self._before_branch = len(self.instructions) - 1, dict.fromkeys(self.values, False)
        self._results_before = dict(self.results)

    def end_if(self) -> None:
        self.instructions.append(Instruction(Kind.END_IF, None))
        self._branch, self._before_branch, self.results = None, {}, self._results_before

    def uniform(self, shape: tuple[int, ...]) -> View:
        if self.draws is None:
            raise Unrecordable("a random draw while acting")
        seed, counter = self.draws
        place = sum(each.kind == Kind.UNIFORM for each in self.instructions)
        inputs = [self.as_type(self.view(counter), DOUBLE)]
        return self.emit(Kind.UNIFORM, self.new(shape, FLOAT, range(len(shape))), inputs, (seed, place))

    def _external(self, tensor: Tensor) -> Buffer:
        storage, dtype = tensor.untyped_storage(), NUMPY_TYPES[tensor.dtype]
        if storage.data_ptr() not in self.external:
            memory: Any = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
            memory.owner = tensor.detach()  # so that it lasts as long as the array
            array = np.frombuffer(memory, dtype)
            self.external[storage.data_ptr()] = Buffer(len(array), dtype, array, is_external=True)
        buffer = self.external[storage.data_ptr()]
        if buffer.dtype != dtype or buffer.size * dtype.itemsize != storage.nbytes():
            raise Unrecordable("two tensors that share memory but differ in dtype or size")
        return buffer

    def _as_in_torch(self, base: Tensor, value: View) -> View:
        wanted = _laid_out_as(base, value)
        return value if value[1:] == wanted[1:] else self.emit(Kind.COPY, wanted, [value])

    def _give_own_memory(self, key: int) -> None:
        base, value = self.values[key]
        own = _laid_out_as(base, self.new(value.shape, DOUBLE if base.element_size() > 4 else FLOAT))
        self.write(own, value)
        self.bind(base, own)
        if self._branch is not None and key in self._before_branch:
            self.instructions.insert(self._branch, self.instructions.pop())
            self._branch, self._before_branch[key] = self._branch + 1, True


def _long_axes(tensor: Tensor) -> list[tuple[int, int]]:
    return [(size, stride) for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size != 1]


def _laid_out_as(base: Tensor, value: View) -> View:
    """New memory for `value`, with PyTorch's strides."""
    size = base.untyped_storage().nbytes() // base.element_size()
    return View.of(Buffer(size, value.buffer.dtype), 0, base.shape, base.stride())


def _part(value: View, base: Tensor, tensor: Tensor) -> View | None:
    """The view of `value` that matches `tensor`'s view of `base`. None if one of its axes spans several."""
    steps, offset, left = base.stride(), value.offset, int(tensor.storage_offset())
    axes = sorted((axis for axis, size in enumerate(base.shape) if size > 1), key=lambda axis: -steps[axis])
    reach, strides = {}, []
    for axis in axes:
        reach[axis], left = divmod(left, steps[axis])
        offset += reach[axis] * value.strides[axis]
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        if size == 1 or stride == 0:
            strides.append(0)
            continue
        axis = next(axis for axis in axes if stride >= steps[axis])
        reach[axis] += stride // steps[axis] * (size - 1)
        if stride % steps[axis] or reach[axis] >= base.shape[axis]:
            return None
        strides.append(stride // steps[axis] * value.strides[axis])
    return View.of(value.buffer, offset, tensor.shape, strides)
