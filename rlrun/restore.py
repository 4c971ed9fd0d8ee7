"""Restores an object's attributes from the data that `capture.py` saved."""

import collections
import dataclasses
import functools
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from rlrun.attributes import (
    CODECS,
    attributes_of,
    base_of,
    blank,
    built_in_base,
    codec_name,
    is_module,
    is_tensor,
    named,
)
from rlrun.capture import DATA, KIND, LATER, NO_STATE, NUMBERS, SAME, SECRET, UNREGISTERED, Place, is_marked
from rlrun.errors import UserError
from rlrun.redaction import HIDDEN

_ABSENT: Any = object()


@functools.cache
def _named_tuple(name: str) -> type:
    """Recreates a named tuple class that cannot be imported, such as one defined inside a function."""
    typename, _, fields = name.removesuffix(")").partition("(")
    return collections.namedtuple(typename, fields, rename=True)


class Restore:
    """One pass that restores data, in place where possible, since kernels and optimisers hold references.

    Classes are looked up by their stored names only if `for_user` is set, since the user's code has then
    already been allowed to run.
    """

    def __init__(
        self, owner: object = None, for_user: bool = False, secrets: Mapping[str, str] | None = None
    ) -> None:
        self.owner, self.for_user, self.secrets = owner, for_user, secrets or {}
        self.later: list[tuple[Any, Place]] = []
        self.made: dict[Place, Any] = {(): owner}
        self.filled: dict[int, Any] = {}  # the arrays and containers restored so far, by their ids
        self.place: list[Any] = []

    def attributes(self, state: dict[str, Any], held: dict[str, Any] | None = None) -> None:
        """Restores the owner's attributes. `held` gives the values to fill in, by default the owner's own."""
        own = {name: saved for name, saved in state.items() if name != LATER}
        self._assign(self.owner, own, attributes_of(self.owner) if held is None else held)
        for (value, place), saved in zip(self.later, state.get(LATER, ()), strict=True):  # the list grows
            self.place = list(place)
            self._assign(value, saved, {})

    def _assign(self, owner: Any, state: dict[str, Any], held: dict[str, Any]) -> None:
        values = self._each(state, [held.get(name, _ABSENT) for name in state], state.values())
        for name, value in zip(state, values, strict=True):
            if value is not _ABSENT:
                (setattr if owner is self.owner else object.__setattr__)(owner, name, value)

    def _each(self, keys: Iterable[Any], currents: Iterable[Any], saved: Iterable[Any]) -> list[Any]:
        values, place = [], self.place
        for key, current, each in zip(keys, currents, saved, strict=True):
            if current is _ABSENT and (type(each) in NUMBERS or isinstance(each, np.ndarray | np.generic)):
                values.append(each)
            else:
                place.append(key)
                values.append(self.value(current, each))
                place.pop()
        return values

    def value(self, current: Any, saved: Any) -> Any:
        if self.for_user and is_marked(saved):
            return self._marked(current, saved[KIND], saved[DATA])
        if hasattr(type(current), "load_state_dict") and saved is not None:
            return self._module(current, saved) if is_module(current) else self._loaded(current, saved)
        if isinstance(saved, dict):
            if isinstance(current, np.random.Generator):
                return CODECS["Generator"].from_data(saved, current)
            if isinstance(current, np.ndarray) and current.dtype.names:
                return _fill_records(current, saved)
            return self._fill(self._made(current if isinstance(current, dict) else {}), saved)
        if isinstance(saved, list):
            is_free = isinstance(current, list | set | deque) and id(current) not in self.filled
            return self._fill(self._made(current if is_free else []), saved, current)
        if isinstance(saved, tuple):
            return tuple(self._items(current, saved))
        if isinstance(current, np.ndarray) and isinstance(saved, np.ndarray) and _alike(current, saved):
            # One placeholder array may be shared by several places, as in [np.zeros(3)] * n.
            if not current.flags.writeable or (
                id(current) in self.filled and current.tobytes() != saved.tobytes()
            ):
                return saved
            current[...] = saved
            return self.filled.setdefault(id(current), current)
        return self._tensor(current, saved) if is_tensor(current) and is_tensor(saved) else saved

    def _tensor(self, current: Any, saved: Any) -> Any:
        saved = saved.to(current.device)
        is_taken = id(current) in self.filled and not (_alike(current, saved) and current.equal(saved))
        # A stride of 0 means an expanded tensor.
        if is_taken or not _alike(current, saved) or 0 in current.stride():
            is_learned = current.requires_grad and current.is_leaf and saved.is_floating_point()
            return saved.detach().requires_grad_(is_learned)
        current.detach().copy_(saved)
        return self.filled.setdefault(id(current), current)

    def _loaded(self, current: Any, saved: Any) -> Any:
        current.load_state_dict(saved)
        return self._made(current)

    def _module(self, module: Any, saved: dict[str, Any]) -> Any:
        self._loaded(module, {name: value for name, value in saved.items() if name != UNREGISTERED})
        self.beside_weights(module, saved)
        return module

    def beside_weights(self, module: Any, saved: dict[str, Any]) -> None:
        for name, state in saved.get(UNREGISTERED, ({},))[0].items():
            self.place.append(name)
            self._assign(part := module.get_submodule(name), state, vars(part))
            self.place.pop()

    def _made(self, value: Any) -> Any:
        self.made[tuple(self.place)] = self.filled[id(value)] = value
        return value

    def _items(self, current: Any, saved: Collection[Any]) -> list[Any]:
        currents = list(current) if isinstance(current, list | tuple | deque) else []
        # A list may have grown since it was built. Its modules are reused, but its arrays may have shifted.
        if len(currents) != len(saved) or isinstance(current, deque):
            currents = [_ABSENT if _is_array(each) else each for each in currents[: len(saved)]]
        currents += [_ABSENT] * (len(saved) - len(currents))
        return [None if item is _ABSENT else item for item in self._each(range(len(saved)), currents, saved)]

    def _fill(self, container: Any, saved: Any, current: Any = None) -> Any:
        if not isinstance(container, dict):
            items = self._items(container if current is None else current, saved)
            container.clear()
            (container.update if isinstance(container, set) else container.extend)(items)
            return container
        if isinstance(saved, dict):
            keys = places = list(saved)
            values = list(saved.values())
        else:
            places, values = list(range(len(saved[0]))), saved[1]
            keys = self._each([("key", i) for i in places], [_ABSENT] * len(places), saved[0])
        factory = (isinstance(container, defaultdict) and container.default_factory) or (lambda: _ABSENT)
        currents = [container[key] if key in container else factory() for key in keys]
        items = self._each(places, currents, values)
        container.clear()
        for key, item in zip(keys, items, strict=True):
            if item is not _ABSENT:
                container[key] = item
        return container

    def _marked(self, current: Any, name: str, data: Any) -> Any:
        if name == SAME:
            return self.made.get(data, current)
        if name == NO_STATE:
            is_gone = current is _ABSENT or current is None
            return (is_gone and data and named(data)) or current
        if name == SECRET:
            is_bytes, *pieces = data
            pieces[1::2] = [self.secrets.get(secret, HIDDEN) for secret in pieces[1::2]]
            return "".join(pieces).encode(errors="surrogateescape") if is_bytes else "".join(pieces)
        if name == LATER:
            value, place = blank(self._kind(data, _ABSENT)), (self.place[0], LATER, len(self.later))
            self.later.append((value, place))
            return self.made.setdefault(place, value)
        if name in CODECS:
            now = current if codec_name(current) == name else None
            return self._made(
                CODECS[name].from_data(self.value(None, data) if is_marked(data) else data, now)
            )
        if name == "member":
            return self._kind(data[0], current)(*self.value(_ABSENT, data[1]))
        if name == "ndarray":
            values = np.empty(len(items := self.value(_ABSENT, data[2])), data[0])
            for index, item in enumerate(items):
                values[index] = item
            return values.reshape(data[1])
        return self._compound(current, self._kind(name, current), *data)

    def _kind(self, name: str | None, current: Any) -> Any:
        """The class with this stored name. If it was renamed or moved, the current value's class is used."""
        if name and name.endswith(")"):
            return _named_tuple(name)
        if isinstance(kind := name and named(name), type):
            return kind
        if current is _ABSENT or current is None:
            place = ".".join(map(str, self.place))
            raise UserError(
                f"The saved `{place}` is a {name or 'local class'}, which cannot be imported here."
            )
        return type(current)

    def _compound(self, current: Any, kind: Any, items: Any, attributes: Any, option: Any) -> Any:
        if (base := base_of(kind)) in (tuple, frozenset):
            values, defaults = self._items(current, items), getattr(kind, "_field_defaults", {})
            # A named tuple may have gained fields since it was saved.
            values += [
                defaults[name] for name in getattr(kind, "_fields", ())[len(values) :] if name in defaults
            ]
            return built_in_base(kind).__new__(kind, values)
        held = attributes_of(current) if type(current) is kind else {}
        # A frozen dataclass may be a shared constant, so it is replaced and never changed.
        is_frozen = dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen  # type: ignore[union-attr]
        value = current
        if type(current) is not kind or is_frozen or id(current) in self.filled:
            value = blank(kind)
            if base is deque:
                deque.__init__(value, (), option)
            elif isinstance(value, defaultdict):
                value.default_factory = option and named(option)
        self._made(value)
        if items is not None:
            self._fill(value, items)
        if attributes:
            self._assign(value, attributes, held)
        return value


def _fill_records(records: np.ndarray, saved: dict[str, Any]) -> np.ndarray:
    for name, values in saved.items():
        if isinstance(values, dict):  # a record within a record
            _fill_records(records[name], values)
        else:
            records[name] = values
    return records


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | tuple) or (is_tensor(value) and not value.requires_grad)


def _alike(current: Any, saved: Any) -> bool:
    return current.shape == saved.shape and current.dtype == saved.dtype
