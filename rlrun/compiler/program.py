"""A PyTorch function that is recorded for each size of batch, and that Python and kernels can then replay."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.compiler.live import Unrecordable
from rlrun.compiler.structs import Indices, Struct, method

MOST_TAPES = 64  # beyond this many, the oldest is replaced
MANY_RECORDINGS = 50


class PythonCall(Struct):
    """Lets a kernel call a Python function where it could call `Program.run`."""

    function: Callable[[], None]

    @method
    def run(self, rows: int) -> None:
        self.function()


class Program(Struct):
    """Replays `function(rows)`, which reads tensors that outlive it and changes such tensors in place."""

    sizes: Indices  # the rows of each tape, or 0
    addresses: Indices  # each tape's address, or 0 where PyTorch runs in its place
    wanted: int  # the number of rows in the current call
    play: Callable[[int], None]
    add_tape: Callable[[], None]
    run_in_pytorch: Callable[[], None]

    def __init__(
        self,
        function: Callable[[int], object],
        draws: tuple[int, Array] | None = None,
        watched: bool = False,
        threads: int = 1,
        bfloat16: bool = False,
    ) -> None:
        """Wraps `function`.

        `draws` are the seed of any random numbers, and a shared counter that varies them.

        A function that runs a user's code must be `watched`, and `check` called whenever other code has run.
        With `bfloat16` it may use autocast. Wide products are then in bfloat16, and all else in float32.
        """
        from rlrun.compiler.guards import Guards
        from rlrun.compiler.player import Player
        from rlrun.compiler.wide import multiplier, usable_threads

        self.function, self.draws, self.watched = function, draws, watched
        self.sizes, self.addresses = np.zeros((2, MOST_TAPES), np.int64)
        self.threads, self.bfloat16 = usable_threads(threads), bfloat16
        self.play = Player(multiply=multiplier(self.threads).multiply).play
        self.add_tape, self.run_in_pytorch = self._add_tape, lambda: function(self.wanted)  # type: ignore[assignment]
        self.tapes: dict[int, Any] = {}  # by their places in `sizes`
        self._added = self._outdated = 0
        self._guards, self._is_refused = Guards(), False

    @method
    def run(self, rows: int) -> None:
        self.wanted = rows
        for _ in range(2):
            for place in range(len(self.sizes)):
                if self.sizes[place] == rows:
                    return (
                        self.play(self.addresses[place]) if self.addresses[place] else self.run_in_pytorch()
                    )
            self.add_tape()
        return None

    def record(self, rows: int) -> Any:
        """Records the function for this many rows. Returns the tape, or raises `Unrecordable`."""
        from rlrun.compiler.recording import record
        from rlrun.compiler.rewrites import rewritten
        from rlrun.compiler.tape import Tape

        self.check()
        guards = self._guards if self.watched else None
        instructions = record(functools.partial(self.function, rows), self.draws, guards, self.bfloat16)
        constants, tape = (Tape(each, self.threads) for each in rewritten(instructions))
        self.play(constants.address)
        self._place(rows, tape.address, tape)
        return tape

    def check(self, inside_too: bool = True) -> None:
        """Drops the tapes if any Python state that they were recorded from has changed.

        `inside_too=False` skips the state that only our own code reads. That is safe after code that cannot
        reach the agent.
        """
        if self.watched and not (self._is_refused or self._guards.hold(inside_too)):
            self._outdated += 1
            if self._outdated == MANY_RECORDINGS:
                warnings.warn(
                    f"{self._guards.changed()} keeps changing, and each change forces a new recording. "
                    "Hold the value in a tensor and change that in place, or use agent.engine=torch.",
                    stacklevel=1,
                )
            self._clear()

    def _clear(self) -> None:
        self.sizes[:] = self._added = 0
        self.tapes, self._guards = {}, type(self._guards)()

    def _add_tape(self) -> None:
        try:
            if not self._is_refused:
                self.record(self.wanted)
                return
        except Unrecordable as reason:
            warnings.warn(f"PyTorch takes over, since the compiled engine cannot run {reason}.", stacklevel=1)
            self._is_refused = True
            self._clear()
        self._place(self.wanted, 0, None)

    def _place(self, rows: int, address: int, tape: Any) -> None:
        place, self._added = self._added % MOST_TAPES, self._added + 1
        self.sizes[place], self.addresses[place], self.tapes[place] = rows, address, tape
