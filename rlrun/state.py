"""Saving and restoring whatever an object holds, with no list of it kept by hand."""

import dataclasses
import sys
from collections import deque
from typing import Any, ClassVar

import numpy as np

_NOT_STATE = object()


class Stateful:
    """Saves every attribute that is data: numbers, text, arrays, tensors, NumPy generators, objects with a
    `state_dict`, and lists, tuples, sets, deques and dicts of those. Anything else is left out.
    """

    scratch: ClassVar[tuple[str, ...]] = ()  # attributes that need no saving

    def state_dict(self) -> dict[str, Any]:
        """The state, which may share memory with this object."""
        return capture_attributes(self, self.scratch)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        restore_attributes(self, state)


def capture_attributes(owner: object, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    captured = {name: _capture(value) for name, value in vars(owner).items() if name not in skip}
    return {name: value for name, value in captured.items() if value is not _NOT_STATE}


def restore_attributes(owner: object, state: dict[str, Any]) -> None:
    filled: dict[int, np.ndarray] = {}
    for name, saved in state.items():
        setattr(owner, name, _restore(vars(owner).get(name), saved, filled))


def left_out(owner: Stateful) -> list[str]:
    """Attributes that might change as a run goes on, and yet are not saved."""
    if type(owner).state_dict is not Stateful.state_dict:  # it sees to its own saving
        return []
    unsaved = {
        name: value
        for name, value in vars(owner).items()
        if name not in owner.scratch and _capture(value) is _NOT_STATE
    }
    return [name for name, value in unsaved.items() if not _is_fixed(value)]


def _is_fixed(value: Any) -> bool:
    kind = type(value)
    known = (
        kind.__module__.startswith(("rlrun.", "gymnasium.spaces", "torch")) and kind.__name__ != "Generator"
    )
    return known or callable(value) or dataclasses.is_dataclass(value)


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and "torch" in sys.modules and sys.modules["torch"].is_tensor(value)


def _capture(value: Any) -> Any:
    if hasattr(value, "state_dict") and not isinstance(value, type):
        return value.state_dict()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: _capture(value[name]) for name in value.dtype.names}
    if is_tensor(value):
        return value.detach()
    if value is None or isinstance(value, bool | int | float | str | bytes | np.ndarray | np.generic):
        return value
    if isinstance(value, dict | list | tuple | set | deque):
        items = [_capture(item) for item in (value.values() if isinstance(value, dict) else value)]
        if any(item is _NOT_STATE for item in items):
            return _NOT_STATE
        if isinstance(value, dict):
            return dict(zip(value, items, strict=True))
        return tuple(items) if isinstance(value, tuple) else items
    return _NOT_STATE


def _restore(current: Any, saved: Any, filled: dict[int, np.ndarray]) -> Any:
    """Restores in place wherever it can, since kernels and optimisers hold references to arrays.

    `filled` holds the arrays restored so far, by their ids.
    """
    if hasattr(current, "load_state_dict"):
        current.load_state_dict(saved)
    elif isinstance(current, np.random.Generator):
        current.bit_generator.state = saved
    elif isinstance(current, np.ndarray) and current.dtype.names:
        for name, values in saved.items():
            if isinstance(values, dict):  # a record within a record
                _restore(current[name], values, filled)
            else:
                current[name] = values
    elif isinstance(current, np.ndarray) and isinstance(saved, np.ndarray) and _alike(current, saved):
        if id(current) in filled and current.tobytes() != saved.tobytes():
            return saved  # one placeholder stood in several places, as in [np.zeros(3)] * n
        current[...] = saved
        filled[id(current)] = current
    elif is_tensor(current) and is_tensor(saved) and _alike(current, saved):
        current.detach().copy_(saved)
    elif isinstance(current, dict) and isinstance(saved, dict):
        items = {key: _restore(current.get(key), value, filled) for key, value in saved.items()}
        current.clear()
        current.update(items)
    elif isinstance(current, deque):
        current.clear()
        current.extend(saved)
    elif isinstance(current, set):
        current.clear()
        current.update(saved)
    elif isinstance(current, list | tuple) and isinstance(saved, list | tuple) and len(current) == len(saved):
        return type(saved)(_restore(old, new, filled) for old, new in zip(current, saved, strict=True))
    else:
        return saved
    return current


def _alike(current: Any, saved: Any) -> bool:
    return current.shape == saved.shape and current.dtype == saved.dtype
