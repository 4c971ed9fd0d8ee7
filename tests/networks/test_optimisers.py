"""The optimisers against those of `torch.optim`, on both engines."""

import copy

import numpy as np
import pytest
import torch

from rlrun.envs.layout import Layout
from rlrun.networks.engine import Engine
from rlrun.networks.spec import OptimiserSettings, Shape
from tests.agents.rig import layers, snapshot
from tests.compiler.rig import normal

THEIRS = {
    "adam": lambda weights, momentum: torch.optim.Adam(weights, eps=1e-3),
    "rmsprop": lambda weights, momentum: torch.optim.RMSprop(weights, eps=1e-3, momentum=momentum),
    "sgd": lambda weights, momentum: torch.optim.SGD(weights, momentum=momentum),
}


@pytest.mark.parametrize("engine", [Engine("compiled"), Engine("torch")], ids=lambda engine: engine.name)
@pytest.mark.parametrize("max_grad_norm", [None, 0.5, 1000])
@pytest.mark.parametrize(
    ("name", "momentum"), [("adam", 0), ("rmsprop", 0), ("rmsprop", 0.9), ("sgd", 0), ("sgd", 0.9)]
)
def test_steps_are_pytorchs_and_go_on_from_its_state(name, momentum, max_grad_norm, engine):
    settings = OptimiserSettings(
        optimiser=name, optimiser_eps=1e-3, momentum=momentum, max_grad_norm=max_grad_norm
    )
    # Two networks, because their gradients are clipped as one.
    nets = [engine.network(layers((13, 9), "tanh"), Shape(Layout.vector(5), 3), seed) for seed in (1, 2)]
    twins, obs, lr = copy.deepcopy(nets), normal(7, 5), torch.zeros((), dtype=torch.float64)
    weights = [weight for twin in twins for weight in twin.parameters()]
    ours, theirs = engine.optimiser(nets, settings), THEIRS[name](weights, momentum)

    def loss(nets):
        return sum((net(obs) - obs[:, :3]).square().mean() for net in nets)

    def step(rows):
        ours.minimise(loss(nets), lr if engine.is_compiled else lr.item())

    run = engine.program(step).run if engine.is_compiled else step
    for count in range(1, 13):
        obs.copy_(normal(7, 5, seed=count))
        theirs.param_groups[0]["lr"] = lr.fill_(0.02 / count).item()
        run(7)
        theirs.zero_grad()
        loss(twins).backward()
        torch.nn.utils.clip_grad_norm_(weights, max_grad_norm or 1e9)
        theirs.step()
        if count == 6:
            ours.load_state_dict(theirs.state_dict())
    for net, twin in zip(nets, twins, strict=True):
        for key, value in snapshot(twin).items():
            np.testing.assert_allclose(snapshot(net)[key], value, atol=1e-5, err_msg=key)
