"""Identifies the functions and callbacks that are passed from Python, which no config describes.

Two are the same if they have the same code and hold equal values, wherever they are in a file.
"""

import contextlib
import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rlrun.attributes import attributes_of, is_tensor, name_of, to_numpy
from rlrun.callbacks import Callback
from rlrun.compiler.fingerprint import code_parts, ingredients

SCALARS = (type(None), bool, int, float, complex, str, bytes)

# Maps a value's digest after a run to its digest before, so that a change made by the run, such as adding to
# a list of results, does not give the value a new identity.
_before_its_runs: dict[str, str] = {}


@contextlib.contextmanager
def identity_of(value: Any) -> Iterator[str]:
    """Yields a short digest that identifies `value`. Wrap it around the run that uses the value."""
    found = _digest(_essence(value))
    identity = _before_its_runs.get(found, found)
    try:
        yield identity
    finally:
        _before_its_runs[_digest(_essence(value))] = identity


def _essence(value: Any) -> Any:
    """The part of a value that identifies it.

    A callback that stores its arguments under their own names is identified by its class and those alone.
    """
    if not isinstance(value, Callback):
        return value
    names = inspect.signature(type(value)).parameters.keys()
    return (type(value), [vars(value)[name] for name in names]) if names <= vars(value).keys() else value


def _digest(root: Any) -> str:
    result, waiting, home = hashlib.sha256(), [root], getattr(root, "__module__", None)
    seen: dict[int, tuple[int, Any]] = {}  # holding each value keeps its id from being used again
    while waiting:
        if type(value := waiting.pop()) in SCALARS:
            result.update(value if type(value) is bytes else ascii(value).encode())
        elif id(value) in seen:
            result.update(f"as {seen[id(value)][0]}".encode())
        else:
            if type(value) is not tuple:
                seen[id(value)] = len(seen), value
            waiting += (parts := _parts(value, home))
            result.update(f"{type(value).__qualname__} of {len(parts)}".encode())
        result.update(b",")
    return result.hexdigest()[:8]


def _parts(value: Any, home: str | None) -> list[Any]:
    """The parts that a value's digest covers.

    Importable code is identified by its name, unless it is a function of the module `home`.
    """
    if type(value) in (tuple, list):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return code_parts(value)
    if isinstance(value, FunctionType | type):
        name = value.__module__ != "__main__" and name_of(value)
        if isinstance(value, FunctionType):
            return [name] if name and value.__module__ != home else ingredients(value, into_objects=True)
        return [name] if name else [value.__name__, value.__bases__, *_members(value)]
    if is_tensor(value):
        return [to_numpy(value.double())]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return [str(value.dtype), value.shape, value.tobytes()]
    if isinstance(value, dict):  # a subclass's __getattr__ may mistake pickle's method names for keys
        return list(value.items())
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # such as an open file, or a lock
        return list(attributes_of(value).items())
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    for name, member in vars(kind).items():
        member = member.fget if isinstance(member, property) else member
        member = member.__func__ if isinstance(member, staticmethod | classmethod) else member
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
            yield name, member
