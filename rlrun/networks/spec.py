"""The settings that describe a network and its optimiser. Nothing here imports PyTorch."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array
from rlrun.config.switches import Needs, Parts
from rlrun.config.types import Fraction, Int, Positive, Real
from rlrun.envs.layout import SMALL_SIDE, WHOLE, Layout

Width = Annotated[Int, Field(ge=1, le=16384)]
Span = Annotated[Int, Field(ge=1, le=64)]
Convs = tuple[tuple[Width, Span, Span], ...]  # channels, kernel, stride

GRID_CONVS = ((16, 3, 1), (32, 3, 2))  # as in conf/network/grid.yaml
VECTOR_FEATURES = (
    64  # beside images, the other parts have a dense layer this wide, so that they are not drowned
)


def _has_dense_layers(_: object, parts: Parts) -> bool:
    """Whether the `network` section shapes any hidden dense layer, counting those that other sections add."""
    setup, explore = parts.setup, parts.setup.explore[1]
    if not isinstance(setup.network, Layers):
        return False
    counts_in_network = hasattr(explore, "in_table") and not explore.in_table(setup)
    return bool(
        setup.network.hidden
        or (setup.memory and setup.memory.head)
        or getattr(setup.settings, "stream_widths", ())
        or (counts_in_network and explore.network.hidden)
    )


def _has_pixels(_: object, parts: Parts) -> bool:
    return any(part.pixels for part in (*parts.setup.layout.parts.values(), *parts.setup.layout.segments))


def _has_equal_patches(own: "Layers", _: Parts | None = None) -> bool:
    return own.convs[0][1] == 8 and not (own.conv_batch_norm or own.centre_pixels)


MEMORY = Needs("a network with memory: network=gru or lstm", lambda _, parts: parts.setup.memory)
DENSE_LAYERS = Needs("a built-in network with layers in network.hidden", _has_dense_layers)
ANY_LAYERS = Needs(
    "layers in network.hidden",
    lambda own, parts: own.convs or parts.setup.layout.sets or _has_dense_layers(own, parts),
)
CONVS = Needs("convolutions, as in network=cnn", lambda own, _: own.convs)
PIXELS = Needs("an observation with pixels", _has_pixels)
EQUAL_PATCHES = Needs(
    "a first kernel of 8, and neither conv_batch_norm nor centre_pixels", _has_equal_patches
)
# A tabular agent's only network is its E-value network, which has its own widths.
NOT_TABULAR = Needs(
    "an agent that is not tabular", lambda _, parts: parts.has_users_code or parts.agent.needs != "states"
)
NO_FIXED_NORM = Needs(
    "agent.layer_norm=false, for pqn",
    lambda _, parts: parts.has_users_code or not getattr(parts.setup.settings, "layer_norm", False),
)


@dataclass(frozen=True)
class Layers:
    """The settings of a built-in network: any convolutions, then dense layers, then a linear output."""

    hidden: Annotated[tuple[Width, ...], Field(max_length=64), NOT_TABULAR]
    activation: Annotated[Literal["relu", "tanh", "leaky_relu", "elu", "gelu"], ANY_LAYERS]
    norm: Annotated[Literal["none", "layer", "batch"], DENSE_LAYERS, NO_FIXED_NORM]
    dropout: Annotated[Real, Field(ge=0, lt=1), DENSE_LAYERS]
    init: Literal["usual", "small"]
    # A network without convolutions has none of these keys.
    convs: Convs = ()
    padding: Annotated[Literal["same", "valid"], CONVS] = "same"
    conv_batch_norm: Annotated[bool, CONVS] = False
    reuse_patches: Annotated[bool, CONVS, PIXELS, EQUAL_PATCHES] = False
    centre_pixels: Annotated[bool, PIXELS] = False

    def margin(self, kernel: int) -> int:
        return (kernel - 1) // 2 if self.padding == "same" else 0

    def reuses_patches(self, layout: Layout) -> bool:
        """Whether distinct_patches.py would take any image, which only PyTorch can then do."""
        own = [layout.parts[name] for name, convs in self.convolved(layout).items() if convs == self.convs]
        return self.reuse_patches and any(part.pixels for part in own) and _has_equal_patches(self)

    def convolved(self, layout: Layout) -> dict[str, Convs]:
        """The convolutions of each part of the observation that has any, by the part's name."""
        if not self.convs:
            return {}
        if not layout.named:
            return {WHOLE: self.convs}
        if not layout.has_images:
            raise ValueError("convolutions need images, and no part of the observation is one")
        # Beside a large image, a small grid gets small kernels, not the ones meant for the image.
        return {
            name: self.convs if layout.has_only_small_images or min(part.sides) >= SMALL_SIDE else GRID_CONVS
            for name, part in layout.parts.items()
            if part.spatial
        }

    def vector_inputs(self, layout: Layout) -> int:
        """How many numbers have no encoder of their own."""
        sizes, encoded = layout.sizes(), [*self.convolved(layout), *layout.sets]
        return math.prod(layout.frames) * sum(size for name, size in sizes.items() if name not in encoded)

    @property
    def thing_width(self) -> int:
        """The width of the two layers that each thing in a set goes through."""
        return self.hidden[0] if self.hidden else VECTOR_FEATURES

    def features(self, layout: Layout) -> int:
        """How many numbers reach the first dense layer."""
        convolved, vectors = self.convolved(layout), self.vector_inputs(layout)
        total = VECTOR_FEATURES if vectors and convolved else vectors
        total += len(layout.sets) * math.prod(layout.frames) * (2 * self.thing_width + 1)
        return total + sum(math.prod(self._shapes(layout, name)[-1]) for name in convolved)

    def _shapes(self, layout: Layout, name: str) -> list[tuple[int, ...]]:
        """The (channels, height, width) of an image, and of each convolution's output."""
        shapes: list[tuple[int, ...]] = [image_shape(layout, name)]
        for channels, kernel, stride in self.convolved(layout)[name]:
            sides = [(side + 2 * self.margin(kernel) - kernel) // stride + 1 for side in shapes[-1][1:]]
            if min(sides) < 1:
                shape = (*layout.frames, *layout.parts[name].shape)
                raise ValueError(f"network.convs shrinks an observation of shape {shape} to nothing")
            shapes.append((channels, *sides))
        return shapes

    def convolution_sizes(self, layout: Layout) -> list[int]:
        """How many multiplications each convolution takes for one observation."""
        return [
            before[0] * kernel**2 * math.prod(after)
            for name, convs in self.convolved(layout).items()
            for (_, kernel, _), (before, after) in zip(
                convs, itertools.pairwise(self._shapes(layout, name)), strict=True
            )
        ]

    def weights(self, layout: Layout) -> int:
        """The number of weights, not counting the biases and the output layer."""
        total = sum(a * b for a, b in itertools.pairwise([self.features(layout), *self.hidden]))
        for name in layout.sets:
            inputs = layout.parts[name].shape[-1] + self.vector_inputs(layout)
            total += (inputs + self.thing_width) * self.thing_width
        for name, convs in self.convolved(layout).items():
            channels = [image_shape(layout, name)[0], *(conv[0] for conv in convs)]
            total += sum(
                before * after * side**2 for before, (after, side, _) in zip(channels, convs, strict=False)
            )
        return total


def plain_layers(*hidden: int) -> Layers:
    """Plain ReLU layers, for a network that an algorithm fixes whatever the `network` section says."""
    return Layers(hidden, activation="relu", norm="none", dropout=0.0, init="usual")


@dataclass(frozen=True)
class OwnModule:
    """A user's torch module, built as `module(obs_shape, outputs, **options)`."""

    module: type
    options: dict[str, Any]


NetworkSpec = Layers | OwnModule


@dataclass(frozen=True)
class MemorySpec:
    """A recurrent layer. The rest of the `network` section is then its encoder."""

    cell: Literal["gru", "lstm"]
    size: Annotated[Int, Field(ge=1, le=2048)]
    head: Annotated[tuple[Annotated[Int, Field(ge=1, le=2048)], ...], Field(max_length=8)] = ()

    @property
    def width(self) -> int:
        """The size of one network's hidden state."""
        return self.size * (2 if self.cell == "lstm" else 1)


class Streams(NamedTuple):
    """Two stacks of layers that replace the output layer, as in dueling DQN. Their outputs are joined."""

    hidden: tuple[int, ...]
    first_outputs: int


class Shape(NamedTuple):
    """The inputs, outputs and options of one network that an agent asks for."""

    obs: Layout
    outputs: int  # with 0 there is no output layer, and the network returns its features
    action_inputs: int = 0  # the numbers of a critic's action, which join the first dense layer's input
    output_gain: float | None = None  # if given, weights start orthogonal, and the last layer's at this scale
    noisy: bool = False
    memory: MemorySpec | None = None
    memory_start: int = 0  # where its columns begin, in a hidden state that several networks share
    streams: Streams | None = None
    given: Layout | None = None  # what it is called with, if that also has parts that it must not read


@dataclass(frozen=True, kw_only=True)
class OptimiserSettings:
    optimiser: Literal["adam", "rmsprop", "sgd"]
    optimiser_eps: Annotated[
        Positive, Needs("{section}.optimiser=adam or rmsprop", lambda own, _: own.optimiser != "sgd")
    ]
    momentum: Annotated[
        Fraction, Needs("{section}.optimiser=rmsprop or sgd", lambda own, _: own.optimiser != "adam")
    ]
    max_grad_norm: Positive | None


def image_shape(layout: Layout, name: str) -> tuple[int, int, int]:
    """The (channels, height, width) of an image. Stacked frames count as more channels."""
    part = layout.parts[name]._replace(shape=(*layout.frames, *layout.parts[name].shape))
    if len(part.shape) < 2:
        raise ValueError(f"convolutions need images, and the observation has shape {part.shape}")
    height, width = part.sides
    return math.prod(part.shape) // (height * width), height, width


def first_weights(
    spec: Layers, rng: np.random.Generator, fan_out: int, fan_in: int, shape: Shape, last: bool
) -> tuple[Array, Array]:
    """A layer's starting (weight, bias), which are the same on every device."""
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
