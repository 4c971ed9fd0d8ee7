"""Classifies the values that an object's attributes hold, to decide which are state and how to store them."""

import array
import datetime
import decimal
import functools
import importlib
import inspect
import pathlib
import random
import sys
import types
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, NamedTuple

import numpy as np

CONTAINERS = (dict, list, set, deque, tuple, frozenset)

# Objects from these modules are not saved. They are functions, spaces, devices, loggers, open files, locks,
# connections, or rlrun's own objects.
NO_STATE = (
    *("rlrun", "gymnasium.spaces", "torch", "numba", "numpy.dtypes", "re", "typing"),
    *("io", "_io", "codecs", "tempfile", "csv", "_csv", "sqlite3", "socket", "ssl", "subprocess"),
    *("os", "psutil", "http", "smtplib"),
    *("operator", "_operator", "weakref", "multiprocessing.synchronize", "multiprocessing.pool"),
    *("threading", "_thread", "concurrent", "requests", "httpx", "urllib3", "matplotlib"),
    *("logging", "loguru", "tqdm", "rich", "tensorboardX", "wandb", "mlflow"),
)

CONSTANTS: tuple[type, ...] = (
    *(type, types.ModuleType, functools.partial, np.ufunc, datetime.tzinfo),
    *(types.MappingProxyType, type({}.keys()), type({}.values()), type({}.items())),  # views of other values
)


def is_tensor(value: Any) -> bool:
    return hasattr(type(value), "detach") and "torch" in sys.modules and sys.modules["torch"].is_tensor(value)


def is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def unregistered(module: Any) -> dict[str, Any]:
    """A torch module's attributes that its state_dict lacks, such as a running mean that is no buffer."""
    package = type(module).__module__.partition(".")[0]
    known = {*_of_every_module(), *getattr(module, "scratch", ())}
    return {
        name: value
        for name, value in vars(module).items()
        if name not in known and package != "rlrun"
        # A tensor with a grad_fn is derived from others. On PyTorch's own modules, only tensors count.
        if (value.grad_fn is None if is_tensor(value) else package != "torch")
    }


@functools.cache
def _of_every_module() -> set[str]:
    """The attributes of every torch module, and those in which a recurrent layer repeats its weights."""
    return {*vars(sys.modules["torch"].nn.Module()), "_flat_weights", "_flat_weight_refs"}


def to_numpy(values: Any) -> np.ndarray:
    """A tensor as a row-major array. Weights are held transposed, which NumPy undoes six times as slowly."""
    return values.detach().cpu().contiguous().numpy() if is_tensor(values) else values


def holds_no_state(value: Any) -> bool:
    kind: Any = type(value)
    if kind is object or isinstance(value, CONSTANTS):
        return True
    return inspect.isroutine(value) or "__wrapped__" in attributes_of(value) or _is_from_a_library(kind)


@functools.cache
def _is_from_a_library(kind: type) -> bool:
    """Whether a class comes from a module in `NO_STATE`, or subclasses a file, a logger or a space.

    A user's subclass of any other library class does not count.
    """
    bases = [base for base in kind.__mro__ if base.__module__ in ("_io", "logging", "gymnasium.spaces.space")]
    is_listed = f"{kind.__module__}.".startswith(tuple(f"{module}." for module in NO_STATE))
    return bool(bases) or (is_listed and not kind.__module__.startswith("torch.distributions"))


@functools.cache
def base_of(kind: type) -> type | None:
    """The built-in container that a class derives from.

    Returns `object` for a class that keeps all its state in attributes, and None for any other class.
    """
    if base := next((base for base in CONTAINERS if issubclass(kind, base)), None):
        return base
    # A class that is written in C keeps its state where Python cannot see it.
    in_python = all(
        each in (types.SimpleNamespace, Generic) or _is_python(each) for each in kind.__mro__[:-1]
    )
    return object if in_python else None


def _is_python(kind: type) -> bool:
    is_heap_type, is_immutable = kind.__flags__ & 1 << 9, kind.__flags__ & 1 << 8
    return bool(is_heap_type) and not is_immutable and not inspect.isbuiltin(vars(kind).get("__new__"))


def built_in_base(kind: type) -> Any:
    return next(each for each in kind.__mro__ if not _is_python(each) and each is not Generic)


def blank(kind: type) -> Any:
    """Creates an instance without running any of the class's own code."""
    return built_in_base(kind).__new__(kind)


def attributes_of(value: Any) -> dict[str, Any]:
    """An object's attributes, from its `__dict__` and its slots."""
    held = vars(value) if type(value).__dictoffset__ else {}
    slots = _slots(type(value))  # type: ignore[arg-type]
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | held if slots else held


