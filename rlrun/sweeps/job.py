"""Runs one job of a sweep, wherever a worker or a launcher has put it.

Running a job again continues its run, which is all that a resumed sweep or a requeued job does.
"""

import contextlib
import functools
import os
import sys
import traceback
from typing import Any

from rlrun.callbacks import Callback, Run
from rlrun.errors import Paused, Pruned, RunError, UserError, failing_on_exit
from rlrun.redaction import scrubbed
from rlrun.runs.folder import RunFolder
from rlrun.runs.kept import kept_by
from rlrun.sweeps import heartbeat, pruning
from rlrun.sweeps.floors import shared_floor
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.submitit_internals import saving_before_requeue
from rlrun.tracking.progress import Progress
from rlrun.training import named
from rlrun.training.building.check import check
from rlrun.training.resume import at_home, resume
from rlrun.training.run import start
from rlrun.training.stop import StopRequest
from rlrun.training.supervisor import Supervisor


def merit_curve(folder: RunFolder, key: str, sign: int, budget: int) -> list[list[float]]:
    return [[step / max(budget, 1), sign * value] for step, value in folder.curves().get(key, [])]


class Pruner(Callback):
    def __init__(self, folder: RunFolder, orders: dict[str, Any]) -> None:
        self.folder, self.orders = folder, orders

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        orders, budget = self.orders, max(self.orders["config"]["train"]["steps"], 1)
        curve = merit_curve(self.folder, orders["key"], orders["sign"], budget)
        if pruning.is_hopeless(curve, run.steps / budget, orders["bar"]):
            raise Pruned


class Quiet(Progress):
    """A job's display, which only keeps warnings for the sweep to pass on. The sweep shows the progress."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def note(self, text: str) -> None:
        pass

    def finding(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        self.warnings.append(text)


def run_job(spec: JobSpec) -> None:
    progress, stop = Quiet(), StopRequest()
    # Two processes can have one job: a launcher retries it, or a worker from before a resume is still saving.
    with heartbeat.while_alive(spec.sweep, stop), spec.lock():
        if spec.outcome.exists():
            return
        spec.begun.touch()
        status, reason = "finished", None
        try:
            with (
                saving_before_requeue(stop),
                stop.listening(at_once=True),
                contextlib.redirect_stdout(sys.stderr),
                failing_on_exit(),
            ):
                _train(spec, progress, stop)
        except Pruned:
            status = "pruned"
        except Paused:
            status = "paused"
        except (UserError, RunError) as error:
            status, reason = "failed", str(error)
        except Exception as error:
            trace = spec.file("traceback.txt")
            trace.write_text(scrubbed(traceback.format_exc()), encoding="utf-8")
            status, reason = "failed", f"{type(error).__name__}: {error} (see {trace})"
        spec.end(status, reason, progress.warnings)


def _train(spec: JobSpec, progress: Progress, stop: StopRequest) -> None:
    orders, folder = spec.read_orders(), spec.run
    pruners = [Pruner(folder, orders)] if orders["bar"] else []
    floor = functools.partial(shared_floor, spec, orders["floor"])
    supervisor = Supervisor(progress, stop, pruners, True, orders.get("pause_at"), floor)
    with contextlib.suppress(OSError):  # the user's own modules are found from here
        os.chdir(orders["cwd"])
    if not folder.exists:
        config = check(at_home(spec.read_config(), folder))
        known = kept_by(RunFolder(spec.sweep), {name for _, name in named.names_in(config)})
        start(config, supervisor, folder.path, known, **orders["info"])
    elif folder.info()["status"] == "pruned":
        raise Pruned
    else:
        resume(folder, {}, supervisor, allow_import=True)
