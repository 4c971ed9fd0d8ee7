"""Matrix multiplication for wide layers, whose weights outgrow a core's first cache. Threads share the rows.

Every entry is the same sum as in matmul.py, in the same order, so the number of threads changes no bit.
"""

from typing import Annotated

import numba
import numpy as np

from rlrun.compiled.matmul import WIDE, Strided, matmul
from rlrun.jit import Array, aligned_zeros, lean_kernel, parallel_kernel
from rlrun.networks.spec import Layers
from rlrun.structs import Struct, method

DEPTH = 6144 // WIDE  # a panel of DEPTH x WIDE weights takes 24 kB
SMALL = 2**18  # multiplications that are not worth waking a thread for
MOST_USEFUL_THREADS = 4  # a batch of 256 then gives each 64 rows


def is_wide(spec: Layers) -> bool:
    return max(spec.hidden, default=0) > 128


class OneBlock(Struct):
    @method
    def multiply(self, start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
        matmul(start, a, b, c, gate, relu)


class Panels(Struct):
    rooms: Annotated[Array, numba.float32[:, :, ::1]]  # for a panel, one to each thread

    @method
    def multiply(self, start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
        _by_panels(start, a, b, c, gate, relu, self.rooms[0], 0, len(c))


class Threads(Panels):
    @method
    def multiply(self, start: Strided, a: Strided, b: Strided, c: Strided, gate: Strided, relu: bool) -> None:
        if len(c) * b.size > SMALL and len(c) > 8:
            _on_threads(start, a, b, c, gate, relu, self.rooms)
        else:
            _by_panels(start, a, b, c, gate, relu, self.rooms[0], 0, len(c))


def multiplier(wide: bool, threads: int) -> OneBlock | Panels:
    if not wide:
        return OneBlock()
    if (threads := min(threads, numba.config.NUMBA_NUM_THREADS)) > 1:
        numba.set_num_threads(threads)
    return (Threads if threads > 1 else Panels)(rooms=aligned_zeros((threads, DEPTH, WIDE)))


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
    """`matmul` for `count` rows. Each panel of `b` is copied into `room`, to stay cached for them all."""
    rows, (depth, columns) = slice(np.int64(first), np.int64(first + count)), b.shape
    start, a, c, gate = start if len(start) == 1 else start[rows], a[rows], c[rows], gate[rows]
    if len(c) <= 8 or columns < WIDE:
        matmul(start, a, b, c, gate, relu)
        return
    for left in range(0, columns, WIDE):
        right = min(left + WIDE, columns)
        for top in range(0, depth, DEPTH):
            bottom, last = min(top + DEPTH, depth), top + DEPTH >= depth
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
