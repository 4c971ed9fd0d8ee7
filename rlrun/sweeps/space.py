"""Reads a sweep's command line: what is fixed, what varies, and how the sweep itself is set."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hydra.core.override_parser.types import ValueType

from rlrun.config.as_typed import require_typable
from rlrun.config.layers import TYPED, Origin, merge
from rlrun.config.library import Library
from rlrun.config.overrides import SWEEP_KEYS, Asked, Override, key_of, parse_overrides, read
from rlrun.config.parsing import parse
from rlrun.errors import UserError
from rlrun.redaction import is_password_key, without_password
from rlrun.sweeps.settings import MOST_JOBS, MOST_WORKERS, SweepSettings
from rlrun.training.building.presets import built_in_base, lineage


@dataclass(frozen=True)
class Axis:
    """One key that varies: over `choices`, as they would be typed, or else from `low` to `high`."""

    key: str
    choices: list[str] = field(default_factory=list)
    low: int | float = 0  # between two ints, only ints are drawn
    high: int | float = 0
    log: bool = False

    def extremes(self) -> list[str]:
        return [f"{self.key}={value}" for value in self.choices or (self.low, self.high)]


@dataclass(frozen=True)
class Space:
    settings: SweepSettings
    fixed: list[str]
    axes: list[Axis]
    seeds: list[int] | None  # the values of seed=A,B,C
    launcher: list[str]  # overrides of Hydra's launcher, if one is chosen
    origins: dict[str, Origin] = field(default_factory=dict)  # for each key that an experiment set

    def asked(self, words: Sequence[str]) -> list[Override]:
        """A job's words, each with its origin."""
        return [each for word in words for each in read([word], self.origins.get(key_of(word), TYPED))]

    def grid(self) -> Iterator[list[str]]:
        return map(list, itertools.product(*(axis.extremes() for axis in self.axes)))

    def corners(self, at_once: int = 1) -> Iterator[list[str]]:
        """The settings to check before a search: each choice and each end of an interval.

        Up to `at_once` axes differ from their first value at a time.
        """
        ends = [axis.extremes() for axis in self.axes]
        for count in range(at_once + 1):
            for moved in itertools.combinations(range(len(ends)), count):
                values = (each[1:] if i in moved else each[:1] for i, each in enumerate(ends))
                yield from map(list, itertools.product(*values))

    def fitted_to(self, values: dict[str, Any]) -> "Space":
        """Makes the bounds of each whole-number axis ints, since Hydra reads interval(1,5) as reals.

        `values` is a checked config by dotted key, which shows the keys that take whole numbers.
        """
        axes = [
            replace(axis, low=int(axis.low), high=int(axis.high))
            if type(values.get(axis.key.lstrip("+"))) is int
            else axis
            for axis in self.axes
        ]
        return replace(self, axes=axes)


def read_space(asked: Asked, library: Library) -> Space:
    if library.is_one_file():
        raise UserError(
            f"A sweep chooses from groups, and {library.config_name}.yaml in --config-dir is a whole config. "
            "Type its values, or put them in an experiment file."
        )
    fixed, axes, own, launcher = list[str](), dict[str, Axis](), list[Override](), list[str]()
    for each in (overrides := read(asked)):
        require_typable(each)
        if not re.match(SWEEP_KEYS, each.key):
            axes |= {each.key: _axis(each.word, library)} if each.varies else {}
            fixed += [] if each.varies else [each.word]
            continue
        each.refuse_several()
        launcher += [each.word] * each.key.startswith("hydra")
        own += [each] * each.key.startswith("sweep")
    values = library.resolved(merged := merge(library.draft(own).layers))
    with merged.naming_files():
        settings = parse(SweepSettings, values["sweep"], "sweep.")
    for each in own if settings.method != "pbt" else ():
        if each.key.removeprefix("sweep.") in ("population", "generations", "replace", "perturb", "resample"):
            raise UserError(f"{each.word.lstrip('+')} is for population-based training. Add sweep=pbt.")
    seeds = _seeds(axes.pop("seed", None), settings)
    if settings.method != "grid" and not axes:
        axes = _default_axes(settings, overrides, library)
    for axis in axes.values():
        if settings.method == "grid" and not axis.choices:
            raise UserError(
                f"{axis.key} is given an interval, which a grid cannot list. Add sweep=tpe or sweep=random."
            )
    count = settings.trials or math.prod(len(axis.choices) for axis in axes.values())
    if settings.method == "pbt":
        count = math.ceil(settings.population * (1 + settings.replace * (settings.generations - 1)))
    if (jobs := count * len(seeds or range(settings.seeds or 1))) > MOST_JOBS:
        raise UserError(
            f"This sweep has {jobs:,} jobs, and the limit is {MOST_JOBS:,}. Try a search: sweep=tpe."
        )
    refuse_many_workers(settings, launcher)
    origins = {
        key: origin
        for key, origin in {each.key: each.origin for each in overrides}.items()
        if origin != TYPED
    }
    return Space(settings, fixed, list(axes.values()), seeds, launcher, origins)


