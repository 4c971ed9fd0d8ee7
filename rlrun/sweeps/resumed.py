"""The configs of a resumed sweep's later jobs, which must compare with those of its earlier ones."""

from typing import Any, NamedTuple

from rlrun.config.as_typed import words_for
from rlrun.config.library import GROUPS, Library
from rlrun.config.overrides import differ, flattened, key_of
from rlrun.runs.folder import RunFolder
from rlrun.runs.migrations import AS_FORMAT_1
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.results import IDENTITY, SECTIONS, TUNED
from rlrun.training import named
from rlrun.training.building.check import Config, check
from rlrun.training.building.compose import compose, for_hydra
from rlrun.training.building.tasks import task_facts

KEPT = (*TUNED, *SECTIONS, "eval.fallback_cap")
NOT_KEPT = (".name", "._target_", ".engine", "env.game", "train.changes")  # these follow from the rest


class Composed(NamedTuple):
    values: dict[str, Any]  # a job's config
    task: dict[str, Any]  # its `task_facts`


class Composer:
    """Presets and defaults may have changed since the sweep began. Its jobs keep those that it began with."""

    def __init__(self, folder: RunFolder, plan: Plan, library: Library) -> None:
        self.library, self.format = library, folder.info()["format"]
        self.begun = {
            _subject(plan.overrides(job)): (plan.overrides(job), spec)
            for job in reversed(plan.jobs)
            if (spec := JobSpec(folder.path, job.number)).orders.exists()
        }
        self.kept: dict[tuple[str, ...], list[str]] = {}

    def config(self, overrides: list[str]) -> Composed:
        subject = _subject(overrides)
        if subject in self.begun and subject not in self.kept:
            earlier, spec = self.begun[subject]
            self.kept[subject] = self._as_stored(earlier, spec.read_config())
        config = self._today([*self.kept.get(subject, ()), *overrides])
        return Composed(config.values, task_facts(config))

    def _as_stored(self, overrides: list[str], config: dict[str, Any]) -> list[str]:
        """The words that give back a job's stored config."""
        words = ["~preset"] * (config["preset"] is None)
        if "picture_size" in config["env"] and "grey" not in config["env"]:  # a team's images were grey then
            words.append("env.grey=true")
        stored, today = flattened(config), flattened(self._today([*words, *overrides]).values)
        keys = [key for key in stored if key.startswith(KEPT) and not key.endswith(NOT_KEPT)]
        return words + words_for(
            {key: stored[key] for key in keys if differ(today.get(key, stored[key]), stored[key])}
        )

    def _today(self, overrides: list[str]) -> Config:
        if self.format == 1:  # which read outside environments in its own way
            section = self.library.values(for_hydra(overrides, self.library)[0])["env"]
            old = {
                f"env.{key}": value
                for key, value in AS_FORMAT_1.items()
                if "vectorised" in section or (key == "legacy" and "picture_size" in section)
            }
            overrides = [*overrides, *words_for(old), "auto_defaults=false"]
        return compose(overrides, self.library, allow_faults=self.format < 3)


def _subject(overrides: list[str]) -> tuple[str, ...]:
    """What chooses a job's preset and defaults."""
    return tuple(word for word in overrides if key_of(word) in GROUPS + IDENTITY)


def bring_up_to_format_3(folder: RunFolder, plan: Plan) -> None:
    """Before format 3, only the jobs that had begun knew a sweep's tasks, and the weights of its RUNs."""
    if "kept" in folder.info():
        return
    specs, settings = [JobSpec(folder.path, job.number) for job in plan.jobs], plan.space.settings
    may_begin_more = settings.leaders or settings.trials or not all(spec.run.exists for spec in specs)
    runs = named.Runs()
    for job, spec in zip(plan.jobs, specs, strict=True):
        if not spec.orders.exists():
            continue
        config = check(spec.read_config())
        names, info = {name for _, name in named.names_in(config)}, {"task": task_facts(config)}
        if may_begin_more and spec.run.exists and names:
            own = named.kept_by(spec.run, names)
            named.keep(spec.run, own)
            runs, info["kept"] = own | runs, named.described(own)
        if spec.run.exists:
            spec.run.update_info(**info)
        plan.note(job, config.values, info)
    named.keep(folder, runs)
    plan.save(folder)
    folder.update_info(kept=named.described(runs))
