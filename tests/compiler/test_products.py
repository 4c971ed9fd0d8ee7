"""However the products of a network's layers are split up, each entry is the same sum."""

import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.compiler.jit import aligned_zeros
from rlrun.compiler.matmul import matmul
from rlrun.compiler.streams import Noise
from rlrun.compiler.wide import Panels, Threads
from rlrun.envs.layout import Layout
from rlrun.networks.engine import Engine
from rlrun.networks.recorded import Outputs, Predictor
from rlrun.networks.spec import Shape
from tests.agents.rig import configure, layers, predict, shake

widths = st.sampled_from([1, 2, 5, 8, 15, 16, 17, 33, 64, 70, 129])


def threads(now, **fields):
    return Threads(rooms=aligned_zeros((2, 64, 64)), now=now, pace=math.inf, **fields)


def predictor(spec, inputs, outputs):
    net = (engine := Engine("compiled")).network(spec, Shape(Layout.vector(inputs), outputs), 0)
    shake(net, np.random.default_rng(0), 0.05)
    return net, Predictor(lambda obs, mask: net(obs).log_softmax(1), Outputs(outputs), net.layout, engine)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(widths, max_size=2), st.sampled_from(["relu", "tanh"]), st.booleans(), widths, widths, widths)
def test_a_rows_output_does_not_depend_on_its_batch(hidden, activation, has_norm, inputs, outputs, batch):
    spec = layers(hidden, activation, norm="layer" if has_norm else "none")
    net, replay = predictor(spec, inputs, outputs)
    together = replay(obs := np.random.default_rng(0).standard_normal((batch, inputs), np.float32))
    np.testing.assert_array_equal(np.concatenate([replay(row[None]) for row in obs]), together)
    np.testing.assert_array_equal(replay(obs[::-1])[::-1], together)
    logits = predict(net, obs)
    np.testing.assert_allclose(together - together[:, :1], logits - logits[:, :1], atol=1e-3)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_nan_is_not_hidden(activation):
    found = predictor(layers((16,), activation), 2, 2)[1](np.float32([[np.nan, 0], [1, 0]]))
    assert np.isnan(found[:, 0]).tolist() == [True, False]


def test_rows_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="reshape"):
        predictor(layers((4,)), 3, 1)[1](np.zeros((3, 2), np.float32))


@pytest.mark.parametrize("share", [0.1, 1.0], ids=["sparse", "dense"])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(64, 128, 192), (37, 200, 139), (11, 64, 72)])
@pytest.mark.slow
def test_panels_threads_and_skipped_zeros_change_no_bit(rows, depth, columns, share):
    rng = np.random.default_rng(1)
    shapes = (1, columns), (rows, depth), (depth, columns), (rows, columns)
    start, a, b, gate = (rng.standard_normal(shape, np.float32) for shape in shapes)
    a *= rng.random(a.shape) < share
    ways = Panels(rooms=aligned_zeros((1, 64, 64))).multiply, threads(lambda: 0.0, saved=1.0).multiply
    for gated, relu in (gate[:0], True), (gate, False):
        expected = np.empty_like(gate)
        for i in range(rows):
            matmul(start, a[i : i + 1], b, expected[i : i + 1], gated[i : i + 1], relu)
        plain = start + a @ b
        np.testing.assert_allclose(expected, plain * ((plain if relu else gate) > 0), atol=1e-4)
        for multiply in ways:
            multiply(start, a, b, found := np.empty_like(gate), gated, relu)
            np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize(("on_threads", "share"), [(0.5, 0.99), (20, 0)], ids=["idle", "busy"])
def test_threads_are_used_only_while_they_pay(on_threads, share):
    """A made-up clock has a product take 1 ms alone, and `on_threads` times that when shared."""
    shared = []

    def now():
        if next(readings) == 0:
            return 0.0
        shared.append(way.saved > 0)
        return 1e-3 * (on_threads if shared[-1] else 1)

    way, readings = threads(now), itertools.cycle(range(2))
    a, b, c = np.ones((3, 192, 192), np.float32)
    for _ in range(200):
        way.multiply(a[:1], a, b, c, c[:0], False)
    assert len(shared) == 200 and np.mean(shared) == pytest.approx(share, abs=0.01)


@pytest.mark.slow
def test_a_few_quick_products_do_not_hide_what_threads_save():
    """Every fourth product is sparse, and takes a fifth of the time. Threads always save 30%."""
    shared, alone = [], itertools.cycle([2e-4, 1e-3, 1e-3, 1e-3])

    def now():
        if next(readings) == 0:
            return 0.0
        shared.append(way.saved > 0)
        return next(alone) * (0.7 if shared[-1] else 1)

    way, readings = threads(now), itertools.cycle(range(2))
    a, b, c = np.ones((3, 192, 192), np.float32)
    for _ in range(400):
        way.multiply(a[:1], a, b, c, c[:0], False)
    assert np.mean(shared[200:]) > 0.9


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
