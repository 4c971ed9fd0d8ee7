"""What MLflow's views need to know of a sweep, read from its stored plan."""

import colorsys
import contextlib
import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rlrun.config.layers import flattened, is_within
from rlrun.errors import UserError
from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.runs.where import PARAMS

ENVIRONMENT, COLOUR = "sweep.environment", "mlflow.runColor"  # tags of a job
CHANGES = "train.changes"
LOG, LAST = "log10 ", "last "  # prefixes of the params that a job gets for the charts
NO_SETTING = r"output_dir|name|hydra.*|sweep.*|tracking\.(?!tags\.).*|checkpoint\..*"
# Okabe and Ito's colours, which most colour-blind readers can tell apart, without the faint yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555")


class Environment(NamedTuple):
    tag: str  # the value of its jobs' tag, which is safe within a filter's quotes
    title: str


def settings_in(words: Sequence[str]) -> dict[str, str]:
    """Overrides by the param that each sets, without those that only say where and how to keep a run."""
    pairs = (word.lstrip("+~").partition("=")[::2] for word in words)
    return {PARAMS.get(key, key): value for key, value in pairs if not re.fullmatch(NO_SETTING, key)}


class SweepLayout:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.plan = folder, folder.stored_plan()
        self.settings = self.plan["space"]["settings"]
        self.is_population = "members" in self.plan
        self.trials = [
            {key.lstrip("+"): value for key, value in trial.items()} for trial in self.plan["trials"]
        ]
        self.axes = {key: axis for axis in self.plan["space"]["axes"] for key in settings_in([axis["key"]])}
        if "task_of" in self.plan:
            self.tasks: list[dict[str, Any]] = self.plan["tasks"]
            self.task_of = {int(trial): task for trial, task in self.plan["task_of"].items()}
        else:  # plans of formats 1 and 2 list no tasks
            typed = [_typed_task(trial) for trial in self.trials]
            self.tasks = list({str(task): task for task in typed}.values())
            self.task_of = {trial: self.tasks.index(task) for trial, task in enumerate(typed)}

    @property
    def has_stages(self) -> bool:
        """True of every search, and of a grid whose leaders are run again on fresh seeds."""
        return self.settings.get("method") != "grid" or bool(self.settings.get("leaders"))

    @property
    def varied(self) -> list[str]:
        """The params that differ between jobs."""
        several_seeds = len(self.plan["seeds"]) > 1 or self.has_stages
        return [*self.axes, *["seed"] * several_seeds, *[CHANGES] * self.is_population]

    @property
    def last_values(self) -> list[str]:
        """The params that hold the final value of each setting that a population changes as it trains."""
        return [LAST + key for key in settings_in(self.plan.get("changing", ()))]

    @functools.cached_property
    def chart_axes(self) -> list[str]:
        """The params to plot the score against. MLflow's scatter chart has no logarithmic scale."""
        return [
            LOG * _is_logarithmic(key, axis) + LAST * (LAST + key in self.last_values) + key
            for key, axis in self.axes.items()
            if not self._chooses_the_task(key)
        ]

    @functools.cached_property
    def environments(self) -> list[Environment]:
        """The tasks of the jobs that have begun. A later task changes no earlier one's tag."""
        names = [str(task.get("env.id") or task.get("env.name") or "environment") for task in self.tasks]
        safe = [re.sub(r"[^\w./-]", "_", name)[:100] for name in names]
        found = []
        for place, (name, task) in enumerate(zip(names, self.tasks, strict=True)):
            namesakes = [other for each, other in zip(names, self.tasks, strict=True) if each == name]
            differences = [
                f"{key.removeprefix('env.')}={value}"
                for key, value in task.items()
                if any(other.get(key) != value for other in namesakes)
            ]
            number = safe[: place + 1].count(safe[place])
            tag = safe[place] + f" {number}" * (number > 1)
            found.append(Environment(tag, " ".join([name, *differences])[:100]))
        return found

    def resumed_with(self) -> list[str]:
        """The overrides that any of the jobs was resumed with by itself."""
        words = []
        for job in self.plan["jobs"]:
            with contextlib.suppress(UserError):  # the job has no folder yet
                run = self.folder.run_named(f"{self.folder.path.name}-{job['number']:04}")
                words += run.read("run.json").get("resumed_with", [])
        return words

    def tags_for(self, trial: int) -> dict[str, str]:
        """A job's environment, and a colour that it shares with all the jobs of its setting."""
        tags = {ENVIRONMENT: self.environments[self.task_of[trial]].tag} if trial in self.task_of else {}
        if self.chart_axes and trial < len(self.trials):  # where only seeds vary, each keeps its own colour
            keys = [key for key in self.trials[trial] if not self._chooses_the_task(PARAMS.get(key, key))]
            settings = [str([each.get(key) for key in keys]) for each in self.trials[: trial + 1]]
            number = trial if self.is_population else list(dict.fromkeys(settings)).index(settings[-1])
            tags[COLOUR] = _colour(number)
        return tags

    def params_for(self, config: dict[str, Any]) -> dict[str, Any]:
        """The params that a job needs for the charts, beside those of its config."""
        values = last = flattened(config)
        for change in values.get(CHANGES) or ():
            last = last | flattened(change)
        params = {key: last.get(key.removeprefix(LAST)) for key in self.last_values}
        for key in self.chart_axes:
            value = (values | params).get(key.removeprefix(LOG))
            if key.startswith(LOG) and isinstance(value, int | float) and value > 0:
                params[key] = round(math.log10(value), 4)
        return {key: value for key, value in params.items() if value is not None}

    def _chooses_the_task(self, key: str) -> bool:
        return key == "train.levels" or any(is_within(name, key) for task in self.tasks for name in task)


def _typed_task(trial: dict[str, Any]) -> dict[str, Any]:
    pattern = r"env|env\.(id|game|factory|options\..*)"
    return redacted({PARAMS.get(key, key): trial[key] for key in trial if re.fullmatch(pattern, key)})


def _is_logarithmic(key: str, axis: dict[str, Any]) -> bool:
    """True of a range that is searched so, of a learning rate, and of listed numbers that span tenfold."""
    try:
        values = [float(choice) for choice in axis["choices"]] or [axis["low"], axis["high"]]
    except ValueError:
        return False
    spans_tenfold = bool(axis["choices"]) and max(values) >= 10 * min(values)
    return min(values) > 0 and (axis["log"] or bool(re.search(r"[._]lr$", key)) or spans_tenfold)


def _colour(number: int) -> str:
    if number < len(PALETTE):
        return PALETTE[number]
    # Steps of the golden ratio keep the hues of any number of settings apart.
    shades = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.75, (0.9, 0.7, 0.5)[number % 3])
    return "#" + "".join(f"{round(255 * shade):02X}" for shade in shades)
