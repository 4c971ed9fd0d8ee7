"""Turns the attributes of an object into plain data, and puts that back.

Plain data is numbers, text, arrays, tensors, and lists, tuples and dicts of those. Any other value becomes a
dict with the keys KIND and DATA. Nothing is pickled: an object is filled in, attribute by attribute.
"""

import collections
import dataclasses
import enum
import functools
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from rlrun.attributes import (
    CODECS,
    attributes_of,
    base_of,
    blank,
    codec_name,
    holds_no_state,
    is_tensor,
    name_of,
    named,
)
from rlrun.errors import UserError
from rlrun.redaction import with_variables_in_use, without_secrets_in_use

KIND, DATA = "<kind>", "<data>"
SAME = "same"  # as the value at an earlier place, which is its data
NO_STATE = "no state"  # such as a function, whose name is its data if it has one
NUMBERS = frozenset({type(None), bool, int, float, bytes})

Place = tuple[Any, ...]  # the attributes, keys and indices that lead to a value
_ABSENT: Any = object()


class Unsaveable(UserError):
    def __init__(self, owner: object, place: Place, problem: str, way_out: str) -> None:
        super().__init__(
            f"{type(owner).__qualname__} cannot be saved: its `{'.'.join(map(str, place[:8]))}` {problem}. "
            f"{way_out} If it need not survive a resume, add {place[0]!r} to the class's `scratch` tuple."
        )


def is_marked(saved: Any) -> bool:
    return type(saved) is dict and KIND in saved


def is_no_state(saved: Any) -> bool:
    return is_marked(saved) and saved[KIND] == NO_STATE


def _is_plain_key(key: Any) -> bool:
    kind = type(key)
    if kind is tuple:
        return all(map(_is_plain_key, key))
    return kind in NUMBERS or (kind is str and key != KIND) or isinstance(key, np.number | np.bool_)


