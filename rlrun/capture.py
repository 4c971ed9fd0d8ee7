"""Turns the attributes of an object into plain data, which `restore.py` puts back.

Plain data is numbers, text, arrays, tensors, and lists, tuples and dicts of those. Any other value becomes a
dict with the keys KIND and DATA. Nothing is pickled: an object is filled in, attribute by attribute.
"""

import enum
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from rlrun.attributes import (
    CODECS,
    attributes_of,
    base_of,
    codec_name,
    holds_no_state,
    is_module,
    is_tensor,
    name_of,
    unregistered,
)
from rlrun.errors import UserError
from rlrun.redaction import whole_words

KIND, DATA = "<kind>", "<data>"
SAME = "same"  # a value that was already saved elsewhere; the data is that place
NO_STATE = "no state"  # a value without state, such as a function; the data is its name, if it has one
SECRET = "secret"  # text or bytes split into pieces; every second piece is a secret's name
LATER = (
    "<later>"  # marks an object that is nested too deeply, as in a search tree; it is saved under this key
)
UNREGISTERED = "<unregistered>"  # in a torch module's state: the attributes that its state_dict leaves out
NUMBERS = frozenset({type(None), bool, int, float})
DEEPEST = 16  # the deepest nesting at which an object is saved in place; deeper ones go under LATER

Place = tuple[Any, ...]  # the attributes, keys and indices that lead to a value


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


def unmarked(saved: Any) -> Any:
    """A copy of saved data in which each object is a dict of its attributes."""
    if is_marked(saved):
        return unmarked(saved[DATA][1] or {}) if ":" in saved[KIND] else None
    if isinstance(saved, dict):
        return {key: unmarked(item) for key, item in saved.items()}
    return list(map(unmarked, saved)) if isinstance(saved, list) else saved


def plain_form(value: Any) -> Any:
    """Converts the declared state of one of rlrun's own classes to plain data.

    No type is recorded, since the class knows it when the state is restored.
    """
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
    """One pass that saves a user's object. `given` lists objects to skip, such as its settings.

    `secrets` holds the secrets in the object's config, by name. Only their names are stored.
    """

    def __init__(
        self,
        owner: object,
        given: Collection[object] = (),
        exempt: tuple[type, ...] = (),
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        self.given, self.exempt = {id(each) for each in given}, exempt
        self.secret_names = {secret: name for name, secret in (secrets or {}).items()}
        self.secret = whole_words(self.secret_names)
        self.holder = owner, 0  # the object whose `scratch` could exclude the current value, and its depth
        self.seen: dict[int, Place] = {id(owner): ()}
        self.place: list[Any] = []
        self.later: list[tuple[Any, Place]] = []
        self.fill_in_only: set[Place] = set()  # places whose value loading can fill in, but cannot create
        self.has_factory = False  # true inside a defaultdict, which can create its own values

    def attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        try:
            state = self._with_state(attributes)
            for value, place in self.later:  # the list grows as it is read
                self.place = list(place)
                state.setdefault(LATER, []).append(self._named(attributes_of(value)))
        except RecursionError:
            raise self._unsaveable("is nested too deeply", "Keep it in a list.") from None
        return state

    def _unsaveable(self, problem: str, way_out: str) -> Unsaveable:
        return Unsaveable(self.holder[0], tuple(self.place[self.holder[1] :]), problem, way_out)

    def _with_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {name: saved for name, saved in self._named(attributes).items() if not is_no_state(saved)}

    def _named(self, values: dict[Any, Any]) -> dict[Any, Any]:
        return dict(zip(values, self._each(values, values.values()), strict=True))

    def _each(self, keys: Iterable[Any], values: Iterable[Any]) -> list[Any]:
        saved, place = [], self.place
        for key, value in zip(keys, values, strict=True):
            kind = type(value)
            # A fast path for numbers and arrays, since a replay buffer has millions of them.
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
        if kind in (str, np.str_, bytes):
            return self._text(value if kind is bytes else str(value))
        if is_tensor(value) and not codec_name(value):
            return value.detach()
        if isinstance(value, np.ndarray) and not codec_name(value):
            return self._array(value)
        if (place := self.seen.get(id(value))) is not None:
            return {KIND: SAME, DATA: place}
        if hasattr(kind, "state_dict"):
            self._remember(value, can_be_built=False)
            return value.state_dict() | self.beside_weights(value) if is_module(value) else value.state_dict()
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
            way_out = (
                "Keep that data in arrays, lists or dicts, or give its class state_dict and load_state_dict."
            )
            raise self._unsaveable(f"is a {kind.__qualname__}", way_out)
        if (
            base is object
            and len(self.place) > DEEPEST
            and kind.__hash__ in (None, object.__hash__)
            and name_of(kind)
        ):
            self.seen[id(value)] = place = (self.place[0], LATER, len(self.later))
            self.later.append((value, place))
            return {KIND: LATER, DATA: name_of(kind)}
        return self._compound(value, base)

    def _text(self, value: str | bytes) -> Any:
        if not self.secret_names:
            return value
        text = value if isinstance(value, str) else value.decode(errors="surrogateescape")
        pieces = self.secret.split(text)
        pieces[1::2] = [self.secret_names[secret] for secret in pieces[1::2]]
        return value if len(pieces) == 1 else {KIND: SECRET, DATA: (isinstance(value, bytes), *pieces)}

    def beside_weights(self, module: Any) -> dict[str, Any]:
        """The entry to add to a torch module's state_dict for the state that it leaves out, if any."""
        others, holder = {}, self.holder
        for name, part in module.named_modules():
            self.place.append(name)
            self.holder = part, len(self.place)
            if state := self._with_state(unregistered(part)):
                others[name] = state
            self.place.pop()
        self.holder = holder
        return {UNREGISTERED: (others,)} if others else {}

    def _remember(self, value: Any, can_be_built: bool = True) -> None:
        self.seen[id(value)] = place = tuple(self.place)
        if not (can_be_built or self.has_factory):
            self.fill_in_only.add(place)

    def _array(self, value: np.ndarray) -> Any:
        if value.dtype.kind in "biuf":  # an ndarray subclass, such as a matrix
            return np.asarray(value)
        if value.dtype.names and not value.dtype.hasobject:
            return value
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
            items = self._entries(value if kind is dict else dict(value.items()))
        elif base is not object:
            items = self._each(range(len(value)), value)
        self.has_factory = had_factory
        if kind is list or (kind is dict and isinstance(items, dict)):
            return items
        held = {} if fields else attributes_of(value)
        attributes = self._named(held) if held else None
        option = value.maxlen if base is deque else factory and name_of(factory)
        return {KIND: name or "", DATA: (items, attributes, option)}

    def _entries(self, table: dict[Any, Any]) -> dict[Any, Any] | list[list[Any]]:
        """Saves a dict as a dict if its keys are plain, or else as a list of keys and a list of values."""
        if all(map(self._is_plain_key, table)):
            return self._named(table)
        places = range(len(table))
        return [self._each([("key", i) for i in places], table), self._each(places, table.values())]

    def _is_plain_key(self, key: Any) -> bool:
        if (kind := type(key)) is tuple:
            return all(map(self._is_plain_key, key))
        if kind in (str, bytes):
            return (kind is bytes or key != KIND) and self._text(key) is key
        return kind in NUMBERS or isinstance(key, np.number | np.bool_)
