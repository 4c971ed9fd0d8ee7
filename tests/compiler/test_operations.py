"""Each operation, with its gradients, against PyTorch: on the kernels and in the plain interpreter."""

import functools
import inspect
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from torch.distributions import Categorical, Independent, Normal, kl_divergence

from rlrun.compiler import recording
from rlrun.compiler.lanes import library
from rlrun.compiler.operations import FUNCTIONS, OPERATIONS
from rlrun.compiler.primitives import Primitive
from rlrun.compiler.program import Program
from rlrun.compiler.torch_internals import composite
from tests.compiler.rig import assert_as_in_pytorch, normal, recorded

aten = torch.ops.aten


def index(x):
    """A column for each row."""
    return x.detach().argmax(1)


def rows(x):
    return torch.arange(len(x))


def in_place(x, y):
    z = x.clone()
    before = z.clone()
    z[:, 1] = y[:, 0].tanh()
    z[1:3].mul_(2).add_(y[:2])
    z[0].fill_(3)
    z[-1, -1:].zero_()
    return z * before.view(-1).flip(0).view(x.shape)


def put(x, y):
    z = x.clone()
    z[rows(x), index(y)] = y[:, 0]
    return z


def batch_norm(x, y):
    mean, variance = torch.zeros(x.shape[1]), torch.ones(x.shape[1])
    trained = F.batch_norm(x, mean, variance, y[0], y[1], training=True)
    return (
        trained,
        mean.clone(),
        variance.clone(),
        F.batch_norm(x, mean.clone(), variance.clone(), y[0], y[1]),
    )


