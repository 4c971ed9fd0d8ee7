"""Saving and restoring an object's state: what its class declares, or for a user's class, all it holds."""

import dataclasses
import operator
import sys
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from rlrun.errors import UserError

_NOT_STATE = object()


class Misfit(UserError):
    """A stored state lacks an entry, has one too many, or has one of another shape."""

    def __init__(self, problem: str, *path: object) -> None:
        super().__init__(f"its {'.'.join(map(str, path))} {problem}")
        self.problem, self.path = problem, path


class Stateful:
    """Each of these three adds to what the base classes have."""

    # Stored names, which are part of the format, each with the attribute that holds it.
    stored: ClassVar[Mapping[str, str]] = {}
    varying: ClassVar[tuple[str, ...]] = ()  # those of the stored names whose shape changes as a run goes on
    # A user's subclass also saves every other attribute that is data, apart from these.
    scratch: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        """The state, which may share memory with this object."""
        stored, varying, _ = _declared(type(self))
        state = {}
        for name, attribute in stored.items():
            value = operator.attrgetter(attribute)(self)
            state[name] = _stored_form(value) if name not in varying or type(value) is deque else value
        if _is_users(self):
            added = added_attributes(self)
            state |= {_beside(name, stored): value for name, value in _capture_all(added).items()}
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        stored, varying, _ = _declared(type(self))
        wanted = list(stored)
        if stored and _is_users(self):  # a subclass's other attributes may come and go, but not its modules
            added = added_attributes(self)
            wanted += [_beside(name, stored) for name in added if hasattr(added[name], "state_dict")]
        require_names(wanted, [name for name in state if name in wanted or not _is_users(self)])
        for name, attribute in stored.items():
            current, saved = operator.attrgetter(attribute)(self), state[name]
            if name not in varying:
                saved = _inside(name, _restore_strictly, current, saved)
            elif type(current) is deque:
                saved = _restore(current, saved, {})
            if saved is not current:
                setattr(self, attribute, saved)
        restore_attributes(self, {key.removeprefix("own "): state[key] for key in state if key not in stored})


def _declared(kind: type) -> tuple[dict[str, str], set[str], set[str]]:
    classes = [vars(each) for each in reversed(kind.__mro__)]
    ours = [each for each in classes if _is_ours(each.get("__module__", ""))]
    return (
        {name: attribute for each in ours for name, attribute in each.get("stored", {}).items()},
        {name for each in ours for name in each.get("varying", ())},
        {name for each in classes for name in each.get("scratch", ())},
    )


def _is_ours(module: str) -> bool:
    return module.startswith("rlrun.")


def _is_users(owner: object) -> bool:
    return not _is_ours(type(owner).__module__)


def _beside(attribute: str, stored: Mapping[str, str]) -> str:
    return f"own {attribute}" if attribute in stored else attribute


def added_attributes(owner: Stateful) -> dict[str, Any]:
    """Those that are neither declared nor scratch."""
    stored, _, scratch = _declared(type(owner))
    known = scratch | {attribute.partition(".")[0] for attribute in stored.values()}
    return {name: value for name, value in vars(owner).items() if name not in known}


def _stored_form(value: Any) -> Any:
    """A network's weights are NumPy arrays, so that the compiled engine can load them without PyTorch."""
    if is_module(value):
        return {name: to_numpy(weights) for name, weights in value.state_dict().items()}
    return [_stored_form(item) for item in value] if isinstance(value, list) else _capture(value)


def _restore_strictly(current: Any, saved: Any) -> Any:
    if is_module(current):
        require_alike(_stored_form(current), saved)
        current.load_state_dict({name: sys.modules["torch"].tensor(array) for name, array in saved.items()})
    elif hasattr(current, "load_state_dict"):
        if not isinstance(saved, dict):
            raise Misfit(f"is {_described(saved)}, and here it is a section")
        current.load_state_dict(saved)
    elif isinstance(current, list) and isinstance(saved, list) and len(current) == len(saved):
        current[:] = [_inside(i, _restore_strictly, current[i], item) for i, item in enumerate(saved)]
    else:
        require_alike(_capture(current), saved)
        return _restore(current, saved, {})
    return current


def require_names(wanted: Collection[Any], saved: Collection[Any]) -> None:
    for name in [*wanted, *saved]:
        if (name in wanted) != (name in saved):
            raise Misfit("is missing" if name in wanted else "has no place here", name)


def require_alike(wanted: Any, saved: Any) -> None:
    """Raises unless two states have the same entries, of the same shapes."""
    if _described(wanted) != _described(saved):
        raise Misfit(f"is {_described(saved)}, and here it is {_described(wanted)}")
    if isinstance(wanted, dict):
        require_names(wanted, saved)
    for key in wanted if isinstance(wanted, dict) else range(len(wanted)) if type(wanted) is list else ():
        _inside(key, require_alike, wanted[key], saved[key])


def _inside(key: object, action: Any, current: Any, saved: Any) -> Any:
    try:
        return action(current, saved)
    except Misfit as misfit:
        raise Misfit(misfit.problem, key, *misfit.path) from None


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray) or is_tensor(value):
        return f"{tuple(value.shape)} of {value.dtype}"
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return "absent" if value is None else "a section" if isinstance(value, dict) else "a single value"


def capture_attributes(owner: object, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    """Every attribute that is data: numbers, text, arrays, tensors, NumPy generators, objects with a
    `state_dict`, and lists, tuples, sets, deques and dicts of those.
    """
    return _capture_all({name: value for name, value in vars(owner).items() if name not in skip})


def _capture_all(attributes: dict[str, Any]) -> dict[str, Any]:
    captured = {name: _capture(value) for name, value in attributes.items()}
    return {name: value for name, value in captured.items() if value is not _NOT_STATE}


def restore_attributes(owner: object, state: dict[str, Any]) -> None:
    filled: dict[int, np.ndarray] = {}
    for name, saved in state.items():
        setattr(owner, name, _restore(vars(owner).get(name), saved, filled))


def left_out(owner: Stateful) -> list[str]:
    """Attributes that might change as a run goes on, and yet are not saved."""
    if type(owner).state_dict is not Stateful.state_dict:  # it sees to its own saving
        return []
    added = added_attributes(owner).items()
    return [name for name, value in added if _capture(value) is _NOT_STATE and not _is_fixed(value)]


def _is_fixed(value: Any) -> bool:
    kind = type(value)
    known = (
        kind.__module__.startswith(("rlrun.", "gymnasium.spaces", "torch")) and kind.__name__ != "Generator"
    )
    return known or callable(value) or dataclasses.is_dataclass(value)


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and "torch" in sys.modules and sys.modules["torch"].is_tensor(value)


def is_module(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module) and not isinstance(value, Stateful)


def to_numpy(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if is_tensor(values) else values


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
