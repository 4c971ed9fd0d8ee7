"""Makes sure that no worker outlives its sweep, whoever started it and on whichever machine.

The sweep keeps touching a file that names its process, and removes it when it ends. A worker that finds the
sweep gone saves its job and exits.
"""

import contextlib
import functools
import json
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from rlrun.tracking.folder import write_json
from rlrun.training.process import StopRequest

NAME = ".heartbeat"
SILENCE = 180  # seconds without a beat that mean the end, on another machine. Shared disks can lag a minute.
GRACE = 30  # seconds that a job has for saving


@contextlib.contextmanager
def beating(sweep: Path) -> Iterator[Path]:
    """Yields the file, for the sweep to touch."""
    write_json(sweep / NAME, {"host": socket.gethostname(), "pid": os.getpid()})
    try:
        yield sweep / NAME
    finally:
        (sweep / NAME).unlink(missing_ok=True)


class _Watch:
    def __init__(self, sweep: Path) -> None:
        self.file, self.stop, self.busy = sweep / NAME, StopRequest(), threading.Lock()
        self.owner, self.last_beat, self.heard_at = "", 0, time.monotonic()
        if not self._alive():
            os._exit(0)
        threading.Thread(target=self._watch, daemon=True).start()

    def _alive(self) -> bool:
        try:
            text, beat = self.file.read_text(encoding="utf-8"), self.file.stat().st_mtime_ns
            self.owner = self.owner or text
            owner = json.loads(text)
            if text != self.owner:  # a resume has taken over, with workers of its own
                return False
            if owner["host"] == socket.gethostname():
                return psutil.Process(owner["pid"]).status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False
        if beat != self.last_beat:
            self.last_beat, self.heard_at = beat, time.monotonic()
        return time.monotonic() - self.heard_at < SILENCE

    def _watch(self) -> None:
        while self._alive():
            time.sleep(0.25)
        self.stop.signal = signal.SIGTERM
        self.busy.acquire(timeout=GRACE)
        os._exit(0)


watch = functools.cache(_Watch)


@contextlib.contextmanager
def while_alive(sweep: Path, stop: StopRequest) -> Iterator[None]:
    """Runs a job, which is asked to stop if the sweep ends."""
    watcher = watch(sweep)
    with watcher.busy:
        watcher.stop = stop
        yield
