"""Reads a sweep's command line: what is fixed, what varies, and how the sweep itself is set."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hydra.core.override_parser.types import Override

from rlrun.config.library import SWEEP_KEYS, Library
from rlrun.config.overrides import key_of, parse_overrides, refuse_sweep
from rlrun.config.parsing import parse
from rlrun.errors import UserError
from rlrun.redaction import is_password_key, without_password
from rlrun.sweeps.settings import MOST_JOBS, MOST_WORKERS, SweepSettings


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
    seeds: list[int] | None  # those of seed=A,B,C
    launcher: list[str]  # overrides of Hydra's launcher, if one is chosen

    def grid(self) -> Iterator[list[str]]:
        return map(list, itertools.product(*(axis.extremes() for axis in self.axes)))

    def corners(self) -> Iterator[list[str]]:
        """Each choice and each end of an interval, one axis at a time: what is checked before a search."""
        first = [axis.extremes()[0] for axis in self.axes]
        yield first
        for i, axis in enumerate(self.axes):
            yield from ([*first[:i], value, *first[i + 1 :]] for value in axis.extremes()[1:])

    def fitted_to(self, values: dict[str, Any]) -> "Space":
        """Hydra reads interval(1,5) as reals. A checked config, by dotted key, shows which are whole."""
        axes = [
            replace(axis, low=int(axis.low), high=int(axis.high))
            if type(values.get(axis.key.lstrip("+"))) is int
            else axis
            for axis in self.axes
        ]
        return replace(self, axes=axes)


def read_space(words: Sequence[str], library: Library) -> Space:
    fixed, axes = [], {}
    own: list[str] = []
    launcher: list[str] = []
    overrides = parse_overrides(words, library.loader)
    for word, override in zip(words, overrides, strict=True):
        key = override.key_or_group
        if re.match(SWEEP_KEYS, key):
            refuse_sweep(override)
            if key == "sweep":
                library.require("sweep", override.value())
            (launcher if key.startswith("hydra") else own).append(
                f"++{word.lstrip('+')}" if key.startswith("sweep.") else word
            )
        elif override.is_sweep_override():
            axes[key] = _axis(override)
        else:
            fixed.append(word)
    with library.naming_files(words):
        settings = parse(SweepSettings, library.values(own)["sweep"], "sweep.")
    for word in own if settings.method != "pbt" else ():
        if key_of(word).removeprefix("sweep.") in (
            "population",
            "generations",
            "replace",
            "perturb",
            "resample",
        ):
            raise UserError(f"{word.lstrip('+')} is for population-based training. Add sweep=pbt.")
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
    return Space(settings, fixed, list(axes.values()), seeds, launcher)


def refuse_many_workers(settings: SweepSettings, launcher: list[str]) -> None:
    if not launcher and (settings.jobs or 0) > MOST_WORKERS:
        raise UserError(f"sweep.jobs={settings.jobs}: without a launcher, the limit is {MOST_WORKERS}.")


def _axis(override: Override) -> Axis:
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
    choices = [] if is_endless else [each for each in override.sweep_string_iterator() if each[0] != "_"]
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
    values: dict[str, Any] = {override.key_or_group: override.value() for override in typed}
    agent = values.get("agent") or library.values([])["agent"]["name"]
    library.require("agent", agent)
    if agent not in settings.spaces:
        raise UserError(
            f"agent={agent} has no search space of its own (those that do: {', '.join(settings.spaces)}). "
            "Type one, as in 'agent.lr=tag(log,interval(1e-4,1e-2))'."
        )
    defaults = parse_overrides(settings.spaces[agent])
    return {each.key_or_group: _axis(each) for each in defaults if each.key_or_group not in values}
