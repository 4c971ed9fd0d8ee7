"""Lets a long compilation be stopped."""

import contextlib
from collections.abc import Callable
from typing import Any

from rlrun.compiler.numba_internals import event


class _BetweenPasses(event.Listener):
    def __init__(self, call: Callable[[], None]) -> None:
        self.call = call

    def on_start(self, happening: event.Event) -> None:
        self.call()

    def on_end(self, happening: event.Event) -> None:
        pass


def while_compiling(call: Callable[[], None]) -> contextlib.AbstractContextManager[Any]:
    """A context that runs `call` before each pass of Numba's compiler, where it is safe to raise."""
    return event.install_listener("numba:run_pass", _BetweenPasses(call))
