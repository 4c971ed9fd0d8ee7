"""Tunes Python's garbage collector in the processes that rlrun starts."""

import atexit
import contextlib
import gc
from collections.abc import Iterator

THRESHOLD = 10_000


def collect_less() -> None:
    """Makes garbage collection rarer.

    Imports and compiling create many long-lived objects, and scanning them takes a fifth of a short run.
    """
    gc.set_threshold(THRESHOLD)
    atexit.register(gc.freeze)  # frozen objects are not scanned again at exit


@contextlib.contextmanager
def never_collected() -> Iterator[None]:
    """Exempts all objects that exist after the block, such as an import's, from garbage collection.

    In a user's own process, where `collect_less` was not called, this does nothing.
    """
    if not (gc.isenabled() and gc.get_threshold()[0] == THRESHOLD):
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
