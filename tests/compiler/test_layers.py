"""Convolutions and recurrent layers on a tape give PyTorch's outputs and gradients."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.func import functional_call
from torch.nn import functional

from rlrun.compiler.live import Unrecordable
from rlrun.compiler.recording import record
from tests.compiler.rig import assert_as_in_pytorch, normal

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
