"""Convolutions and recurrent layers on a tape give PyTorch's outputs and gradients."""

import llvmlite.binding
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.func import functional_call
from torch.nn import functional

from rlrun.compiler.interpreter import interpret
from rlrun.compiler.live import Unrecordable
from rlrun.compiler.program import Program
from rlrun.compiler.recording import record
from rlrun.training.building.compose import compose
from tests.agents.rig import configure, play, start
from tests.compiler.rig import assert_as_in_pytorch, normal
from tests.snapshots.test_snapshots import assert_same_policy

pytestmark = pytest.mark.slow
sides = st.tuples(st.integers(1, 4), st.integers(1, 4), st.integers(0, 4), st.integers(0, 5))
channels = st.sampled_from([1, 2, 5, 16, 33, 70])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(sides, min_size=1, max_size=3), st.integers(1, 3), channels, channels, st.booleans())
@example([(3, 2, 1, 7)] * 2, 20, 16, 32, True)  # its sums are taken in parts
def test_a_convolution(axes, batch, inputs, outputs, has_bias):
    kernel, stride, padding, spare = zip(*axes, strict=True)
    inputs = min(inputs, 2) if len(axes) == 3 else inputs
    x = normal(batch, inputs, *(size + more for size, more in zip(kernel, spare, strict=True)))
    weights = normal(outputs, inputs, *kernel), *[normal(outputs)] * has_bias
    convolve = getattr(functional, f"conv{len(axes)}d")
    assert_as_in_pytorch(lambda x, *rest: convolve(x, *rest, stride=stride, padding=padding), x, *weights)


@pytest.mark.parametrize("activation", [torch.relu, torch.tanh])
@pytest.mark.parametrize("memory_format", [torch.channels_last, torch.contiguous_format])
def test_a_stack_of_convolutions(activation, memory_format):
    def stack(x, *weights):
        x = x.contiguous(memory_format=memory_format)
        for weight, stride in zip(weights, (1, 1, 2), strict=True):
            x = activation(functional.conv2d(x, weight / 8, None, stride, 1))
        return x.flatten(1)

    shapes = (16, 4, 3, 3), (16, 16, 3, 3), (32, 16, 3, 3)
    assert_as_in_pytorch(stack, normal(5, 4, 10, 9), *(normal(*shape) for shape in shapes))


@pytest.mark.parametrize("side", [1, 3, 11])
@pytest.mark.parametrize(("stored", "kept"), [(3, 3), (4, 3), (4, 4), (2, 2)])
def test_the_colours_of_stacked_frames_become_channels(side, stored, kept):
    def as_channels(frames):
        return frames[..., :kept].movedim(-1, -3).reshape(5, 2 * kept, side, side)

    assert_as_in_pytorch(as_channels, normal(5, 2, side, side, stored))


def with_weights(module, *inputs):
    names, weights = zip(*((name, each.detach()) for name, each in module.named_parameters()), strict=True)

    def run(*tensors):
        x, *state = tensors[: len(inputs)]
        given = dict(zip(names, tensors[len(inputs) :], strict=True))
        found = functional_call(module, given, (x, state[0] if len(state) == 1 else tuple(state)))
        return torch.utils._pytree.tree_leaves(found)

    return run, *inputs, *weights


@pytest.mark.parametrize("options", [{}, {"bias": False}, {"num_layers": 2, "batch_first": True}], ids=str)
@pytest.mark.parametrize(("kind", "parts"), [(nn.GRU, 1), (nn.LSTM, 2)])
def test_a_recurrent_layer(kind, parts, options):
    torch.manual_seed(0)
    state = [normal(options.get("num_layers", 1), 5, 18, seed=part) for part in range(parts)]
    assert_as_in_pytorch(*with_weights(kind(3, 18, **options), normal(5, 5, 3), *state))


@pytest.mark.parametrize(("kind", "parts"), [(nn.GRUCell, 1), (nn.LSTMCell, 2)])
def test_a_recurrent_cell(kind, parts):
    torch.manual_seed(0)
    state = [normal(5, 18, seed=part) for part in range(parts)]
    assert_as_in_pytorch(*with_weights(kind(3, 18), normal(5, 3), *state))


