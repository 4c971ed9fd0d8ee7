"""A process that holds environments. It reads pickled orders from its parent, and ends when that does."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from rlrun.errors import RunError
from rlrun.platforms import OWN_GROUP

Answer = tuple[Exception | None, Any]  # an error to raise, or else a result
# An environment that reads the command line finds there what it would in the parent.
SERVE = "import sys; _, module, *sys.argv = sys.argv; __import__(module, fromlist='_').serve()"


class Piped:
    """The parent's end. `module` has a function `serve`, and `holds` is what to call its contents."""

    def __init__(self, module: str, holds: str, **options: Any) -> None:
        self.holds, self.waiting = holds, False  # for an answer
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE, module, *sys.argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": "1"}
            | os.environ
            | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            **OWN_GROUP,  # Ctrl-C is for the run, which still needs its environments to save
            **options,
        )

    def ask(self, *order: Any) -> None:
        """An empty order tells it to leave."""
        assert self.process.stdin
        self.waiting = True
        with contextlib.suppress(OSError):  # `answer` says so if it has died
            self.process.stdin.write(pickle.dumps(order))
            self.process.stdin.flush()

    def answer(self) -> Any:
        assert self.process.stdout
        try:
            error, result = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise RunError(f"{self.holds}'s process died, with status {self.process.wait()}") from None
        self.waiting = False
        if error:
            raise error
        return result

    def end(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.communicate(timeout=5)
        self.process.kill()
        self.process.wait()


def take_orders(obey: Callable[..., Answer], quietly: bool = False) -> None:
    """The child's end. What the environments print goes to stderr, or `quietly` nowhere."""
    # These copies are not inherited, so the parent sees this process die even if it has children.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere if quietly else 2, 1)
    with contextlib.suppress(EOFError, OSError):
        while order := pickle.load(orders):
            answers.write(pickle.dumps(obey(*order)))
            answers.flush()
