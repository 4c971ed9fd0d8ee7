"""However the products of a network's layers are split up, each entry is the same sum."""

import itertools
import math
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from rlrun.compiled.matmul import matmul
from rlrun.compiled.mlp import MLP, input_gradient
from rlrun.compiled.wide import OneBlock, Panels, Threads
from rlrun.compiler.jit import aligned_zeros
from rlrun.compiler.streams import Noise
from tests.agents.rig import Twin, configure, set_weights, shake, snapshot


def critic(hidden, way, bias=0.0):
    """The lower the `bias`, the more zeros its ReLUs leave."""
    setup = configure("td3", f"network.hidden={hidden}").setup
    net = setup.net("critic", 1, action_inputs=2)
    assert isinstance(net, MLP)
    shake(net, np.random.default_rng(0), 0.05)
    set_weights(net, {name: x + bias * name.endswith("bias") for name, x in snapshot(net).items()})
    net.multiply = way.multiply
    return net


def threads(now=time.perf_counter, **fields):
    return Threads(rooms=aligned_zeros((2, 64, 64)), now=now, pace=math.inf, **fields)


def through(net, x, d_out):
    outputs = net.forward_rows(x)
    net.backward_rows(x, d_out, True)
    return outputs, net.gradients.copy(), input_gradient(net, x, d_out, 2)


@pytest.mark.parametrize("bias", [-0.2, 1.0], ids=["sparse", "dense"])
@pytest.mark.parametrize(("hidden", "batch"), [("[128,192]", 64), ("[200,136]", 37), ("[64,72]", 11)])
@pytest.mark.slow
def test_panels_threads_and_skipped_zeros_change_no_bit(hidden, batch, bias):
    rng = np.random.default_rng(1)
    x, d_out = rng.normal(size=(batch, 5)).astype(np.float32), rng.normal(size=(batch, 1)).astype(np.float32)
    d_out[::3] = 0  # these rows are left out on the way to the inputs
    net = critic(hidden, OneBlock(), bias)
    outputs, gradients, d_actions = expected = through(net, x, d_out)
    for way in Panels(rooms=aligned_zeros((1, 64, 64))), threads(lambda: 0.0, saved=1.0):
        np.testing.assert_equal(through(critic(hidden, way, bias), x, d_out), expected)
    np.testing.assert_equal([net.predict_rows(row[None])[0] for row in x], list(outputs))

    twin, inputs = Twin(net), torch.tensor(x, requires_grad=True)
    (twin(inputs) * torch.tensor(d_out)).sum().backward()
    np.testing.assert_allclose(outputs, twin(inputs).detach(), atol=1e-4)
    np.testing.assert_allclose(d_actions, inputs.grad[:, 3:], atol=1e-4)
    for name, gradient in net.named(gradients).items():
        np.testing.assert_allclose(gradient, twin.weights[name].grad, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("on_threads", "share"), [(0.5, 0.99), (20, 0)], ids=["idle", "busy"])
def test_threads_are_used_only_while_they_pay(on_threads, share):
    """A made-up clock has a product take 1 ms alone, and `on_threads` times that when shared."""
    shared = []

    def now():  # the small products before and after the large one read the clock only as they begin
        if next(readings) != 2:
            return 0.0
        shared.append(way.saved > 0)
        return 1e-3 * (on_threads if shared[-1] else 1)

    way, readings = threads(now), itertools.cycle(range(4))
    net = critic("[128,128]", way)
    for _ in range(200):
        net.predict_rows(np.ones((64, 5), np.float32))
    assert len(shared) == 200 and np.mean(shared) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("agent", ["dqn", "ppo", "sac"])
@pytest.mark.slow
def test_a_stored_runs_policy_can_be_shared_by_threads_and_sent_to_a_process(agent):
    policy = configure(agent, "network.hidden=[256,256] threads=2").new_policy()
    batches = np.random.default_rng(0).normal(size=(200, 64, 3)).astype(np.float32)

    def act(obs, policy=policy):
        return policy.act(obs, Noise(range(64)), True)

    expected = list(map(act, batches))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(act, batches)), expected)
    np.testing.assert_equal(act(batches[0], pickle.loads(pickle.dumps(policy))), expected[0])


@pytest.mark.parametrize("inputs", [64, 100, 400])
@pytest.mark.slow
def test_skipping_a_grids_zeros_changes_no_bit(inputs):
    rng, zeros = np.random.default_rng(0), np.zeros((1, 128), np.float32)
    x = (rng.normal(size=(21, inputs)) * (rng.random((21, inputs)) < 0.05)).astype(np.float32)
    x[3, -1] = x[4, inputs - 64] = 2  # where the last span overlaps the one before
    w, d_y = (rng.normal(size=(rows, 128)).astype(np.float32) for rows in (inputs, 21))
    for a, b in (x, w), (x.T, d_y):
        skipping, dense = np.ones((2, len(a), 128), np.float32)
        matmul(zeros, a, b, skipping, zeros[:0], False)
        spread_out = np.ascontiguousarray(a).repeat(2, axis=1)[
            :, ::2
        ]  # whose zeros cannot be found at a glance
        matmul(zeros, spread_out, b, dense, zeros[:0], False)
        np.testing.assert_array_equal(skipping, dense)
        np.testing.assert_allclose(skipping, a @ b, atol=1e-4)