ACTIVATIONS = ["relu", "tanh", "sigmoid", "silu", "mish", "gelu", "leaky_relu", "elu", "selu", "softplus"]
ACTIVATIONS += ["hardtanh", "relu6", "hardswish", "logsigmoid"]
# Each takes two matrices of one shape, with at least 4 rows and 3 columns.
CASES = {
    "arithmetic": lambda x, y: (x + y, x - 2 * y, 1 - x, x * y[0], x / y[:, :1].exp(), -x, x.add(y, alpha=3)),
    "rounding": lambda x, y: ((3 * x).floor(), x.ceil(), (3 * x).trunc(), x.round(), x.sign(), x.sgn()),
    "division": lambda x, y: (
        x.detach() // 0.3,
        (index(x) / 10) // 0.1,
        (index(x).double() / -10) % 0.1,
        x % 0.7,
        x.div(0.4, rounding_mode="trunc"),
        x.exp().reciprocal(),
    ),
    "fused": lambda x, y: (
        x.addcmul(x, y, value=2),
        x.addcdiv(x, y.exp()),
        x.lerp(y, 0.2),
        x.lerp(y, y.sigmoid()),
    ),
    "powers": lambda x, y: (
        x**2,
        x**3,
        x.abs() ** 1.7,
        x.abs() ** y.tanh(),
        2**x,
        x.exp().sqrt(),
        x.exp().rsqrt(),
    ),
    "logarithms": lambda x, y: (x.abs().log(), x.abs().log1p(), x.abs().log2(), x.expm1(), x.xlogy(y.exp())),
    "waves": lambda x, y: (x.sin(), x.cos(), x.erf(), (0.9 * x.tanh()).atanh()),
    "comparisons": lambda x, y: (x < y, x <= 0, x > y[0], x >= 0.1, x == x.relu(), x != x.relu()),
    "special values": lambda x, y: (x.log().isnan(), (1 / x.relu()).isinf(), x.relu().log().isneginf()),
    "flags": lambda x, y: ((x > 0) & (y > 0), (x > 0) | (y > 0), ~(x > 0), (x > 0) + (y > 0), (x > 0).sum(1)),
    "logic": lambda x, y: (x.relu().logical_and(y > 0), x.relu().logical_or(y > 0), x.relu().logical_not()),
    "choices": lambda x, y: (
        torch.where(x > 0, x, y),
        x.masked_fill(y > 0, -3),
        x.maximum(y),
        x.minimum(y[0]),
    ),
    "clamps": lambda x, y: (x.clamp(-0.5, 0.5), x.clamp(min=y), x.clamp_max(0.2), x.clamp(y - 1, y + 1)),
    "whole numbers": lambda x, y: (
        (4 * x).long() * 2**30 + 1,
        index(x) // 2,
        index(x) % 2,
        index(x).float() / 3,
    ),
    "float64": lambda x, y: (
        x.double().exp().sum(),
        (x.double().tanh() * y).float(),
        x.double().abs().log().amax(1),
    ),
    **{name: lambda x, y, name=name: getattr(F, name)(3 * x) for name in ACTIVATIONS},
    "more activations": lambda x, y: (F.gelu(x, approximate="tanh"), F.prelu(x, y[0]), F.softplus(30 * x, 2)),
    "softmax": lambda x, y: (
        x.softmax(1),
        x.log_softmax(1),
        x.softmax(0),
        x.logsumexp(1),
        x.logsumexp(0, True),
    ),
    "layer norm": lambda x, y: (
        F.layer_norm(x, x.shape[1:], y[0], y[1]),
        F.layer_norm(x, x.shape),
        F.layer_norm(x, x.shape[1:], bias=y[1]),
    ),
    "a new shape in place": lambda x, y: (x * y).transpose_(0, 1).mul_(2).reshape(-1),
    "batch norm": batch_norm,
    "regression": lambda x, y: [
        loss(2 * x, y, reduction=reduction)
        for loss in (F.mse_loss, F.huber_loss, F.smooth_l1_loss, F.l1_loss)
        for reduction in ("none", "mean", "sum")
    ],
    "classification": lambda x, y: (
        F.cross_entropy(x, index(y)),
        F.binary_cross_entropy_with_logits(x, y.sigmoid()),
        F.binary_cross_entropy(x.sigmoid(), y.detach().sigmoid()),
        F.kl_div(x.log_softmax(1), y.softmax(1), reduction="batchmean"),
    ),
    "products": lambda x, y: (
        x @ y.T,
        x.T @ y,
        F.linear(x, y, y[:, 0]),
        x @ y[0],
        x[0] @ y[0],
        x[0].outer(y[0]),
    ),
    "relu of products": lambda x, y: F.linear(F.linear(x, y).relu(), x.T).relu(),
    "batched products": lambda x, y: (
        x[:, :, None] @ y[:, None],
        torch.baddbmm(x[:, None, :1], x[:, None], y[:, :, None]),
        torch.einsum("bi,bj->ij", x, y),
    ),
    "sums": lambda x, y: (x.sum(), x.sum(0), x.sum(1, True), x.mean(), x.mean(-1), x.T.mean(0), x.cumsum(1)),
    "extremes": lambda x, y: (
        x.amax(1),
        x.amin(0),
        x.max(),
        x.min(),
        *x.max(1),
        *x.min(0, True),
        x.argmin(1),
    ),
    "any and all": lambda x, y: ((x > 1).any(), (x > 1).any(1), (x > -1).all(0), (x > -9).all()),
    "spreads": lambda x, y: (
        x.var(),
        x.std(1),
        x.var(0, correction=0),
        x.norm(),
        x.norm(1, 1),
        F.normalize(x),
    ),
    "old norm": lambda x, y: (aten.norm.Scalar(x.detach(), 2), torch.linalg.vector_norm(x, math.inf, 1)),
    "joins": lambda x, y: (
        torch.cat([x, y], 1),
        torch.cat([x, y[:0], y]),
        torch.stack([x, y], -1),
        x.repeat(2, 1, 2),
    ),
    "splits": lambda x, y: (
        *x.chunk(2, 1),
        *x.split([1, len(x) - 1]),
        x.unbind(1)[1],
        x[::2, 1:],
        x.flip(0, 1),
    ),
    "views": lambda x, y: (
        x.tanh().view(-1)[1:-1],
        x.tanh().T.reshape(-1),
        x[:, None].expand(-1, 2, -1) * y[:2],
    ),
    "many axes": lambda x, y: (x[:, None, :, None, None] * y[:2, None, :3, None].expand(2, 1, 3, 2)).sum(
        (1, 3)
    ),
    "gathers": lambda x, y: (
        x.gather(1, index(y)[:, None]),
        x[rows(x), index(y)],
        x[index(y) % 3],
        x[:, [0, -1]],
    ),
    "gathers of rows": lambda x, y: (x[:, :, None] * y[:, None])[rows(x), index(y)],
    "lookups": lambda x, y: (
        x.index_select(1, index(y)),
        F.embedding(index(y), x.T),
        torch.ops.aten._unsafe_masked_index_put_accumulate(x.detach(), y > 0, [index(y) * 0], y.detach()),
        F.one_hot(index(x), x.shape[1]),
    ),
    "scatters": lambda x, y: (
        x.scatter(1, index(y)[:, None], y[:, :1]),
        x.scatter(1, index(y)[:, None], 2.0),
        x.scatter_add(1, (y > 0).long(), y),
        put(x, y),
    ),
    "parts": lambda x, y: (x.select_scatter(y[0], 0, 1), x.slice_scatter(y[:, :2], 1, 0, 2)),
    "in place": in_place,
    "new tensors": lambda x, y: (
        x + torch.ones(x.shape[1]) + torch.zeros(1) + torch.full((1,), 2.0) + torch.tensor([1.5]),
        torch.zeros_like(x) + torch.ones_like(x) + torch.full_like(x, 3) + torch.empty_like(x).copy_(y),
        x.new_zeros(2)
        + x.new_ones(2)
        + x.new_full((2,), 4)
        + x.new_empty(2).fill_(1)
        + torch.empty(2).zero_(),
        torch.empty_strided((2,), (1,)).fill_(1) + x.new_empty_strided((2,), (1,)).fill_(1),
        torch.eye(3) * x[:3, :3]
        + torch.linspace(0, 1, 3)
        + torch.linspace(x[0, 0].detach(), y[0, 0].detach(), 3),
    ),
    "normal": lambda x, y: (
        Independent(Normal(x, y.exp()), 1).log_prob(y),
        Normal(x, y.exp()).entropy(),
        kl_divergence(Normal(x, y.exp()), Normal(0, 1)),
    ),
    "categorical": lambda x, y: (
        Categorical(logits=x).log_prob(index(y)),
        Categorical(probs=x.softmax(1)).entropy(),
        kl_divergence(Categorical(logits=x), Categorical(logits=y)),
    ),
}
SHAPES = [(5, 3), (37, 21)]  # too short for a vector; and whole vectors with a rest

