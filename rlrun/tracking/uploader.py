"""The uploader: a second process that syncs run folders to MLflow while training goes on.

Training so never imports MLflow, waits for it or fails with it. The uploader outlives a run that is killed
outright for just long enough to mark it KILLED.

It reads lines of JSON: a folder's path starts its sync, and null ends it. It answers with a line for each
warning, and null when all is uploaded.
"""

import atexit
import contextlib
import functools
import gc
import json
import os
import queue
import re
import signal
import ssl
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from rlrun.tracking.folder import RunFolder
from rlrun.tracking.store import mlflow_environment, without_password

SECONDS_BETWEEN_SYNCS = 2
PATIENCE = 300  # seconds that a finished run waits for its last sync
NOTHING_LOST = "The run's folder keeps everything, and `rlrun sync` delivers what MLflow lacks."


class Uploader:
    """The training process's end. One uploader serves all of its runs, one after another."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=mlflow_environment() | {"OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the run, not for its uploader
        )
        atexit.register(self._dismiss)

    @contextlib.contextmanager
    def syncing(self, folder: RunFolder, warn: Callable[[str], None]) -> Iterator[None]:
        with contextlib.suppress(OSError):
            folder.unsynced.touch()
        listener = threading.Thread(target=self._listen, args=[warn], daemon=True)
        listener.start()
        self._tell(str(folder.path))
        try:
            yield
        finally:
            self._tell(None)
            try:
                listener.join(PATIENCE)
            finally:
                if listener.is_alive():  # it goes on alone, and a later run gets another
                    _running.cache_clear()
                    atexit.unregister(self._dismiss)

    def sync(self, folder: RunFolder, warn: Callable[[str], None]) -> None:
        """Whatever MLflow lacks of a run that has ended."""
        folder.unsynced.touch()  # a folder that cannot say so cannot be locked either
        with self.syncing(folder, warn):
            pass

    def _listen(self, warn: Callable[[str], None]) -> None:
        for line in self.process.stdout or ():
            if (warning := json.loads(line)) is None:
                return
            warn(warning)
        warn(f"Logging to MLflow has stopped. {NOTHING_LOST}")

    def _tell(self, message: str | None) -> None:
        with contextlib.suppress(OSError):
            print(json.dumps(message), file=self.process.stdin, flush=True)

    def _dismiss(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.communicate(timeout=5)


_running = functools.cache(Uploader)


def uploader() -> Uploader:
    if _running().process.poll() is not None:
        _running.cache_clear()
    return _running()


def _knock(uri: str | None, seconds: float) -> None:
    """Raises if a server does not answer. MLflow would take its imports and its retries to say so."""
    if not (uri and uri.startswith(("http://", "https://"))):
        return
    try:
        urllib.request.urlopen(
            re.sub(r"//[^/]*@", "//", uri).rstrip("/") + "/health", timeout=seconds
        ).close()
    except urllib.error.HTTPError:
        pass  # an answer of any kind will do
    except OSError as error:
        # MLflow has settings of its own for certificates.
        if not isinstance(reason := getattr(error, "reason", error), ssl.SSLError):
            raise ConnectionError(f"{uri} does not answer: {reason}") from None


def _sync(folder: RunFolder, orders: queue.Queue[str | None], warn: Callable[[str], None]) -> None:
    """Syncs until the next order comes. A failure is reported once, and tried again."""
    sync, warned, last_round = None, False, False
    while True:
        try:
            if sync is None:
                _knock(folder.info()["tracking_uri"], 10 if last_round else 3)
                from rlrun.tracking.sync import Sync

                sync = Sync(folder)
            sync.finish() if last_round else sync.send_news()
        except Exception as error:  # whatever goes wrong with tracking, the run goes on
            sync, reason = None, without_password(" ".join(str(error).split()))[:200]
            if not warned:
                again = "" if last_round else "Training goes on, and logging is tried again. "
                warn(f"Cannot log to MLflow ({reason}). {again}{NOTHING_LOST}")
            warned = True
        if last_round:
            return
        with contextlib.suppress(queue.Empty):
            last_round = orders.get(timeout=SECONDS_BETWEEN_SYNCS) is None


def _serve() -> None:
    gc.set_threshold(50_000)  # at the default, a sixth of importing MLflow goes on looking for garbage
    for name in {"SIGTERM", "SIGUSR2"} & set(dir(signal)):  # Slurm signals every process of a job
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MLflow prints too
    orders: queue.Queue[str | None] = queue.Queue()

    def answer(message: str | None) -> None:
        with contextlib.suppress(OSError):
            print(json.dumps(message), file=answers, flush=True)

    def take_orders() -> None:
        for line in sys.stdin:
            orders.put(json.loads(line))
        orders.put(None)  # the training process has gone: end any sync,
        orders.put(None)  # and then leave

    threading.Thread(target=take_orders, daemon=True).start()
    while path := orders.get():
        folder = RunFolder(Path(path))
        with folder.sync_lock:
            _sync(folder, orders, answer)
        answer(None)
    os._exit(0)  # unloading MLflow would take another half second


if __name__ == "__main__":
    _serve()
