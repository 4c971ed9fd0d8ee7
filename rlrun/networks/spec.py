"""What a network and its optimiser are to be. Nothing here imports PyTorch."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rlrun.settings import Fraction, Int, Positive, Real

Width = Annotated[Int, Field(ge=1, le=16384)]
Span = Annotated[Int, Field(ge=1, le=64)]


@dataclass(frozen=True)
class Layers:
    """Convolutions, if any, then dense layers, then a linear output."""

    hidden: Annotated[tuple[Width, ...], Field(max_length=64)] = ()
    activation: Literal["relu", "tanh", "leaky_relu", "elu", "gelu"] = "relu"
    norm: Literal["none", "layer", "batch"] = "none"
    dropout: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    convs: tuple[tuple[Width, Span, Span], ...] = ()  # channels, kernel, stride
    padding: Literal["same", "valid"] = "same"
    conv_batch_norm: bool = False
    init: Literal["usual", "small"] = "usual"

    def needs_torch(self) -> str | None:
        """What in this network the compiled engine lacks."""
        lacking = {
            "convolutions": bool(self.convs),
            f"network.activation={self.activation}": self.activation not in ("relu", "tanh"),
            f"network.norm={self.norm}": self.norm != "none",
            f"network.dropout={self.dropout}": self.dropout > 0,
        }
        return next((name for name, used in lacking.items() if used), None)

    def margin(self, kernel: int) -> int:
        return (kernel - 1) // 2 if self.padding == "same" else 0

    def features(self, obs_shape: tuple[int, ...]) -> int:
        """How many numbers reach the first dense layer."""
        if not self.convs:
            return math.prod(obs_shape)
        _, *sides = picture_shape(obs_shape)
        for _, kernel, stride in self.convs:
            sides = [(side + 2 * self.margin(kernel) - kernel) // stride + 1 for side in sides]
            if min(sides) < 1:
                raise ValueError(f"network.convs shrinks an observation of shape {obs_shape} to nothing")
        return self.convs[-1][0] * math.prod(sides)

    def weights(self, obs_shape: tuple[int, ...]) -> int:
        """Without the biases and the output layer."""
        channels = [picture_shape(obs_shape)[0], *(conv[0] for conv in self.convs)] if self.convs else []
        convs = sum(
            before * after * side**2 for before, (after, side, _) in zip(channels, self.convs, strict=False)
        )
        return convs + sum(a * b for a, b in itertools.pairwise([self.features(obs_shape), *self.hidden]))


@dataclass(frozen=True)
class OwnModule:
    """A user's torch module, built as `module(obs_shape, outputs, **options)`."""

    module: type
    options: dict[str, Any]

    def needs_torch(self) -> str | None:
        return "a module of your own"


NetworkSpec = Layers | OwnModule


class Shape(NamedTuple):
    """What an agent asks of one network."""

    obs: tuple[int, ...]
    outputs: int
    extra_inputs: int = 0  # numbers joined to the first dense layer's input, such as a critic's action
    output_gain: float | None = None  # if given, weights start orthogonal, and the last layer's at this scale
    noisy: bool = False


@dataclass(frozen=True, kw_only=True)
class OptimiserSettings:
    optimiser: Literal["adam", "rmsprop", "sgd"] = "adam"
    optimiser_eps: Positive = 1e-8
    momentum: Fraction = 0.0
    max_grad_norm: Positive | None = None


def channels_last(obs_shape: tuple[int, ...]) -> bool:
    return len(obs_shape) > 2 and obs_shape[-1] <= 4


def picture_shape(obs_shape: tuple[int, ...]) -> tuple[int, int, int]:
    """(channels, height, width) of a picture, or of a stack of them along the first axis."""
    if len(obs_shape) < 2:
        raise ValueError(f"convolutions need pictures, and the observation has shape {obs_shape}")
    height, width = obs_shape[-3:-1] if channels_last(obs_shape) else obs_shape[-2:]
    return math.prod(obs_shape) // (height * width), height, width


def first_weights(
    spec: Layers, rng: np.random.Generator, fan_out: int, fan_in: int, shape: Shape, last: bool
) -> tuple[Any, Any]:
    """A layer's starting (weight, bias). Both engines draw them here, and so start alike."""
    if spec.init == "small":  # normal with a spread of 0.01, drawn again beyond twice that
        weight = rng.standard_normal((fan_out, fan_in))
        while (far := np.abs(weight) > 2).any():
            weight[far] = rng.standard_normal(far.sum())
        return 0.01 * weight, np.full(fan_out, 0.01)
    if shape.output_gain is None:
        bound = fan_in**-0.5  # as PyTorch's layers do
        return rng.uniform(-bound, bound, (fan_out, fan_in)), rng.uniform(-bound, bound, fan_out)
    q, r = np.linalg.qr(rng.standard_normal((max(fan_out, fan_in), min(fan_out, fan_in))))
    q *= np.sign(np.diag(r)) * (shape.output_gain if last else math.sqrt(2))
    return (q if fan_out >= fan_in else q.T), np.zeros(fan_out)
