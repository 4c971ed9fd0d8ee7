"""Turns a config's plain values into the arguments of a user's or a library's code.

`prepared` runs once: it imports what the values name, and reads the receiver's annotations. `built` then
turns the result into new objects for each call, in any process.

Wherever an annotation asks for one, at any depth, a list becomes a tuple, a named tuple or an array of the
annotated dtype, and text becomes a Path. A value stays as it is if a union also allows its own type, as
`str | Path` does.
"""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import itertools
import os
import pkgutil
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
from pydantic import PydanticUserError

from rlrun.config.parsing import parse
from rlrun.errors import UserError
from rlrun.importing import search_working_directory
from rlrun.redaction import texts_in

T = TypeVar("T")

TARGET = "_target_"
# For annotations whose names are imported only under TYPE_CHECKING.
USUAL_NAMES = vars(typing) | {"np": np, "numpy": np, "npt": npt, "NDArray": npt.NDArray, "Path": Path}


@dataclass(frozen=True)
class Call:
    """A function call that a config asks for.

    `place` is its dotted key, and `written` is its config value.
    """

    place: str
    written: Any
    func: Callable[..., Any]
    args: list[Any]
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __call__(self, *first: Any) -> Any:
        return self.func(*first, *built(self.args), **built(self.keywords))

    def __repr__(self) -> str:
        return repr(self.written)


def has_target(value: Any) -> bool:
    """Whether a nested config value has a `_target_` key anywhere, even as the end of a dotted key."""
    return any(place.rpartition(".")[2] == TARGET for place in texts_in(value))


def prepared(values: Mapping[str, Any], place: str, *receivers: Any) -> dict[str, Any]:
    """Turns config values into keyword arguments, with a `Call` for each object that must be built.

    A `_target_` becomes a `Call`, as does a value that is annotated as a tuple, an array or a path. Each of
    `receivers` is assumed to pass the arguments that it does not name on to the next.
    """
    hints = _annotations(receivers) if values else {}
    return {name: _prepared(value, hints.get(name), f"{place}.{name}") for name, value in values.items()}


def built(value: Any) -> Any:
    """Runs each `Call` in the result of `prepared`.

    Lists and dicts are copied, since code may change them.
    """
    if isinstance(value, dict):
        return {key: built(item) for key, item in value.items()}
    if isinstance(value, list):
        return [built(item) for item in value]
    if not isinstance(value, Call):
        return value
    try:
        return value()
    except UserError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise UserError(f"{value.place}={value} cannot be built: {reason}.") from None


def parse_own(schema: type[T], values: Mapping[str, Any], place: str) -> T:
    """Builds a dataclass that may be a user's, and so may hold arrays and other objects."""
    is_ours = schema.__module__.startswith("rlrun.")
    try:
        return parse(schema, values if is_ours else built(prepared(values, place, schema)), f"{place}.")
    except PydanticUserError as error:
        if error.code != "class-not-fully-defined":
            raise
        raise UserError(
            f"{place}: an annotation of {schema.__name__} names a type that its module does not import. "
            "Import the type in that module, outside any `if TYPE_CHECKING` block."
        ) from None


def call_of(entry: Mapping[str, Any], place: str, function: Callable[..., Any], given: int = 0) -> Call:
    """The `Call` for a config entry whose `_target_` is `function`.

    Whoever makes the call supplies the first `given` arguments.
    """
    keywords = {key: value for key, value in entry.items() if key not in (TARGET, "_args_", "_partial_")}
    if not isinstance(listed := entry.get("_args_", []), list | tuple):
        raise UserError(f"{place}._args_={listed}: should be a list, written in brackets.")
    hints: Iterable[Any] = ()
    with contextlib.suppress(TypeError, ValueError):  # native code may have no signature
        hints = map(_annotations([function]).get, list(inspect.signature(function).parameters)[given:])
    args = _items(listed, hints, f"{place}._args_")
    return Call(place, entry, function, args, prepared(keywords, place, function))


def imported(path: str, setting: str, form: str) -> Callable[..., Any]:
    """Imports the function or class at `path`.

    An error names the `setting`, and the `form` to write it in.
    """
    module, _, name = path.rpartition(":" if ":" in path else ".")
    search_working_directory()
    try:
        try:
            owner = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if "is not a package" not in str(error) or error.name != module:
                raise
            owner = pkgutil.resolve_name(module)  # a class, as in module.Class.from_file
        found: Any = functools.reduce(getattr, name.split("."), owner)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"{setting} cannot be imported ({error}). Write it as {form}, "
            "with the module installed or in the current folder."
        ) from None
    if not callable(found):
        raise UserError(f"{setting} is a {type(found).__name__}, and should be a function or a class.")
    return found


