"""Random streams for compiled code. A stream is one 64-bit number, so each game can have and save its own.

The generator is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import math
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numba import from_dtype, types
from numba.extending import overload

from rlrun.compiler.jit import Array, Record, depends_on_source, inlined, kernel
from rlrun.compiler.structs import Indices, Struct
from rlrun.state import Stateful

STREAM = np.dtype([("position", np.uint64)])
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the step from one position to the next
SPREAD = np.uint64(0xD1342543DE82EF95)  # puts neighbouring seeds far apart along the generator's cycle
Streams = Annotated[Array, from_dtype(STREAM)[::1]]


def derive_seeds(seed: int, purpose: str, count: int = 1) -> list[int]:
    """Independent seeds for one use of a run's seed. The i-th does not depend on `count`."""
    words = np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(count)
    return (words >> 1).tolist()  # 31 bits, since some environments take a signed 32-bit seed


def make_streams(seeds: Sequence[int]) -> Array:
    """Makes one random stream for each seed."""
    return (np.array(seeds, np.uint64) * SPREAD).view(STREAM)


@inlined
def scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _unit(rng: Record) -> float:
    rng.position += GOLDEN
    return np.int64(scrambled(rng.position) >> np.uint64(11)) * 2.0**-53


# `uniform` and `integer` are overloads, chosen by the type of `rng`, so that the tests can run the same
# compiled games on recorded draws.


@depends_on_source
def uniform(rng: Record, low: float, high: float) -> float:
    """Draws a uniform float in [low, high)."""
    return low + (high - low) * _unit(rng)


@depends_on_source
def integer(rng: Record, low: int, high: int) -> int:
    """Draws a uniform integer from low to high, both included."""
    return low + int((high - low + 1) * _unit(rng))


def _compile_for_streams(draw: Any) -> None:
    @overload(draw, strict=False)
    def choose(rng: Any, low: Any, high: Any) -> Any:
        return draw if isinstance(rng, types.Record) else None


_compile_for_streams(uniform)
_compile_for_streams(integer)


@kernel
def uniforms(noise: "Noise", count: int, most_rows: int = 2**62) -> Array:
    """Draws (rows, count) uniform floats in [0, 1)."""
    values, streams, rows = np.empty((min(len(noise.rows), most_rows), count)), noise.streams, noise.rows
    for i in range(len(values)):
        for j in range(count):
            values[i, j] = _unit(streams[rows[i]])
    return values


@kernel
def normals(noise: "Noise", count: int) -> Array:
    """Draws (rows, count) standard normal values, by the Box-Muller transform."""
    far, turns = uniforms(noise, count), uniforms(noise, count)
    values = np.empty(far.shape, np.float32)
    for i in range(len(values)):
        for j in range(count):
            values[i, j] = math.sqrt(-2 * math.log1p(-far[i, j])) * math.cos(2 * math.pi * turns[i, j])
    return values


class Noise(Struct, Stateful):
    """Random numbers for a batch, each row from its own stream: a row's draws do not depend on the others."""

    streams: Streams
    rows: Indices  # the streams that are in the batch now
    stored = {"streams": "streams", "rows": "rows"}

    def __init__(self, seeds: Sequence[int]) -> None:
        self.streams = make_streams(seeds)
        self.rows = np.arange(len(seeds))

    def uniform(self, count: int = 1) -> Array:
        """Draws (rows, count) uniform floats in [0, 1)."""
        return uniforms(self, count, len(self.rows))

    def normal(self, count: int = 1) -> Array:
        """Draws (rows, count) standard normal values."""
        return normals(self, count)
