"""Reads the runs and sweeps of a report. No stored class is imported."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rlrun.config.layers import flattened
from rlrun.config.overrides import key_of
from rlrun.diagnosis.figures import learns
from rlrun.errors import UserError
from rlrun.redaction import redacted
from rlrun.reports.objective import TRAINING_CURVE, Objective, metric_for
from rlrun.reports.question import Question
from rlrun.runs.folder import DAMAGE, RunFolder
from rlrun.runs.kept import info_with_kept
from rlrun.runs.where import chosen, conditions, facts_of, own_tags
from rlrun.scores import ESTIMATE_METRICS, SCORE_METRICS, headline
from rlrun.sweeps.job_spec import job_folder
from rlrun.sweeps.plan import Job, Plan
from rlrun.sweeps.population import Population, load_plan
from rlrun.training.building.tasks import Task, identified, task_values, without_wrappers
from rlrun.training.trainer import curve_points

BEYOND_THE_CONFIG = ("python_callbacks", "resumed_with")  # keys of a setting that no config has


@dataclass
class Run:
    folder: str
    name: str
    status: str  # only "finished" is ranked
    note: str = ""  # why the run is not ranked
    config: dict[str, Any] = field(default_factory=dict)  # by dotted key
    task: Task = field(default_factory=dict)
    setting: dict[str, Any] = field(default_factory=dict)  # the config, with all else that shaped the run
    pure_wrappers: list[str] = field(default_factory=list)
    keeps_masks: bool = False
    raised_cap: int | None = None  # where evaluation had to leave room for long episodes
    tags: dict[str, Any] = field(default_factory=dict)
    started: float = 0.0  # a sweep's jobs have none, and so go by their numbers
    steps: int = 0
    score: float = math.nan
    scores: dict[str, float] = field(default_factory=dict)  # each metric's last value
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)  # the environment's own, by checkpoint
    typed: set[str] | None = None  # the keys that its command set, if that is known
    member: str | None = None  # the run's name in a population, if it is in one
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    learns: bool = True
    returns: list[float] = field(default_factory=list)  # each final episode's, if the run is a reference
    floor: tuple[int, float] | None = None  # random play's episodes, and their mean return
    findings: list[dict[str, Any]] = field(default_factory=list)

    @property
    def seed(self) -> int | None:
        return self.config.get("seed")

    def set_apart(self, status: str, note: str) -> None:
        if self.status == "finished":
            self.status, self.note = status, note


@dataclass
class Sweep:
    folder: RunFolder
    name: str
    plan: Plan
    concluded: bool
    best: dict[str, Any] | None  # its winner, as the sweep stored it
    best_by_environment: dict[str, dict[str, Any]]
    members: list[dict[str, Any]]  # of a population
    findings: list[dict[str, Any]]

    @property
    def objective(self) -> Objective:
        settings = self.plan.space.settings
        return Objective(settings.objective, settings.direction)


@dataclass
class Records:
    objective: Objective
    runs: list[Run]
    sweeps: list[Sweep]
    one_sweep: bool  # whether the report is on one sweep and nothing else


def read_records(folders: Sequence[RunFolder], where: Sequence[str], question: Question) -> Records:
    wanted = conditions(where)
    distinct = {folder.path.resolve(): folder for folder in folders}
    sweeps, runs = [], []
    for folder in [folder for folder in distinct.values() if folder.is_sweep]:
        try:
            sweeps.append(_read_sweep(folder))
        except DAMAGE as error:
            runs.append(Run(folder.path.name, folder.path.name, "unreadable", str(error)))
    jobs = {
        job_folder(sweep.folder, job.number).path.resolve() for sweep in sweeps for job in sweep.plan.jobs
    }
    alone = [folder for path, folder in distinct.items() if not folder.is_sweep and path not in jobs]
    one_sweep = len(sweeps) == 1 and not alone
    objectives = {sweep.objective for sweep in sweeps}
    objective = objectives.pop() if len(objectives) == 1 and not alone else Objective()
    # Which metric --score means is known only once all are read, so the curves of each candidate are kept.
    keys = [question.score, f"final/{question.score.removeprefix('best/')}"] if question.score else []
    keys += [f"final/{name}" for name in ESTIMATE_METRICS]
    curves = {TRAINING_CURVE, *(each.curve_key for each in [objective, Objective(), *map(Objective, keys)])}
    runs += [_read_run(folder, curves) for folder in alone]
    for sweep in sweeps:
        pruned = {job.trial for job in sweep.plan.jobs if job.status == "pruned"}
        runs += [
            _read_job(sweep, job, job.trial in pruned, curves, len(sweeps) == 1) for job in sweep.plan.jobs
        ]
    pure = {name for run in runs for name in run.pure_wrappers}  # one run that knows it speaks for all
    for run in runs:
        run.task = without_wrappers(run.task, pure)
    raised = [(run.task, run.raised_cap) for run in runs if run.raised_cap]
    for run in runs:  # which sets the runs that had room apart from those that were cut short
        cap = next((cap for task, cap in raised if task == run.task), None)
        if cap and run.config.get("eval.fallback_cap") is None:
            run.task = run.task | {"eval.fallback_cap": cap}
    if wanted:
        runs = list(
            itertools.compress(runs, chosen(wanted, [facts_of(run.config, run.tags) for run in runs]))
        )
        if not runs:
            raise UserError(f"No run here has {' and '.join(where)}. `rlrun list runs` shows them.")
        kept = {run.folder for run in runs}
        sweeps = [
            _narrowed(sweep, kept)
            for sweep in sweeps
            if any(name.startswith(sweep.folder.path.name) for name in kept)
        ]
    # Oldest first. A folder's name begins with its date, but only to the second.
    runs.sort(key=lambda run: (run.folder[: len("20250101-120000")], run.started, run.folder))
    if question.score:
        key = metric_for(question.score, {key for run in runs for key in run.scores})
        minimised = {"action_error", *(each.objective.name for each in sweeps if each.objective.sign < 0)}
        is_minimised = question.minimise or Objective(key).name in minimised
        objective = Objective(key, "minimise" if is_minimised else "maximise")
    elif objective == Objective():  # which runs without a simulator do not have
        name, sign = headline({key.removeprefix("final/") for run in runs for key in run.scores})
        objective = Objective(f"final/{name}", "maximise" if sign > 0 else "minimise")
    objective = replace(
        objective, title=question.labels.get(objective.key) or question.labels.get(objective.name, "")
    )
    return scored(Records(objective, runs, sweeps, one_sweep), objective)


def scored(records: Records, objective: Objective) -> Records:
    """A copy of the records whose runs are scored by this objective."""
    runs = [replace(run, score=run.scores.get(objective.key, math.nan)) for run in records.runs]
    for run in runs:
        if not math.isfinite(run.score):
            hint = " It has env=none: add --score estimated_value." * ("final/estimated_value" in run.scores)
            run.set_apart("no score", f"It logged no finite {objective.key}.{hint}")
    return replace(records, objective=objective, runs=runs)


def _read_sweep(folder: RunFolder) -> Sweep:
    info = redacted(folder.info())
    result = info.get("result") or {}
    best, winners = result.get("best"), result.get("best_by_environment", {})
    more = result.get("members", []), result.get("findings", [])
    return Sweep(folder, str(info["name"]), load_plan(folder), bool(result), best, winners, *more)


def _narrowed(sweep: Sweep, kept: set[str]) -> Sweep:
    """The sweep without the winners that --where has left out."""
    winners = {name: best for name, best in sweep.best_by_environment.items() if best["folder"] in kept}
    return replace(sweep, best_by_environment=winners)


def _typed(words: Sequence[str]) -> set[str] | None:
    keys = set(map(key_of, words))
    return None if "experiment" in keys else keys


def _read_job(sweep: Sweep, job: Job, trial_pruned: bool, curve_keys: set[str], is_alone: bool) -> Run:
    folder = job_folder(sweep.folder, job.number)
    if not folder.exists:
        name = " ".join(redacted(job.overrides))
        if job.open:
            return Run(folder.path.name, name, "unfinished", "It has not started.")
        if job.status == "failed":
            return Run(folder.path.name, name, "failed", redacted(job.error or ""))
        return Run(folder.path.name, name, "unreadable", "Its folder is gone.")
    run = _read_run(folder, curve_keys)
    run.typed = _typed(sweep.plan.overrides(job))
    if isinstance(sweep.plan, Population):
        run.member = f"member {job.trial}" + f" of {sweep.folder.path.name}" * (not is_alone)
        run.note = "A copy of a better member took its place." if run.status == "pruned" else run.note
    if job.stage == "score":
        run.set_apart("held out", "It gives the winner's held-out score, so it takes no part in comparing.")
    elif trial_pruned:  # to rank a setting by its surviving seeds would flatter it
        run.set_apart("pruned", "It finished, but its setting was pruned on another seed.")
    return run


def _beyond_the_config(info: dict[str, Any]) -> dict[str, Any]:
    """Callbacks that were given in Python, and the changes to learning that a resume made halfway."""
    pairs = itertools.zip_longest(info.get("callbacks", ()), info.get("given", {}).get("callbacks", ()))
    callbacks = [f"{name}@{digest}" if digest else name for name, digest in pairs]
    if "callbacks_until" in info:
        callbacks.append(f"until step {info['callbacks_until']}")
    changes = [word for word in info.get("resumed_with", ()) if word.startswith(("agent.", "schedule."))]
    return {key: value for key, value in zip(BEYOND_THE_CONFIG, (callbacks, changes), strict=True) if value}


def _own_metrics(evaluation: dict[str, Any]) -> dict[str, float]:
    """The environment's own metrics in an evaluation, under the names that `--score` takes."""
    points = {key.removeprefix("/"): value for key, value in curve_points("", evaluation).items()}
    return {name: value for name, value in points.items() if name not in SCORE_METRICS}