def _prepared(value: Any, hint: Any, place: str) -> Any:
    if isinstance(value, Mapping) and TARGET in value:
        if not isinstance(path := value[TARGET], str):
            raise UserError(f"{place}.{TARGET}={path} names no class. Write it as module.Class.")
        call = call_of(value, place, imported(path, f"{place}.{TARGET}={path}", "module.Class"))
        if value.get("_partial_"):
            return dataclasses.replace(call, func=functools.partial, args=[call.func, *call.args])
        return call
    kind, parts = _type_for(value, hint)
    if isinstance(value, Mapping):
        if dataclasses.is_dataclass(kind):
            return prepared(value, place, kind)
        each = parts[1] if len(parts) == 2 else None
        return {key: _prepared(item, each, f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, str) and issubclass(kind, os.PathLike):
        return Call(place, value, kind if issubclass(kind, PurePath) else Path, [value])
    if not isinstance(value, list | tuple):
        return value
    if issubclass(kind, np.ndarray):
        scalar = next(iter(typing.get_args(parts[1])), None) if len(parts) == 2 else None
        return Call(place, value, _array, [_items(value, (), place), typing.get_origin(scalar) or scalar])
    is_tuple = issubclass(kind, tuple)
    items = _items(value, parts if is_tuple and ... not in parts else parts[:1] * len(value), place)
    if is_tuple or isinstance(value, tuple):
        return Call(place, value, getattr(kind, "_make", tuple), [items])  # a named tuple has _make
    return items


def _items(values: Iterable[Any], hints: Iterable[Any], place: str) -> list[Any]:
    pairs = zip(values, itertools.chain(hints, itertools.repeat(None)), strict=False)
    return [_prepared(value, hint, f"{place}.{index}") for index, (value, hint) in enumerate(pairs)]


def _array(items: list[Any], scalar: Any) -> npt.NDArray[Any]:
    """Builds an array. `scalar` is the dtype that the annotation names, if any."""
    array = np.array(items)
    if not (isinstance(scalar, type) and issubclass(scalar, np.number | np.bool_)):
        return array
    if array.dtype.kind not in "biuf":
        raise ValueError("it should hold only numbers")
    if scalar not in np.sctypeDict.values():  # a family, such as np.floating
        scalar = next((each for each in (np.int64, np.float64) if issubclass(each, scalar)), array.dtype.type)
        return array if np.issubdtype(array.dtype, np.floating) else array.astype(scalar)
    with np.errstate(invalid="ignore"):
        cast = array.astype(scalar)
    if cast.dtype.kind in "biu" and (cast != array).any():
        raise ValueError(f"its numbers do not fit the annotation's {cast.dtype}")
    return cast


def _type_for(value: Any, hint: Any) -> tuple[type, tuple[Any, ...]]:
    """The class that `hint` asks for, and its parameters. In a union, one that fits `value` wins."""
    members = _members(hint)
    for kind, parts in members:
        with contextlib.suppress(TypeError):  # some classes do not support isinstance
            if kind is Any or (kind is str if isinstance(value, str) else isinstance(value, kind)):
                return kind, parts
    for kind, parts in members:
        if isinstance(value, Mapping):
            if dataclasses.is_dataclass(kind):
                return kind, parts
        elif issubclass(kind, os.PathLike if isinstance(value, str) else (tuple, np.ndarray)):
            return kind, parts
    return object, ()


def _members(hint: Any) -> list[tuple[type, tuple[Any, ...]]]:
    """Lists the classes in a union annotation, each with its type parameters."""
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if type(origin).__name__ == "TypeAliasType":  # from a `type` statement
        return _members(origin.__value__[parts] if parts else origin.__value__)
    if origin in (typing.Union, types.UnionType):
        return [member for part in parts for member in _members(part)]
    return [(origin, parts)] if isinstance(origin, type) else []


def _annotations(receivers: Iterable[Any]) -> dict[str, Any]:
    """The receivers' type annotations, by argument name.

    A class that takes **kwargs is assumed to pass them on to its bases.
    """
    hints: dict[str, Any] = {}
    for function in itertools.chain.from_iterable(map(_functions_of, receivers)):
        try:
            parameters = inspect.signature(function).parameters.values()
        except (NameError, TypeError, ValueError):
            break
        names = USUAL_NAMES | getattr(inspect.unwrap(function), "__globals__", {})
        for parameter in parameters:
            if parameter.annotation is not parameter.empty and parameter.name not in hints:
                one = types.SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
                with contextlib.suppress(Exception):  # an annotation may be any text
                    hints |= typing.get_type_hints(one, names, {})
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return hints


def _functions_of(receiver: Any) -> list[Any]:
    if isinstance(receiver, functools.partial):
        return _functions_of(receiver.func)
    if isinstance(receiver, type):
        return [vars(base)["__init__"] for base in receiver.__mro__ if "__init__" in vars(base)]
    return [receiver]
