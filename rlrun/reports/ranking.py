"""Groups runs into settings, labels each by what sets it apart, and ranks them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rlrun.labels import as_typed, short_texts
from rlrun.reports import stats
from rlrun.reports.records import BEYOND_THE_CONFIG, Records, Run
from rlrun.training.building.tasks import Task, number_of

REPEATS = ("seed", "name", "eval.seed", "output_dir")  # runs that differ only in these are one setting
# Nor do these keys set runs apart, unless a sweep varies them.
HOUSEKEEPING = ("tracking.", "checkpoint.every", "checkpoint.keep", "device", "threads")
# Each of these brings many other values with it, which a label need not spell out.
CHOICES = ("env.name", "env.id", "agent.name", "env.obs", "network.name", "explore.name", "preset")


@dataclass(eq=False)
class Setting:
    config: dict[str, Any]
    sign: int
    task: Task = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)  # finished, one for each seed
    apart: list[Run] = field(default_factory=list)
    label_keys: list[str] = field(default_factory=list)
    rank: int = 0  # among the settings of its task; 0 if it is not ranked
    place: int = 0  # its method's place in legends, which gives its colour
    texts: dict[str, str] = field(default_factory=dict)  # its values as labels show them, by key
    # What the study adds
    name: str = ""  # the name that --labels gives it
    line: int = 0  # its line in --labels, which orders the tables
    environment_name: str = ""
    is_baseline: bool = False
    difference: stats.Estimate | None = None  # from the baseline

    @property
    def member(self) -> str | None:
        """The setting's name in a population, which says more than its long schedule would."""
        return (self.runs + self.apart)[0].member

    @property
    def is_reference(self) -> bool:
        """Whether its agent learns nothing, so that neither its seeds nor its budget matter."""
        return not any(run.learns for run in self.runs + self.apart)

    @property
    def has_enough_seeds(self) -> bool:
        return self.is_reference or len(self.runs) >= stats.ENOUGH_SEEDS

    def was_typed(self, key: str) -> bool:
        """Whether the user set this key. A choice does not count for the values that its preset gave."""
        names = {key, key.removesuffix(".name"), *["schedule"] * key.endswith((".shape", ".factor"))}
        return key in BEYOND_THE_CONFIG or any(run.typed is None or names & run.typed for run in self.runs)

    def word(self, key: str) -> str:
        return f"{key.removesuffix('.name')}={self.texts[key]}"

    @property
    def words(self) -> list[str]:
        if name := self.name or self.member:
            return [name]
        return [*map(self.word, self.label_keys)] or [
            f"{self.config.get('agent.name')} on {self.environment}"
        ]

    @property
    def values(self) -> list[str]:
        """The label without its keys, for where there is little room."""
        values = [self.texts[key] for key in self.label_keys]
        return self.words if self.name or self.member or not values else values

    @property
    def label(self) -> str:
        return " ".join(self.words)

    @property
    def environment(self) -> str:
        return str(self.config.get("env.id") or self.config.get("env.factory") or self.config.get("env.name"))

    @property
    def scores(self) -> list[float]:
        return [run.score for run in self.runs]

    @property
    def merits(self) -> list[float]:
        """The scores, turned so that more is better."""
        return [self.sign * score for score in self.scores]

    @cached_property
    def iqm(self) -> float:
        return float(stats.iqm(self.scores))

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        bounds = stats.interval(self.scores)
        return (float(bounds[0]), float(bounds[1])) if bounds else None

    @property
    def estimate(self) -> stats.Estimate:
        return stats.Estimate(self.iqm, *(self.interval or (None, None)))

    @property
    def merit(self) -> tuple[float, float]:
        """What settings are ranked by. IQMs tie at a task's ceiling, and the mean then tells them apart."""
        return self.sign * self.iqm, statistics.fmean(self.merits)

    def difference_from(self, other: "Setting") -> stats.Estimate:
        """This setting's IQM less the other's, in the score's own units."""
        samples = self.scores * self.repeats_beside(other), other.scores * other.repeats_beside(self)
        return stats.difference(*([each] for each in samples))

    def repeats_beside(self, other: "Setting") -> int:
        """How often a bootstrap counts each run.

        A reference's one run stands for any number, which leaves a learner beside it its interval. Two
        references get none, since it would have no width.
        """
        return 2 if self.is_reference and len(self.runs) == 1 and not other.is_reference else 1

    def metrics(self, checkpoint: str) -> dict[str, float]:
        """The IQM over seeds of each of the environment's own metrics that every run has."""
        each = [run.metrics.get(checkpoint, {}) for run in self.runs]
        shared = [name for name in each[0] if all(name in own for own in each)]
        return {name: float(stats.iqm([own[name] for own in each])) for name in shared}

    def chance_of_beating(self, other: "Setting") -> float:
        return stats.chance_above(self.merits, other.merits)

    def evidence_against(self, other: "Setting") -> list[float]:
        """The values that a test of a lead goes by.

        Beside a learner's seeds, a reference would score the same on any number. Between two references,
        all that is uncertain is the episodes.
        """
        if not self.is_reference:
            return self.merits
        if not other.is_reference:
            return [self.sign * self.iqm] * stats.ENOUGH_SEEDS
        is_their_mean = math.isclose(self.runs[0].score, statistics.fmean(self.runs[0].returns or [math.nan]))
        return [self.sign * value for value in self.runs[0].returns] if is_their_mean else self.merits