def _read_run(folder: RunFolder, curve_keys: set[str]) -> Run:
    try:
        values = redacted(folder.config())
        info = redacted(info_with_kept(folder, values))
        run = Run(folder.path.name, str(info["name"]), folder.status(), info.get("error") or "")
        run.config, run.tags, run.steps = flattened(values), dict(info["tags"]), info.get("steps", 0)
        run.pure_wrappers = info["task"]["pure_wrappers"]
        run.keeps_masks = info["task"].get("masks", True) and run.config.get("env.mask", "off") != "off"
        result = info.get("result") or {}
        run.raised_cap, run.findings = result.get("eval", {}).get("raised_cap"), result.get("findings", [])
        run.learns = learns(info, values)
        run.returns = [] if run.learns else result.get("eval", {}).get("returns", [])
        if result.get("random_return") is not None:
            run.floor = result["random_episodes"], result["random_return"]
        run.task, run.setting = (
            task_values(values, info),
            identified(run.config, info) | _beyond_the_config(info),
        )
        is_known = info["overrides"] or "train" in info["command"]
        run.typed = _typed(info["overrides"]) if is_known else None
        run.started = 0.0 if info["sweep"] else info["started"]
        run.tags |= own_tags(run.config)
        curves = folder.curves() if run.status == "finished" else {}
        run.scores = {key: points[-1][1] for key, points in curves.items()}
        if curves and "eval_last" in result:  # the last checkpoint's metrics are in no curve
            run.scores |= curve_points("last", result["eval_last"])
            run.metrics = {"best": _own_metrics(result["eval"]), "last": _own_metrics(result["eval_last"])}
    except DAMAGE as error:
        return Run(folder.path.name, folder.path.name, "unreadable", str(error))
    if run.status in ("running", "killed", "paused"):
        run.note = (
            "It is still running." if run.status == "running" else "It was stopped, and can be resumed."
        )
        run.status = "unfinished"
    for key in curve_keys:
        run.curves[key] = [point for point in curves.get(key, []) if math.isfinite(point[1])]
    return run
