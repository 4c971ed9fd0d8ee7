"""Runs one job of a sweep, wherever a worker or a launcher has put it.

A job and its sweep talk only through the sweep's folder: a ticket says what to run, and an outcome file how it
ended. Running a ticket again continues its run, which is all that a resumed sweep or a requeued job does.
"""

import contextlib
import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.config.check import check
from rlrun.errors import Interrupted, Pruned, RunError, UserError
from rlrun.sweeps import heartbeat, pruning
from rlrun.tracking.folder import RunFolder, write_json
from rlrun.tracking.progress import Progress
from rlrun.training.process import Oversight, StopRequest
from rlrun.training.resume import resume
from rlrun.training.run import start


def ticket_path(sweep: RunFolder, number: int) -> Path:
    return sweep.path / "jobs" / f"{number:04}.json"


def outcome_path(ticket: Path) -> Path:
    return ticket.with_suffix(".outcome.json")


def job_folder(sweep: RunFolder, number: int) -> RunFolder:
    return RunFolder(sweep.outputs / "runs" / f"{sweep.path.name}-{number:04}")


def merit_curve(folder: RunFolder, key: str, sign: int, budget: int) -> list[list[float]]:
    return [[step / max(budget, 1), sign * value] for step, value in folder.curves().get(key, [])]


class Quiet(Progress):
    """The sweep shows a job's progress. Only warnings are kept, for it to pass on."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        self.warnings.append(text)


def run_job(path: Path) -> None:
    sweep, progress, stop = RunFolder(path.parents[1]), Quiet(), StopRequest()
    outcome: dict[str, Any] = {"status": "finished", "error": None}
    ticket = json.loads(path.read_text(encoding="utf-8"))
    try:
        with (
            heartbeat.while_alive(sweep.path, stop),
            _saving_before_requeue(stop),
            contextlib.redirect_stdout(sys.stderr),
        ):
            _train(ticket, job_folder(sweep, ticket["number"]), progress, stop)
    except Pruned:
        outcome["status"] = "pruned"
    except (UserError, RunError) as error:
        outcome = {"status": "failed", "error": str(error)}
    except Exception as error:
        trace = path.with_suffix(".traceback.txt")
        trace.write_text(traceback.format_exc(), encoding="utf-8")
        outcome = {"status": "failed", "error": f"{type(error).__name__}: {error} (see {trace})"}
    write_json(outcome_path(path), outcome | {"warnings": progress.warnings})


def _train(ticket: dict[str, Any], folder: RunFolder, progress: Progress, stop: StopRequest) -> None:
    budget = ticket["config"]["train"]["steps"]

    def prune(steps: int) -> None:
        if ticket["bar"] and pruning.is_hopeless(
            merit_curve(folder, ticket["key"], ticket["sign"], budget), steps / max(budget, 1), ticket["bar"]
        ):
            raise Pruned

    oversight = Oversight(progress, stop, prune)
    with contextlib.suppress(OSError):  # the user's own modules are found from here
        os.chdir(ticket["cwd"])
    if not (folder.path / "run.json").exists():
        start(check(ticket["config"]), oversight, folder.path, **ticket["info"])
        return
    with folder.training_lock.acquire(timeout=60):  # a worker of the sweep's last life may still be saving
        if folder.info()["status"] == "pruned":
            raise Pruned
        resume(folder, {}, oversight, allow_import=True)


@contextlib.contextmanager
def _saving_before_requeue(stop: StopRequest) -> Iterator[None]:
    """Slurm warns of pre-emption or its time limit by SIGUSR2, on which submitit requeues the job and exits."""
    if "submitit" not in sys.modules or not callable(requeue := signal.getsignal(signal.SIGUSR2)):
        yield
        return
    signal.signal(signal.SIGUSR2, stop.receive)
    try:
        yield
    except Interrupted as interruption:
        if interruption.signal == signal.SIGUSR2:
            requeue(signal.SIGUSR2, None)
        raise
    finally:
        signal.signal(signal.SIGUSR2, requeue)
