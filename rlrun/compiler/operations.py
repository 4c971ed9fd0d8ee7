"""Each operation that a tape can do, by its ATen name. To add one, add one entry. It may be:

- `Elementwise(formula)`, which becomes a vector kernel;
- a function that writes the operation in terms of others;
- `decomposition(name)`, which is such a function that PyTorch has itself;
- a rule of primitives.py or convolutions.py.

Views need no entry, and neither do the forms that work in place or on lists of tensors. A name with an
overload, such as "max.dim", goes before the plain name. PyTorch leaves out an argument that has its default,
so a rule's defaults must be those of the operation's schema.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rlrun.compiler import convolutions, primitives, recurrence
from rlrun.compiler.lanes import (
    erf,
    exp,
    floor,
    library,
    log,
    maximum,
    minimum,
    paired,
    power,
    remainder,
    sqrt,
    tanh,
    trunc,
    where,
)
from rlrun.compiler.primitives import Elementwise, axes_of
from rlrun.compiler.torch_internals import decomposition

sin, cos, atanh, rint = map(library, ("sin", "cos", "atanh", "rint"))
_ROUNDED: dict[str, Any] = {"floor": torch.floor_divide, "trunc": lambda a, b: (a / b).trunc()}


def _flushed(x: Any) -> Any:
    """Flushes tiny values to 0. A decaying average would end in subnormals, on which a CPU is much slower."""
    return where(abs(x) < 1e-36, 0, x)


def _pow(x: Tensor, exponent: float) -> Tensor:
    quick = {1: x.clone, 2: lambda: x * x, 3: lambda: x * x * x, 0.5: x.sqrt, -0.5: x.rsqrt, -1: x.reciprocal}
    dtype = torch.result_type(x, exponent)
    return quick.get(exponent, lambda: x ** torch.scalar_tensor(exponent, dtype=dtype))().to(dtype)


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else x.clamp_min(min)
    return x if max is None else x.clamp_max(max)


def _mean(x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return x.sum(dim, keepdim, dtype=dtype) / math.prod(x.shape[axis] for axis in axes_of(x, dim))


def _var(x: Tensor, dim: Any = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    count = math.prod(x.shape[axis] for axis in axes_of(x, dim)) - (1 if correction is None else correction)
    return (x - x.mean(dim, True)).square().sum(dim, keepdim) / max(count, 0)


def _norm(x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    if order in (math.inf, -math.inf):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), axes_of(x, dim), keepdim)
    return ((x if order == 2 else x.abs()).to(dtype) ** order).sum(dim, keepdim) ** (1 / order)


def _logsumexp(x: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    shift = (highest := x.amax(dim, True)).masked_fill(highest.abs() == math.inf, 0)
    result = (x - shift).exp().sum(dim, True).log() + shift
    return result if keepdim else result.squeeze(axes_of(x, dim))


def _log_softmax(x: Tensor, dim: int, _: bool) -> Tensor:
    return (shifted := x - x.amax(dim, True)) - shifted.exp().sum(dim, True).log()


def _loss(of_errors: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def loss(x: Tensor, target: Tensor, reduction: int = 1, *options: float) -> Tensor:
        losses = of_errors(x - target, *options)
        return losses if reduction == 0 else losses.mean() if reduction == 1 else losses.sum()

    return loss


def _huber(error: Tensor, delta: float = 1) -> Tensor:
    return (clipped := error.clamp(-delta, delta)) * error.add(clipped, alpha=-0.5)


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())
    return 0.5 * x * (1 + (x * math.sqrt(0.5)).erf())


def _batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, momentum: float, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    axes, shape = [0, *range(2, x.dim())], (-1, *[1] * (x.dim() - 2))
    if x.dtype == torch.bfloat16:  # its statistics and weights are float32
        y, mean, scale = _batch_norm(x.float(), weight, bias, mean, variance, training, momentum, eps)
        return y.to(x.dtype), mean, scale
    if training and mean is not None:
        mean.lerp_(x.mean(axes), momentum), variance.lerp_(x.var(axes), momentum)
    if training:
        mean, variance = x.mean(axes), x.var(axes, correction=0)
    y = (x - mean.view(shape)) * (scale := (variance + eps).rsqrt()).view(shape)
    y = y if weight is None else y * weight.view(shape)
    return y if bias is None else y + bias.view(shape), mean.clone(), scale


def _with_part(part_of: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def put(x: Tensor, part: Tensor, *where: Any) -> Tensor:
        part_of(result := x.clone(), *where).copy_(part)
        return result

    return put


def _randn(size: Any, **options: Any) -> Tensor:
    """Draws standard normal values by the Box-Muller transform."""
    return (-2 * torch.rand(size, **options).log()).sqrt() * (2 * math.pi * torch.rand(size, **options)).cos()


def _like(draw: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *args, dtype=None, **_: draw(*args, x.shape, dtype=dtype or x.dtype)


def _normal(mean: Any, std: Any = 1.0, size: Any = None, **_: Any) -> Tensor:
    shapes = [each.shape for each in (mean, std) if isinstance(each, Tensor)]
    return mean + std * torch.randn(size or torch.broadcast_tensors(*map(torch.empty, shapes))[0].shape)


def _randint(*args: Any, dtype: Any = None, **_: Any) -> Tensor:
    low, high, size = (0, *args)[-3:]
    return (low + (torch.rand(size).double() * (high - low)).floor()).to(dtype or torch.int64)


def _multinomial(weights: Tensor, count: int, replacement: bool = False) -> Tensor:
    """Samples by drawing an exponential waiting time at each weight's rate, and taking the shortest."""
    if count > 1 and not replacement:
        raise NotImplementedError("multinomial of several without replacement")
    waits = -torch.rand(*weights.shape[:-1], count, weights.shape[-1]).log()
    return (weights.unsqueeze(-2) / waits).argmax(-1)


