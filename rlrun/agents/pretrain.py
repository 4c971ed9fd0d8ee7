"""Fits a network's outputs to zero before training, so that its random first weights favour no action."""

import numpy as np

from rlrun.agents.base import Setup
from rlrun.errors import UserError
from rlrun.jit import Array
from rlrun.networks.engine import Net
from rlrun.networks.spec import OptimiserSettings

LR, GOOD_ENOUGH, MOST_STEPS = 1e-4, 1e-6, 100_000
SAMPLES = 256


def pretraining_inputs(setup: Setup) -> Array:
    """Every state of a small world; elsewhere, points spread evenly over the observation's bounds."""
    if setup.every_obs is not None:
        return setup.every_obs
    space = setup.obs_space
    if space.dtype == np.uint8 or max(np.abs(space.low).max(), np.abs(space.high).max()) > 1e6:
        raise UserError(
            "agent.pretrain=true needs a small world, or observations that are bounded and not pictures."
        )
    rng = np.random.default_rng(setup.seed_for("pretraining"))
    return rng.uniform(space.low, space.high, (SAMPLES, *space.shape)).astype(np.float32)


def fit_to_zero(net: Net, obs: Array, setup: Setup) -> None:
    optimiser = setup.engine.optimiser([net], OptimiserSettings())
    for _ in range(MOST_STEPS):
        outputs = net.forward(obs)
        if np.square(outputs).mean() < GOOD_ENOUGH:
            return
        net.backward(2 * outputs / outputs.size)
        optimiser.step(LR)
