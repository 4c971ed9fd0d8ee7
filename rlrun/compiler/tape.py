"""Gives each intermediate value its memory, and writes instructions as the words that player.py reads.

An instruction is a header of `HEADER` words, and then four for each operand, the result first: its address,
and its strides in bytes along the three loops.
"""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from rlrun.compiler.builder import SHORT
from rlrun.compiler.instructions import DOUBLE, DTYPES, Buffer, Instruction, Kind, Shape, View, merged_axes
from rlrun.compiler.jit import aligned_zeros
from rlrun.compiler.loops import DOT, HEADER, REDUCTIONS
from rlrun.compiler.operations import FORMULAS
from rlrun.compiler.patches import runner_of
from rlrun.compiler.structs import method_words

Loops = list[tuple[int, Shape]]
CODES = {name: code for code, name in enumerate(FORMULAS)}


def allocate(instructions: list[Instruction]) -> None:
    """Gives each intermediate value memory.

    Freed memory is reused latest first, since that is still cached.
    """
    last_use = {view.buffer: at for at, each in enumerate(instructions) for view in _views(each)}
    free: dict[Any, list[Any]] = defaultdict(list)

    def release(at: int, buffers: list[Buffer]) -> None:
        for buffer in dict.fromkeys(buffers):
            if last_use[buffer] == at and not (buffer.is_external or buffer.is_constant):
                free[buffer.room].append(buffer.array)
                last_use[buffer] = -1

    for at, each in enumerate(instructions):
        if each.out and (out := each.out.buffer).array is None:
            if each.kind == Kind.MAP:  # it may write over an input that it reads in step
                apart = {x.buffer for x in each.inputs if x[1:] != each.out[1:]}
                release(at, [x.buffer for x in each.inputs if x.buffer not in apart])
            spare = [] if out.is_constant else free[out.room]
            out.array = spare.pop() if spare else aligned_zeros(out.size, out.dtype)
        release(at, [view.buffer for view in _views(each)])


def _views(instruction: Instruction) -> list[View]:
    return [*filter(None, [instruction.out]), *instruction.inputs]


class Tape:
    def __init__(self, instructions: list[Instruction], threads: int = 1) -> None:
        allocate(instructions)
        self.threads = threads
        self.instructions, self._kept, words, branch = instructions, list[Any](), list[int](), 0
        for each in instructions:
            if each.kind == Kind.END_IF:
                words[branch + 2] = 8 * (len(words) - branch)
            else:
                branch = len(words) if each.kind == Kind.IF else branch
                words += self._words(each)
        self.words = np.array([*words, Kind.END, 0], np.int64)
        self.address = self.words.ctypes.data

    def _words(self, instruction: Instruction) -> list[int]:
        kind, _, inputs, option = instruction
        views, code, extra = _views(instruction), 0, 0
        is_double = views[0].buffer.dtype == DOUBLE
        if kind in (Kind.PATCH_PRODUCT, Kind.BFLOAT16_PRODUCT):
            return _encoded(kind, [], [], self._address_of(runner_of(instruction, self.threads)), 0)
        if kind == Kind.PRODUCT:
            *planes, rows, columns = views[0].shape
            counts = (*(planes or [1]), rows, columns)
            loops = [
                (count, tuple((0, *x.strides)[axis - 3] for x in views)) for axis, count in enumerate(counts)
            ]
            return _encoded(kind, views, loops, int(option), inputs[1].shape[-1])
        if kind in (Kind.REDUCE, Kind.ARGMAX, Kind.CUMSUM):
            length, rank = inputs[0].shape[-1], len(inputs[0].shape) - 1
            along = length, tuple(x.strides[rank] if len(x.shape) > rank else 0 for x in views)
            loops = merged_axes([View(x.buffer, 0, x.shape[:rank], x.strides[:rank]) for x in views])
            if kind == Kind.REDUCE and not option[1]:  # it adds whole rows
                loops = [*loops[:-1], along, *(loops[-1:] or [(1, (0, 0))])]
            else:
                loops.append(along)
            code = 2 * list(REDUCTIONS).index(option[0]) + option[1] if kind == Kind.REDUCE else 0
            return _encoded(kind, views, loops, DOT if len(inputs) > 1 else code, is_double)
        loops = merged_axes(views[:1] if kind == Kind.UNIFORM else views)
        if kind == Kind.MAP:
            code, extra = CODES[option], is_double
        elif kind == Kind.COPY:
            code = len(DTYPES) * DTYPES.index(views[0].buffer.dtype) + DTYPES.index(views[1].buffer.dtype)
            count, strides = loops[-1] if loops else (1, (1, 0))
            if code == 0 and strides in ((1, 0), (1, 1)) and (count >= SHORT or len(loops) < 2):
                kind, code = Kind.MAP, CODES["same"]
            elif len(loops) > 1 and count < min(8, loops[-2][0]):
                loops[-2:] = loops[-1], loops[-2]
        elif kind == Kind.UNIFORM:
            loops, (code, extra) = [(views[0].size, (1, 0))], option
        elif kind in (Kind.GATHER, Kind.SCATTER):
            code, extra = option
        elif kind == Kind.REQUIRE_FINITE:
            self._kept.append(name := np.frombuffer(option.encode() + b"\0", np.uint8))
            code = name.ctypes.data
        elif kind == Kind.CALL:
            code = self._address_of(option)
        return _encoded(kind, views, loops, code, extra)

    def _address_of(self, method: Any) -> int:
        """Where the player finds a struct's method. It is compiled now, so only tapes that use it wait."""
        self._kept += [method, words := np.array(method_words(method), np.int64)]
        return words.ctypes.data


def _encoded(kind: Kind, views: list[View], loops: Loops, code: int, extra: int) -> list[int]:
    """Encodes an instruction as words. A kernel has three loops, so any further ones are unrolled."""
    loops = [(1, (0,) * len(views))] * (3 - len(loops)) + loops
    outer, inner, words = loops[:-3], loops[-3:], []
    for index in itertools.product(*(range(count) for count, _ in outer)):
        words += [kind, 8 * (HEADER + 4 * len(views)), code, extra, *(count for count, _ in inner)]
        for i, view in enumerate(views):
            assert view.buffer.array is not None
            size = view.buffer.dtype.itemsize
            offset = view.offset + sum(at * strides[i] for at, (_, strides) in zip(index, outer, strict=True))
            words += [
                view.buffer.array.ctypes.data + size * offset,
                *(size * strides[i] for _, strides in inner),
            ]
    return words
