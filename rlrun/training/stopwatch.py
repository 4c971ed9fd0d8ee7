"""Measures where a run's time goes."""

import contextlib
import time
from collections.abc import Iterator

from rlrun.compiler.numba_internals import event
from rlrun.tracking.progress import Progress

TRAINING = ("environment", "acting", "learning", "logging")  # these make up `train_seconds`
PARTS = (*TRAINING, "evaluating", "saving", "compiling")


class Stopwatch(event.Listener):
    """The seconds spent in each part. Time in which Numba compiles or loads kernels is only `compiling`."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.seconds = progress, dict.fromkeys(PARTS, 0.0)
        self._depth, self._paused_at, self._shown = 0, 0.0, contextlib.ExitStack()

    @property
    def training(self) -> float:
        return sum(self.seconds[part] for part in TRAINING)

    def now(self) -> float:
        return time.perf_counter() - self.seconds["compiling"]

    @contextlib.contextmanager
    def timing(self, part: str) -> Iterator[None]:
        started = self.now()
        yield
        self.seconds[part] += self.now() - started

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with (
            event.install_listener("numba:compiler_lock", self),
            event.install_listener("numba:compile", self),
        ):
            yield

    def on_start(self, happening: event.Event) -> None:
        if happening.kind == "numba:compile":  # as opposed to loading from disk
            if hasattr(kernel := happening.data["dispatcher"], "sources"):  # and not one of Numba's own
                self.progress.compiling(kernel.py_func.__name__.strip("_"))
            return
        self._depth += 1
        if self._depth == 1:
            self._paused_at = time.perf_counter()
            self._shown.enter_context(self.progress.doing("compiling"))

    def on_end(self, happening: event.Event) -> None:
        if happening.kind == "numba:compile":
            return
        self._depth -= 1
        if self._depth == 0:
            self._shown.close()
            self.seconds["compiling"] += time.perf_counter() - self._paused_at
