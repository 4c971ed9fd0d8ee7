"""Turns a sweep's command line into its plan, and checks every config before anything is created."""

import contextlib
import itertools
import re
from dataclasses import replace
from typing import Any

from rlrun.config.layers import Rank, flattened
from rlrun.config.library import Library
from rlrun.config.overrides import Asked, key_of, read
from rlrun.errors import UserError
from rlrun.runs.find import find_checkpoint
from rlrun.runs.trust import outside_code
from rlrun.scores import ESTIMATE_METRICS, SCORE_METRICS, headline
from rlrun.sweeps.launchers import Launch
from rlrun.sweeps.plan import Job, Plan
from rlrun.sweeps.population import Population
from rlrun.sweeps.resumed import Composed
from rlrun.sweeps.settings import SweepSettings
from rlrun.sweeps.space import Space, read_space
from rlrun.training import named
from rlrun.training.building.changes import changeable
from rlrun.training.building.check import Config
from rlrun.training.building.compose import compose_job, has_own_limit
from rlrun.training.building.start import look_up
from rlrun.training.building.tasks import is_task_key, task_facts

MOST_CORNERS = 200  # a few seconds of composing


def new_plan(asked: Asked, library: Library) -> tuple[Plan, Config]:
    """Returns the plan, and the config of its first setting."""
    space, folders = read_space(asked, library), [str(folder) for folder in library.folders]
    if space.launcher:
        Launch(space.launcher, folders).check()
    words, settings = [each.word for each in read(asked)], space.settings
    first = compose_job(space.asked([*space.fixed, *next(space.corners())]), library, {})
    if not first.env.simulates:
        space = replace(space, settings=(settings := _without_returns(settings, first, words)))
    # An agent's own search space may hold a setting whose switch is off.
    unused = first.left_out.keys() - set(map(key_of, words))
    space = replace(space, axes=[axis for axis in space.axes if axis.key not in unused] or space.axes)
    if not settings.objective.startswith(("train/", "eval/", "final/")) and not first.run.callbacks:
        raise UserError(
            f"sweep.objective={settings.objective}: should be a logged metric, "
            "such as final/return_mean or train/loss."
        )
    drawn = first.left_out.keys() & {key_of(axis.key) for axis in space.axes if not axis.choices}
    values = flattened(first.values) | _where_used(drawn, space, library, first.runs)
    space = _with_runs_found(space, first).fitted_to(values)
    seeds = space.seeds or list(range(first.run.seed, first.run.seed + (settings.seeds or 1)))
    plan = Plan(words, folders, library.config_name, space, seeds, first.run.eval.seed)
    if settings.method == "pbt":
        return _as_population(plan, first), first
    has_own_goal = {"sweep.objective", "sweep.direction"} & set(map(key_of, words))
    for key in (key_of(axis.key) for axis in space.axes if not axis.choices and not has_own_goal):
        if is_task_key(key):
            raise UserError(
                f"{key} changes what a return means, so returns cannot choose among its values. List them, "
                f"as {key}=A,B,C, to get a winner for each. Or name a metric that means the same for all of "
                "them, as sweep.objective=METRIC."
            )
    return plan, first


def _without_returns(settings: SweepSettings, first: Config, words: list[str]) -> SweepSettings:
    """The settings of a sweep on env=none, which goes by the estimate or, without rewards, by the error."""
    assert first.setup.data
    known = ESTIMATE_METRICS[2 * (first.setup.data.log.reward is None) :]
    name, sign = headline(known)
    if settings.objective == "final/return_mean" and "sweep.objective" not in map(key_of, words):
        return replace(settings, objective=f"final/{name}", direction="maximise" if sign > 0 else "minimise")
    if settings.objective.endswith(("/return", *SCORE_METRICS)):
        raise UserError(
            f"sweep.objective={settings.objective}: env=none plays no episodes, so it has no returns. "
            f"Use one of {', '.join(f'final/{each}' for each in known)}."
        )
    return settings


