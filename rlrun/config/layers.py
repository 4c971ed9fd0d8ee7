"""The one rule for what wins: layers of values, each with its origin, merged from weakest to strongest."""

import contextlib
import copy
import enum
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rlrun.errors import UserError

MISSING = "???"  # Hydra's word for a value that a stronger layer must give
DELETED = ...  # the value of `~key`


class Rank(enum.IntEnum):
    GROUP = 1  # our group files
    TUNING = 2  # our preset, or else the defaults by kind
    START = 3  # what the policy of train.init_from needs
    SCHEDULE = 4  # a chosen schedule=
    OWN_FILE = 5
    OWN_PRESET = 6
    STORED = 7  # a stored run's config, which takes the place of all of those
    EARLIER_JOBS = 8  # what a resumed sweep's first jobs took from files that have changed since
    EXPERIMENT = 9
    TYPED = 10


@dataclass(frozen=True)
class Origin:
    rank: Rank
    source: str
    line: int | None = None  # in a file of the user's

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}" if self.line else self.source

    def blame(self, message: str) -> str:
        """A complaint about a value, with its file and line if it has them."""
        return f"{self}: {message}" if self.line else message


TYPED, STORED = Origin(Rank.TYPED, "typed"), Origin(Rank.STORED, "the stored run")


@dataclass(frozen=True)
class Layer:
    values: dict[str, Any]  # nested, from the config's root
    origin: Origin
    lines: Mapping[str, int] = field(default_factory=dict)  # by dotted key, in a file of the user's
    file: str = ""  # a file's name in Hydra, such as agent/dqn

    @property
    def group(self) -> str:
        return self.file.rpartition("/")[0].partition("/")[0]

    def origin_of(self, key: str) -> Origin:
        return replace(self.origin, line=self.lines[key]) if key in self.lines else self.origin

    def without(self, keys: Collection[str]) -> "Layer":
        """This layer without these keys. A section's key takes the whole section out."""

        def kept(values: dict[str, Any], prefix: str) -> dict[str, Any]:
            return {
                name: kept(value, f"{key}.") if isinstance(value, dict) else value
                for name, value in values.items()
                if (key := f"{prefix}{name}") not in keys
                and not (isinstance(value, dict) and value and not kept(value, f"{key}."))
            }

        return replace(self, values=kept(self.values, ""))


def layers_of(changes: Mapping[str, Any], origin: Origin) -> list[Layer]:
    """A layer for each dotted key's value. They are kept apart, since one key may lie within another."""
    layers = []
    for key, value in changes.items():
        for name in reversed(key.split(".")):
            value = {name: value}
        layers.append(Layer(value, origin))
    return layers


@dataclass(frozen=True)
class Merged:
    values: dict[str, Any]
    origins: dict[str, Origin]  # by dotted key
    layers: list[Layer]  # weakest first

    @property
    def explicit(self) -> list[str]:
        """The keys that were typed or set in an experiment, which must have an effect."""
        return [key for key, origin in self.origins.items() if origin.rank >= Rank.EXPERIMENT]

    @contextlib.contextmanager
    def naming_files(self) -> Iterator[None]:
        """Adds the file and the line to each complaint about a value from one of the user's files."""
        try:
            yield
        except UserError as error:
            error.args = ("\n".join(map(self.blame, str(error).splitlines())),)
            raise

    def blame(self, message: str) -> str:
        """Adds the file and the line to a message, which begins with the key or the choice at fault."""
        subject, choice = re.findall(r"^([^=:]*)(?:=(\S*))?", message)[0]
        files = [layer.origin_of("defaults") for layer in self.layers if layer.file == f"{subject}/{choice}"]
        is_choice = choice and f"{subject}.name" in self.origins
        keys = [key for key in self.origins if is_within(key, subject) or is_within(subject, key)]
        found = files if is_choice else [self.origins[key] for key in keys]
        return max(found, key=lambda origin: origin.rank, default=TYPED).blame(message)


def merge(layers: Iterable[Layer]) -> Merged:
    """Merges layers from the weakest rank to the strongest. Within a rank, the later layer wins."""
    merged = _stacked(layers)
    for switch, (value, cause) in _switched_on(merged).items():
        origin = Origin(Rank.TUNING, f"follows from {cause}")
        _lay(
            merged.values, (layer := layers_of({switch: value}, origin)[0]).values, "", layer, merged.origins
        )
    return merged


