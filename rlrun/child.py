"""Starts and talks to child processes: environments, emulators, sweep jobs and the uploader.

A child is a new interpreter that calls `serve(parent)` in one module. `multiprocessing.Process` would run the
user's script again, and cannot be shielded from Ctrl-C. The pipes are not stdin and stdout, so a child's
prints do no harm.
"""

import contextlib
import importlib
import io
import multiprocessing
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import Any

import numpy as np

from rlrun.errors import RunError
from rlrun.platforms import OWN_GROUP, handing_down, inherited

START = (
    "import pickle, sys; state, *given = pickle.load(sys.stdin.buffer); vars(sys).update(state); "
    "from rlrun.child import main; main(*given)"
)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickles numeric arrays as raw bytes.

        NumPy's own pickling takes twice as long on a step's small arrays.
        """
        if type(value) is np.ndarray and value.dtype.kind in "biuf":
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        return NotImplemented


class Channel:
    """One process's ends of the two pipes. One thread may receive while another sends."""

    def __init__(self, incoming: Any, outgoing: Any) -> None:
        self.incoming, self.outgoing = incoming, outgoing

    def send(self, *message: Any) -> None:
        """Sends a message. If the other process has gone, this does not raise: `receive` reports it."""
        _Pickler(pickled := io.BytesIO(), protocol=5).dump(message)
        try:
            self.outgoing.send_bytes(pickled.getvalue())
        except OSError:
            self.outgoing.close()

    def receive(self) -> tuple[Any, ...]:
        """The next message, or an empty one when the other process has hung up or died."""
        while True:
            try:
                return pickle.loads(self.incoming.recv_bytes())
            except InterruptedError:  # by Ctrl-C, on Windows
                continue
            except (EOFError, OSError):
                return ()

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.receive, ())

    def answer_with(self, obey: Callable[..., Any], explain: Callable[[BaseException], Exception]) -> None:
        """Answers each `Child.call` with `obey`.

        `explain` turns an exception into the error for the parent.
        """
        for order in self:
            try:
                answer: tuple[Exception | None, Any] = None, obey(*order)
            except (Exception, SystemExit) as error:
                answer = explain(error), None
            self.send(*answer)


class Child(Channel):
    """A child process, as its parent sees it. `holds` names it in messages, and `options` go to Popen.

    The child's prints go to stderr, or nowhere if `quiet`. Unless `isolated`, the child has the parent's
    import path and command line.
    """

    def __init__(
        self, module: str, holds: str, quiet: bool = False, isolated: bool = False, **options: Any
    ) -> None:
        self.holds, self.waiting = holds, False  # `waiting` is true while an answer is due
        (incoming, answers), (orders, outgoing) = multiprocessing.Pipe(False), multiprocessing.Pipe(False)
        super().__init__(incoming, outgoing)
        # Ctrl-C must reach only the run, which still needs its environments in order to save its state.
        options = OWN_GROUP | {"env": {"OMP_NUM_THREADS": "1"} | os.environ} | options
        with orders, answers:
            options |= handing_down(handles := (orders.fileno(), answers.fileno()))
            command = [sys.executable, "-P", "-c", START, module]  # so that `ps` shows the module
            self.process = Popen(command, stdin=PIPE, stdout=DEVNULL, **options)
        state = {} if isolated else {"path": list(map(os.path.abspath, sys.path)), "argv": sys.argv}
        assert self.process.stdin
        with contextlib.suppress(OSError), self.process.stdin as stdin:
            pickle.dump((state, module, handles, quiet), stdin)

    def ask(self, *order: Any) -> None:
        self.waiting = True
        self.send(*order)

    def answer(self) -> Any:
        if not (answer := self.receive()):
            raise RunError(f"{self.holds}'s process died, with status {self.process.wait()}")
        self.waiting, (error, result) = False, answer
        if error:
            raise error
        return result

    def call(self, *order: Any) -> Any:
        self.ask(*order)
        return self.answer()


def end(*children: Child, patience: float = 5) -> None:
    """Asks all the children to exit at once, and kills any that takes more than `patience` seconds."""
    for child in children:
        child.incoming.close()  # it may be waiting to send
        child.send()  # closing is not enough while a fork of this process holds the pipe too
        child.outgoing.close()
    for child in children:
        with contextlib.suppress(TimeoutExpired):
            child.process.wait(patience)
        child.process.kill()
        child.process.wait()


def main(module: str, handles: tuple[int, int], quiet: bool) -> None:
    parent = Channel(*map(inherited, handles))
    if not quiet:
        os.dup2(2, 1)
        sys.stdout = sys.stderr
    importlib.import_module(module).serve(parent)
