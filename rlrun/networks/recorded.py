"""Functions of a batch of observations, as the compiled engine replays them.

A tape reads fixed arrays, in which each observation is one row of float32 that ends with any mask.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, aligned_zeros, copy_into, kernel
from rlrun.compiler.live import Unrecordable, unwatched
from rlrun.compiler.streams import Noise, normals, uniforms
from rlrun.compiler.structs import Matrix, Struct, method
from rlrun.envs.layout import WHOLE, Layout
from rlrun.networks.engine import Engine
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.sequences import Inputs, Recalled

if TYPE_CHECKING:
    from rlrun.networks.modules import Network

MOST_ROWS = 256  # the largest batch that one replay of a prediction takes


class Outputs(NamedTuple):
    """How many numbers a prediction gives for each observation, and how many random ones it takes."""

    width: int
    uniforms: int = 0
    normals: int = 0
    memory: int = 0  # the width of a hidden state, which comes after the draws and again after the outputs


@kernel
def random_draws(noise: Noise, rows: int, uniform_count: int, normal_count: int) -> Matrix:
    """Draws each row's random numbers from its own stream, so that an episode plays the same in any batch."""
    assert len(noise.rows) >= rows  # kernels check no bounds
    draws = np.empty((rows, uniform_count + normal_count), np.float32)
    uniform, normal = uniforms(noise, uniform_count, rows), normals(noise, normal_count)
    for i in range(rows):
        for j in range(draws.shape[1]):
            draws[i, j] = uniform[i, j] if j < uniform_count else normal[i, j - uniform_count]
    return draws


@unwatched
def _obs_and_mask(rows: Tensor, layout: Layout) -> tuple[Obs, Tensor | None]:
    """Splits float32 rows into observations and action masks, which undoes `Layout.rows`."""
    flat = rows[:, : math.prod(layout.flat_shape)].contiguous().view(len(rows), *layout.flat_shape)
    parts = {
        name: (part.byte() if layout.parts[name].dtype == "uint8" else part).contiguous()
        for name, part in (layout.split(flat) if layout.named else {WHOLE: flat}).items()
    }
    mask = (flat if layout.mask_in_rows else rows)[..., -layout.mask :] > 0 if layout.mask else None
    return parts.get(WHOLE, parts), mask


