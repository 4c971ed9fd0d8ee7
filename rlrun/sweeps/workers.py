"""The processes that a sweep hands its jobs to. Each pays for imports and compiling once."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlrun.sweeps import heartbeat

Task = Callable[[list[Path]], None]  # runs these tickets


def _serve(connection: Any, sweep: Path, task: Task) -> None:
    os.dup2(2, 1)  # stdout is the sweep's
    heartbeat.watch(sweep)
    with contextlib.suppress(EOFError, OSError, KeyboardInterrupt):
        while tickets := connection.recv():
            try:
                task(tickets)
                connection.send(None)
            except Exception as error:  # a launcher's; a job's own errors are in its outcome
                connection.send(f"{type(error).__name__}: {error}")


class Worker:
    def __init__(self, sweep: Path, task: Task) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, sweep, task))
        self.jobs: list[int] = []
        before = signal.signal(
            signal.SIGINT, signal.SIG_IGN
        )  # inherited, so that Ctrl-C cannot spoil its start
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, before)
        theirs.close()


class Workers:
    def __init__(self, sweep: Path, task: Task, count: int) -> None:
        self.sweep, self.task, self.count = sweep, task, count
        self.all: list[Worker] = []

    @property
    def busy(self) -> int:
        return sum(bool(worker.jobs) for worker in self.all)

    def give(self, tickets: dict[int, Path]) -> None:
        worker = next((worker for worker in self.all if not worker.jobs and worker.process.is_alive()), None)
        if worker is None:
            self.all.append(worker := Worker(self.sweep, self.task))
        worker.jobs = list(tickets)
        with contextlib.suppress(OSError):  # `wait` reports a worker that has died
            worker.connection.send(list(tickets.values()))

    def wait(self, seconds: float) -> dict[int, str]:
        """The jobs that their workers are done with, each with what to say if it has left no outcome."""
        busy = [worker for worker in self.all if worker.jobs]
        ready = multiprocessing.connection.wait([worker.connection for worker in busy], seconds)
        done = {}
        for worker in busy:
            if worker.connection in ready or not worker.process.is_alive():
                done |= dict.fromkeys(worker.jobs, self._last_word(worker))
                worker.jobs = []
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
        return (
            f"its process was killed by {signal.Signals(-code).name}"
            if code < 0
            else f"its process ended early, with status {code}"
        )
