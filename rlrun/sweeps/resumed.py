"""The configs of a resumed sweep's later jobs, which must compare with those of its earlier ones."""

from typing import Any

from rlrun.config.as_typed import words_for
from rlrun.config.compose import compose, for_hydra
from rlrun.config.library import GROUPS, Library
from rlrun.config.overrides import differ, flattened, key_of
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.results import IDENTITY, SECTIONS, TUNED
from rlrun.tracking.folder import RunFolder
from rlrun.training.migrations import AS_FORMAT_1

NOT_KEPT = (".name", "._target_", ".engine", "env.game", "train.changes")  # these follow from the rest


class Composer:
    """Presets and defaults may have changed since the sweep began. Its jobs keep those that it began with."""

    def __init__(self, folder: RunFolder, plan: Plan, library: Library) -> None:
        self.library, self.is_format_1 = library, folder.info()["format"] == 1
        self.begun = {
            _subject(plan.overrides(job)): (plan.overrides(job), spec)
            for job in reversed(plan.jobs)
            if (spec := JobSpec(folder.path, job.number)).orders.exists()
        }
        self.kept: dict[tuple[str, ...], list[str]] = {}

    def config(self, overrides: list[str]) -> dict[str, Any]:
        subject = _subject(overrides)
        if subject in self.begun and subject not in self.kept:
            earlier, spec = self.begun[subject]
            self.kept[subject] = self._as_stored(earlier, spec.read_orders()["config"])
        return self._today([*self.kept.get(subject, ()), *overrides])

    def _as_stored(self, overrides: list[str], config: dict[str, Any]) -> list[str]:
        """The words that give back a job's stored config."""
        words = ["~preset"] * (config["preset"] is None)
        stored, today = flattened(config), flattened(self._today([*words, *overrides]))
        keys = [key for key in stored if key.startswith(TUNED + SECTIONS) and not key.endswith(NOT_KEPT)]
        return words + words_for(
            {key: stored[key] for key in keys if differ(today.get(key, stored[key]), stored[key])}
        )

    def _today(self, overrides: list[str]) -> dict[str, Any]:
        if self.is_format_1:  # which read outside environments in its own way
            section = self.library.values(for_hydra(overrides, self.library)[0])["env"]
            old = {
                f"env.{key}": value
                for key, value in AS_FORMAT_1.items()
                if "workers" in section and key in section
            }
            overrides = [*overrides, *words_for(old), "auto_defaults=false"]
        return compose(overrides, self.library).values


def _subject(overrides: list[str]) -> tuple[str, ...]:
    """What chooses a job's preset and defaults."""
    return tuple(word for word in overrides if key_of(word) in GROUPS + IDENTITY)
