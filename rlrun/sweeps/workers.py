"""The processes that a sweep hands its jobs to. Each pays for imports and compiling once."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlrun.errors import Interrupted
from rlrun.garbage import collect_less
from rlrun.sweeps import heartbeat
from rlrun.sweeps.job_spec import JobSpec

Task = Callable[[list[JobSpec]], None]  # runs these jobs


def _serve(connection: Any, sweep: Path, pickled_task: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not hand this down
    os.dup2(2, 1)  # stdout is the sweep's
    collect_less()
    watcher = heartbeat.watch(sweep)
    task: Task = pickle.loads(pickled_task)  # only now, so that a stop need not wait for its imports
    with contextlib.suppress(EOFError, OSError, KeyboardInterrupt):
        while specs := connection.recv():
            try:
                task(specs)
                connection.send(None)
            except Interrupted as interruption:
                connection.send(f"it was stopped by {signal.Signals(interruption.signal).name}")
            except Exception as error:  # a launcher's; a job's own errors are in its outcome
                connection.send(f"{type(error).__name__}: {' '.join(str(error).split())[:500]}")
    watcher.leave()


class Worker:
    def __init__(self, sweep: Path, task: Task) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, sweep, pickle.dumps(task)))
        self.specs: list[JobSpec] = []
        # The worker inherits this, so that Ctrl-C cannot spoil its start.
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        # Without this the worker would run the user's script again, and that would start the sweep again.
        script, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        try:
            self.process.start()
        finally:
            sys.modules["__main__"] = script
            signal.signal(signal.SIGINT, before)
        theirs.close()


class Workers:
    def __init__(self, sweep: Path, task: Task, count: int) -> None:
        self.sweep, self.task, self.count = sweep, task, count
        self.all: list[Worker] = []

    @property
    def busy(self) -> list[Worker]:
        return [worker for worker in self.all if worker.specs]

    def give(self, specs: list[JobSpec]) -> None:
        worker = next((each for each in self.all if not each.specs and each.process.is_alive()), None)
        if worker is None:
            self.all.append(worker := Worker(self.sweep, self.task))
        worker.specs = specs
        with contextlib.suppress(OSError):  # `wait` reports a worker that has died
            worker.connection.send(specs)

    def wait(self, seconds: float) -> list[tuple[list[JobSpec], str]]:
        """The batches that workers are done with, each with what to say of a job that left no outcome."""
        try:
            ready = multiprocessing.connection.wait([worker.connection for worker in self.busy], seconds)
        except InterruptedError:  # by Ctrl-C, on Windows
            return []
        done = []
        for worker in self.busy:
            if worker.connection in ready or not worker.process.is_alive():
                done.append((worker.specs, self._last_word(worker)))
                worker.specs = []
        return done

    def close(self) -> None:
        """Call this once the heartbeat has stopped, which is what tells workers to save and leave."""
        for worker in self.all:
            worker.connection.close()
        for worker in self.all:
            worker.process.join(heartbeat.GRACE + 5)
            worker.process.kill()

    def _last_word(self, worker: Worker) -> str:
        with contextlib.suppress(EOFError, OSError):
            if worker.connection.poll():
                return worker.connection.recv() or "its launcher came back without running it"
        worker.process.join(heartbeat.GRACE)
        worker.process.kill()
        self.all.remove(worker)
        code = worker.process.exitcode or 0
        if code < 0:
            return f"its process was killed by {signal.Signals(-code).name}"
        return f"its process ended early, with status {code}"