N = 20_000
DRAWS = {
    "rand": (lambda: torch.rand(N), stats.uniform()),
    "rand_like": (lambda: torch.rand_like(torch.empty(N)), stats.uniform()),
    "uniform_": (lambda: torch.empty(N).uniform_(-1, 3), stats.uniform(-1, 4)),
    "randn_like": (lambda: torch.randn_like(torch.empty(N)), stats.norm()),
    "rsample": (lambda: Normal(1.0, 2.0).rsample([N]), stats.norm(1, 2)),
    "sample": (lambda: Normal(1.0, 2.0).sample([N]), stats.norm(1, 2)),
    "exponential_": (lambda: torch.empty(N).exponential_(4), stats.expon(scale=0.25)),
    "randint": (lambda: torch.randint(2, 6, (N,)), stats.randint(2, 6)),
    "dropout": (lambda: 0.7 * F.dropout(torch.ones(N), 0.3), stats.bernoulli(0.7)),
    "half dropout": (lambda: 0.5 * F.dropout(torch.ones(N)), stats.bernoulli(0.5)),
    "bernoulli": (lambda: torch.full((N,), 0.2).bernoulli(), stats.bernoulli(0.2)),
    "categorical": (lambda: Categorical(torch.tensor([0.25, 0.5, 0.25, 0])).sample([N]), stats.binom(2, 0.5)),
}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients(case, shape):
    assert_as_in_pytorch(CASES[case], normal(*shape), normal(*shape, seed=1))


