"""A digest of everything that a kernel is built from.

Numba freezes into machine code each value that a function reads from outside itself, and links in each
function that it calls. So the digest covers the function's bytecode and those values, as they are now in
memory, and the same for every function that it can reach. Nothing else counts.
"""

import dis
import functools
import hashlib
import re
import sys
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rlrun.attributes import attributes_of
from rlrun.compiler.numba_internals import compile_options, is_compiled, overloads_of

# Their code is identified by name alone.
LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy", "scipy"}

# If a value changes while this process runs, code that was compiled with the old one stays, and is linked
# into new callers. So every version that a function has had here is part of their digests.
_versions: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def fingerprint(kernel: Any) -> tuple[str | None, list[Any]]:
    """Returns a kernel's digest, and the functions that it can call at any depth.

    The digest is None if there can be none.
    """
    functions, called, lines, complete = [kernel], [], [], True
    for function in functions:  # the list grows as it is read
        description = _Description(function)
        versions = _versions.setdefault(function, set())
        versions.add(digest(description.text.encode()))
        called += description.callees
        complete &= description.complete
        functions += [callee for callee in dict.fromkeys(description.callees) if callee not in functions]
        lines.append((sorted(versions), [functions.index(callee) for callee in description.callees]))
    return digest(repr(lines).encode()) if complete else None, called


class _Description:
    """Describes one function as `text`, which is the same in every process. Its `callees` are only listed."""

    def __init__(self, function: Any) -> None:
        self.callees: list[Any] = []
        self.complete = True
        self._open: list[int] = []  # the objects that are being described, since one may hold itself
        if is_compiled(function):
            self.text = self.of([compile_options(function), ingredients(function.py_func)])
        else:
            self.text = self.of([ingredients(function), _overloads(function)])

    def of(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if is_compiled(value) or (isinstance(value, FunctionType) and not _in_library(value)):
            self.callees.append(value)
            return "function"
        if isinstance(value, ModuleType):
            self.complete &= _in_library(value)  # there is no telling what is read from one that is handed on
            return value.__name__
        if id(value) in self._open:
            return f"outer {self._open.index(id(value))}"
        self._open.append(id(value))
        parts = ", ".join(map(self.of, _parts(value)))
        self._open.pop()
        return f"{type(value).__qualname__}({parts})"


def _parts(value: Any) -> list[Any]:
    """The values that distinguish `value` from others of its type."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return [repr(value.dtype), value.shape, value.strides, digest(value.tobytes())]
    if isinstance(value, tuple | list):
        return [*getattr(value, "_fields", ()), *value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, CodeType):
        return code_parts(value)
    if isinstance(value, type) and not _in_library(value):
        return [value.__module__, value.__qualname__, value.__bases__, *_attributes(value)]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if hasattr(value, "__wrapped__") and not _in_library(value):  # an intrinsic or a ufunc, for instance
        return [value.__wrapped__, getattr(value, "source_digest", None)]
    if hasattr(value, "__dict__") and not _in_library(type(value)):
        return [type(value), *_attributes(value)]
    return [re.sub(r" at 0x\w+", "", repr(value)), *_overloads(value)]


def code_parts(code: CodeType) -> list[Any]:
    """The parts of a code object that affect what it does, which leaves out its line numbers."""
    names = code.co_name, *code.co_names, *code.co_varnames, *code.co_freevars
    return [code.co_code, code.co_exceptiontable, code.co_consts, code.co_argcount, " ".join(names)]


def _attributes(owner: Any) -> list[tuple[str, Any]]:
    return [
        (name, value)
        for name, value in vars(owner).items()
        if not name.startswith("__") or isinstance(value, FunctionType)
    ]


def _package(value: Any) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (module or "").partition(".")[0]


def _in_library(value: Any) -> bool:
    return _package(value) in LIBRARIES


def _overloads(function: Any) -> list[Any]:
    """What Numba compiles in place of `function`, other than what comes with Numba."""
    found = [overload for overload in overloads_of(function) if not _in_library(overload)]
    if hasattr(function, "source_digest"):  # see `depends_on_source`
        return [function.source_digest, *(each for each in found if _package(each) == _package(function))]
    return found


def ingredients(function: FunctionType, into_objects: bool = False) -> list[Any]:
    """A function's code, and each value that it reads from outside itself.

    With `into_objects`, `args.size` is that one attribute, and not all of `args`.
    """
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    values: list[Any] = [code, function.__defaults__, function.__kwdefaults__]
    for is_global, name, *attributes in _reads(code):
        if is_global:
            value = function.__globals__.get(name)  # None for a builtin
        elif name in cells and cells[name] != CellType():
            value = cells[name].cell_contents
        else:  # a local variable that an inner function shares, or one that has no value yet
            continue
        for attribute in attributes:
            if isinstance(value, ModuleType):  # `rules.GRAVITY` reads one value, and not all of `rules`
                value = getattr(value, attribute, None)
            elif into_objects and not isinstance(value, type) and attribute in attributes_of(value):
                value = attributes_of(value)[attribute]
            else:
                break
        values.append(value)
    return values


@functools.cache
def _reads(code: CodeType) -> list[tuple[Any, ...]]:
    """Lists the outer names that `code` reads, each as (whether it is a global, name, attributes...)."""
    return list(dict.fromkeys(_find_reads(code)))


def _find_reads(code: CodeType) -> Iterator[tuple[Any, ...]]:
    read: tuple[Any, ...] = ()
    for instruction in dis.get_instructions(code):
        operation = instruction.opname
        if read and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            read += (instruction.argval,)
        elif operation != "EXTENDED_ARG":
            if read:
                yield read
            outer = operation in ("LOAD_GLOBAL", "LOAD_DEREF")
            read = (operation == "LOAD_GLOBAL", instruction.argval) if outer else ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _reads(constant)