def plain_form(value: Any) -> Any:
    """For state that one of our own classes declares, whose kind is known when it is put back."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: plain_form(value[name]) for name in value.dtype.names}
    if isinstance(value, dict):
        return {key: plain_form(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | deque):
        return (tuple if isinstance(value, tuple) else list)(map(plain_form, value))
    return value.detach() if is_tensor(value) else value


class Capture:
    """One pass over a user's object. `given` are objects that it is built from, such as its settings."""

    def __init__(self, owner: object, given: Collection[object] = (), exempt: tuple[type, ...] = ()) -> None:
        self.owner, self.given, self.exempt = owner, {id(each) for each in given}, exempt
        self.seen: dict[int, Place] = {id(owner): ()}
        self.place: list[Any] = []
        self.fill_in_only: set[Place] = set()  # where loading cannot build the value, if it is not there
        self.has_factory = False  # a defaultdict builds what it holds

    def attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        try:
            state = dict(zip(attributes, self._each(attributes, attributes.values()), strict=True))
        except RecursionError:
            place = tuple(self.place[:1])
            raise Unsaveable(self.owner, place, "is nested too deeply", "Keep it in a list.") from None
        return {name: saved for name, saved in state.items() if not is_no_state(saved)}

    def _each(self, keys: Iterable[Any], values: Iterable[Any]) -> list[Any]:
        saved, place = [], self.place
        for key, value in zip(keys, values, strict=True):
            kind = type(value)
            # A replay has millions of these.
            if kind in NUMBERS or (
                (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf"
            ):
                saved.append(value)
            else:
                place.append(key)
                saved.append(self._value(value))
                place.pop()
        return saved

    def _value(self, value: Any) -> Any:
        if (kind := type(value)) is tuple:
            return tuple(self._each(range(len(value)), value))
        if kind in (str, np.str_):
            return without_secrets_in_use(str(value))
        if is_tensor(value):
            return value.detach()
        if isinstance(value, np.ndarray):
            return self._array(value)
        if (place := self.seen.get(id(value))) is not None:
            return {KIND: SAME, DATA: place}
        if hasattr(value, "state_dict") and not isinstance(value, type):
            self._remember(value, can_be_built=False)
            return value.state_dict()
        if codec := codec_name(value):
            data = CODECS[codec].to_data(value)
            self._remember(value)
            return {KIND: codec, DATA: self._value(data) if isinstance(data, str) else data}
        if isinstance(value, enum.Enum):
            return {KIND: "member", DATA: (name_of(kind), self._value((value.value,)))}
        base = base_of(kind)  # type: ignore[arg-type]
        is_given = id(value) in self.given or isinstance(value, self.exempt)
        if is_given or (base in (None, object) and holds_no_state(value)):
            return {KIND: NO_STATE, DATA: name_of(value)}
        if base is None:
            way_out = "Keep that in arrays, lists or dicts, or give its class state_dict and load_state_dict."
            raise Unsaveable(self.owner, tuple(self.place), f"is a {kind.__qualname__}", way_out)
        return self._compound(value, base)

    def _remember(self, value: Any, can_be_built: bool = True) -> None:
        self.seen[id(value)] = place = tuple(self.place)
        if not (can_be_built or self.has_factory):
            self.fill_in_only.add(place)

    def _array(self, value: np.ndarray) -> Any:
        if value.dtype.kind in "biuf":  # of a subclass, such as a matrix
            return np.asarray(value)
        if value.dtype.names:
            return plain_form(value)
        return {
            KIND: "ndarray",
            DATA: (value.dtype.str, value.shape, self._value(tuple(value.ravel().tolist()))),
        }

    def _compound(self, value: Any, base: type) -> Any:
        kind, factory = type(value), value.default_factory if isinstance(value, defaultdict) else None
        fields = getattr(kind, "_fields", None) if base is tuple else None
        name = name_of(kind) or (fields and f"{kind.__name__}({' '.join(fields)})")
        if base not in (tuple, frozenset):
            self._remember(value, bool(name) and (factory is None or bool(name_of(factory))))
        had_factory, self.has_factory = self.has_factory, self.has_factory or factory is not None
        items: Any = None
        if base is dict:
            items = self._entries(value)
        elif base is not object:
            items = self._each(range(len(value)), value)
        self.has_factory = had_factory
        if kind is list or (kind is dict and isinstance(items, dict)):
            return items
        held = {} if fields else attributes_of(value)
        attributes = dict(zip(held, self._each(held, held.values()), strict=True)) if held else None
        option = value.maxlen if base is deque else factory and name_of(factory)
        return {KIND: name or "", DATA: (items, attributes, option)}

    def _entries(self, table: dict[Any, Any]) -> dict[Any, Any] | list[list[Any]]:
        """A dict, or else the keys and the values apart."""
        if all(map(_is_plain_key, table)):
            return dict(zip(table, self._each(table, table.values()), strict=True))
        places = range(len(table))
        return [self._each([("key", i) for i in places], table), self._each(places, table.values())]


@functools.cache
def _named_tuple(name: str) -> type:
    """For a class that was made inside a function, or under another name than it is known by."""
    typename, _, fields = name.removesuffix(")").partition("(")
    return collections.namedtuple(typename, fields, rename=True)


class Restore:
    """One pass that puts data back: in place wherever it can, since kernels and optimisers hold references.

    Only `for_user` does it look classes up by their stored names. A user's class has been allowed to run.
    """

    def __init__(self, owner: object = None, for_user: bool = False) -> None:
        self.owner, self.for_user = owner, for_user
        self.made: dict[Place, Any] = {(): owner}
        self.filled: dict[int, Any] = {}  # the arrays and containers restored so far, by their ids
        self.place: list[Any] = []

    def attributes(self, owner: Any, state: dict[str, Any], held: dict[str, Any] | None = None) -> None:
        held = attributes_of(owner) if held is None else held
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
        if hasattr(current, "load_state_dict") and saved is not None:
            current.load_state_dict(saved)
            return self._made(current)
        if isinstance(saved, str) and self.for_user:
            is_unchanged = isinstance(current, str) and without_secrets_in_use(current) == saved
            return current if is_unchanged else with_variables_in_use(saved)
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
            # One placeholder may have stood in several places, as in [np.zeros(3)] * n.
            if not current.flags.writeable or (
                id(current) in self.filled and current.tobytes() != saved.tobytes()
            ):
                return saved
            current[...] = saved
            return self.filled.setdefault(id(current), current)
        if is_tensor(current) and is_tensor(saved) and _alike(current, saved):
            current.detach().copy_(saved)
            return current
        return saved

    def _made(self, value: Any) -> Any:
        self.made[tuple(self.place)] = self.filled[id(value)] = value
        return value

    def _items(self, current: Any, saved: Collection[Any]) -> list[Any]:
        currents = list(current) if isinstance(current, list | tuple | deque) else []
        # A list may have grown past the modules that it began with. Its arrays may since have moved up.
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
        factory = getattr(container, "default_factory", None) or (lambda: _ABSENT)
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
        if name in CODECS:
            now = current if codec_name(current) == name else None
            data = self.value(str(now), data) if isinstance(data, str) else data
            return self._made(CODECS[name].from_data(data, now))
        if name == "member":
            return self._kind(data[0], current)(*self.value(_ABSENT, data[1]))
        if name == "ndarray":
            values = np.empty(len(items := self.value(_ABSENT, data[2])), data[0])
            for index, item in enumerate(items):
                values[index] = item
            return values.reshape(data[1])
        return self._compound(current, self._kind(name, current), *data)

    def _kind(self, name: str | None, current: Any) -> Any:
        """A class that has been renamed or moved since is taken to be the one that stands there now."""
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
            return base.__new__(kind, self._items(current, items))
        held = attributes_of(current) if type(current) is kind else {}
        # A frozen one is replaced and never changed, so it may be a constant that others share.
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
            self.attributes(value, attributes, held)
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