def refuse_many_workers(settings: SweepSettings, launcher: list[str]) -> None:
    if not launcher and (settings.jobs or 0) > MOST_WORKERS:
        raise UserError(f"sweep.jobs={settings.jobs}: without a launcher, the limit is {MOST_WORKERS}.")


def _axis(word: str, library: Library) -> Axis:
    (override,) = parse_overrides([word], library.loader)
    key = override.get_key_element()
    value: Any = override.value()
    if override.is_interval_sweep():
        log = "log" in value.tags
        if not 0 < value.end - value.start < math.inf or (log and value.start <= 0):
            raise UserError(
                f"{override.input_line}: the interval should rise{', from above 0' * log}, and be finite."
            )
        return Axis(key, low=value.start, high=value.end, log=log)
    is_endless = override.is_range_sweep() and not (
        0 < abs(value.step) < math.inf and 0 < (value.stop - value.start) / value.step <= MOST_JOBS
    )
    choices = [] if is_endless else list(override.sweep_string_iterator())
    if override.value_type == ValueType.GLOB_CHOICE_SWEEP:  # a file whose name starts with "_" is no choice
        choices = [each for each in choices if each[0] != "_"]
    if not choices:
        raise UserError(f"{override.input_line} should give from 1 to {MOST_JOBS:,} values.")
    if is_password_key(key) or len(set(map(without_password, choices))) < len(set(choices)):
        raise UserError(
            f"The values of {key} differ only in a password, which no result may show. "
            "Start a sweep for each."
        )
    return Axis(key, list(dict.fromkeys(choices)))


def _seeds(axis: Axis | None, settings: SweepSettings) -> list[int] | None:
    if axis is None:
        return None
    if not axis.choices or not all(choice.isdigit() for choice in axis.choices):
        raise UserError("seed should be whole numbers from 0, as in seed=0,1,2 or 'seed=range(5)'.")
    if settings.seeds:
        raise UserError(
            f"sweep.seeds={settings.seeds} and several values of seed say the same thing. Drop one."
        )
    return [int(choice) for choice in axis.choices]


def _default_axes(settings: SweepSettings, typed: list[Override], library: Library) -> dict[str, Axis]:
    values: dict[str, Any] = {each.key: each.value for each in typed}
    agent = values.get("agent") or library.values([])["agent"]["name"]
    library.require("agent", agent)
    # An agent with no search space of its own takes the space of the nearest agent that it builds on.
    chosen = [f"agent={agent}"]
    layers = library.draft(read(chosen)).layers
    family = lineage([*built_in_base("agent", library.values(chosen), layers, library), *layers], whole=True)
    space = next((settings.spaces[name] for name in [agent, *family] if name in settings.spaces), None)
    if space is None:
        raise UserError(
            f"agent={agent} has no search space of its own (these agents do: {', '.join(settings.spaces)}). "
            "Type one, as in 'agent.lr=tag(log,interval(1e-4,1e-2))'."
        )
    return {key_of(word): _axis(word, library) for word in space if key_of(word) not in values}