@dataclass
class Ranking:
    records: Records
    by_task: list[list[Setting]]  # the settings with a score, best first, for each task from the oldest
    setting_of: dict[str, Setting]  # by a run's folder

    @cached_property
    def settings(self) -> list[Setting]:
        return [setting for settings in self.by_task for setting in settings]

    @property
    def listed(self) -> list[Setting]:
        """The settings in the order of `--labels`, and otherwise best first."""
        return sorted(self.settings, key=lambda setting: setting.line)

    @property
    def random_play(self) -> tuple[int, float] | None:
        """Random play's episodes and mean return on the one task, from the run that played the most."""
        floors = [run.floor for setting in self.settings for run in setting.runs if run.floor]
        return max(floors, key=lambda floor: floor[0]) if floors and len(self.by_task) == 1 else None

    @property
    def random_return(self) -> float | None:
        return self.random_play[1] if self.random_play else None

    @property
    def floor(self) -> float | None:
        """Random play's return, where the scores are returns too."""
        return self.random_return if self.records.objective.is_return else None

    @property
    def apart(self) -> list[Run]:
        return [run for run in self.records.runs if run.status != "finished"]


def differing(settings: Sequence[Setting]) -> list[str]:
    """The keys on which these settings do not all agree."""
    keys = dict.fromkeys(key for setting in settings for key in setting.config)
    return [key for key in keys if len({_identity(each.config.get(key, ...)) for each in settings}) > 1]


def varied_keys(settings: Sequence[Setting]) -> list[str]:
    """The differing keys that are in a label, and so did not just come with a choice."""
    return [key for key in differing(settings) if any(key in each.label_keys for each in settings)]


def _tells_apart(run: Run, key: str, swept: set[str]) -> bool:
    """Whether this key of a run takes part in grouping runs into settings.

    The cap does not, since it is part of the task. Where there is no mask to keep to, `auto` is `off`.
    """
    if key == "env.mask":
        return run.keeps_masks or (key in swept and run.setting[key] != "off")
    return run.setting[key] is not None and key != "eval.fallback_cap"


def rank(records: Records) -> Ranking:
    swept = {axis.key.lstrip("+") for sweep in records.sweeps for axis in sweep.plan.space.axes}
    groups: dict[tuple[int, frozenset[tuple[str, Any]]], Setting] = {}
    setting_of, tasks = {}, list[Task]()
    for run in [run for run in records.runs if run.config]:
        config = {
            key: value
            for key, value in run.setting.items()
            if key not in REPEATS and (key in swept or not key.startswith(HOUSEKEEPING))
        }
        task = number_of(run.task, tasks)
        keys = [key for key in config if _tells_apart(run, key, swept)]
        identity = task, frozenset((key, _identity(config[key])) for key in keys)
        setting = setting_of[run.folder] = groups.setdefault(
            identity, Setting(config, records.objective.sign, tasks[task])
        )
        if twin := next((other for other in setting.runs if other.seed == run.seed), None):
            run.set_apart("repeated", f"It has the setting and the seed of {twin.folder}.")
        (setting.runs if run.status == "finished" else setting.apart).append(run)
    _label(list(groups.values()), CHOICES)
    by_task: dict[int, list[Setting]] = {}
    for (task, _), setting in groups.items():
        if setting.runs:
            by_task.setdefault(task, []).append(setting)
    for settings in by_task.values():
        settings.sort(key=lambda setting: setting.merit, reverse=True)
        for place, setting in enumerate(settings, 1):
            setting.rank = setting.place = place
    return Ranking(records, list(by_task.values()), setting_of)


def shorten(settings: Sequence[Setting]) -> None:
    """Gives the settings short texts for their values. One value has one text in all of them."""
    for key in {key for setting in settings for key in setting.label_keys}:
        having = [setting for setting in settings if key in setting.config]
        texts = short_texts(key, [setting.config[key] for setting in having])
        for setting in having:
            setting.texts[key] = texts[as_typed(setting.config[key])]


def _identity(value: Any) -> Any:
    """A form of the value that can be hashed, and in which 1 and 1.0 are the same."""
    return value if stats.is_number(value) else repr(value)


def _label(settings: list[Setting], choices: Sequence[str]) -> None:
    """Splits the settings by one choice after another, and then by whatever still differs."""
    keys = [key for key in differing(settings) if not choices or key == choices[0]]
    families: dict[Any, list[Setting]] = {}
    for setting in settings:
        setting.label_keys += [key for key in keys if key in setting.config]
        if choices:
            families.setdefault(_identity(setting.config.get(choices[0])), []).append(setting)
    for family in families.values():
        _label(family, choices[1:])
