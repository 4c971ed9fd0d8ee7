"""Matrix multiplication for wide layers, whose weights outgrow a core's first cache. Threads share the rows.

Every entry is the same sum as in matmul.py, in the same order, so the number of threads changes no bit.
"""

import functools
import math
import os
import time
from collections.abc import Callable
from typing import Annotated, Any

import numba
import numpy as np

from rlrun.compiler.jit import Array, aligned_zeros, inlined, lean_kernel, parallel_kernel
from rlrun.compiler.matmul import SPAN, Strided, matmul
from rlrun.compiler.structs import Struct, method

WIDEST_BLOCK = 128  # a narrower matrix needs no panels
FEW_ROWS = 16  # nor does one that so few rows share
SMALL = 2**18  # multiplications that are not worth waking a thread for
MOST_SAVED = 0.02  # seconds; more would hide that the machine has become busy
MOST_LOST = 0.01  # the share of one thread's time that may be lost in trying threads again
MOST_USEFUL_THREADS = 4  # a batch of 256 then gives each 64 rows


class Panels(Struct):
    rooms: Annotated[Array, numba.float32[:, :, ::1]]  # room for one panel in each thread

    @method
    def multiply(self, start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
        _by_panels(start, a, b, c, gate, relu, self.rooms[0], 0, len(c))


class Threads(Panels):
    """Multiplies on threads, but only while they save time: threads that wait for a core are far slower."""

    now: Callable[[], float]
    pace: float  # one thread's seconds for a multiplication
    saved: float  # seconds that threads have saved of late

    @method
    def multiply(self, start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
        work = len(c) * b.size
        is_large = work > SMALL and len(c) > 8
        began, is_shared = self.now() if is_large else 0.0, is_large and self.saved > 0
        if is_shared:
            _on_threads(start, a, b, c, gate, relu, self.rooms)
        else:
            _by_panels(start, a, b, c, gate, relu, self.rooms[0], 0, len(c))
        if is_large:
            keep_time(self, work, self.now() - began, is_shared)


@inlined
def keep_time(product: Any, work: int, seconds: float, was_shared: bool) -> None:
    """Updates `saved` and `pace`, after a product of `work` multiplications."""
    if was_shared:
        product.saved = min(product.saved + work * product.pace - seconds, MOST_SAVED)
    else:
        # A running mean, since the quickest products are sparse ones. A wait for the core counts for little.
        pace = min(seconds / work, 4 * product.pace)
        product.pace = pace if product.pace == math.inf else 0.9 * product.pace + 0.1 * pace
        product.saved += MOST_LOST * seconds


@functools.cache
def _process_with_threads() -> int:
    """The id of the first process to ask.

    OpenMP's threads do not survive a fork, so its children use none.
    """
    return os.getpid()


def usable_threads(threads: int) -> int:
    threads = min(threads, numba.config.NUMBA_NUM_THREADS)
    if threads == 1 or _process_with_threads() != os.getpid():
        return 1
    numba.set_num_threads(threads)
    return threads


def multiplier(threads: int) -> Panels:
    if threads == 1:
        return Panels(rooms=aligned_zeros((1, SPAN, SPAN)))
    return Threads(rooms=aligned_zeros((threads, SPAN, SPAN)), now=time.perf_counter, pace=math.inf)


@lean_kernel
def _by_panels(
    start: Strided,
    a: Strided,
    b: Strided,
    c: Strided,
    gate: Strided,
    relu: bool,
    room: Array,
    first: int,
    count: int,
) -> None:
    """Runs `matmul` on `count` rows. Each panel of `b` is copied into `room`, to stay cached for them all."""
    rows, (depth, columns) = slice(np.int64(first), np.int64(first + count)), b.shape
    start, a, c, gate = start if len(start) == 1 else start[rows], a[rows], c[rows], gate[rows]
    if len(c) <= FEW_ROWS or columns <= WIDEST_BLOCK:
        matmul(start, a, b, c, gate, relu)
        return
    for left in range(0, columns, SPAN):
        right = min(left + SPAN, columns)
        for top in range(0, depth, SPAN):
            bottom, last = min(top + SPAN, depth), top + SPAN >= depth
            panel = room[: bottom - top, : right - left]
            for k in range(top, bottom):
                _copy(b[k, left:right], room[k - top])
            so_far, gated = c if top else start, gate if last else gate[:0]
            block = c[:, left:right]
            matmul(so_far[:, left:right], a[:, top:], panel, block, gated[:, left:right], relu and last)


@lean_kernel
def _copy(source: Array, target: Array) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@parallel_kernel
def _on_threads(
    start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool, rooms: Array
) -> None:
    share = 8 * -(-len(c) // (8 * len(rooms)))
    for thread in numba.prange(len(rooms)):
        _by_panels(start, a, b, c, gate, relu, rooms[thread], int(thread) * share, share)
