"""The kernels of maps, reductions and casts: vector loops around the formulas of operations.py.

Every entry goes through the same instructions wherever it lies, so no result depends on the batch's size.
"""

import contextlib
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rlrun.compiler.instructions import DTYPES
from rlrun.compiler.jit import depends_on_source
from rlrun.compiler.lanes import Lanes
from rlrun.compiler.matmul import load_lanes, shuffled, store_lanes
from rlrun.compiler.numba_internals import cgutils
from rlrun.compiler.operations import FORMULAS

# The words that begin an instruction. What its code and its extra word mean depends on its kind.
KIND, BYTES, CODE, EXTRA, PLANES, ROWS, COLUMNS, HEADER = range(8)
REDUCTIONS = {"add": 0.0, "maximum": -math.inf, "minimum": math.inf}  # each formula, and what it starts from
DOT = 2 * len(REDUCTIONS)  # the code of a sum of products

REALS = {"float32": ir.FloatType(), "float64": ir.DoubleType()}
WORD = ir.IntType(64)
FLOATS, DOUBLES = ir.VectorType(ir.FloatType(), 16), ir.VectorType(ir.DoubleType(), 1)


class Words:
    """Writes the code that reads one instruction's words, and its operands as vectors of `kind`."""

    def __init__(self, builder: Any, address: Any, kind: Any = FLOATS) -> None:
        self.builder, self.kind = builder, kind
        self.words = builder.inttoptr(address, WORD.as_pointer())
        self.item_size = 4 if kind == FLOATS else 8

    def word(self, index: int) -> Any:
        return self.builder.load(self.builder.gep(self.words, [WORD(index)]))

    def operand(self, index: int, plane: Any) -> tuple[Any, Any, Any]:
        """An operand's address in `plane`, and its strides down and across."""
        address, *strides = (self.word(HEADER + 4 * index + i) for i in range(4))
        return self.moved(address, plane, strides[0]), strides[1], strides[2]

    def moved(self, address: Any, count: Any, stride: Any) -> Any:
        return self.builder.add(address, self.builder.mul(count, stride))

    def pointer(self, address: Any) -> Any:
        return self.builder.inttoptr(address, self.kind.as_pointer())

    def load(self, address: Any, count: Any, filler: float = 0.0) -> Any:
        return load_lanes(self.builder, self.pointer(address), self.kind([filler] * self.kind.count), count)

    def store(self, address: Any, count: Any, value: Any) -> None:
        store_lanes(self.builder, self.pointer(address), value, count)

    def apply(self, formula: Callable[..., Any], *vectors: Any) -> Any:
        return formula(*(Lanes(self.builder, self.kind, vector) for vector in vectors)).numbers()

    def across(self, columns: Any, body: Callable[[Any, Any], None]) -> None:
        """Calls `body(column, count)` for each vector of a row. `count` is None for a full one."""
        builder, lanes = self.builder, WORD(self.kind.count)
        whole = builder.and_(columns, builder.neg(lanes))
        with cgutils.for_range_slice(builder, WORD(0), whole, lanes) as (column, _):
            body(column, None)
        if self.kind.count > 1:
            with builder.if_then(builder.icmp_signed("<", whole, columns)):
                body(whole, builder.sub(columns, whole))

    @contextlib.contextmanager
    def entries(self) -> Iterator[tuple[Any, Any]]:
        """A plain loop over each row and column."""
        rows, columns = self.word(ROWS), self.word(COLUMNS)
        with cgutils.for_range(self.builder, rows) as row, cgutils.for_range(self.builder, columns) as column:
            yield row.index, column.index

    @contextlib.contextmanager
    def cases(self) -> Iterator[Callable[[int], Any]]:
        """A switch on the instruction's code. Within `case(code)`, that case's code is written."""
        builder, end = self.builder, self.builder.append_basic_block()
        switch = builder.switch(self.word(CODE), end)

        @contextlib.contextmanager
        def case(code: int) -> Iterator[None]:
            switch.add_case(WORD(code), block := builder.append_basic_block())
            builder.position_at_end(block)
            yield
            builder.branch(end)

        yield case
        builder.position_at_end(end)


def _arity(formula: Callable[..., Any]) -> int:
    return len(inspect.signature(formula).parameters)


def _map_floats(at: Words, plane: Any) -> None:
    """Writes the loops of a float32 map.

    Along a row, an input is either contiguous or one number, which is then spread over a spare vector.
    """
    builder, rows, columns = at.builder, at.word(ROWS), at.word(COLUMNS)
    spares = [cgutils.alloca_once(builder, at.kind) for _ in range(max(map(_arity, FORMULAS.values())))]

    def write_row(formula: Callable[..., Any], operands: list[Any], row: Any) -> None:
        out, inputs = at.moved(operands[0][0], row, operands[0][1]), []
        for (address, down, across), spare in zip(operands[1:], spares, strict=False):
            address, is_one = at.moved(address, row, down), builder.icmp_signed("==", across, WORD(0))
            first = builder.load(builder.inttoptr(address, at.kind.element.as_pointer()))
            first = builder.insert_element(at.kind(None), first, WORD(0))
            builder.store(shuffled(builder, first, first, [0] * at.kind.count), spare)
            inputs.append((builder.select(is_one, builder.ptrtoint(spare, WORD), address), across))

        def write_vector(column: Any, count: Any) -> None:
            vectors = [at.load(at.moved(address, column, across), count) for address, across in inputs]
            at.store(at.moved(out, column, WORD(at.item_size)), count, at.apply(formula, *vectors))

        at.across(columns, write_vector)

    with at.cases() as case:
        for code, formula in enumerate(FORMULAS.values()):
            with case(code):
                operands = [at.operand(i, plane) for i in range(1 + _arity(formula))]
                with cgutils.for_range(builder, rows) as row:
                    write_row(formula, operands, row.index)