@pytest.mark.parametrize("case", DRAWS)
def test_draws_have_their_distribution_and_follow_from_the_counter(case):
    (draw, distribution), counter = DRAWS[case], np.zeros((), np.int64)
    (first, second), ways = recorded(lambda: [draw(), draw()], (7, counter))
    seen = []
    for counter[...], way in (0, "kernels"), (1, "kernels"), (0, "kernels"), (0, "interpreter"):
        ways[way]()
        seen.append(first.numpy().copy())
    points = distribution.ppf(np.linspace(0.01, 0.99, 30))
    assert (seen[0][:, None] <= points + 1e-6).mean(0) == pytest.approx(distribution.cdf(points), abs=0.012)
    assert abs(np.corrcoef([seen[0], seen[1], second.numpy(), np.roll(seen[0], 1)]) - np.eye(4)).max() < 0.03
    np.testing.assert_array_equal(seen[0], seen[2])
    np.testing.assert_allclose(seen[0], seen[3], atol=1e-4)


def test_every_entry_of_the_table_is_among_the_cases(monkeypatch):
    used = set()

    class Watched(dict):
        def get(self, key, default=None):
            used.add(key)
            return super().get(key, default)

    monkeypatch.setattr(recording, "OPERATIONS", Watched(OPERATIONS))
    monkeypatch.setattr(recording, "FUNCTIONS", Watched(FUNCTIONS))
    for case in CASES.values():
        x, y = (normal(5, 3, seed=seed).requires_grad_() for seed in (0, 1))

        def both_ways(case=case, x=x, y=y):
            found = case(x, y)
            if terms := [
                each.sum()
                for each in (found if isinstance(found, list | tuple) else [found])
                if each.requires_grad
            ]:
                torch.autograd.grad(sum(terms), [x, y], allow_unused=True)

        recording.record(both_ways)
    for draw, _ in DRAWS.values():
        recording.record(draw, (0, np.zeros((), np.int64)))
    of_other_rules = {"same", "offset", "bias_corrected", "lerp_to_square", "adam_step", "paired"}
    in_test_layers = {"convolution", "convolution_backward", "gru", "gru_cell", "lstm", "lstm_cell"}
    assert {*OPERATIONS, *FUNCTIONS} - used == of_other_rules | in_test_layers


def test_a_rules_defaults_are_those_of_its_operation():
    compared = 0
    for key, rule in OPERATIONS.items():
        name, _, overload = key.partition(".")
        function = getattr(rule, "formula", None) or getattr(rule, "lower", rule)
        if not (hasattr(aten, name) and inspect.isfunction(function)):
            continue
        own = [
            each
            for each in inspect.signature(function).parameters.values()
            if each.kind == each.POSITIONAL_OR_KEYWORD
        ]
        own = own[2 * isinstance(rule, Primitive) :]
        for each in [overload] if overload else getattr(aten, name).overloads():
            operation = getattr(getattr(aten, name), each)
            is_dispatched = torch._C._dispatch_has_kernel(operation.name()) and not composite(operation)
            if not is_dispatched or "out" in each or (not overload and f"{name}.{each}" in OPERATIONS):
                continue
            for position, argument in enumerate(operation._schema.arguments):
                named = (
                    [p for p in own if p.name == argument.name] if argument.kwarg_only else own[position:][:1]
                )
                for parameter in named if argument.has_default_value() else ():
                    assert (parameter.default or None) == (argument.default_value or None), (
                        operation,
                        argument,
                    )
                    compared += 1
    assert compared > 50


@pytest.mark.parametrize("shape", [(), (1,), (3, 1), (5, 19)], ids=str)
def test_tensors_of_each_type_are_read_and_written_where_they_lie(shape):
    kinds = torch.float32, torch.float64, torch.int64, torch.int32, torch.uint8, torch.bool
    # Each is every other entry of its memory, so that a read or a write that is too wide would show.
    numbers = torch.stack([(3 * normal(*shape)).abs(), torch.full(shape, 7)], -1)
    pairs = [(numbers.to(source, copy=True)[..., 0], out) for source in kinds for out in kinds]
    pairs = [
        (x, out)
        for x, out in pairs
        if x.is_floating_point() or out not in kinds[3:5] or x.element_size() == 1
    ]
    targets = [torch.ones(*shape, 2, dtype=out) for _, out in pairs]
    Program(
        lambda rows: [target[..., 0].copy_(x) for target, (x, _) in zip(targets, pairs, strict=True)]
    ).run(1)
    for target, (x, out) in zip(targets, pairs, strict=True):
        assert torch.equal(target[..., 0], x.to(out)) and (target[..., 1] == 1).all(), (x.dtype, out)


