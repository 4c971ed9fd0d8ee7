"""Python's garbage collector, in the processes that are rlrun's own."""

import atexit
import contextlib
import gc
from collections.abc import Iterator

THRESHOLD = 10_000


def collect_less() -> None:
    """Imports and compiling make many objects that stay. Searching them takes a fifth of a short run."""
    gc.set_threshold(THRESHOLD)
    atexit.register(gc.freeze)  # what is frozen is not searched once more on the way out


@contextlib.contextmanager
def never_collected() -> Iterator[None]:
    """For an import whose objects all stay. In a user's own process it changes nothing."""
    if not (gc.isenabled() and gc.get_threshold()[0] == THRESHOLD):
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
