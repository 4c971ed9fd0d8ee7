"""Helpers for values and branches that a tape must work out at each replay, and not freeze when recording.

Outside a recording, each of these is the plain Python that it stands for.
"""

import functools
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

RECORDER: ContextVar[Any] = ContextVar("recorder", default=None)
# The most multiplications for each image in a convolution on a tape. Larger ones may gain from a GPU.
LARGEST_CONVOLUTION = 2**21


class Unrecordable(BaseException):
    """Names what a tape cannot do. It is no `Exception`, so that recorded code does not catch it."""


def is_recording() -> bool:
    return RECORDER.get() is not None


def live_value(find_method: Callable[[], Callable[[], float]]) -> float:
    """Calls a struct's method and returns its value. A tape calls the method again at each replay."""
    recorder = RECORDER.get()
    return find_method()() if recorder is None else recorder.call(find_method)


def run_if(condition: Any, action: Callable[[], object]) -> None:
    """An `if` that a tape decides at each replay. `action` may only change tensors in place."""
    if (recorder := RECORDER.get()) is not None and not isinstance(condition, bool):
        recorder.run_if(condition, action)
    elif condition:
        action()


def unwatched(function: F) -> F:
    """Marks a function of ours as freezing no state, where the watcher could not tell that itself."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not is_recording():
            return function(*args, **kwargs)
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return function(*args, **kwargs)
        finally:
            sys.settrace(tracer)

    return cast(F, call)
