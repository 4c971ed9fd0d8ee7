"""Fits a small network to the rows of a table, on the compiled engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rlrun.compiler.jit import Array, aligned_zeros
from rlrun.envs.layout import Layout
from rlrun.networks.engine import Engine
from rlrun.networks.lazy import Tensor, torch
from rlrun.networks.spec import Layers, OptimiserSettings, Shape

if TYPE_CHECKING:
    from rlrun.networks.modules import Network

ENGINE, BATCH = Engine("compiled"), 256
LAYERS = Layers((64, 64), "relu", "none", 0, "usual")
ADAM = OptimiserSettings(optimiser="adam", optimiser_eps=1e-8, momentum=0, max_grad_norm=None)


class Fitter:
    """Makes and fits networks. `check` is called now and then, and may raise to stop a fit."""

    def __init__(self, seed: int, check: Callable[[], None]) -> None:
        self.seed, self.check = seed, check

    def network(self, inputs: int, outputs: int) -> Network:
        return ENGINE.network(LAYERS, Shape(Layout.vector(inputs), outputs), self.seed)

    def fit(
        self, net: Network, loss: Callable[..., Tensor], columns: Sequence[Array], updates: int, lr: float
    ) -> None:
        """Minimises `loss`, which takes a batch of each of `columns`. The rate falls from `lr` to 0."""
        table = np.column_stack(columns).astype(np.float32)
        batch, rate = aligned_zeros((BATCH, table.shape[1])), aligned_zeros((1,))
        rows, now = torch.from_numpy(batch), torch.from_numpy(rate)
        widths = [each.reshape(len(table), -1).shape[1] for each in columns]
        optimiser, rng = ENGINE.optimiser([net], ADAM), np.random.default_rng(self.seed)

        def update(_: int) -> None:
            optimiser.minimise(loss(*(each.contiguous() for each in rows.split(widths, 1))), now[0])  # type: ignore[arg-type]

        program = ENGINE.program(update)
        for done in range(updates):
            if done % 100 == 0:
                self.check()
                drawn = rng.integers(len(table), size=(100, BATCH))
            table.take(drawn[done % 100], axis=0, out=batch, mode="clip")
            rate[0] = lr * (1 - done / updates)
            program.run(BATCH)


def predicted(net: Network, *columns: Array) -> Array:
    with torch.no_grad():
        return net(torch.from_numpy(np.column_stack(columns).astype(np.float32))).numpy()
