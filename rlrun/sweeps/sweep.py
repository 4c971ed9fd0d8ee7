"""A sweep from start to finish. In MLflow a sweep is a run, with its jobs as children."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.config.experiments import with_experiment
from rlrun.config.layers import changed
from rlrun.config.library import Library
from rlrun.config.overrides import Asked, read
from rlrun.config.parsing import parse, plain
from rlrun.errors import UserError
from rlrun.redaction import passwords_in, redacted, scrubbed
from rlrun.runs.folder import RunFolder, new_path, shown
from rlrun.runs.kept import described, keep
from rlrun.runs.trust import outside_code, refuse_outside_code
from rlrun.sweeps import ancestry, results
from rlrun.sweeps.dispatch import Dispatcher
from rlrun.sweeps.display import Display
from rlrun.sweeps.findings import findings_of, stored_findings
from rlrun.sweeps.job_spec import JobSpec, job_folder
from rlrun.sweeps.launchers import Launch
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.planning import checked_jobs, new_plan
from rlrun.sweeps.population import Population, load_plan
from rlrun.sweeps.resumed import Composed, note_begun_jobs
from rlrun.sweeps.settings import SweepSettings
from rlrun.sweeps.space import refuse_many_workers
from rlrun.tracking import uploader
from rlrun.tracking.addresses import move_to_store, name_store, store_of
from rlrun.training.building.compose import compose_job
from rlrun.training.building.sections import env_label
from rlrun.training.stop import StopRequest
from rlrun.wording import counted

Reporter = Callable[[RunFolder], None]  # writes the report of a sweep that has a winner


def start_sweep(asked: Asked, library: Library, report: Reporter) -> dict[str, Any]:
    typed = [each.word for each in read(asked)]
    plan, first = new_plan(with_experiment(asked, library, multirun=True)[0], library)
    configs, checked, runs = checked_jobs(plan, first, library)
    words = plan.words
    space, settings = plan.space, plan.space.settings
    varied = {axis.key for axis in space.axes}
    subject = [
        name
        for group, name in (("agent", first.run.agent["name"]), ("env", env_label(first.run.env)))
        if group not in varied
    ]
    is_named = any(word.startswith("name=") for word in words)
    experiment = None if "experiment" in varied else first.run.tracking.tags.get("experiment")
    config = {
        "name": first.run.name if is_named else experiment or "-".join([settings.method, *subject]),
        "overrides": " ".join(typed),
        "sweep": {key: value for key, value in plain(settings).items() if key != "spaces"},
        "threads": max(_threads_needed(each.values, words) for each in checked),
        "tracking": first.values["tracking"],
    }
    folder = RunFolder(new_path(first.run.outputs / "sweeps", str(config["name"])))
    imports = bool(_doubtful(plan, library) or library.variables_read) or any(
        outside_code(each.values) for each in checked
    )
    command = ["rlrun", "train", "-m", *typed, *library.flags]
    uri = name_store(first.run.tracking.uri, folder.outputs)
    info: dict[str, Any] = {
        "tracking_uri": uri,
        "imports": imports,
        "command": command,
        "overrides": space.fixed,
    }
    info["kept"] = described(runs)
    plan.passwords += filter(None, [passwords_in(first.values)])
    with folder.creating(redacted(config), lambda: keep(folder, runs), **info):
        plan.save(folder)
        return _carry_out(folder, plan, library, configs, uri, report)


def resume_sweep(
    folder: RunFolder,
    changes: dict[str, Any],
    config_dirs: Sequence[str],
    allow_import: bool,
    report: Reporter,
) -> dict[str, Any]:
    """Continues a stored sweep. `config_dirs`, if given, say where the user's YAML files are now."""
    with folder.claim():
        for key in changes.keys() - {"sweep.jobs", "tracking.uri"}:
            raise UserError(
                f"{key}={changes[key]} cannot change when a sweep is resumed. "
                "Only sweep.jobs and tracking.uri can. For other values, start a new sweep."
            )
        uri = (
            move_to_store(folder, changes["tracking.uri"]) if "tracking.uri" in changes else store_of(folder)
        )
        plan = load_plan(folder)
        plan.config_dirs = [str(path) for path in Library(config_dirs).folders] or plan.config_dirs
        for path in plan.config_dirs:
            if not Path(path).is_dir():
                raise UserError(
                    f"This sweep's YAML files were in {path}. Pass their new place as --config-dir."
                )
        settings = parse(
            SweepSettings, changed({"sweep": plain(plan.space.settings)}, changes)["sweep"], "sweep."
        )
        plan.space = replace(plan.space, settings=settings)
        refuse_many_workers(settings, plan.space.launcher)
        library = Library(plan.config_dirs, plan.config_name)
        library.may_read_variables = allow_import
        if not allow_import:
            _refuse_outside_code(folder, plan, library)
        if plan.space.launcher:
            Launch(plan.space.launcher, plan.config_dirs).check()
        # A job that failed gets another chance, unless later choices rest on its failure.
        for job in plan.jobs:
            if job.status == "running" or (job.status == "failed" and plan.may_retry(job)):
                job.status, job.error = "waiting", None
        _follow_the_sweep(folder, plan)
        note_begun_jobs(folder, plan)
        folder.update_info(status="running", error=None, result=None)
        return _carry_out(folder, plan, library, {}, uri, report)