def _map_doubles(at: Words, plane: Any) -> None:
    """Writes the loop of a float64 map.

    Most are on single numbers, so one plain loop serves every formula.
    """
    with at.entries() as (row, column):

        def place(index: int) -> Any:
            address, down, across = at.operand(index, plane)
            return at.moved(at.moved(address, row, down), column, across)

        out = place(0)
        with at.cases() as case:
            for code, formula in enumerate(FORMULAS.values()):
                with case(code):
                    numbers = [at.load(place(1 + i), None) for i in range(_arity(formula))]
                    at.store(out, None, at.apply(formula, *numbers))


def _reduce(at: Words, plane: Any) -> None:
    builder, rows, columns, step = at.builder, at.word(ROWS), at.word(COLUMNS), WORD(at.item_size)
    out, out_down, _ = at.operand(0, plane)
    total, lanes = cgutils.alloca_once(builder, at.kind), at.kind.count

    def write_case(formula: Callable[..., Any], start: float, along_rows: bool, inputs: int = 1) -> None:
        sources = [at.operand(1 + i, plane) for i in range(inputs)]

        def take_in(row: Any, column: Any, count: Any) -> None:
            places = [at.moved(at.moved(source, row, down), column, step) for source, down, _ in sources]
            vectors = [at.load(place, count, start) for place in places]
            builder.store(
                at.apply(formula if inputs == 1 else _add_product, builder.load(total), *vectors), total
            )

        def down_columns(column: Any, count: Any) -> None:
            builder.store(at.kind([start] * lanes), total)
            with cgutils.for_range(builder, rows) as row:
                take_in(row.index, column, count)
            at.store(at.moved(out, column, step), count, builder.load(total))

        if not along_rows:
            return at.across(columns, down_columns)
        with cgutils.for_range(builder, rows) as row:
            builder.store(at.kind([start] * lanes), total)
            at.across(columns, lambda column, count: take_in(row.index, column, count))
            vector = builder.load(total)
            for half in (lanes >> shift for shift in range(1, lanes.bit_length())):
                vector = at.apply(
                    formula, vector, shuffled(builder, vector, vector, [i ^ half for i in range(lanes)])
                )
            place = builder.inttoptr(at.moved(out, row.index, out_down), at.kind.element.as_pointer())
            builder.store(builder.extract_element(vector, WORD(0)), place)
        return None

    with at.cases() as case:
        for code, (name, start) in enumerate(REDUCTIONS.items()):
            for along_rows in False, True:
                with case(2 * code + along_rows):
                    write_case(FORMULAS[name], start, along_rows)
        with case(DOT):
            write_case(FORMULAS["add"], 0.0, True, inputs=2)


def _add_product(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return a.intrinsic("fmuladd", b, total)


def _convert(at: Words, plane: Any) -> None:
    """Writes the loops of a copy from one dtype to another. A bool is a byte of 0 or 1."""
    builder, kinds = at.builder, [REALS.get(dtype.name) or ir.IntType(8 * dtype.itemsize) for dtype in DTYPES]
    places = at.operand(0, plane), at.operand(1, plane)
    with at.cases() as case:
        for code, (out, source) in enumerate(itertools.product(kinds, kinds)):
            with case(code), at.entries() as (row, column):
                target, origin = (
                    at.moved(at.moved(each, row, down), column, across) for each, down, across in places
                )
                value = builder.load(builder.inttoptr(origin, source.as_pointer()))
                builder.store(_cast(builder, value, out), builder.inttoptr(target, out.as_pointer()))


def _cast(builder: Any, value: Any, kind: Any) -> Any:
    if value.type == kind:
        return value
    if isinstance(value.type, ir.IntType):
        value = (builder.zext if value.type.width == 8 else builder.sext)(value, WORD)
        return builder.trunc(value, kind) if isinstance(kind, ir.IntType) else builder.sitofp(value, kind)
    if isinstance(kind, ir.IntType):
        return builder.trunc(builder.fptosi(value, WORD), kind)
    return (builder.fpext if kind == ir.DoubleType() else builder.fptrunc)(value, kind)


def _kernel(for_floats: Callable[[Words, Any], None], for_doubles: Any = None) -> Any:
    """Builds `kernel(address, plane)`, which runs one plane of the instruction at that address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        floats, doubles = (Words(builder, args[0], kind) for kind in (FLOATS, DOUBLES))
        if for_doubles is None:
            for_floats(floats, args[1])
            return
        with builder.if_else(builder.icmp_signed("==", floats.word(EXTRA), WORD(0))) as (single, double):
            with single:
                for_floats(floats, args[1])
            with double:
                for_doubles(doubles, args[1])

    def kernel(_: Any, address: Any, plane: Any) -> Any:
        return types.void(types.int64, types.int64), generate

    return depends_on_source(intrinsic(kernel))


run_map, run_reduction = _kernel(_map_floats, _map_doubles), _kernel(_reduce, _reduce)
run_conversion = _kernel(_convert)