def checked_jobs(
    plan: Plan, first: Config, library: Library
) -> tuple[dict[int, Composed], list[Composed], named.Runs]:
    """Composes and checks the configs that are known before the sweep starts.

    Returns three things: the known jobs' configs by number; all the checked configs, which for a search
    include each end of each axis; and the runs that those configs name.

    A grid gets its trials here, because trials that differ only in keys that they do not use are merged.
    """
    space, runs = plan.space, {str(run.path): run for run in first.runs.values()} | first.runs
    used, of_jobs, settings = set[str](), dict[int, Composed](), set[str]()
    left_out: dict[str, dict[str, str]] = {}  # the reason, by key and by agent

    def composed(words: list[str]) -> Composed:
        config = compose_job(space.asked(words), library, runs)
        config.refuse_faults(has_own_limit(config))
        for (key, name), why_a_run in named.names_in(config).items():
            if name not in runs:  # looked up now, since `latest` is about to mean the sweep itself
                runs[name] = look_up(key, name, why_a_run, config.run.outputs)
        used.update(_used_by(config))
        for key, why in config.left_out.items():
            left_out.setdefault(key, {}).setdefault(config.run.agent["name"], why)
        needed.update(name for _, name in named.names_in(config))
        return Composed(config.values, task_facts(config), list(config.left_out))

    def check_jobs(jobs: list[Job]) -> None:
        for job in jobs:
            of_jobs[job.number] = composed(plan.overrides(job))
            plan.leave_out(job, of_jobs[job.number].left_out)

    needed: set[str] = set()
    check_jobs(plan.jobs)
    for setting in space.grid() if space.settings.method == "grid" else ():
        before, trial = len(plan.jobs), len(plan.trials)
        plan.add_trial(dict(word.split("=", 1) for word in setting))
        check_jobs(plan.jobs[before:])
        if (kept := str(plan.setting(trial))) in settings:
            del plan.jobs[before:], plan.trials[trial], plan.left_out[trial]
        settings.add(kept)
    of_jobs = {job.number: of_jobs[job.number] for job in plan.jobs}
    checked = list(of_jobs.values())
    if space.settings.method != "grid":
        checked += [composed([*space.fixed, *corner]) for corner in space.corners()]
        used.update(_where_used(left_out.keys() - used, space, library, runs))
    if unused := {key: whys for key, whys in left_out.items() if key not in used}:
        lines = [
            why + f" (agent={agent})" * (len(set(whys.values())) > 1)
            for whys in unused.values()
            for why, agent in {why: agent for agent, why in whys.items()}.items()
        ]
        raise UserError(
            "\n".join([*lines, f"No job of this sweep uses {'them' if len(unused) > 1 else 'it'}."])
        )
    for key, code in (item for each in checked for item in outside_code(each.values).items()):
        if "__main__" in code:
            raise UserError(
                f"{key}={code}: a sweep's jobs run in other processes, which cannot import what a script or "
                "a notebook defines. Move it to a module in the current folder."
            )
    return of_jobs, checked, {name: runs[name] for name in runs if name in needed}


def _used_by(config: Config) -> set[str]:
    """The sweep's keys that this job was given, and did not leave out."""
    return {key for key, origin in config.origins.items() if origin.rank >= Rank.EXPERIMENT}


def _where_used(keys: set[str], space: Space, library: Library, runs: named.Runs) -> dict[str, Any]:
    """Each key's value in some setting of a search that uses the key. Several axes may have to move."""
    found: dict[str, Any] = {}
    for corner in itertools.islice(space.corners(at_once=len(space.axes)), MOST_CORNERS):
        if found.keys() == keys:
            break
        with contextlib.suppress(UserError):  # the values are each valid, but not together
            config = compose_job(space.asked([*space.fixed, *corner]), library, runs)
            values = flattened(config.values)
            found = {key: values.get(key) for key in keys & _used_by(config)} | found
    return found


def _with_runs_found(space: Space, first: Config) -> Space:
    """Replaces the name of a run that all jobs share with the path of its checkpoint."""
    values = flattened(first.values)
    for key, name in named.names_in(first):
        if values[key] == name and not any(key_of(axis.key) == key for axis in space.axes):
            others = [word for word in space.fixed if key_of(word) != key]
            space = replace(space, fixed=[*others, f"{key}={find_checkpoint(name, first.run.outputs)}"])
    return space


def _as_population(plan: Plan, first: Config) -> Population:
    space, budget = plan.space, first.run.train.steps
    allowed = changeable(first.values, first.setup.player_agent or first.agent)
    for key in (key_of(axis.key) for axis in space.axes):
        if not key.startswith(("agent.", "network", "schedule", "explore")):
            raise UserError(
                f"sweep=pbt cannot vary {key}: its members are one agent, on one task and one budget. "
                "Start a sweep for each value."
            )
    changing = [axis.key for axis in space.axes if key_of(axis.key) in allowed]
    if not changing:
        raise UserError(f"sweep=pbt needs a setting that can change during a run: {', '.join(allowed)}.")
    if len(plan.seeds) > 1:
        raise UserError("sweep=pbt takes one seed, and its members count up from it. Drop the others.")
    if first.run.train.changes:
        raise UserError("train.changes is what sweep=pbt searches for, so it cannot be given too.")
    if re.fullmatch(r"final/(best_step|solved|\w+_to_solve)", objective := space.settings.objective):
        raise UserError(
            f"sweep.objective={objective} is known only at a run's end, and sweep=pbt needs it on the way."
        )
    interval = budget // space.settings.generations
    if not interval:
        raise UserError(f"sweep.generations={space.settings.generations} is more than train.steps={budget}.")
    if not any(key_of(word) == "eval.every" for word in space.fixed):
        space = replace(space, fixed=[*space.fixed, f"eval.every={interval}"])
    elif not first.run.eval.every or interval % first.run.eval.every:
        raise UserError(
            f"eval.every={first.run.eval.every}: with sweep=pbt it must divide "
            f"a generation's {interval:,} steps."
        )
    shared: dict[str, Any] = vars(plan) | {"space": space}
    population = Population(**shared, budget=budget, changing=changing)
    population.add_founders()
    return population