class Predictor(Struct):
    """Replays `function(obs, mask)`, or `function(obs, mask, draws)`, on any number of observations.

    A batch is taken in chunks whose sizes are powers of two, so a few tapes serve every batch size.
    """

    inputs: Matrix
    draws: Matrix
    outputs: Matrix
    uniform_count: int
    run: Callable[[int], None]

    def __init__(
        self, function: Callable[..., Tensor], outputs: Outputs, layout: Layout, engine: Engine
    ) -> None:
        random, memory = outputs.uniforms + outputs.normals, outputs.memory
        widths = layout.row_width, random + memory, outputs.width + memory
        self.inputs, self.draws, self.outputs = arrays = [
            aligned_zeros((MOST_ROWS, width)) for width in widths
        ]
        inputs, draws, results = map(torch.from_numpy, arrays)

        def predict(rows: int) -> None:
            with torch.no_grad():
                obs: Inputs
                obs, mask = _obs_and_mask(inputs[:rows], layout)
                if memory:
                    results[:rows, -memory:] = before = draws[:rows, random:]
                    obs = Recalled(obs, before, results[:rows, -memory:])
                found = function(obs, mask, *[draws[:rows, :random]] * (random > 0))
                results[:rows, : outputs.width] = found.reshape(rows, outputs.width)

        self.layout, self.uniform_count, self.program = layout, outputs.uniforms, engine.program(predict)
        self.run, self._lock = self.program.run, threading.Lock()

    def __call__(self, obs: Array, noise: Noise | None = None) -> Matrix:
        rows = self.layout.rows(obs)
        with self._lock:  # a loaded policy may be shared by threads
            self.program.check()
            return self.of_rows(rows, rows) if noise is None else self.with_noise(rows, noise)

    def recalling(self, obs: Array, draws: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        """Returns the outputs and the next hidden states of a function with memory."""
        with self._lock:
            self.program.check()
            found = self.of_rows(self.layout.rows(obs), np.concatenate([*draws, memory], 1))
        return found[:, : -memory.shape[1]], found[:, -memory.shape[1] :]

    @method
    def with_noise(self, rows: Matrix, noise: Noise) -> Matrix:
        normal_count = self.draws.shape[1] - self.uniform_count
        return self.of_rows(rows, random_draws(noise, len(rows), self.uniform_count, normal_count))

    @method
    def of_rows(self, rows: Matrix, draws: Matrix) -> Matrix:
        """Returns the function's outputs for float32 rows. `draws` is ignored if the function takes none."""
        outputs, first, size = np.empty((len(rows), self.outputs.shape[1]), np.float32), 0, MOST_ROWS
        while first < len(rows):
            while first + size > len(rows):
                size //= 2
            copy_into(self.inputs[:size], rows[first : first + size])
            copy_into(self.draws[:size], draws[first : first + size])
            self.run(size)
            copy_into(outputs[first : first + size], self.outputs[:size])
            first += size
        return outputs

    def record(self) -> None:
        """Records the function. Raises `Unrecordable` if running it in chunks would change its results."""
        together, alone = self.program.record(4).instructions, self.program.record(1).instructions
        if len(_externals(each.out for each in together)) > 1:
            raise Unrecordable("a network that changes its own state or its input as it acts")
        rng = np.random.default_rng(0)
        rows, draws = (rng.random((4, each.shape[1]), np.float32) for each in (self.inputs, self.draws))
        read, also_read = (_externals(x for each in tape for x in each.inputs) for tape in (together, alone))
        weights = [(x, x.copy()) for at, x in read.items() if at in also_read and x.dtype == np.float32]
        for array, _ in weights:  # a layer that starts at zero would hide what comes before it
            array += rng.random(array.shape, np.float32) / 20
        apart = [self.of_rows(row[None], draw[None])[0] for row, draw in zip(rows, draws, strict=True)]
        at_once = self.of_rows(rows, draws)
        for array, before in weights:
            array[:] = before
        if not np.allclose(at_once, apart, atol=0, equal_nan=True):
            raise Unrecordable("a network whose outputs for one row depend on the others in its batch")


def _externals(views: Iterable[Any]) -> dict[int, Array]:
    """The memory that outlives a tape, by address."""
    return {x.buffer.array.ctypes.data: x.buffer.array for x in views if x and x.buffer.is_external}


def replay_without_gradients(net: Network, outputs: int, engine: Engine) -> None:
    """Makes later calls of `net` from Python replay a tape, whenever they need no gradients."""
    layout = replace(net.layout, mask=0, mask_in_rows=False)
    net._predictor = Predictor(
        lambda obs, mask: net.computed(obs, None, False), Outputs(outputs), layout, engine
    )


class RecordedUpdate:
    """Replays `function(*tensors)` on the first rows of `columns`, which their owner fills before each `run`.

    The first `observations` columns hold observations. Each of them becomes two arguments: the observations,
    and their action masks.
    """

    def __init__(
        self,
        function: Callable[..., object],
        columns: Sequence[Array],
        observations: int,
        layout: Layout,
        engine: Engine,
        draws: tuple[int, Array],
    ) -> None:
        self.columns, self.layout = columns, layout
        self.obs_rows = [layout.rows(column) for column in columns[:observations]]
        obs_rows = [torch.from_numpy(rows) for rows in self.obs_rows]
        others = [torch.from_numpy(column) for column in columns[observations:]]

        def update(rows: int) -> None:
            seen: list[Any] = [part for each in obs_rows for part in _obs_and_mask(each[:rows], layout)]
            function(*seen, *[each[:rows].clone() for each in others])

        self.program = engine.program(update, draws)

    def run(self, rows: int, is_checked: bool = False) -> None:
        if not self.layout.is_rows:  # otherwise `obs_rows` and the columns share their memory
            for target, column in zip(self.obs_rows, self.columns, strict=False):
                self.layout.write_rows(target[:rows], column[:rows])
        if not is_checked:
            self.program.check()
        self.program.run(rows)

    def __call__(self, *columns: Array) -> None:
        for target, column in zip(self.columns, columns, strict=True):
            target[: len(column)] = column
        self.run(len(columns[0]))


class RecordedByShape:
    """Replays `function(*tensors)` on arrays of any shapes, with a tape for each combination of those.

    The first `observations` arrays become two arguments each, as in `RecordedUpdate`.
    """

    def __init__(
        self,
        function: Callable[..., object],
        example: Sequence[Array],
        observations: int,
        layout: Layout,
        engine: Engine,
        draws: tuple[int, Array],
    ) -> None:
        self.observations, self.layout = observations, layout
        self.numbers: dict[tuple[Any, ...], int] = {}  # by which the program knows each combination, from 1
        inputs = self.inputs = dict[int, list[Tensor]]()

        @unwatched
        def arguments(number: int) -> list[Any]:
            seen = [part for each in inputs[number][:observations] for part in _obs_and_mask(each, layout)]
            return [*seen, *(each.clone() for each in inputs[number][observations:])]

        self.program = engine.program(lambda number: function(*arguments(number)), draws)
        self._take(example)

    def _take(self, arrays: Sequence[Array]) -> int:
        arrays = [*map(self.layout.rows, arrays[: self.observations]), *arrays[self.observations :]]
        number = self.numbers.setdefault(tuple(each.shape for each in arrays), len(self.numbers) + 1)
        if number not in self.inputs:
            self.inputs[number] = [torch.from_numpy(each.copy()) for each in arrays]
        for target, array in zip(self.inputs[number], arrays, strict=True):
            target.numpy()[...] = array
        return number

    def __call__(self, *arrays: Array) -> None:
        self.program.check()
        self.program.run(self._take(arrays))
