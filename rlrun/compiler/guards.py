"""Guards the Python state that a tape was recorded from: tests that it is unchanged, and restores it."""

import contextlib
import operator
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from rlrun.attributes import attributes_of
from rlrun.compiler.bytecode import line_of

ABSENT: Any = object()
CONSTANTS = (
    *(type(None), bool, int, float, complex, str, bytes, type(...), slice, range, np.generic, np.dtype),
    *(torch.dtype, torch.device, torch.Size, torch.memory_format, torch.layout, torch.finfo),
    type(NotImplemented),
)
# All that a module's own methods read when it is called, besides its public attributes.
MODULE_STATE = (
    *("_parameters", "_buffers", "_modules"),
    *("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"),
)


class _Checks:
    """A list of checks. Each reader is a C function, so a thousand take a few dozen microseconds."""

    def __init__(self) -> None:
        self.readers: tuple[list[Callable[[], Any]], ...] = ([], [])  # of constants; of other objects
        self.values: tuple[list[Any], ...] = ([], [])
        self.empty: list[Any] = []  # lists and dicts, such as a module's hooks

    def hold(self) -> bool:
        (constants, objects), (values, identities) = self.readers, self.values
        try:
            is_equal = list(map(operator.call, constants)) == values and not any(self.empty)
            return is_equal and all(map(operator.is_, map(operator.call, objects), identities))
        except (LookupError, ValueError, RuntimeError):  # a list is shorter, or a number has become an array
            return False


class Guards:
    def __init__(self) -> None:
        # Whether what is added now is reached only by our own code, or inside our networks.
        self.is_inside = False
        self._checks = _Checks(), _Checks()  # indexed by `is_inside`
        self._checked: set[tuple[Any, bool]] = set()
        self._undo: dict[Any, tuple[Callable[[], Any], Any, Callable[[], Any], str]] = {}

    def hold(self, inside_too: bool = True) -> bool:
        return self._checks[False].hold() and (not inside_too or self._checks[True].hold())

    def changed(self, restore: bool = False) -> str | None:
        """Names a guarded place that has changed, or returns None. With `restore`, undoes every change."""
        places = []
        for read, value, undo, place in self._undo.values():
            with contextlib.suppress(LookupError, ValueError, RuntimeError):
                is_equal = type(now := read()) is type(value) and isinstance(now, CONSTANTS) and now == value
                if is_equal or now is value:
                    continue
            places.append(place)
            if restore:
                undo()
        return next((place for place in places if "line" in place), places[0] if places else None)

    def _add(self, key: Any, read: Callable[[], Any], undo: Callable[[], Any], place: str) -> None:
        if (key, False) in self._checked or (key, self.is_inside) in self._checked:
            return
        self._checked.add((key, self.is_inside))
        checks, value = self._checks[self.is_inside], self._undo[key][1] if key in self._undo else read()
        if isinstance(read, types.MethodWrapperType) and not value:  # the length of an empty container
            checks.empty.append(read.__self__)
        else:
            is_object = value is None or not isinstance(value, CONSTANTS)
            checks.readers[is_object].append(read)
            checks.values[is_object].append(value)
        self._undo[key] = read, value, self._undo[key][2] if key in self._undo else undo, place

    def entry(self, owner: Any, name: Any, place: str) -> None:
        value = owner.get(name, ABSENT)
        undo = partial(owner.pop, name, None) if value is ABSENT else partial(owner.__setitem__, name, value)
        self._add((id(owner), name), partial(owner.get, name, ABSENT), undo, place)

    def attribute(self, owner: Any, name: str, place: str) -> None:
        for kind in (owner if isinstance(owner, type) else type(owner)).__mro__:
            if (kind is owner or name in vars(kind)) and not _is_fixed(kind.__module__):
                read = partial(vars(kind).get, name, ABSENT)
                undo = partial(setattr, kind, name, read())
                undo = partial(delattr, kind, name) if read() is ABSENT else undo
                self._add((id(kind), name), read, undo, place)
        is_slot = isinstance(getattr(type(owner), name, None), types.MemberDescriptorType)
        if is_slot and name in attributes_of(owner):
            undo = partial(setattr, owner, name, getattr(owner, name))
            self._add((id(owner), name), partial(getattr, owner, name, ABSENT), undo, place)
        elif isinstance(getattr(owner, "__dict__", None), dict):
            self.entry(vars(owner), name, place)

    def contents(self, items: Any) -> None:
        if isinstance(items, list | dict | set):
            undo, place = partial(_refill, items, items.copy()), f"the contents of a {type(items).__name__}"
            self._add(id(items), items.__len__, undo, place)
            if isinstance(items, set):
                self._add((id(items), 0), partial(items.issubset, items.copy()), undo, place)
            for key in (
                () if isinstance(items, set) else items if isinstance(items, dict) else range(len(items))
            ):
                self._add((id(items), key), partial(operator.getitem, items, key), undo, place)

    def name_place(self, items: Any, place: str) -> None:
        """Records where a list or a dict is used, for messages."""
        if id(items) in self._undo:
            self._undo[id(items)] = *self._undo[id(items)][:3], place

    def tensor(self, tensor: torch.Tensor) -> None:
        """Guards a tensor's address and gradient state.

        A tape follows its contents, but not a move in memory.
        """
        undo = partial(setattr, tensor, "data", tensor.data)
        self._add((id(tensor), "data"), tensor.data_ptr, undo, "the memory of a tensor")
        for name in ("requires_grad", "grad", "_backward_hooks") if tensor.is_leaf else ():
            undo = partial(setattr, tensor, name, getattr(tensor, name))
            self._add((id(tensor), name), partial(getattr, tensor, name), undo, f"a tensor's `{name}`")

    def torch_object(self, owner: Any) -> list[Any]:
        """Guards the attributes of a module or a distribution, and returns their values."""
        names = [name for name in vars(owner) if not name.startswith("_") or name in MODULE_STATE]
        for name in [*(name for name in names if name not in MODULE_STATE), "forward"]:
            self.entry(vars(owner), name, f"`{name}` of a {type(owner).__name__}")
        return [vars(owner)[name] for name in names]

    def closure(self, function: types.FunctionType) -> list[Any]:
        """Guards a function's closure variables, and returns their values."""
        pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        cells = {name: cell for name, cell in pairs if cell != types.CellType()}
        for name, cell in cells.items():
            if name != "__class__" and not _is_fixed(function.__globals__.get("__name__", "")):
                undo = partial(setattr, cell, "cell_contents", cell.cell_contents)
                place = f"`{name}` ({line_of(function.__code__, function.__code__.co_firstlineno)})"
                self._add(id(cell), partial(getattr, cell, "cell_contents"), undo, place)
        return [cell.cell_contents for cell in cells.values()]


def _is_fixed(module: str) -> bool:
    return module.partition(".")[0] in ("rlrun", "torch", "builtins")


def _refill(items: Any, before: Any) -> None:
    items.clear()
    (items.extend if isinstance(items, list) else items.update)(before)
