"""Fits a network's outputs to zero before training, so that its random first weights favour no action."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rlrun.agents.base import Setup
from rlrun.compiler.jit import Array
from rlrun.errors import UserError
from rlrun.networks.lazy import torch
from rlrun.networks.spec import OptimiserSettings

if TYPE_CHECKING:
    from rlrun.networks.modules import Network

LR, GOOD_ENOUGH, MOST_STEPS = 1e-4, 1e-6, 100_000
SAMPLES = 256
ADAM = OptimiserSettings(optimiser="adam", optimiser_eps=1e-8, momentum=0.0, max_grad_norm=None)


class ZeroFit:
    def __init__(self, setup: Setup[object]) -> None:
        self.setup, self.obs = setup, _inputs(setup)

    def fit(self, net: Network) -> None:
        layout, optimiser = self.setup.layout, self.setup.engine.optimiser([net], ADAM)
        obs = torch.from_numpy(self.obs).to(self.setup.engine.device)
        for _ in range(MOST_STEPS):
            if (loss := net(layout.split(obs) if layout.named else obs).square().mean()) < GOOD_ENOUGH:
                return
            optimiser.minimise(loss, LR)


def _inputs(setup: Setup[Any]) -> Array:
    """Every state, if they can be listed; elsewhere, points spread over what the network will be given."""
    standardised = setup.settings.normalise_obs and setup.settings.normaliser == "invariant"
    if setup.every_obs is not None and not standardised:
        return setup.every_obs
    space, rng = setup.obs_space, np.random.default_rng(setup.seed_for("pretraining"))
    if standardised:
        return rng.standard_normal((SAMPLES, *space.shape), np.float32)
    has_pixels = setup.layout.divisors() is not None
    if has_pixels or max(np.abs(space.low).max(), np.abs(space.high).max()) > 1e6:
        raise UserError(
            "agent.pretrain=true needs a small world, or observations that are bounded and not images."
        )
    return rng.uniform(space.low, space.high, (SAMPLES, *space.shape)).astype(np.float32)
