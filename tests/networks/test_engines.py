"""The compiled engine against PyTorch, which is the reference."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.compiled.engine import CompiledEngine
from rlrun.envs.layout import Layout
from rlrun.networks.engine import Engine
from rlrun.networks.spec import OptimiserSettings, Shape
from tests.agents.rig import (
    layers,
    predict,
    set_table,
    set_weights,
    shake,
    snapshot,
)

COMPILED, TORCH = CompiledEngine(), Engine("torch")
quickly = settings(max_examples=50, deadline=None, derandomize=True, database=None)
widths = st.sampled_from([1, 2, 7, 8, 9, 16, 17, 31, 32, 33, 50, 64, 70, 129])
networks = st.builds(layers, st.lists(widths, max_size=3).map(tuple), st.sampled_from(["relu", "tanh"]))


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def assert_close(ours, theirs, tolerance=1e-5):
    assert list(ours) == list(theirs)
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, atol=tolerance * max(1, abs(value).max()), err_msg=name)


@quickly
@given(networks, widths, widths, st.lists(widths, min_size=2, max_size=2), st.sampled_from([None, 1.0]))
def test_first_weights_outputs_and_gradients_agree(spec, inputs, width, batches, gain):
    rng = np.random.default_rng(0)
    ours, theirs = (
        each.network(spec, Shape(Layout.vector(inputs), width, output_gain=gain), 1)
        for each in (COMPILED, TORCH)
    )
    np.testing.assert_equal(snapshot(ours), snapshot(theirs))
    shake(ours, rng, 0.05)
    set_weights(theirs, snapshot(ours))
    for batch in batches:  # the second reuses the first one's memory
        obs, gradient = normal(rng, batch, inputs), normal(rng, batch, width)
        assert_close(
            {"out": ours.forward(obs)}, {"out": (outputs := theirs(torch.tensor(obs))).detach().numpy()}
        )
        ours.predict(normal(rng, batch + 3, inputs))  # this must not disturb what `backward` needs
        theirs.zero_grad()
        ours.backward(gradient)
        outputs.backward(torch.tensor(gradient))
        expected = {name: weight.grad.numpy() for name, weight in theirs.named_parameters()}
        assert_close(ours.named(ours.gradients), expected)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("max_grad_norm", [None, 0.5, 1000])
@pytest.mark.parametrize(
    ("optimiser", "momentum"), [("adam", 0), ("rmsprop", 0), ("rmsprop", 0.9), ("sgd", 0), ("sgd", 0.9)]
)
def test_steps_agree(optimiser, momentum, max_grad_norm, activation):
    chosen = OptimiserSettings(
        optimiser=optimiser, optimiser_eps=1e-3, momentum=momentum, max_grad_norm=max_grad_norm
    )

    def trained(engine):
        rng = np.random.default_rng(0)
        # Two networks, because their gradients are clipped as one.
        nets = [
            engine.network(layers((13, 9), activation), Shape(Layout.vector(5), 3), seed) for seed in (1, 2)
        ]
        stepper = engine.optimiser(nets, chosen)
        for count in range(1, 13):
            obs, wanted = normal(rng, 7, 5), normal(rng, 7, 3)
            for net in nets:
                if engine is COMPILED:
                    net.backward((net.forward(obs) - wanted) / 7)
                else:
                    ((net(torch.tensor(obs)) - torch.tensor(wanted)).square().sum() / 14).backward()
            stepper.step(0.02 / count)
        return map(snapshot, nets)

    for ours, theirs in zip(trained(COMPILED), trained(TORCH), strict=True):
        assert_close(ours, theirs)


@quickly
@given(networks, widths, widths, widths)
def test_a_rows_output_does_not_depend_on_its_batch(spec, inputs, outputs, batch):
    net, obs = (
        COMPILED.network(spec, Shape(Layout.vector(inputs), outputs), 0),
        normal(np.random.default_rng(0), batch, inputs),
    )
    together = net.predict(obs)
    np.testing.assert_array_equal(np.concatenate([net.predict(row[None]) for row in obs]), together)
    np.testing.assert_array_equal(net.predict(obs[::-1])[::-1], together)


def test_the_compiled_tanh_is_within_its_stated_error():
    net = COMPILED.network(layers((1,), "tanh"), Shape(Layout.vector(1), 1), 0)
    set_weights(net, {"dense0.weight": 1, "dense0.bias": 0, "out.weight": 1, "out.bias": 0})
    x = np.float32([*np.linspace(-12, 12, 200_001), 1e-20, 1e30, -1e30])[:, None]
    assert abs(net.predict(x) - np.tanh(x.astype(np.float64))).max() <= 3e-7


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_nan_is_not_hidden(activation):
    net = COMPILED.network(layers((4,), activation), Shape(Layout.vector(2), 1), 0)
    assert np.isnan(net.predict(np.float32([[np.nan, 0], [1, 0]]))[:, 0]).tolist() == [True, False]


@pytest.mark.parametrize("engine", [COMPILED, TORCH], ids=lambda engine: engine.name)
def test_bytes_are_scaled_to_one(engine):
    net, picture = (
        engine.network(layers(), Shape(Layout.of(Box(0, 255, (1, 2), np.uint8)), 2), 0),
        np.uint8([[[255, 51]]]),
    )
    set_table(net, np.eye(2))
    assert predict(net, picture)[0] == pytest.approx([1, 0.2])
    assert picture.tolist() == [[[255, 51]]]


def test_rows_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="reshape"):
        COMPILED.network(layers((4,)), Shape(Layout.vector(3), 1), 0).predict(np.zeros((3, 2), np.float32))


def test_orthogonal_first_weights_have_their_gains():
    first = snapshot(COMPILED.network(layers((8,)), Shape(Layout.vector(3), 2, output_gain=0.1), 0))
    np.testing.assert_allclose(first["dense0.weight"].T @ first["dense0.weight"], 2 * np.eye(3), atol=1e-6)
    np.testing.assert_allclose(first["out.weight"] @ first["out.weight"].T, 0.01 * np.eye(2), atol=1e-6)
