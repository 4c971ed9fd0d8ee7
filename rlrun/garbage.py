"""Python's garbage collector, in the processes that are rlrun's own."""

import atexit
import gc


def collect_less() -> None:
    """Imports and compiling make many objects that stay. Searching them takes a fifth of a short run."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)  # what is frozen is not searched once more on the way out