def _follow_the_sweep(folder: RunFolder, plan: Plan) -> None:
    """Points the jobs that have begun at the store that their sweep now goes to."""
    uri = folder.info()["tracking_uri"]
    for run in (job_folder(folder, job.number) for job in plan.jobs):
        with contextlib.suppress(UserError):  # the job has no folder yet, or a damaged one
            if run.info()["tracking_uri"] != uri:
                run.update_info(tracking_uri=uri)
                run.unsynced.touch()


def _threads_needed(values: dict[str, Any], words: Sequence[str]) -> int:
    """The threads to reserve for a job.

    By default the compiled engine gets one: it uses only idle cores, and other jobs use those better.
    """
    asked = any(word.startswith("threads=") for word in words)
    return 1 if values["agent"].get("engine") == "compiled" and not asked else values["threads"]


def _doubtful(plan: Plan, library: Library) -> list[str]:
    """The words of a plan that could make Hydra or a launcher run outside code."""
    harmless = r"hydra/launcher=\w+|[\w.+]+=([\d.]+|true|false)|[\w.]+\.(partition|qos|account)=[\w-]+"
    words = [word for word in plan.space.launcher if not re.fullmatch(harmless, word)]
    words += [f"--config-dir {path}" for path in plan.config_dirs if plan.space.launcher]
    words += [f"hydra.searchpath in {plan.config_name}.yaml"] * library.extends_search_path()
    overrides = [*plan.space.fixed, *(axis.key for axis in plan.space.axes)]
    overrides += [word for job in plan.jobs for word in job.overrides]
    overrides += [word for trial in range(len(plan.trials)) for word in plan.setting(trial)]
    return words + [word for word in overrides if "searchpath" in word]


def _refuse_outside_code(folder: RunFolder, plan: Plan, library: Library) -> None:
    if words := _doubtful(plan, library):
        raise UserError(
            f"This sweep could run outside code through {words[0]}. If you trust it, add --allow-import."
        )
    library.guard = refuse_outside_code
    for job in plan.jobs:
        spec = JobSpec(folder.path, job.number)
        if spec.orders.exists():
            refuse_outside_code(spec.read_orders()["config"])
        if spec.run.exists:
            refuse_outside_code(spec.run.config())
    for corner in plan.space.corners():
        compose_job(
            [*plan.space.fixed, *corner, "train.init_from=null"], library, {}
        )  # a starting policy names no code


def _carry_out(
    folder: RunFolder,
    plan: Plan,
    library: Library,
    configs: dict[int, Composed],
    uri: str | None,
    report: Reporter,
) -> dict[str, Any]:
    display, stop, settings = Display(folder, plan), StopRequest(), plan.space.settings
    dispatcher = Dispatcher(folder, plan, library, display, configs, uri)
    size = f"{counted(settings.trials or len(plan.trials), 'setting')} on {counted(len(plan.seeds), 'seed')}"
    if isinstance(plan, Population):
        generations = counted(settings.generations, "generation")
        size = f"{settings.population} members, over {generations} of {plan.interval:,} steps"
    display.note(f"{folder.info()['name']}: {size}")
    try:
        with (
            stop.listening(),
            uploader.syncing(folder, uri, display.warn, stop.is_made),
            _noting_failure(folder),
        ):
            dispatcher.run(stop)
            with stop.listening(at_once=True):
                result = _conclude(folder, plan, library, display, report)
            failed = any(job.status == "failed" for job in plan.jobs)
            folder.update_info(status="failed" if failed else "finished", result=result)
        stop.check()
    except KeyboardInterrupt:
        allow = " --allow-import" * folder.info()["imports"]
        display.note(f"Stopped. To go on:\n  rlrun resume {shown(folder.path)}{allow}")
        raise
    return redacted(results.with_runs(result, folder, plan))


@contextlib.contextmanager
def _noting_failure(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        folder.update_info(status="killed")
        raise
    except Exception as error:
        folder.update_info(status="failed", error=scrubbed(str(error)))
        raise


def _conclude(
    folder: RunFolder, plan: Plan, library: Library, display: Display, report: Reporter
) -> dict[str, Any]:
    ranking, (best, winners) = results.ranking(plan), results.winners(folder, plan, library)
    results.write_ranking(folder.path / "ranking.csv", ranking)
    settings = plan.space.settings
    result: dict[str, Any] = {
        "objective": settings.objective,
        "direction": settings.direction,
        "ranking": ranking,
        "best": best,
        "best_by_environment": winners,
        "findings": findings_of(folder, plan, stored_findings),
    }
    if isinstance(plan, Population):
        result["members"] = members = redacted(ancestry.members(folder, plan))
        ancestry.write_ancestry(folder.path / "ancestry.csv", members)
    folder.update_info(result=result)  # the report reads the winner from there
    if best:
        scores = {f"sweep/winner_in/{name}": each["score"] for name, each in winners.items()}
        finished = sum(job.status == "finished" for job in plan.jobs)
        folder.log(finished, scores if len(winners) > 1 else {"sweep/winner": best["score"]})
        try:
            report(folder)
        except Exception as error:  # a report is not worth losing a sweep's result for
            display.warn(f"The report could not be made: {error}")
    return result
