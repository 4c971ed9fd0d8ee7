"""Finds what a function's bytecode can read and assign."""

import dis
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import NamedTuple

ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR", "DELETE_ATTR")
GLOBALS = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME")
TYPE_TESTS = ("isinstance", "type", "is_tensor")


class Chain(NamedTuple):
    """A chain of attributes, `root.first.second`.

    With no root, it starts from the result of an expression.
    """

    root: str | None
    names: tuple[str, ...]
    line: int
    is_global: bool = False


class Reads(NamedTuple):
    chains: list[Chain]
    loose: list[Chain]  # the chains that may start from any value that the function holds
    suffixes: list[Chain]  # every ending of a chain, since a property may have given its start
    forbidden: list[tuple[str, int]]  # what it does beyond reading attributes, each with its line
    type_tests: list[tuple[str, int]]


def line_of(code: CodeType, line: int) -> str:
    return f"{Path(code.co_filename).name}, line {line}"


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def _line(instruction: dis.Instruction, code: CodeType) -> int:
    return (instruction.positions and instruction.positions.lineno) or code.co_firstlineno


def chains_in(code: CodeType) -> list[Chain]:
    chains: list[Chain] = []
    is_open = False
    for instruction in dis.get_instructions(code):
        operation, name, line = instruction.opname, instruction.argval, _line(instruction, code)
        is_open &= not (instruction.is_jump_target or operation == "LOAD_SUPER_ATTR")
        is_open &= operation != "COPY" or instruction.arg == 1
        if operation in ATTRIBUTES:
            last = chains.pop() if is_open else Chain(None, (), line)
            chains.append(last._replace(names=(*last.names, name)))
        elif operation in GLOBALS or operation == "LOAD_DEREF" or "LOAD_FAST" in operation:
            chains.append(
                Chain(name[-1] if isinstance(name, tuple) else name, (), line, operation in GLOBALS)
            )
        if operation not in ("EXTENDED_ARG", "COPY"):  # the second begins `owner.name += 1`
            is_open = "LOAD" in operation and operation.partition("LOAD_")[2].startswith(
                ("ATTR", "METHOD", "SUPER", "GLOBAL", "NAME", "DEREF", "FAST")
            )
    return chains


@functools.cache
def reads_of(code: CodeType) -> Reads:
    chains, forbidden, assigned = chains_in(code), [], set[str]()
    tests = [(name, each.line) for each in chains for name in (each.root, *each.names) if name in TYPE_TESTS]
    for before, instruction in itertools.pairwise(dis.get_instructions(code)):
        operation, name, line = instruction.opname, instruction.argval, _line(instruction, code)
        if operation == "IS_OP" and (before.opname, before.argval) != ("LOAD_CONST", None):
            tests.append(("is", line))
        elif operation.startswith(("STORE_FAST", "STORE_DEREF")):
            assigned.update(name if isinstance(name, tuple) else [name])
        elif operation in ("IMPORT_NAME", "MATCH_CLASS") or (operation, name) == ("STORE_ATTR", "data"):
            forbidden.append(({"MATCH_CLASS": "case", "STORE_ATTR": ".data ="}.get(operation, name), line))
    inner = [
        chain for each in list(nested_codes(code))[1:] for chain in chains_in(each) if not chain.is_global
    ]
    loose = [chain for chain in chains if chain.root is None or chain.root in assigned] + inner
    suffixes = [
        Chain(None, chain.names[start:], chain.line)
        for chain in chains + inner
        for start in range(len(chain.names))
    ]
    return Reads(chains, _distinct(loose), _distinct(suffixes), forbidden, tests)


def _distinct(chains: list[Chain]) -> list[Chain]:
    return list({chain.names: chain for chain in reversed(chains) if chain.names}.values())


@functools.cache
def assignments(code: CodeType) -> dict[tuple[str, bool], int]:
    """The line where each attribute or global is assigned, by its name and whether it is a global."""
    return {
        (instruction.argval, instruction.opname == "STORE_GLOBAL"): _line(instruction, each)
        for each in nested_codes(code)
        for instruction in dis.get_instructions(each)
        if instruction.opname in ("STORE_ATTR", "STORE_GLOBAL")
    }
