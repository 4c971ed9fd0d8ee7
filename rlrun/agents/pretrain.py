"""Fits a network's outputs to zero before training, so that its random first weights favour no action."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rlrun.agents.base import Setup
from rlrun.compiler.jit import Array
from rlrun.compiler.live import run_if
from rlrun.errors import UserError
from rlrun.networks.lazy import torch
from rlrun.networks.spec import OptimiserSettings

if TYPE_CHECKING:
    from rlrun.networks.modules import Network

LR, GOOD_ENOUGH, MOST_STEPS = 1e-4, 1e-6, 100_000
SAMPLES = 256
ADAM = OptimiserSettings(optimiser="adam", optimiser_eps=1e-8, momentum=0.0, max_grad_norm=None)


def fit_to_zero(net: Network, setup: Setup[Any]) -> None:
    layout, optimiser = setup.layout, setup.engine.optimiser([net], ADAM)
    obs, is_done = torch.from_numpy(_inputs(setup)).to(setup.engine.device), torch.tensor(False)

    def gradient_step(rows: int) -> None:
        loss = net(layout.split(obs) if layout.named else obs).square().mean()
        is_done.copy_(loss < GOOD_ENOUGH)
        run_if(~is_done, lambda: optimiser.minimise(loss, LR))

    steps = np.zeros((), np.int64)
    is_compiled, draws = setup.engine.is_compiled, (setup.seed_for("pretraining"), steps)
    run = setup.engine.program(gradient_step, draws).run if is_compiled else gradient_step
    while steps < MOST_STEPS and not is_done:
        run(1)
        steps += 1


def _inputs(setup: Setup[Any]) -> Array:
    """The inputs to fit on: every state if they can be listed, or else random points in the input's range."""
    standardised = setup.settings.normalise_obs and setup.settings.normaliser == "invariant"
    if setup.every_obs is not None and not standardised:
        return setup.every_obs
    space, rng = setup.obs_space, np.random.default_rng(setup.seed_for("pretraining"))
    if standardised:
        return rng.standard_normal((SAMPLES, *space.shape), np.float32)
    has_pixels = setup.layout.divisors() is not None
    if has_pixels or max(np.abs(space.low).max(), np.abs(space.high).max()) > 1e6:
        raise UserError(
            "agent.pretrain=true needs a small world, or observations that are bounded and not images. "
            "Set agent.pretrain=false."
        )
    return rng.uniform(space.low, space.high, (SAMPLES, *space.shape)).astype(np.float32)