@pytest.mark.parametrize(
    ("module", "shape", "reason"),
    [
        (nn.Conv2d(2, 2, 3, groups=2), (1, 2, 5, 5), "grouped"),
        (nn.Conv2d(2, 2, 3, dilation=2), (1, 2, 5, 5), "dilated"),
        (nn.ConvTranspose2d(2, 2, 3), (1, 2, 5, 5), "transposed"),
        (nn.Conv2d(32, 64, 3), (1, 32, 84, 84), "a large convolution"),
        (nn.GRU(2, 2, bidirectional=True), (3, 1, 2), "bidirectional"),
        (nn.LSTM(2, 4, proj_size=2), (3, 1, 2), "projection"),
    ],
)
def test_other_forms_are_left_to_pytorch(module, shape, reason):
    with pytest.raises(Unrecordable, match=reason):
        record(lambda x=normal(*shape): module(x))  # noqa: B008


@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_both_engines_learn_the_same_from_pixels(agent):
    words = "env.options.obs=pixels env.frame_stack=2 network.convs=[[5,3,2],[4,2,1]] agent.optimiser=sgd"
    loops = [
        start(configure(agent, f"{words} agent.engine={name}", network="cnn"))
        for name in ("compiled", "torch")
    ]
    first = loops[0].policy_state()
    ours, theirs = (play(loop, 64).policy_state() for loop in loops)
    assert_same_policy(ours, theirs, tolerance=1e-6)
    with pytest.raises(AssertionError, match="conv0"):
        assert_same_policy(ours, first, tolerance=1e-6)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("env=minatar network=grid ~preset", ""),
        ("env=catcher env.obs=pixels", ""),
        ("env=cue", ""),
        ("env=catcher env.obs=pixels ~preset", "network.reuse_patches=true"),
        ("env=catcher env.obs=pixels ~preset network.reuse_patches=false", ""),
        (
            "env=flappybird env.obs=pixels ~preset network=nature_cnn network.reuse_patches=false",
            "a large convolution",
        ),
    ],
)
def test_the_engine_that_a_network_gets(words, reason):
    engine = compose(["device=cpu", *words.split()]).setup.engine
    assert (engine.name, engine.reason) == ("torch" if reason else "compiled", reason)


def test_threads_change_no_bit_of_a_convolution():
    x, weight = normal(37, 16, 10, 10), normal(40, 16, 3, 3)
    outs = torch.zeros(2, 37, 40, 8, 8)
    for out, threads in zip(outs, (1, 2), strict=True):
        program = Program(lambda rows, out=out: out.copy_(functional.conv2d(x, weight)), threads=threads)
        for _ in range(2):  # the first replay is timed on one thread
            out.zero_(), program.run(1)
    assert outs.all() and torch.equal(*outs)


@pytest.mark.skipif(
    not llvmlite.binding.get_host_cpu_features().get("avx512bf16"), reason="needs AVX512-BF16"
)
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 64, 64), (13, 130, 150), (70, 700, 64)])
def test_a_product_in_bfloat16_rounds_its_inputs_and_not_its_sums(rows, depth, columns):
    a, b, bias, out = (
        normal(rows, depth),
        normal(columns, depth, seed=1),
        normal(columns),
        torch.zeros(rows, columns),
    )

    def layer(rows=1):
        with torch.autocast("cpu", torch.bfloat16):
            out.copy_(functional.linear(a, b, bias).relu())

    # The tape rounds a tie away from zero, and PyTorch to the even number.
    rounded = [(x * (1 + 2**-23)).bfloat16().float() for x in (a, b)]
    for replay in (
        lambda: Program(layer, bfloat16=True).run(1),
        lambda: interpret(record(layer, bfloat16=True)),
    ):
        out.zero_(), replay()
        torch.testing.assert_close(out, functional.linear(*rounded, bias).relu(), atol=0.02, rtol=0)
        assert (out - functional.linear(*rounded, bias).relu()).abs().mean() < 1e-4
        assert (out - functional.linear(a, b, bias).relu()).abs().mean() > 1e-3
    with pytest.raises(Unrecordable, match="bfloat16"):
        record(layer)


def test_the_gradient_of_a_dilated_convolution_is_left_to_pytorch_too():
    x, above = normal(1, 2, 5, 5), normal(1, 2, 1, 1)
    with pytest.raises(Unrecordable, match="dilated"):
        record(lambda: torch.nn.grad.conv2d_weight(x, (2, 2, 3, 3), above, dilation=2))


def test_rows_are_picked_from_more_numbers_than_float32_can_count():
    table, rows, out = torch.zeros(20_000, 1001), torch.tensor([19_999, 3]), torch.zeros(2, 1001)
    table[19_999] = torch.arange(1001)
    (program := Program(lambda _: out.copy_(table[rows]))).record(1)
    program.run(1)
    assert torch.equal(out, table[rows])
