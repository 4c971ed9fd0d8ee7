"""Has run folders copied to MLflow by a second process, the uploader, while training goes on.

So training never imports MLflow, waits for it or fails with it. One uploader serves all the runs of a Python
process, and all the jobs of a sweep. If the command is stopped or killed, the uploader stays until its work
is done. The uploader is told each store's address, as `addresses` allows it, and never takes one from a
folder.
"""

import atexit
import contextlib
import functools
import subprocess
import threading
import time
from collections.abc import Callable, Iterator

from rlrun.child import Child
from rlrun.runs.folder import RunFolder
from rlrun.tracking import uploads
from rlrun.tracking.store import mlflow_environment

PATIENCE = 300  # seconds that a finished command waits for each last sync
PATIENCE_WHEN_STOPPED = 0.5  # enough for an uploader that is up to date

Warn = Callable[[str], None]


class Uploader(Child):
    """The command's end of the pipes to `uploads.serve`."""

    def __init__(self) -> None:
        variables = mlflow_environment() | {"OMP_NUM_THREADS": "1"}
        super().__init__(
            uploads.__name__, "the uploader", isolated=True, stderr=subprocess.DEVNULL, env=variables
        )
        self.unfinished: dict[str, Warn] = {}  # by the folder's path
        self.changed, self.gone = threading.Condition(), False
        threading.Thread(target=self._listen, daemon=True).start()
        atexit.register(self.dismiss)

    def order(self, verb: uploads.Verb, folder: RunFolder, uri: str | None, warn: Warn) -> None:
        self.unfinished[str(folder.path)] = warn
        self.send(verb, str(folder.path), uri)

    def wait_for(self, folder: RunFolder, is_stopped: Callable[[], bool]) -> bool:
        """Returns whether the folder's last sync is over."""
        began = heard_at = time.monotonic()
        with self.changed:
            while str(folder.path) in self.unfinished and not self.gone:
                if self.changed.wait(0.05):  # another folder's sync has ended, so the queue is moving
                    heard_at = time.monotonic()
                now = time.monotonic()
                if now - heard_at > PATIENCE or (is_stopped() and now - began > PATIENCE_WHEN_STOPPED):
                    return False
        return True

    def dismiss(self) -> None:
        """Leaves the uploader to finish its work alone. A later run starts a new uploader."""
        atexit.unregister(self.dismiss)
        is_idle, self.unfinished, self.gone = not self.unfinished, {}, True
        self.outgoing.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1 if is_idle else 0)

    def _listen(self) -> None:
        for path, warning in self:
            if warning is None:
                with self.changed:
                    self.unfinished.pop(path, None)
                    self.changed.notify_all()
            elif warn := self.unfinished.get(path):
                warn(warning)
        for warn in set(self.unfinished.values()):
            warn(f"Logging to MLflow has stopped. {uploads.NOTHING_LOST}")
        with self.changed:
            self.gone = True
            self.changed.notify_all()


_latest = functools.cache(Uploader)


def _uploader() -> Uploader:
    if _latest().gone:
        _latest.cache_clear()
    return _latest()


def follow(folder: RunFolder, uri: str | None, warn: Warn) -> None:
    """Starts to sync a run, which need not have begun yet."""
    _uploader().order("follow", folder, uri, warn)


def finish(folder: RunFolder, uri: str | None, warn: Warn) -> None:
    """Asks for the last sync of a run that has ended. Last syncs are done in the order asked."""
    _uploader().order("finish", folder, uri, warn)


@contextlib.contextmanager
def syncing(
    folder: RunFolder, uri: str | None, warn: Warn, is_stopped: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Follows a run, and at the end waits for its last sync. A command that is stopped does not wait."""
    with contextlib.suppress(OSError):
        folder.unsynced.touch()
    follow(folder, uri, warn)
    try:
        yield
    finally:
        uploader, is_over = _uploader(), False
        try:
            uploader.order("finish", folder, uri, warn)
            is_over = uploader.wait_for(folder, is_stopped)
        finally:
            if not is_over:
                uploader.dismiss()


def sync(folder: RunFolder, uri: str | None, warn: Warn) -> None:
    """Sends MLflow whatever it lacks of a run that has ended."""
    folder.unsynced.touch()  # raises for a read-only folder, which could not be locked either
    with syncing(folder, uri, warn):
        pass