def amended(stored: dict[str, Any], typed: Mapping[str, Any], beneath: Iterable[Layer] = ()) -> Merged:
    """A stored config, with what is typed for it by dotted key. Nothing in either is interpolated."""
    return merge([Layer(stored, STORED), *beneath, *layers_of(typed, TYPED)])


def changed(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a config with exactly these changes, which go by dotted key."""
    return _stacked([Layer(values, STORED), *layers_of(changes, TYPED)]).values


def _stacked(layers: Iterable[Layer]) -> Merged:
    merged = Merged({}, {}, sorted(layers, key=lambda layer: layer.origin.rank))
    for layer in merged.layers:
        _lay(merged.values, layer.values, "", layer, merged.origins)
    return merged


def _lay(section: Any, values: dict[Any, Any], prefix: str, layer: Layer, origins: dict[str, Origin]) -> None:
    """Sections merge key by key, and any other value replaces what was there. A number indexes a list."""
    held = dict(enumerate(section)) if isinstance(section, list) else dict(section)
    names = {str(name): name for name in held}  # a dotted key can only spell a number as text
    for name, value in values.items():
        name, key = names.get(str(name), name), f"{prefix}{name}"
        if name not in held and (value is DELETED or isinstance(section, list)):
            raise UserError(
                layer.origin_of(key).blame(f"{key} is not in the config, so it cannot be changed.")
            )
        old, is_section = held.get(name), isinstance(value, dict)
        if is_section and isinstance(old, dict):
            _lay(old, value, f"{key}.", layer, origins)
        elif is_section and isinstance(old, list) and _indexes(value):
            _lay(old, value, f"{key}.", layer, {})
            origins[key] = layer.origin_of(key)
        elif not (isinstance(value, str) and value == MISSING and name in held):
            for stale in [each for each in origins if is_within(each, key)] if name in held else ():
                del origins[stale]
            if value is DELETED:
                del section[name]
            elif is_section and value:
                section[name] = {}
                _lay(section[name], value, f"{key}.", layer, origins)
            else:
                section[name], origins[key] = copy.deepcopy(value), layer.origin_of(key)


def _indexes(values: dict[Any, Any]) -> bool:
    return bool(values) and all(isinstance(name, str) and name.isdigit() for name in values)


def _switched_on(merged: Merged) -> dict[str, tuple[Any, str]]:
    """The switches that keys turn on so as to take effect, each with its value and that key."""
    values, origins, found = flattened(merged.values), merged.origins, dict[str, tuple[Any, str]]()

    def gives_way(switch: str, key: str) -> bool:
        ranks = Rank.GROUP, Rank.TUNING, Rank.OWN_PRESET, Rank.STORED
        return (
            switch in origins and origins[switch].rank in ranks and origins[switch].rank < origins[key].rank
        )

    for key in (key for key in origins if key.startswith("schedule.") and origins[key].rank >= Rank.SCHEDULE):
        curve, _, part = key.rpartition(".")
        shape, epsilon = f"{curve}.shape", "explore.with_epsilon"
        if part in ("end", "length", "unit") and values.get(shape) == "constant" and gives_way(shape, key):
            found[shape] = "linear", key
        is_asked_for = curve == "schedule.epsilon" and origins[key].rank >= Rank.EXPERIMENT
        if is_asked_for and not values.get(epsilon) and gives_way(epsilon, key):
            found[epsilon] = True, key
    return found


def is_within(key: str, section: str) -> bool:
    return key == section or key.startswith(f"{section}.")


def dots_nest_in(prefix: str) -> bool:
    """Whether `a.b` in this section means `a: {b}`. Deeper down it is a key of the user's, such as BRK.B."""
    return prefix.count(".") < 2 or prefix == "env.options." or prefix.startswith("hydra.")


def differ(first: Any, second: Any) -> bool:
    """Whether two values differ. NaN, which an environment's option may be, equals itself here."""
    return first != second and repr(first) != repr(second)


def flattened(values: dict[str, Any], prefix: str = "", lists: bool = False) -> dict[str, Any]:
    """A config by dotted key. `lists` also flattens lists of sections, such as a network per player."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if lists and isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        flat |= (
            flattened(value, f"{prefix}{key}.", lists)
            if isinstance(value, dict)
            else {f"{prefix}{key}": value}
        )
    return flat
