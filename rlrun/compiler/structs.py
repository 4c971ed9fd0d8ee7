"""Objects that Python and kernels share, so that compiled code can be written as ordinary classes.

The annotations in a `Struct`'s class body lay out its shared memory. A kernel sees just those attributes:

- ints and floats, which either side may set; bools; and a setting's strings. None reads as 0;
- arrays, other structs, lists of structs, and frozen dataclasses such as settings;
- its `@method`s, and other structs' methods and Python functions that it holds as `Callable`s.

A kernel calls a method by its address, and does not take in its code. So each method is compiled once, for
whoever calls it: one loop serves every agent and game.
"""

import dataclasses
import functools
import inspect
import types as python_types
import typing
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, TypeVar, cast

import numpy as np
from numba import typeof, types

from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.live import RECORDER
from rlrun.compiler.struct_types import FunctionType, ListType, MethodType, StructType, WordType, code

F = TypeVar("F", bound=Callable[..., Any])

# A method's annotations fix its signature, so its arrays say what they hold.
Vector = Annotated[Array, types.float32[::1]]
Matrix = Annotated[Array, types.float32[:, ::1]]
Doubles = Annotated[Array, types.float64[::1]]
Indices = Annotated[Array, types.int64[::1]]
Flags = Annotated[Array, types.boolean[::1]]
Masks = Annotated[Array, types.boolean[:, ::1]]

_NUMBERS: dict[Any, Any] = {bool: types.boolean, int: types.int64, float: types.float64}


class Method:
    """A kernel whose first argument is a struct. Pass `compiled` to use a specialised form of `function`."""

    def __init__(self, function: Any, compiled: Any = None) -> None:
        self.function, self.compiled = function, compiled or kernel(function)
        self.__name__ = function.__name__  # by which a bound method is pickled

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        return self if owner is None else python_types.MethodType(self, owner)

    def __call__(self, owner: "Struct", *args: Any) -> Any:
        owner._numba_type_  # noqa: B018  # Numba asks for this too, but would swallow a failure to compile
        return self.compiled(owner, *args)

    @functools.cached_property
    def kind(self) -> MethodType:
        hints = typing.get_type_hints(self.function, include_extras=True)
        arguments = self.function.__code__.co_varnames[1 : self.function.__code__.co_argcount]
        return MethodType(tuple(_type_of(hints[name]) for name in ("return", *arguments)))

    def address(self, owner: StructType) -> int:
        result, *arguments = self.kind.parts
        if (owner, *arguments) not in self.compiled.overloads:
            self.compiled.compile((owner, *arguments))
        built = self.compiled.overloads[owner, *arguments]
        if built.signature.return_type != result:
            raise TypeError(f"{self.function.__name__} returns {built.signature.return_type}, not {result}.")
        return built.library.get_pointer_to_function(built.fndesc.llvm_func_name)


def method(function: F) -> F:
    return cast(F, Method(function))


class HeldField:
    """A field that Python keeps, and reads as any attribute. Kernels follow a pointer to it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __set__(self, owner: "Struct", value: Any) -> None:
        vars(owner)[self.name] = value
        if "_numba_type_" in vars(owner):
            if _type_of(owner._fields[self.name], value) != owner._numba_type_.parts[self.name]:
                raise TypeError(f"Kernels already take `{self.name}` for another type.")
            owner._point_at(self.name)


class NumberField:
    """A field that is kept in the shared memory alone. A tape reads and writes it there, at each replay."""

    def __init__(self, index: int, kind: type) -> None:
        self.index, self.kind = index, kind

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return self
        if (recorder := RECORDER.get()) is not None:
            return recorder.number(self.array(owner))
        return self.kind((owner._floats if self.kind is float else owner._words)[self.index])

    def __set__(self, owner: "Struct", value: Any) -> None:
        if (recorder := RECORDER.get()) is not None:
            recorder.shared(self.array(owner)).fill_(value)
        else:
            (owner._floats if self.kind is float else owner._words)[self.index] = self.kind(value or 0)

    def array(self, owner: "Struct") -> Array:
        """The field's shared memory, as an array with no axes."""
        return np.asarray(owner._floats if self.kind is float else owner._words)[self.index, ...]


