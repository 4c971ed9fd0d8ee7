"""The configs of a resumed sweep's later jobs, which must compare with those of its earlier ones."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from rlrun.config.as_typed import settings_in
from rlrun.config.layers import Origin, Rank, differ, layers_of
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
# The keys that say how an outside environment is converted. READING adds those that depend on the agent.
FOR_EVERY_AGENT = (
    "env.read_as",
    "env.act_as",
    "env.rounding",
    "env.infinite_from",
    "env.grey",
    "env.compiled",
)
READING = (*FOR_EVERY_AGENT, "env.mask", "env.precision", "env.scale_actions")
DECIDING = ("preset", "auto_defaults", *READING)
NOT_KEPT = (".name", "._target_", ".engine", "env.game", "train.changes")  # derived from other keys
EARLIER = Origin(Rank.EARLIER_JOBS, "the sweep's earlier jobs")


class Composed(NamedTuple):
    values: dict[str, Any]  # a job's config
    task: dict[str, Any]  # the job's `task_facts`
    left_out: list[str]  # the sweep's keys that the job does not use


class Composer:
    """Composes jobs' configs with the presets and defaults as they were when the sweep began."""

    def __init__(self, folder: RunFolder, plan: Plan, library: Library, warn: Callable[[str], None]) -> None:
        self.folder, self.space, self.library, self.warn = folder, plan.space, library, warn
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
        config = self._today(overrides, self._kept_for(_subject(overrides)))
        if not self.allow_faults:
            config.refuse_faults(has_own_limit(config))
        return Composed(config.values, task_facts(config), list(config.left_out))

    def _kept_for(self, subject: tuple[str, ...]) -> dict[str, Any]:
        if subject not in self.kept:
            self.kept[subject] = (self._for_begun if subject in self.begun else self._for_newcomer)(subject)
        return self.kept[subject]

    def _for_begun(self, subject: tuple[str, ...]) -> dict[str, Any]:
        earlier, spec = self.begun[subject]
        return self._as_stored(earlier, dict(settings_in(spec.read_config())))

    def _for_newcomer(self, subject: tuple[str, ...]) -> dict[str, Any]:
        """The values to keep for an agent and environment that had no job before the resume.

        No stored config says which values such a job would have taken.
        """
        kept = {key for each in self.begun for key in self._kept_for(each)}
        if outdated := kept - {*READING, "eval.fallback_cap"}:  # the keys left out are not tuned
            self.warn(
                f"This sweep's first jobs took values of {', '.join(sorted(outdated))} that the files no "
                f"longer give. The jobs with {' '.join(subject)} had not begun, so they take "
                "today's values. To compare like with like, start the sweep again."
            )
        # Another agent's job still tells how the environment is read.
        alike = (self._kept_for(other) for other in self.begun if _of_env(other) == _of_env(subject))
        return {key: value for each in alike for key, value in each.items() if key in FOR_EVERY_AGENT}

    def _as_stored(self, overrides: list[str], stored: dict[str, Any]) -> dict[str, Any]:
        """The values that give back a job's stored config."""
        kept: dict[str, Any] = {}
        for keys in DECIDING, KEPT:  # DECIDING comes first, since it chooses the other defaults
            today = dict(settings_in(self._today(overrides, kept).values))
            kept |= {
                key: value
                for key, value in stored.items()
                if key.startswith(keys)
                and not key.endswith(NOT_KEPT)
                and differ(today.get(key, value), value)
            }
            if kept.get("preset") not in self.library.options("preset") and kept.get("preset"):
                del kept["preset"]  # the preset's file has gone
        return kept

    def _today(self, overrides: list[str], kept: dict[str, Any]) -> Config:
        asked, earlier = self.space.asked(overrides), layers_of(kept, EARLIER)
        return compose_job(
            asked, self.library, self.runs, earlier, "keep" if self.allow_faults else "leave out"
        )


def _subject(overrides: list[str]) -> tuple[str, ...]:
    """The overrides that choose a job's preset and defaults."""
    return tuple(word for word in overrides if key_of(word) in GROUPS + IDENTITY)


def _of_env(words: tuple[str, ...]) -> list[str]:
    return [word for word in words if key_of(word).partition(".")[0] == "env"]


def note_begun_jobs(folder: RunFolder, plan: Plan) -> None:
    """Adds to the plan the task and the passwords of each job that has begun, where they are missing."""
    upgrade_sweep(folder, lambda values: task_facts(check(values)))
    for job in plan.jobs:
        if job.trial not in plan.task_of and (spec := JobSpec(folder.path, job.number)).orders.exists():
            config = spec.read_config()
            plan.note(job, config, {"task": task_facts(check(config)), "kept": folder.info()["kept"]})
    plan.save(folder)
