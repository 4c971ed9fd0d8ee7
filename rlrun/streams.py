"""Random streams for compiled code. Each is one 64-bit number: every game has its own, and saving is a copy.

The generator is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from rlrun.jit import Array, Record, depends_on_source, kernel
from rlrun.state import Stateful

STREAM = np.dtype([("position", np.uint64)])


def derive_seeds(seed: int, purpose: str, count: int = 1) -> list[int]:
    """Independent seeds for one use of a run's seed. The i-th does not depend on `count`."""
    words = np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(count)
    return (words >> 1).tolist()  # 31 bits, since some environments take a signed 32-bit seed


def make_streams(seeds: Sequence[int]) -> Array:
    """One stream for each seed."""
    # The odd multiplier spreads neighbouring seeds far apart along the generator's cycle.
    return (np.array(seeds, np.uint64) * np.uint64(0xD1342543DE82EF95)).view(STREAM)


@kernel
def _unit(rng: Record) -> float:
    rng.position += np.uint64(0x9E3779B97F4A7C15)
    bits = rng.position
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


# `uniform` and `integer` are overloads, chosen by the type of `rng`, so that the tests can run the same
# compiled games on recorded draws.


@depends_on_source
def uniform(rng: Record, low: float, high: float) -> float:
    """A real in [low, high)."""
    return low + (high - low) * _unit(rng)


@depends_on_source
def integer(rng: Record, low: int, high: int) -> int:
    """A whole number from low to high, both included."""
    return low + int((high - low + 1) * _unit(rng))


def _compile_for_streams(draw: Any) -> None:
    @overload(draw, strict=False)
    def choose(rng: Any, low: Any, high: Any) -> Any:
        return draw if isinstance(rng, types.Record) else None


_compile_for_streams(uniform)
_compile_for_streams(integer)


@kernel
def _uniforms(streams: Array, rows: Array, count: int) -> Array:
    values = np.empty((len(rows), count))
    for i, row in enumerate(rows):
        for j in range(count):
            values[i, j] = _unit(streams[row])
    return values


class Noise(Stateful):
    """Random numbers for a batch, each row from its own stream: a row's draws do not depend on the others."""

    stored = {"streams": "streams", "rows": "rows"}

    def __init__(self, seeds: Sequence[int]) -> None:
        self.streams = make_streams(seeds)
        self.rows = np.arange(len(seeds))  # the streams that are in the batch now

    def uniform(self, count: int = 1) -> Array:
        """(rows, count) reals in [0, 1)."""
        return _uniforms(self.streams, self.rows, count)

    def normal(self, count: int = 1) -> Array:
        """(rows, count) standard normal values, by the Box-Muller transform."""
        radius = np.sqrt(-2 * np.log1p(-self.uniform(count)))
        return (radius * np.cos(2 * np.pi * self.uniform(count))).astype(np.float32)