class Struct:
    __slots__ = ("__dict__", "_address", "_floats", "_targets", "_words")
    _fields: ClassVar[dict[str, Any]] = {}  # each one's annotation, or its Method
    _address: int  # of the shared memory, which `_words` and `_floats` are views of
    _words: Any
    _floats: Any
    _targets: dict[str, Any]  # what its pointers lead to, kept alive

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = inspect.get_annotations(cls, eval_str=True)
        own = {name: hint for name, hint in own.items() if typing.get_origin(hint) is not ClassVar}
        own |= {name: value for name, value in vars(cls).items() if isinstance(value, Method)}
        inherited = [getattr(base, "_fields", {}) for base in cls.__bases__]
        cls._fields = {name: hint for fields in (*inherited, own) for name, hint in fields.items()}
        for index, (name, hint) in enumerate(cls._fields.items()):
            if not isinstance(hint, Method):
                setattr(
                    cls, name, NumberField(index, _bare(hint)) if _bare(hint) in _NUMBERS else HeldField(name)
                )

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self, memory = super().__new__(cls), np.zeros(len(cls._fields), np.int64)
        self._words, self._floats = memory.data, memory.view(np.float64).data
        self._address, self._targets = memory.ctypes.data, {}
        return self

    def __init__(self, *args: Any, **fields: Any) -> None:
        super().__init__(*args)  # for any other class that it derives from
        if unknown := fields.keys() - self._fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}.")
        self.__setstate__(fields)

    def shared(self, name: str) -> Array:
        """The memory of a field that is a number, as an array with no axes."""
        return getattr(type(self), name).array(self)

    def __getstate__(self) -> dict[str, Any]:
        """The fields' values, without the shared memory, so that a copy gets memory of its own."""
        numbers = [name for name in self._fields if isinstance(getattr(type(self), name), NumberField)]
        held = {name: value for name, value in vars(self).items() if name != "_numba_type_"}
        return held | {name: getattr(self, name) for name in numbers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    @functools.cached_property
    def _numba_type_(self) -> StructType:
        """The struct's Numba type. Its first use compiles the struct's methods, and those of its parts."""
        kind = StructType({name: _type_of(hint, getattr(self, name)) for name, hint in self._fields.items()})
        for index, (name, hint) in enumerate(self._fields.items()):
            if isinstance(hint, Method):
                self._words[index] = self._kept(name, [hint.address(kind), self._address])
            elif isinstance(getattr(type(self), name), HeldField):
                self._point_at(name)
        return kind

    def _point_at(self, name: str) -> None:
        value, word = getattr(self, name), 0
        if isinstance(value, str):
            word = code(value)
        elif isinstance(value, np.ndarray):
            word = self._kept(name, [value.ctypes.data, *value.shape, *value.strides])
        elif isinstance(value, list):
            word = self._kept(name, [len(value), *map(_pointer, value)])
        elif _is_method(value):
            word = self._kept(name, method_words(value))
        elif callable(value) and not isinstance(value, Struct):
            word = self._kept(name, [id(value)])
        elif value is not None:
            self._targets[name] = value if isinstance(value, Struct) else _mirror(value)
            word = _pointer(self._targets[name])
        self._words[list(self._fields).index(name)] = word

    def _kept(self, name: str, words: list[int]) -> int:
        self._targets[name] = np.array(words, np.int64)
        return self._targets[name].ctypes.data


def _pointer(struct: Struct) -> int:
    struct._numba_type_  # noqa: B018  # its own pointers are written by now
    return struct._address


def method_words(bound: Any) -> list[int]:
    """The two words that a kernel calls a struct's method by: the code's address, and the struct's."""
    return [bound.__func__.address(bound.__self__._numba_type_), _pointer(bound.__self__)]


def _is_method(value: Any) -> bool:
    return isinstance(getattr(value, "__func__", None), Method)


def _mirror(settings: Any) -> Struct:
    """Copies a frozen dataclass into a struct that kernels can read."""
    kind = _mirror_class(cast(Any, type(settings)))
    return kind(**{name: getattr(settings, name) for name in kind._fields})


@functools.cache
def _mirror_class(kind: Any) -> type[Struct]:
    hints = typing.get_type_hints(kind)
    # A tuple of any length, such as a network's widths, is no concern of a kernel's.
    names = [
        field.name for field in dataclasses.fields(kind) if ... not in typing.get_args(hints[field.name])
    ]
    fields = {name: hints[name] for name in names}
    return type(kind.__name__, (Struct,), {"__annotations__": fields})


def _bare(hint: Any) -> Any:
    """The annotation without its `| None`."""
    is_union = typing.get_origin(hint) in (typing.Union, python_types.UnionType)
    return typing.get_args(hint)[0] if is_union else hint


def _type_of(hint: Any, value: Any = None) -> Any:
    """Numba's type for an annotation. Where the annotation is loose, `value` settles it."""
    bare, origin, arguments = _bare(hint), typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, Method) or _is_method(value):
        return (hint if isinstance(hint, Method) else value.__func__).kind
    if hint is None or hint is type(None):
        return types.none
    if bare in _NUMBERS:
        return _NUMBERS[bare]
    if bare is not hint:
        return types.Optional(_type_of(bare))
    if origin is Annotated:
        if value is not None and typeof(value) != arguments[1]:
            raise TypeError(f"An array of {typeof(value)} is not the {arguments[1]} that is declared.")
        return arguments[1]
    if isinstance(value, np.ndarray):
        return typeof(value)
    if origin is Literal:
        return WordType()
    if origin is list:
        return ListType(_type_of(arguments[0]))
    if origin is tuple:
        return types.BaseTuple.from_types([_type_of(each) for each in arguments])
    if origin is Callable:
        parts = tuple(_type_of(each) for each in (arguments[1], *arguments[0]))
        return MethodType(parts) if arguments[0] else FunctionType(parts)
    if issubclass(hint, tuple):
        fields = typing.get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([_type_of(each) for each in fields], hint)
    if isinstance(value, Struct):
        return value._numba_type_
    declared = hint if issubclass(hint, Struct) else _mirror_class(cast(Any, type(value)) if value else hint)
    return StructType({name: _type_of(each) for name, each in declared._fields.items()})
