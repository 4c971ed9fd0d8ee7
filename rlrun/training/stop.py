"""Handles Ctrl-C and SIGTERM. Nothing heavy is imported here, so a worker can stop while it is starting."""

import contextlib
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from rlrun.errors import Interrupted
from rlrun.platforms import STOP_SIGNALS, signal_main_thread

HUNG = 10  # seconds that a stop waits for one call to an environment


class StopRequest:
    """Turns Ctrl-C and SIGTERM into a request, which the loop honours between steps, where it can save."""

    def __init__(self) -> None:
        self.signal = 0
        self.since = 0.0
        self.at_once = self.gave_up = False

    def is_made(self) -> bool:
        return bool(self.signal)

    def check(self) -> None:
        if self.signal:
            raise Interrupted(self.signal)

    @contextlib.contextmanager
    def listening(self, at_once: bool = False) -> Iterator[None]:
        """Handles stop signals in the block, which can be nested.

        With `at_once`, a signal interrupts the block immediately, which suits work that has nothing to save.
        """
        signals = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        outer, self.at_once = self.at_once, at_once
        before = {number: signal.signal(number, self.receive) for number in signals}
        try:
            if at_once:
                self.check()
            yield
        except Exception:
            if at_once:  # an import or a library that is cut short may raise an error of its own
                self.check()
            raise
        finally:
            self.at_once = outer
            for number, handler in before.items():
                signal.signal(number, handler)
        if outer:
            self.check()

    def receive(self, number: int, frame: Any) -> None:
        if not self.signal:
            self.signal, self.since = number, time.monotonic()
            if self.at_once:
                self.check()
            threading.Thread(target=self._watch_environment, daemon=True).start()
        elif time.monotonic() - self.since > 1:  # a second Ctrl-C, and not a shell passing the first one on
            raise KeyboardInterrupt

    def request(self) -> None:
        """Requests a stop from another thread, as SIGTERM does."""
        if self.signal:
            return
        if signal.getsignal(signal.SIGTERM) == self.receive:
            signal_main_thread(signal.SIGTERM)
        else:
            self.signal, self.since = signal.SIGTERM, time.monotonic()

    def _watch_environment(self) -> None:
        """Forces the stop if an environment hangs. rlrun's own work is waited for, however long it takes."""
        call, began = None, 0.0
        while signal.getsignal(signal.SIGTERM) == self.receive:
            if (latest := _call_to_environment()) is not call:
                call, began = latest, time.monotonic()
            elif call and time.monotonic() - began > HUNG:
                self.gave_up = True
                return signal_main_thread(signal.SIGINT)
            time.sleep(0.2)


def _call_to_environment() -> FrameType | None:
    """The main thread's outermost call into `rlrun.envs`, unless Numba is compiling there."""
    innermost = sys._current_frames()[threading.main_thread().ident or 0]
    modules = {frame: frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(innermost)}
    if any(name.startswith("numba.") for name in modules.values()):
        return None
    return next((frame for frame in reversed(modules) if modules[frame].startswith("rlrun.envs.")), None)