EDGES = [0.0, 1e-42, 1e-30, 1e-8, 0.5, 1, 9, 20, 86, 88.7, 89, 1e30, math.inf, math.nan]


@pytest.mark.parametrize(
    ("name", "relative", "absolute"),
    [
        ("exp", 3e-7, 3e-38),
        ("log", 3e-7, 0),
        ("log1p", 5e-7, 0),
        ("tanh", 0, 3e-7),
        ("erf", 0, 5e-7),
        ("sigmoid", 5e-7, 3e-38),
        ("relu", 0, 0),
    ],
)
def test_a_series_is_within_its_error_and_keeps_infinity_and_nan(name, relative, absolute):
    x = torch.cat([torch.linspace(0, 12, 100_001), torch.logspace(-30, 30, 10_001), torch.tensor(EDGES)])
    x = torch.cat([x, -x])
    (found,), ways = recorded(lambda: [getattr(x, name)()])
    ways["kernels"]()
    wanted = getattr(x.double(), name)()
    wanted = torch.where(wanted.float().isinf(), wanted.float(), wanted)
    torch.testing.assert_close(found.double(), wanted, rtol=relative, atol=absolute, equal_nan=True)


def _assigned(a, b):
    a = a.clone()
    a[:, -1] = b.mean()
    return a


def _widened(a, b):
    return torch.cat([a, a.square() * b.mean()], 1)


# Each takes two matrices of any shapes, and gives one. None is so steep that rounding could show.
STEPS = [
    *(lambda a, b, name=name: getattr(F, name)(a) for name in ("relu", "tanh", "silu", "elu", "softplus")),
    lambda a, b: a * b.mean() + a.mean(0),
    lambda a, b: a - a.amax(1, True) * b[0, 0],
    lambda a, b: a.T,
    lambda a, b: a.reshape(a.shape[::-1]),
    lambda a, b: a[:, ::2],
    lambda a, b: a[len(a) // 2 :],
    lambda a, b: a.log_softmax(1),
    lambda a, b: a.softmax(0),
    lambda a, b: a.cumsum(1) / a.shape[1],
    lambda a, b: a.detach() + a.mean(1, True),
    lambda a, b: a[:, : len(b)] @ b[: a.shape[1]] / len(b),
    lambda a, b: F.linear(a[:, : b.shape[1]], b[:, : a.shape[1]], b[:, 0]).relu() / a.shape[1],
    lambda a, b: a[torch.arange(7) % len(a)],
    lambda a, b: (a[:, :, None] * b[0]).mean(1),
    lambda a, b: torch.where(torch.arange(a.shape[1]) % 2 == 0, a, b[-1, -1]),
    _assigned,
    _widened,
]
sizes = st.sampled_from([1, 2, 3, 8, 16, 17, 33, 64, 70])
choices = st.tuples(st.sampled_from(range(len(STEPS))), st.integers(0, 9), st.integers(0, 9))


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(sizes, sizes), min_size=2, max_size=2), st.lists(choices, min_size=1, max_size=8))
def test_random_graphs_and_their_gradients(shapes, steps):
    def grown(values, step):
        kind, first, second = step
        return [*values, STEPS[kind](values[-1 - first % len(values)], values[-1 - second % len(values)])]

    def graph(*inputs):
        return functools.reduce(grown, steps, list(inputs))[-2:]

    assert_as_in_pytorch(graph, *(normal(*shape, seed=i) for i, shape in enumerate(shapes)), tolerance=2e-4)


def test_a_function_that_no_kernel_could_call_is_refused():
    with pytest.raises(ValueError, match="Write sinc in terms of those"):
        library("sinc")
