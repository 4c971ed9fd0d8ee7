"""The uploader's own process, which syncs any number of run folders in turn.

The process receives `(verb, path, uri)`. It sends `(path, warning)`, or `(path, None)` after a folder's last
sync. When the command hangs up or dies, the process finishes each run that is no longer being trained, and
exits.
"""

import functools
import gc
import importlib.metadata
import os
import queue
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from filelock import Timeout

from rlrun.child import Channel
from rlrun.garbage import collect_less
from rlrun.redaction import without_password
from rlrun.runs.folder import RunFolder

if TYPE_CHECKING:
    from rlrun.tracking.sync import Sync

SECONDS_BETWEEN_SYNCS = 2
NOTHING_LOST = "The run's folder keeps everything, and `rlrun sync` delivers what MLflow lacks."

# MLflow imports these packages if it can, for data sets and models. Here only a plugin could need them.
NOT_NEEDED = ("pandas", "scipy")
PLUGIN_GROUPS = {"mlflow.tracking_store", "mlflow.artifact_repository"}

Verb = Literal["follow", "finish"]


@functools.cache
def _sync_class() -> "type[Sync]":
    """Imports MLflow, as cheaply as it allows."""
    has_plugins = PLUGIN_GROUPS & importlib.metadata.entry_points().groups
    hidden = [] if has_plugins else [name for name in NOT_NEEDED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        from rlrun.tracking.sync import Sync
    finally:
        for name in hidden:
            del sys.modules[name]
    gc.freeze()  # modules are no garbage, and need not be searched for it
    return Sync


# Until when a server counts as silent, by (uri, seconds waited), so that a sweep's jobs do not each wait.
_silent: dict[tuple[str, float], float] = {}


def _knock(uri: str | None, seconds: float) -> None:
    """Raises if a server does not answer. MLflow would say so only after its imports and its retries."""
    if not (uri and uri.startswith(("http://", "https://"))):
        return
    import ssl
    import urllib.error
    import urllib.request

    if time.monotonic() < _silent.get((uri, seconds), 0):
        raise ConnectionError(f"{uri} does not answer: timed out")
    try:
        urllib.request.urlopen(
            re.sub(r"//[^/]*@", "//", uri).rstrip("/") + "/health", timeout=seconds
        ).close()
    except urllib.error.HTTPError:
        pass  # an answer of any kind will do
    except OSError as error:
        if isinstance(reason := getattr(error, "reason", error), TimeoutError):
            _silent[uri, seconds] = time.monotonic() + seconds
        if not isinstance(reason, ssl.SSLError):  # MLflow has settings of its own for certificates
            raise ConnectionError(f"{uri} does not answer: {reason}") from None


class Upload:
    """One folder's syncs. A failure is reported once, and tried again unless it was the last sync."""

    def __init__(self, folder: RunFolder, uri: str | None, warn: Callable[[str], None]) -> None:
        self.folder, self.uri, self.warn, self.warned = folder, uri, warn, False
        self.sync: Sync | None = None
        self.due, self.has_ended = 0.0, False

    def take_turn(self, is_alone: bool) -> bool:
        """Syncs the folder once, and returns whether that was its last sync.

        `is_alone` means that the command has gone, so nobody will say when a run ends.
        """
        folder, is_last = self.folder, self.has_ended or is_alone
        try:
            if folder.exists:  # a job has no folder while it is queued
                is_last = self.has_ended or (is_alone and folder.status() != "running")
                if is_last or folder.info()["status"] == "running":
                    if not self._hold():
                        self.due = time.monotonic() + 0.1
                        return False
                    self._sync(is_last)
        except Exception as error:  # whatever goes wrong with tracking, the run goes on
            self.sync, reason = None, without_password(" ".join(str(error).split()))[:200]
            if not self.warned:
                again = "" if is_last else "Training goes on, and logging is tried again. "
                self.warn(f"Cannot log to MLflow ({reason}). {again}{NOTHING_LOST}")
            self.warned = True
        self.due = time.monotonic() + SECONDS_BETWEEN_SYNCS
        if is_last:
            folder.sync_lock.release()
        return is_last

    def _hold(self) -> bool:
        """Takes the folder's lock. Returns false while another uploader holds it, as just after a stop."""
        if not self.folder.sync_lock.is_locked:
            try:
                self.folder.sync_lock.acquire(blocking=False)
            except Timeout:
                return False
            self.folder.unsynced.touch()  # the earlier uploader has removed this marker
        return True

    def _sync(self, is_last: bool) -> None:
        if self.sync is None:
            _knock(self.uri, 10 if is_last else 3)
            self.sync = _sync_class()(self.folder, self.uri)
        self.sync.finish() if is_last else self.sync.send_news()


def serve(parent: Channel) -> None:
    collect_less()
    # Slurm signals every process of a job, and Ctrl-Break every process of a console.
    for name in {"SIGTERM", "SIGUSR2", "SIGBREAK"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    orders: queue.Queue[tuple[Verb, str, str | None] | None] = queue.Queue()

    def take_orders() -> None:
        for order in parent:
            orders.put(order)
        orders.put(None)

    threading.Thread(target=take_orders, daemon=True).start()
    uploads: dict[str, Upload] = {}
    is_alone = False
    while uploads or not is_alone:
        first = min(uploads, key=lambda path: uploads[path].due, default="")
        try:
            order = orders.get(timeout=max(uploads[first].due - time.monotonic(), 0) if first else None)
        except queue.Empty:
            if uploads[first].take_turn(is_alone):
                del uploads[first]
                parent.send(first, None)
            continue
        if order is None:
            is_alone = True
            for upload in uploads.values():
                upload.due = min(upload.due, time.monotonic())
        else:
            verb, path, uri = order
            upload = uploads.setdefault(
                path, Upload(RunFolder(Path(path)), uri, functools.partial(parent.send, path))
            )
            upload.has_ended, upload.due = verb == "finish", time.monotonic()
    os._exit(0)  # unloading MLflow would take another half second
