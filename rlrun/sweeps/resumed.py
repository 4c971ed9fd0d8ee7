"""The configs of a resumed sweep's later jobs, which must compare with those of its earlier ones."""

from typing import Any, NamedTuple

from rlrun.config.as_typed import words_for
from rlrun.config.library import GROUPS, Library
from rlrun.config.overrides import differ, flattened, key_of
from rlrun.runs.folder import RunFolder
from rlrun.runs.upgrades import upgrade_sweep
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.results import IDENTITY, SECTIONS, TUNED
from rlrun.training.building.check import Config, check
from rlrun.training.building.compose import compose
from rlrun.training.building.tasks import task_facts

KEPT = (*TUNED, *SECTIONS, "eval.fallback_cap")
DECIDING = ("auto_defaults", "env.legacy", "env.mask", "env.grey")
NOT_KEPT = (".name", "._target_", ".engine", "env.game", "train.changes")  # these follow from the rest


class Composed(NamedTuple):
    values: dict[str, Any]  # a job's config
    task: dict[str, Any]  # its `task_facts`


class Composer:
    """Presets and defaults may have changed since the sweep began. Its jobs keep those that it began with."""

    def __init__(self, folder: RunFolder, plan: Plan, library: Library) -> None:
        self.library, self.allow_faults = library, folder.info().get("allows_faults", False)
        self.begun = {
            _subject(plan.overrides(job)): (plan.overrides(job), spec)
            for job in reversed(plan.jobs)
            if (spec := JobSpec(folder.path, job.number)).orders.exists()
        }
        self.kept: dict[tuple[str, ...], list[str]] = {}

    def config(self, overrides: list[str]) -> Composed:
        subject = _subject(overrides)
        if subject not in self.kept and (words := self._kept_for(subject)) is not None:
            self.kept[subject] = words
        config = self._today([*self.kept.get(subject, ()), *overrides])
        return Composed(config.values, task_facts(config))

    def _kept_for(self, subject: tuple[str, ...]) -> list[str] | None:
        if subject in self.begun:
            earlier, spec = self.begun[subject]
            return self._as_stored(earlier, spec.read_config())
        # Another agent's job still tells how the environment is read, which is part of the task.
        alike = (spec for other, (_, spec) in self.begun.items() if _of_env(other) == _of_env(subject))
        return ["env.legacy=true"] if any(spec.read_config()["env"].get("legacy") for spec in alike) else None

    def _as_stored(self, overrides: list[str], config: dict[str, Any]) -> list[str]:
        """The words that give back a job's stored config."""
        words = ["~preset"] * (config["preset"] is None)
        # These come first, since they decide which other defaults are taken.
        first = {key: value for key, value in flattened(config).items() if key in DECIDING}
        today = flattened(self._today([*words, *overrides]).values)
        words += words_for({key: value for key, value in first.items() if differ(today.get(key), value)})
        stored, today = flattened(config), flattened(self._today([*words, *overrides]).values)
        keys = [key for key in stored if key.startswith(KEPT) and not key.endswith(NOT_KEPT)]
        return words + words_for(
            {key: stored[key] for key in keys if differ(today.get(key, stored[key]), stored[key])}
        )

    def _today(self, overrides: list[str]) -> Config:
        return compose(overrides, self.library, allow_faults=self.allow_faults)


def _subject(overrides: list[str]) -> tuple[str, ...]:
    """What chooses a job's preset and defaults."""
    return tuple(word for word in overrides if key_of(word) in GROUPS + IDENTITY)


def _of_env(words: tuple[str, ...]) -> list[str]:
    return [word for word in words if key_of(word).partition(".")[0] == "env"]


def note_begun_jobs(folder: RunFolder, plan: Plan) -> None:
    """Tells the plan the task and the passwords of each job that has begun, if it lacks them."""
    upgrade_sweep(folder, lambda values: task_facts(check(values)))
    for job in plan.jobs:
        if job.trial not in plan.task_of and (spec := JobSpec(folder.path, job.number)).orders.exists():
            config = spec.read_config()
            plan.note(job, config, {"task": task_facts(check(config)), "kept": folder.info()["kept"]})
    plan.save(folder)