def _index_put(x: Tensor, indices: list[Any], values: Tensor, accumulate: bool = False) -> Tensor:
    if len(indices) == 1 and indices[0].dtype == torch.bool and not (values.dim() or accumulate):
        return x.masked_fill(indices[0][(..., *[None] * (x.dim() - indices[0].dim()))], values)
    return torch.ops.aten._unsafe_index_put(x, indices, values, accumulate)


def _repeat(x: Tensor, counts: list[int]) -> Tensor:
    x = x.reshape(*[1] * (len(counts) - x.dim()), *x.shape) if counts else x
    for dim, count in enumerate(counts):
        x = torch.cat([x] * count, dim)
    return x


def _flip(x: Tensor, dims: list[int]) -> Tensor:
    for dim in dims:
        x = x.index_select(dim, torch.arange(x.shape[dim] - 1, -1, -1))
    return x


def _linspace(start: Any, end: Any, steps: int, dtype: Any = None, **_: Any) -> Tensor:
    shares = torch.arange(steps, dtype=torch.float64) / max(steps - 1, 1)
    return (start + shares * (end - start)).to(dtype or torch.float32)


def _layer_norm(
    x: Tensor, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Tensor:
    centred = x - x.mean(axes := list(range(-len(shape), 0)), True)
    y = centred * ((centred * centred).mean(axes, True) + eps).rsqrt()
    if bias is None:
        return y if weight is None else y * weight
    return y + bias if weight is None else bias.addcmul(y, weight)


def _one_hot(index: Tensor, num_classes: int = -1) -> Tensor:
    size = int(index.max()) + 1 if num_classes < 0 else num_classes
    return torch.zeros(*index.shape, size).scatter(-1, index.unsqueeze(-1), 1.0).long()


PYTORCHS_OWN = """
    gelu_backward leaky_relu_backward elu_backward softplus_backward hardtanh_backward
    hardswish hardswish_backward _prelu_kernel _prelu_kernel_backward log_sigmoid_forward log_sigmoid_backward
    _softmax_backward_data _log_softmax_backward_data native_batch_norm_backward mse_loss_backward
    huber_loss_backward smooth_l1_loss_backward nll_loss_forward nll_loss_backward binary_cross_entropy
    binary_cross_entropy_backward binary_cross_entropy_with_logits select_backward slice_backward
    embedding_dense_backward
""".split()  # noqa: SIM905

OPERATIONS: dict[str, Any] = {
    # Arithmetic.
    "add": Elementwise(lambda a, b, alpha=1: a + alpha * b),
    "sub": Elementwise(lambda a, b, alpha=1: a - alpha * b),
    "rsub": Elementwise(lambda a, b, alpha=1: b - alpha * a),
    "mul": Elementwise(lambda a, b: a * b),
    "div": Elementwise(lambda a, b: a / b),
    "div.Tensor_mode": lambda a, b, rounding_mode: (
        _ROUNDED[rounding_mode](a, b).to(torch.result_type(a, b)) if rounding_mode else a / b
    ),
    "floor_divide": Elementwise(lambda a, b: rint((a - remainder(a, b)) / b)),
    "remainder": Elementwise(lambda a, b: remainder(a, b)),
    "neg": Elementwise(lambda x: -x),
    "abs": Elementwise(lambda x: abs(x)),
    "reciprocal": Elementwise(lambda x: 1 / x),
    "addcmul": Elementwise(lambda x, a, b, value=1: x + value * a * b),
    "addcdiv": Elementwise(lambda x, a, b, value=1: x + value * a / b),
    "lerp": Elementwise(lambda a, b, t: _flushed(where(t < 0.5, a + t * (b - a), b - (1 - t) * (b - a)))),
    "pow": Elementwise(lambda x, exponent: power(x, exponent)),
    "pow.Tensor_Scalar": _pow,
    "sqrt": Elementwise(lambda x: sqrt(x)),
    "rsqrt": Elementwise(lambda x: 1 / sqrt(x)),
    "exp": Elementwise(lambda x: exp(x)),
    "expm1": lambda x: torch.where(x.abs() < 1, 2 / (1 / (x / 2).tanh() - 1), x.exp() - 1),
    "log": Elementwise(lambda x: log(x)),
    "log1p": Elementwise(lambda x: where((1 + x == 1) | (x == math.inf), x, log(1 + x) * (x / (1 + x - 1)))),
    "log2": lambda x: x.log() / math.log(2),
    "sin": Elementwise(lambda x: sin(x)),
    "cos": Elementwise(lambda x: cos(x)),
    "erf": Elementwise(lambda x: erf(x)),
    "atanh": Elementwise(lambda x: atanh(x)),
    "floor": Elementwise(lambda x: floor(x)),
    "ceil": lambda x: -(-x).floor(),
    "trunc": Elementwise(lambda x: trunc(x)),
    "round.default": Elementwise(lambda x: rint(x)),
    "sign": Elementwise(lambda x: where(x > 0, 1, where(x < 0, -1, 0))),
    "sgn": torch.sign,
    "xlogy": lambda x, y: torch.where((x == 0) & (y == y), 0, x * y.log()),
    # Comparisons and choices.
    "lt": Elementwise(lambda a, b: a < b),
    "le": Elementwise(lambda a, b: a <= b),
    "gt": Elementwise(lambda a, b: a > b),
    "ge": Elementwise(lambda a, b: a >= b),
    "eq": Elementwise(lambda a, b: a == b),
    "ne": Elementwise(lambda a, b: a != b),
    "isnan": lambda x: x != x,
    "isinf": lambda x: x.abs() == math.inf,
    "isneginf": lambda x: x == -math.inf,
    "bitwise_and": Elementwise(lambda a, b: a * b),
    "bitwise_or": Elementwise(lambda a, b: a + b > 0),
    "bitwise_not": Elementwise(lambda x: x == 0),
    "logical_and": lambda a, b: a.bool() & b.bool(),
    "logical_or": lambda a, b: a.bool() | b.bool(),
    "logical_not": lambda x: x == 0,
    "where": Elementwise(lambda flag, a, b: where(flag != 0, a, b)),
    "masked_fill": lambda x, mask, value: torch.where(mask, value, x).to(x.dtype),
    "maximum": Elementwise(lambda a, b: maximum(a, b)),
    "minimum": Elementwise(lambda a, b: minimum(a, b)),
    "clamp_min": Elementwise(lambda x, min: maximum(x, min)),
    "clamp_max": Elementwise(lambda x, max: minimum(x, max)),
    "clamp": _clamp,
    # Activations, layers and losses.
    "relu": Elementwise(lambda x: where(x < 0, 0, x)),
    "threshold_backward": Elementwise(lambda gradient, x, threshold: where(x <= threshold, 0, gradient)),
    "tanh": Elementwise(lambda x: tanh(x)),
    "tanh_backward": Elementwise(lambda gradient, y: gradient * (1 - y * y)),
    "sigmoid": Elementwise(lambda x: 1 / (1 + exp(-x))),
    "sigmoid_backward": Elementwise(lambda gradient, y: gradient * (y * (1 - y))),
    "silu": lambda x: x * x.sigmoid(),
    "mish": lambda x: x * torch.nn.functional.softplus(x).tanh(),
    "gelu": _gelu,
    "leaky_relu": lambda x, slope=0.01: torch.where(x > 0, x, slope * x),
    "elu": lambda x, alpha=1, scale=1, input_scale=1: torch.where(
        x > 0, scale * x, alpha * scale * (input_scale * x).expm1()
    ),
    "softplus": lambda x, beta=1, threshold=20: torch.where(
        beta * x > threshold, x, (beta * x).exp().log1p() / beta
    ),
    "hardtanh": lambda x, low=-1, high=1: x.clamp(low, high),
    "_softmax": lambda x, dim, _: (powers := (x - x.amax(dim, True)).exp()) / powers.sum(dim, True),
    "_log_softmax": _log_softmax,
    "native_batch_norm": _batch_norm,
    "mse_loss": _loss(torch.square),
    "huber_loss": _loss(_huber),
    "smooth_l1_loss": _loss(lambda error, beta=1: _huber(error, beta) / beta if beta else error.abs()),
    **{name: decomposition(name) for name in PYTORCHS_OWN},
    # Products and reductions.
    **dict.fromkeys(["mm", "addmm", "bmm", "baddbmm"], primitives.product),
    "convolution": convolutions.convolution,
    "convolution_backward": convolutions.convolution_backward,
    "mv": lambda a, b: (a * b).sum(1),
    "dot": lambda a, b: (a * b).sum(),
    "sum": primitives.reduction("add"),
    "amax": primitives.reduction("maximum"),
    "amin": primitives.reduction("minimum"),
    "max": torch.amax,
    "min": torch.amin,
    "max.dim": lambda x, dim, keepdim=False: (x.amax(dim, keepdim), x.argmax(dim, keepdim)),
    "min.dim": lambda x, dim, keepdim=False: (x.amin(dim, keepdim), x.argmin(dim, keepdim)),
    "any": lambda x, dim=None, keepdim=False: x.bool().amax(axes_of(x, dim), keepdim),
    "all": lambda x, dim=None, keepdim=False: x.bool().amin(axes_of(x, dim), keepdim),
    "argmax": primitives.argmax,
    "argmin": lambda x, *args: (-x).argmax(*args),
    "cumsum": primitives.cumsum,
    "mean": _mean,
    "var": _var,
    "std": lambda *args, **kwargs: _var(*args, **kwargs).sqrt(),
    "linalg_vector_norm": _norm,
    "norm": _norm,
    "logsumexp": _logsumexp,
    # Moving numbers.
    **dict.fromkeys(["clone", "_to_copy"], primitives.copied),
    "cat": primitives.joined,
    "stack": lambda parts, dim=0: torch.cat([part.unsqueeze(dim) for part in parts], dim),
    "repeat": _repeat,
    "flip": _flip,
    "select_scatter": _with_part(torch.select),
    "slice_scatter": _with_part(torch.ops.aten.slice),
    "gather": primitives.gather,
    "scatter.src": primitives.scatter(adds=False),
    "scatter.value": primitives.scatter(adds=False),
    "scatter_add": primitives.scatter(adds=True),
    "index": primitives.index,
    "index_put": _index_put,
    "_unsafe_index_put": primitives.index_put,
    "_unsafe_masked_index_put_accumulate": lambda x, mask, indices, values: x.index_put(
        indices, values * mask, True
    ),
    "index_select": lambda x, dim, index: torch.ops.aten.index(
        x, [None] * (dim % x.dim()) + [index.view(-1)]
    ),
    "index_add": lambda x, dim, index, source, alpha=1: torch.ops.aten.index_put(
        x, [None] * (dim % x.dim()) + [index], alpha * source, True
    ),
    "embedding": lambda table, index, *_: table[index],
    # New tensors.
    **dict.fromkeys(["zeros", "ones", "full", "scalar_tensor"], primitives.filled),
    **dict.fromkeys(["zeros_like", "ones_like", "full_like"], primitives.filled),
    **dict.fromkeys(["new_zeros", "new_ones", "new_full"], primitives.filled),
    **dict.fromkeys(
        ["empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"], primitives.empty
    ),
    **dict.fromkeys(["arange", "eye", "linspace.default"], primitives.constant),
    "linspace": _linspace,
    "lift_fresh": torch.clone,
    "_efficientzerotensor": torch.zeros,
    "fill_": lambda x, value: x.copy_(value if isinstance(value, Tensor) else x.new_full((), value)),
    "zero_": lambda x: x.fill_(0),
    # Random draws.
    "rand": primitives.uniform,
    "randn": _randn,
    "randint": _randint,
    "rand_like": _like(torch.rand),
    "randn_like": _like(torch.randn),
    "normal": _normal,
    "multinomial": _multinomial,
    "bernoulli": lambda x, p=None: (torch.rand(x.shape) < (x if p is None else p)).to(x.dtype),
    "bernoulli_": lambda x, p=0.5: x.copy_(torch.rand(x.shape) < p),
    "uniform_": lambda x, low=0, high=1: x.copy_(low + (high - low) * torch.rand(x.shape)),
    "normal_": lambda x, mean=0, std=1: x.copy_(mean + std * torch.randn(x.shape)),
    "exponential_": lambda x, rate=1: x.copy_(torch.rand(x.shape).log() / -rate),
    # These are not ATen operations. Other rules are built from them.
    "same": Elementwise(lambda x: x),
    "paired": Elementwise(lambda low, high: paired(low, high)),
    "offset": Elementwise(
        lambda i, lowest, size, stride, total: where(
            (i >= lowest) & (i < size), total + where(i < 0, i + size, i) * stride, math.nan
        )
    ),
    "bias_corrected": Elementwise(lambda x, log_beta, step: x / (1 - exp(log_beta * step))),
    "lerp_to_square": Elementwise(lambda mean, x, t: _flushed(mean + t * (x * x - mean))),
    "adam_step": Elementwise(lambda w, m, v, rate, v_rate, eps: w - rate * m / (sqrt(v * v_rate) + eps)),
}

# These functions of `torch` are replaced before autograd sees them, which then differentiates the parts.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "layer_norm": _layer_norm,
    "one_hot": _one_hot,
    **dict.fromkeys(["gru", "lstm"], recurrence.layers),
    **dict.fromkeys(["gru_cell", "lstm_cell"], recurrence.cell),
}

FORMULAS = {name: rule.formula for name, rule in OPERATIONS.items() if isinstance(rule, Elementwise)}
