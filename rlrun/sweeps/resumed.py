"""The configs of a resumed sweep's later jobs, which must compare with those of its earlier ones."""

import functools
from typing import Any, NamedTuple

from rlrun.config.as_typed import settings_in
from rlrun.config.layers import STORED, differ, layers_of
from rlrun.config.library import Library
from rlrun.config.overrides import GROUPS, key_of
from rlrun.runs.folder import RunFolder
from rlrun.runs.kept import Runs, kept_by
from rlrun.runs.upgrades import upgrade_sweep
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.results import IDENTITY, SECTIONS, TUNED
from rlrun.training.building.check import Config, check
from rlrun.training.building.compose import compose_job, has_own_limit
from rlrun.training.building.tasks import task_facts

KEPT = (*TUNED, *SECTIONS, "eval.fallback_cap")
DECIDING = ("preset", "auto_defaults", "env.legacy", "env.mask", "env.grey")
NOT_KEPT = (".name", "._target_", ".engine", "env.game", "train.changes")  # these follow from the rest


class Composed(NamedTuple):
    values: dict[str, Any]  # a job's config
    task: dict[str, Any]  # its `task_facts`
    left_out: list[str]  # the sweep's keys that it does not use


class Composer:
    """Presets and defaults may have changed since the sweep began. Its jobs keep those that it began with."""

    def __init__(self, folder: RunFolder, plan: Plan, library: Library) -> None:
        self.folder, self.space, self.library = folder, plan.space, library
        self.allow_faults = folder.info().get("allows_faults", False)
        self.begun = {
            _subject(plan.overrides(job)): (plan.overrides(job), spec)
            for job in reversed(plan.jobs)
            if (spec := JobSpec(folder.path, job.number)).orders.exists()
        }
        self.kept: dict[tuple[str, ...], dict[str, Any]] = {}

    @functools.cached_property
    def runs(self) -> Runs:
        return kept_by(self.folder)

    def config(self, overrides: list[str]) -> Composed:
        if (subject := _subject(overrides)) not in self.kept:
            self.kept[subject] = self._kept_for(subject)
        config = self._today(overrides, self.kept[subject])
        if not self.allow_faults:
            config.refuse_faults(has_own_limit(config))
        return Composed(config.values, task_facts(config), list(config.left_out))

    def _kept_for(self, subject: tuple[str, ...]) -> dict[str, Any]:
        if subject in self.begun:
            earlier, spec = self.begun[subject]
            return self._as_stored(earlier, dict(settings_in(spec.read_config())))
        # Another agent's job still tells how the environment is read, which is part of the task.
        alike = (spec for other, (_, spec) in self.begun.items() if _of_env(other) == _of_env(subject))
        return {"env.legacy": True} if any(spec.read_config()["env"].get("legacy") for spec in alike) else {}

    def _as_stored(self, overrides: list[str], stored: dict[str, Any]) -> dict[str, Any]:
        """The values that give back a job's stored config."""
        kept: dict[str, Any] = {}
        for keys in DECIDING, KEPT:  # the first decide which other defaults are taken
            today = dict(settings_in(self._today(overrides, kept).values))
            kept |= {
                key: value
                for key, value in stored.items()
                if key.startswith(keys)
                and not key.endswith(NOT_KEPT)
                and differ(today.get(key, value), value)
            }
            if kept.get("preset") not in self.library.options("preset") and kept.get("preset"):
                del kept["preset"]  # its file has gone
        return kept

    def _today(self, overrides: list[str], kept: dict[str, Any]) -> Config:
        return compose_job(self.space.asked(overrides), self.library, self.runs, layers_of(kept, STORED))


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
