"""Ctrl-C and SIGTERM. Nothing heavy is imported, so that a worker that is starting can already obey."""

import _thread
import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from rlrun.errors import Interrupted


class StopRequest:
    """Turns Ctrl-C and SIGTERM into a request, which the loop honours between steps, where it can save."""

    def __init__(self) -> None:
        self.signal = 0
        self.since = 0.0
        self.at_once = False

    def is_made(self) -> bool:
        return bool(self.signal)

    def check(self) -> None:
        if self.signal:
            raise Interrupted(self.signal)

    @contextlib.contextmanager
    def listening(self, at_once: bool = False) -> Iterator[None]:
        """`at_once` is for work with nothing to save, which a signal cuts short. Blocks can be nested."""
        signals = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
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
        elif time.monotonic() - self.since > 1:  # a user who insists, and not a shell passing the signal on
            raise KeyboardInterrupt

    def request(self) -> None:
        """What SIGTERM does, from another thread."""
        if self.signal:
            return
        if signal.getsignal(signal.SIGTERM) == self.receive:
            _thread.interrupt_main(signal.SIGTERM)
        else:
            self.signal, self.since = signal.SIGTERM, time.monotonic()
