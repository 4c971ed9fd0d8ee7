"""Defines each instruction in plain NumPy. The kernels and the rewrites are tested against this."""

import functools
import math

import numpy as np

from rlrun.compiler.instructions import Instruction, Kind, View
from rlrun.compiler.jit import Array
from rlrun.compiler.operations import FORMULAS
from rlrun.compiler.player import OutOfRange, draw_uniform
from rlrun.errors import Diverged


@np.errstate(all="ignore")
def interpret(instructions: list[Instruction]) -> None:
    is_skipping = False
    for kind, out, inputs, option in instructions:
        if kind in (Kind.IF, Kind.END_IF):
            is_skipping = kind == Kind.IF and not inputs[0].array()
        elif is_skipping:
            continue
        elif kind == Kind.REQUIRE_FINITE:
            if not math.isfinite(value := inputs[0].array().item()):
                raise Diverged(f"its {option} is {value}")
        elif out and out.size:
            if out.buffer.array is None:
                out.buffer.array = np.zeros(out.buffer.size, out.buffer.dtype)
            if kind == Kind.SCATTER and option[0]:
                np.add.at(out.buffer.array, _places(out, inputs[1], option[1]), inputs[0].array())
            elif kind == Kind.SCATTER:
                out.buffer.array[_places(out, inputs[1], option[1])] = inputs[0].array()
            else:
                out.array()[...] = _result(Instruction(kind, out, inputs, option), out)


def _result(instruction: Instruction, out: View) -> Array:
    kind, _, inputs, option = instruction
    arrays = [view.array() for view in inputs]
    match kind:
        case Kind.MAP:
            return FORMULAS[option](*arrays)
        case Kind.PRODUCT | Kind.PATCH_PRODUCT | Kind.BFLOAT16_PRODUCT:
            start, a, b, *gate = arrays
            if kind == Kind.BFLOAT16_PRODUCT:
                a, b = np.hstack(_halves(a)), np.vstack(_halves(b))
            product = a @ b if kind == Kind.PRODUCT else np.tensordot(a, b, b.ndim - 1)
            result = np.maximum(start + product, 0 if option else -np.inf)
            return np.where(gate[0] <= 0, 0, result) if gate else result
        case Kind.REDUCE:
            return functools.reduce(FORMULAS[option[0]], np.moveaxis(np.prod(arrays, 0), -1, 0))
        case Kind.ARGMAX:
            return arrays[0].argmax(-1)
        case Kind.CUMSUM:
            return arrays[0].cumsum(-1)
        case Kind.GATHER:
            return np.asarray(inputs[0].buffer.array)[_places(inputs[0], inputs[1], option[1])]
        case Kind.UNIFORM:
            draw_uniform(
                draws := np.empty((1, out.size), np.float32), option[0], int(arrays[0].item()), option[1]
            )
            return draws.reshape(out.shape)
        case Kind.CALL:
            return option()
    return arrays[0]  # a COPY


def _halves(pairs: Array) -> list[Array]:
    """The two numbers that `lanes.paired` put into each entry."""
    bits = pairs.view(np.uint32)
    return [(bits << 16).view(np.float32), (bits >> 16 << 16).view(np.float32)]


def _places(starts: View, offsets: View, unit: int) -> Array:
    """The position in its buffer of each entry that a gather reads, or that a scatter writes."""
    if np.isnan(offsets.array()).any():
        raise OutOfRange()
    steps = (index * stride for index, stride in zip(np.indices(starts.shape), starts.strides, strict=True))
    return starts.offset + sum(steps) + unit * offsets.array().astype(np.int64)