@functools.cache
def _slots(kind: type) -> list[str]:
    return [
        name
        for each in kind.__mro__
        for name, member in vars(each).items()
        if "__slots__" in vars(each) and isinstance(member, types.MemberDescriptorType)
    ]


@functools.cache
def _class_name(kind: type) -> str | None:
    return _name(kind)


def name_of(value: Any) -> str | None:
    """The name by which `named` finds this class or function again, if it has one."""
    return _class_name(value) if isinstance(value, type) else _name(value)


def _name(value: Any) -> str | None:
    name = f"{getattr(value, '__module__', '')}:{getattr(value, '__qualname__', '')}"
    return name if name.partition(":")[0] in sys.modules and named(name) is value else None


def named(name: str) -> Any:
    """The class or function called "module:name", or None if there is none."""
    module, _, path = name.partition(":")
    try:
        return functools.reduce(
            getattr, path.split("."), sys.modules.get(module) or importlib.import_module(module)
        )
    except (ImportError, AttributeError, ValueError):
        return None


class Codec(NamedTuple):
    """A pair of functions that convert one of a library's types to and from plain data."""

    to_data: Callable[[Any], Any]
    from_data: Callable[[Any, Any], Any]  # also gets the attribute's current value, or None


def _generator(state: dict[str, Any], current: Any) -> np.random.Generator:
    current = current or np.random.Generator(getattr(np.random, state["bit_generator"])())
    current.bit_generator.state = state
    return current


def _seeded(new: Callable[[], Any], setter: str) -> Callable[[Any, Any], Any]:
    def from_data(state: Any, current: Any) -> Any:
        getattr(current := current or new(), setter)(state)
        return current

    return from_data


def _bfloat16(saved: Any, current: Any) -> Any:
    if current is None or current.shape != saved.shape:
        return saved.bfloat16()
    current.detach().copy_(saved)
    return current


def _as_text(kind: Any) -> Codec:
    return Codec(kind.isoformat, lambda text, _: kind.fromisoformat(text))


CODECS = {
    "Generator": Codec(lambda rng: rng.bit_generator.state, _generator),
    "RandomState": Codec(lambda rng: rng.get_state(False), _seeded(np.random.RandomState, "set_state")),
    "Random": Codec(lambda rng: rng.getstate(), _seeded(random.Random, "setstate")),
    "TorchGenerator": Codec(
        lambda rng: rng.get_state(), _seeded(lambda: sys.modules["torch"].Generator(), "set_state")
    ),
    "SeedSequence": Codec(lambda seeds: seeds.state, lambda state, _: np.random.SeedSequence(**state)),
    "bfloat16": Codec(lambda tensor: tensor.detach().float(), _bfloat16),
    "MaskedArray": Codec(
        lambda array: (array.data, np.ma.getmaskarray(array)),
        lambda parts, _: np.ma.array(parts[0], mask=parts[1]),
    ),
    "datetime64": Codec(str, lambda text, _: np.datetime64(text)),
    "complex": Codec(lambda number: (number.real, number.imag), lambda parts, _: complex(*parts)),
    "range": Codec(lambda span: (span.start, span.stop, span.step), lambda ends, _: range(*ends)),
    "slice": Codec(lambda span: (span.start, span.stop, span.step), lambda ends, _: slice(*ends)),
    "bytearray": Codec(bytes, lambda data, _: bytearray(data)),
    "array": Codec(lambda items: (items.typecode, items.tobytes()), lambda data, _: array.array(*data)),
    "Decimal": Codec(str, lambda text, _: decimal.Decimal(text)),
    "Path": Codec(str, lambda text, _: pathlib.Path(text)),
    "datetime": _as_text(datetime.datetime),
    "date": _as_text(datetime.date),
    "timedelta": Codec(
        lambda span: (span.days, span.seconds, span.microseconds), lambda parts, _: datetime.timedelta(*parts)
    ),
}
_CODED = (
    *(np.random.Generator, np.random.RandomState, random.Random, complex, range, slice, bytearray),
    *(np.random.SeedSequence, np.ma.MaskedArray, np.datetime64),
    *(array.array, decimal.Decimal, datetime.datetime, datetime.date, datetime.timedelta),
)


def codec_name(value: Any) -> str | None:
    if type(value) in _CODED:
        return type(value).__name__
    if is_tensor(value):
        return "bfloat16" if value.dtype == sys.modules["torch"].bfloat16 else None
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Generator):
        return "TorchGenerator"
    return "Path" if isinstance(value, pathlib.Path) else None
