"""Runs one job of a sweep, wherever a worker or a launcher has put it.

Running a ticket again continues its run, which is all that a resumed sweep or a requeued job does.
"""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Iterator

from rlrun.config.check import check
from rlrun.errors import Interrupted, Pruned, RunError, UserError
from rlrun.sweeps import heartbeat, pruning
from rlrun.sweeps.tickets import Ticket
from rlrun.tracking.folder import RunFolder
from rlrun.tracking.progress import Progress
from rlrun.training.process import Oversight, StopRequest
from rlrun.training.resume import at_home, resume
from rlrun.training.run import start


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


def run_job(ticket: Ticket) -> None:
    progress, stop = Quiet(), StopRequest()
    # A ticket can be out twice: a launcher retries it, or a worker from before a resume is still saving.
    with heartbeat.while_alive(ticket.sweep, stop), ticket.lock():
        if ticket.outcome.exists():
            return
        ticket.begun.touch()
        status, reason = "finished", None
        try:
            with _saving_before_requeue(stop), contextlib.redirect_stdout(sys.stderr):
                _train(ticket, progress, stop)
        except Pruned:
            status = "pruned"
        except (UserError, RunError) as error:
            status, reason = "failed", str(error)
        except Exception as error:
            trace = ticket.file("traceback.txt")
            trace.write_text(traceback.format_exc(), encoding="utf-8")
            status, reason = "failed", f"{type(error).__name__}: {error} (see {trace})"
        ticket.end(status, reason, progress.warnings)


def _train(ticket: Ticket, progress: Progress, stop: StopRequest) -> None:
    orders, folder = ticket.read_orders(), ticket.run
    budget, bar = max(orders["config"]["train"]["steps"], 1), orders["bar"]

    def prune(steps: int) -> None:
        if bar:
            curve = merit_curve(folder, orders["key"], orders["sign"], budget)
            if pruning.is_hopeless(curve, steps / budget, bar):
                raise Pruned

    oversight = Oversight(progress, stop, prune)
    with contextlib.suppress(OSError):  # the user's own modules are found from here
        os.chdir(orders["cwd"])
    if not folder.exists:
        start(check(at_home(orders["config"], folder)), oversight, folder.path, **orders["info"])
    elif folder.info()["status"] == "pruned":
        raise Pruned
    else:
        resume(folder, {}, oversight, allow_import=True)


@contextlib.contextmanager
def _saving_before_requeue(stop: StopRequest) -> Iterator[None]:
    """Slurm warns of its time limit by SIGUSR2, on which submitit requeues the job and exits."""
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
