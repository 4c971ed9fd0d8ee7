"""The processes that a sweep hands its jobs to. Each process pays for imports and compiling once."""

import contextlib
import multiprocessing.connection
import pickle
import signal
from collections.abc import Callable
from pathlib import Path

from rlrun.child import Channel, Child, end
from rlrun.errors import Interrupted
from rlrun.garbage import collect_less
from rlrun.sweeps import heartbeat
from rlrun.sweeps.job_spec import JobSpec

Task = Callable[[list[JobSpec]], None]  # runs a batch of jobs


def serve(parent: Channel) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows a child does not inherit this setting
    collect_less()
    sweep, pickled_task = parent.receive()
    watcher = heartbeat.watch(sweep)
    task: Task = pickle.loads(pickled_task)  # only now, so that a stop need not wait for its imports
    with contextlib.suppress(KeyboardInterrupt):
        for specs in parent:
            try:
                task(list(specs))
                parent.send("its launcher came back without running it")
            except Interrupted as interruption:
                parent.send(f"it was stopped by {signal.Signals(interruption.signal).name}")
            except Exception as error:  # a launcher's error; a job's own errors are in its outcome
                parent.send(f"{type(error).__name__}: {' '.join(str(error).split())[:500]}")
    watcher.leave()


class Worker(Child):
    def __init__(self, sweep: Path, task: Task) -> None:
        self.specs: list[JobSpec] = []
        # The worker inherits the ignored signal, so that Ctrl-C cannot spoil its start.
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:  # a job chooses its own threads, and stays in the terminal's group, so that Ctrl-Z holds it too
            super().__init__(__name__, "a job", env=None, start_new_session=False, creationflags=0)
        finally:
            signal.signal(signal.SIGINT, before)
        self.send(sweep, pickle.dumps(task))


class Workers:
    def __init__(self, sweep: Path, task: Task, count: int) -> None:
        self.sweep, self.task, self.count = sweep, task, count
        self.all: list[Worker] = []

    @property
    def busy(self) -> list[Worker]:
        return [worker for worker in self.all if worker.specs]

    def give(self, specs: list[JobSpec]) -> None:
        worker = next((each for each in self.all if not each.specs and each.process.poll() is None), None)
        if worker is None:
            self.all.append(worker := Worker(self.sweep, self.task))
        worker.specs = specs
        worker.send(*specs)

    def wait(self, seconds: float) -> list[tuple[list[JobSpec], str]]:
        """Waits for batches to end. Each comes with the error to report for a job that left no outcome."""
        try:
            ready = multiprocessing.connection.wait([worker.incoming for worker in self.busy], seconds)
        except InterruptedError:  # by Ctrl-C, on Windows
            return []
        done = []
        for worker in self.busy:
            if worker.incoming in ready or worker.process.poll() is not None:
                done.append((worker.specs, self._last_word(worker)))
                worker.specs = []
        return done

    def close(self) -> None:
        """Ends the workers. Stop the heartbeat first, since that tells them to save and leave."""
        end(*self.all, patience=heartbeat.GRACE + 5)

    def _last_word(self, worker: Worker) -> str:
        with contextlib.suppress(OSError):  # Windows cannot poll the pipe of a process that has died
            if worker.incoming.poll() and (message := worker.receive()):
                return message[0]
        self.all.remove(worker)
        end(worker, patience=heartbeat.GRACE)
        if (code := worker.process.returncode) < 0:
            return f"its process was killed by {signal.Signals(-code).name}"
        return f"its process ended early, with status {code}"
