"""Makes sure that no worker outlives its sweep, whoever started it and on whichever machine.

The sweep keeps touching a file that names its process, and removes it when it ends. A worker that finds the
sweep gone saves its job and exits.
"""

import contextlib
import functools
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
from filelock import Timeout

from rlrun.runs.folder import remove, write_json
from rlrun.sweeps.job_spec import JobSpec
from rlrun.training.stop import StopRequest

NAME = ".heartbeat"
SILENCE = 180  # seconds without a beat before a remote sweep counts as gone. Shared disks can lag a minute.
GRACE = 30  # seconds that a job has for saving


@contextlib.contextmanager
def beating(sweep: Path) -> Iterator[Path]:
    """Yields the heartbeat file, for the sweep to touch."""
    write_json(sweep / NAME, {"host": socket.gethostname(), "pid": os.getpid()})
    try:
        yield sweep / NAME
    finally:
        remove(sweep / NAME)


def let_save(jobs: list[JobSpec]) -> None:
    """Waits until none of the jobs is running, for at most `GRACE` seconds."""
    deadline = time.monotonic() + GRACE
    for job in jobs:
        with contextlib.suppress(Timeout), job.lock().acquire(max(deadline - time.monotonic(), 0)):
            pass


class Watch:
    """A thread in a worker that ends the worker once the sweep has gone."""

    def __init__(self, sweep: Path) -> None:
        self.file, self.stop = sweep / NAME, StopRequest()
        self.busy, self.leaving = threading.Lock(), threading.Lock()
        self.before_leaving: Callable[[], None] = lambda: None
        self.pool: list[JobSpec] = []  # the jobs that a launcher kills as soon as this process leaves
        self.owner, self.last_beat, self.heard_at = "", 0, time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def leave(self) -> None:
        """Lets the running job save, and ends this process."""
        with self.leaving:
            try:
                self.stop.request()
                self.busy.acquire(timeout=GRACE)
                let_save(self.pool)
                self.before_leaving()
            finally:
                os._exit(0)

    def sweep_is_alive(self) -> bool:
        try:
            text, beat = self.file.read_text(encoding="utf-8"), self.file.stat().st_mtime_ns
            self.owner = self.owner or text
            owner = json.loads(text)
            if text != self.owner:  # a resume has taken over, with workers of its own
                return False
            if owner["host"] == socket.gethostname():
                return psutil.Process(owner["pid"]).status() != psutil.STATUS_ZOMBIE
        except (FileNotFoundError, psutil.Error):
            return False
        except OSError:  # an error of a shared disk counts only as a missed beat
            beat = self.last_beat
        if beat != self.last_beat:
            self.last_beat, self.heard_at = beat, time.monotonic()
        return time.monotonic() - self.heard_at < SILENCE

    def _watch(self) -> None:
        time.sleep(0.1)  # so that the caller can set `before_leaving` first
        while self.sweep_is_alive():
            time.sleep(0.1)
        self.leave()


watch = functools.cache(Watch)


@contextlib.contextmanager
def while_alive(sweep: Path, stop: StopRequest) -> Iterator[None]:
    """Runs a job, which is asked to stop if the sweep ends."""
    watcher = watch(sweep)
    watcher.stop = stop
    if not watcher.sweep_is_alive():  # the job was still in a launcher's queue
        watcher.leave()
    with watcher.busy:
        yield
