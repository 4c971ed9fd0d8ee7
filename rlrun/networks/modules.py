"""The torch modules that a network's settings describe."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.arguments import built, prepared
from rlrun.compiler.jit import Array
from rlrun.compiler.live import is_recording, unwatched
from rlrun.envs.layout import WHOLE, Layout
from rlrun.errors import UserError
from rlrun.networks import distinct_patches
from rlrun.networks.lazy import Obs
from rlrun.networks.sequences import Inputs, Recalled, Sequences
from rlrun.networks.spec import (
    VECTOR_FEATURES,
    Layers,
    OwnModule,
    Shape,
    Streams,
    first_weights,
    image_shape,
)

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU, "gelu": nn.GELU}
NORMS = {"layer": nn.LayerNorm, "batch": nn.BatchNorm1d}


class NoisyLinear(nn.Linear):
    """A layer with learned, factorised noise on its weights (Fortunato et al., 2018).

    The noise is zero until `resample`, so a policy that is only evaluated uses the mean weights.
    """

    noise_in: Tensor
    noise_out: Tensor

    def __init__(self, fan_in: int, fan_out: int) -> None:
        super().__init__(fan_in, fan_out)
        self.weight_sigma = nn.Parameter(torch.full((fan_out, fan_in), 0.5 / math.sqrt(fan_in)))
        self.bias_sigma = nn.Parameter(torch.full((fan_out,), 0.5 / math.sqrt(fan_in)))
        self.register_buffer("noise_in", torch.zeros(fan_in), persistent=False)
        self.register_buffer("noise_out", torch.zeros(fan_out), persistent=False)

    def resample(self) -> None:
        for noise in self.noise_in, self.noise_out:
            draw = torch.randn_like(noise)
            noise.copy_(draw.sign() * draw.abs().sqrt())

    def forward(self, input: Tensor) -> Tensor:
        weight = torch.addcmul(self.weight, self.weight_sigma, torch.outer(self.noise_out, self.noise_in))
        return nn.functional.linear(input, weight, torch.addcmul(self.bias, self.bias_sigma, self.noise_out))


class Bias(nn.Module):
    """Learned numbers that do not depend on the observation. They start at zero."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(size))


class Network(nn.Module):
    """Maps a batch of observations, and for a critic also their actions, to (batch, outputs)."""

    # Whether train and eval modes differ; switching walks the whole module, so it is skipped if they do not.
    has_modes = True
    in_bfloat16 = is_recorded = False

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.layout, self.given = shape.obs, shape.given
        self._predictor: Callable[[Array], Array] | None = None  # replays a call that needs no gradients

    def forward(self, obs: Inputs, action: Tensor | None = None, *, train: bool = True) -> Tensor:
        """Runs the network.

        Dropout and batch norm are in training mode only with gradients on and `train`.
        """
        if isinstance(obs, Recalled | Sequences):  # a network with no memory takes each step by itself
            outputs = self(obs.obs, action, train=train)
            return outputs if isinstance(obs, Recalled) else outputs[obs.grid].flatten(0, 1)[obs.wanted]
        replayed = None if action is not None or torch.is_grad_enabled() else self._replayed(obs)
        return self.computed(obs, action, train) if replayed is None else replayed

    @unwatched
    def _replayed(self, obs: Obs) -> Tensor | None:
        if self._predictor is None or is_recording() or not isinstance(obs, Tensor):
            return None
        fits = obs.dtype == torch.float32 and obs.shape[1:] == self.layout.flat_shape and obs.is_cpu
        return torch.from_numpy(self._predictor(obs.detach().numpy())) if fits else None

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the tape out of a copy, because the tape reads this network's weights and not the copy's."""
        return super().__getstate__() | {"_predictor": None}

    def computed(self, obs: Obs, action: Tensor | None, train: bool) -> Tensor:
        if isinstance(obs, Tensor):
            obs = (self.given or self.layout).split(obs) if self.layout.named else {WHOLE: obs}
        if self.given:
            obs = {name: obs[name] for name in self.layout.parts}
        if self.has_modes:
            rows = next(iter(obs.values())).shape[0]  # with `len`, an exported model would take only one size
            train = train and torch.is_grad_enabled() and rows > 1  # batch norm cannot learn from one row
            if train != self.training:
                self.train(train)
        outputs = self.outputs(obs, action)
        if self.is_recorded and self.training:  # a recorded function must leave the mode as it found it
            self.eval()
        return outputs

    def outputs(self, parts: dict[str, Tensor], action: Tensor | None) -> Tensor:
        raise NotImplementedError

    @unwatched
    def precision(self, device: torch.device) -> contextlib.ExitStack:
        """Begins a context in which matrix products use bfloat16, if the run has asked for that.

        The stack keeps autocast out of the watcher's sight, which refuses it in a user's code.
        """
        context = contextlib.ExitStack()
        if self.in_bfloat16:
            context.enter_context(torch.autocast(device.type, torch.bfloat16))
        return context

    def floats(self, name: str, values: Tensor) -> Tensor:
        if not self.layout.parts[name].pixels:
            return values.float()
        return values.float().div_(255) if values.dtype == torch.uint8 else values / 255

    def side_by_side(self, parts: dict[str, Tensor]) -> Tensor:
        """Concatenates an observation's named parts into one tensor of floats, frame by frame."""
        if WHOLE in parts:
            return self.floats(WHOLE, parts[WHOLE])
        rows, sizes = (-1, *self.layout.frames), self.layout.sizes()
        return torch.cat(
            [self.floats(name, parts[name]).reshape(*rows, sizes[name]) for name in sizes if name in parts],
            -1,
        )

    @unwatched
    @torch.no_grad()
    def polyak_update(self, online: "Network", tau: float) -> None:
        """Moves every weight, and batch norm's running statistics, `tau` of the way to `online`'s."""
        torch._foreach_lerp_(self._averaged(), online._averaged(), tau)

    def _averaged(self) -> list[Tensor]:
        values = dict.fromkeys(self.state_dict(keep_vars=True).values())  # a tied weight counts once
        return [value for value in values if value.is_floating_point()]

    def resample_noise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, NoisyLinear):
                layer.resample()


class LayerStack(Network):
    """The built-in network: an encoder for each part of the observation, then dense layers over them all.

    An image's encoder is the configured convolutions, if there are any. A set's is two layers that each of
    its things goes through, beside the observation's vectors, so that they can tell how it lies to them.
    """

    def __init__(self, spec: Layers, shape: Shape, seed: int) -> None:
        super().__init__(shape)
        self.has_modes = spec.norm == "batch" or spec.conv_batch_norm or spec.dropout > 0
        self.centres = spec.centre_pixels
        self.convs: dict[str, list[nn.Module]] = {}
        self.vector_layers: list[nn.Module] = []
        self.dense: list[nn.Module] = []
        rng = np.random.default_rng(seed)

        def add(part: list[nn.Module], name: str, layer: nn.Module) -> None:
            if isinstance(layer, nn.Linear | nn.Conv2d):
                weight, bias = first_weights(
                    spec, rng, len(layer.weight), layer.weight[0].numel(), shape, name == "out"
                )
                layer.weight.data.copy_(torch.tensor(weight).reshape(layer.weight.shape))
                layer.bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))
            self.add_module(name, layer)
            part.append(layer)

        for number, (name, convs) in enumerate(spec.convolved(self.layout).items()):
            layers = self.convs[name] = list[nn.Module]()
            prefix, width = f"image{number}_" * self.layout.named, image_shape(self.layout, name)[0]
            for i, (channels, kernel, stride) in enumerate(convs):
                add(
                    layers,
                    f"{prefix}conv{i}",
                    nn.Conv2d(width, channels, kernel, stride, spec.margin(kernel)),
                )
                if spec.conv_batch_norm:
                    add(layers, f"{prefix}conv_norm{i}", nn.BatchNorm2d(channels))
                add(layers, f"{prefix}conv_activation{i}", ACTIVATIONS[spec.activation]())
                width = channels
        if self.convs and (width := spec.vector_inputs(self.layout)):
            add(self.vector_layers, "vectors", nn.Linear(width, VECTOR_FEATURES))
            add(self.vector_layers, "vectors_activation", ACTIVATIONS[spec.activation]())

        self.sets: dict[str, tuple[list[nn.Module], ...]] = {}
        for number, name in enumerate(self.layout.sets):
            own, context, shared = self.sets[name] = [], [], []
            width = spec.thing_width
            add(own, f"set{number}_thing", nn.Linear(self.layout.parts[name].shape[-1] - 1, width))
            if vectors := spec.vector_inputs(self.layout):
                add(context, f"set{number}_context", nn.Linear(vectors, width))
            add(shared, f"set{number}_activation", ACTIVATIONS[spec.activation]())
            add(shared, f"set{number}_dense", nn.Linear(width, width))

        width = spec.features(self.layout) + shape.action_inputs
        linear = NoisyLinear if shape.noisy else nn.Linear
        for i, size in enumerate(spec.hidden):
            add(self.dense, f"dense{i}", linear(width, size))
            if spec.norm != "none":
                add(self.dense, f"norm{i}", NORMS[spec.norm](size))
            add(self.dense, f"activation{i}", ACTIVATIONS[spec.activation]())
            if spec.dropout:
                add(self.dense, f"dropout{i}", nn.Dropout(spec.dropout))
            width = size
        self.output_layer: list[nn.Module] = []
        if shape.outputs and shape.streams:
            add(self.output_layer, "streams", TwoStreams(spec, shape, shape.streams, width, seed))
        elif shape.outputs:
            add(self.output_layer, "out", linear(width, shape.outputs))
        self.reusing = {
            name
            for name, layers in self.convs.items()
            if spec.reuse_patches and not spec.centre_pixels and distinct_patches.suits(layers)
        }
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def floats(self, name: str, values: Tensor) -> Tensor:
        scaled = super().floats(name, values)
        return 4 * scaled - 2 if self.centres and self.layout.parts[name].pixels else scaled

    def outputs(self, parts: dict[str, Tensor], action: Tensor | None) -> Tensor:
        with self.precision(next(iter(parts.values())).device):
            features = self._features(parts, action)
        return _through(self.output_layer, features.float())  # bfloat16 could not tell close values apart

    def _features(self, parts: dict[str, Tensor], action: Tensor | None) -> Tensor:
        encoded = [self._convolved(name, parts[name]).flatten(1) for name in self.convs]
        others = {name: parts[name] for name in parts if name not in self.convs and name not in self.sets}
        vectors = self.side_by_side(others).flatten(1) if others else None
        encoded += [self._pooled(name, parts[name].float(), vectors).flatten(1) for name in self.sets]
        encoded += [] if vectors is None else [_through(self.vector_layers, vectors)]
        encoded += [] if action is None else [action]
        return _through(self.dense, encoded[0] if len(encoded) == 1 else torch.cat(encoded, 1))

    def _pooled(self, name: str, slots: Tensor, vectors: Tensor | None) -> Tensor:
        """Encodes a set, as in Deep Sets (Zaheer et al., 2017). Neither order nor empty slots change it."""
        own, context, shared = self.sets[name]
        x, flags = _through(own, slots[..., :-1]), slots[..., -1:]
        if vectors is not None:
            x = x + _through(context, vectors).unflatten(1, (*[1] * (x.dim() - 2), -1))
        x, count = _through(shared, x).relu() * flags, flags.sum(-2)
        # The maximum finds one thing in a crowd, and the mean and the count together give any sum.
        return torch.cat([x.amax(-2), x.sum(-2) / count.clamp(min=1), count.log1p()], -1)

    def _convolved(self, name: str, x: Tensor) -> Tensor:
        layers, part = self.convs[name], self.layout.parts[name]
        # Images are rearranged while they are still bytes.
        x = (x.movedim(-1, -3) if part.channels_last else x).reshape(-1, *image_shape(self.layout, name))
        reuses = name in self.reusing and part.pixels and x.dtype == torch.uint8
        if reuses and (found := distinct_patches.convolve(layers, x)):
            return _through(layers[found[1] :], found[0])
        return _through(layers, self.floats(name, x.contiguous(memory_format=torch.channels_last)))


class TwoStreams(nn.Module):
    def __init__(self, spec: Layers, shape: Shape, streams: Streams, inputs: int, seed: int) -> None:
        super().__init__()
        spec = dataclasses.replace(spec, convs=(), hidden=streams.hidden)
        shape = shape._replace(obs=Layout.vector(inputs), streams=None, given=None)
        self.first = LayerStack(spec, shape._replace(outputs=streams.first_outputs), seed + 1)
        self.second = LayerStack(
            spec, shape._replace(outputs=shape.outputs - streams.first_outputs), seed + 2
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([stream.outputs({WHOLE: features}, None) for stream in (self.first, self.second)], 1)


def _through(layers: list[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


class Own(Network):
    """Wraps a user's module, and feeds it floats. A critic gets the flat observation joined to the action."""

    def __init__(self, spec: OwnModule, shape: Shape) -> None:
        super().__init__(shape)
        flat = shape.obs.flat_shape
        inputs = (math.prod(flat) + shape.action_inputs,) if shape.action_inputs else flat
        self.own = spec.module(inputs, shape.outputs, **built(prepared(spec.options, "network", spec.module)))
        self.frozen = [
            part
            for part in self.own.modules()
            if not (part.training or any(weight.requires_grad for weight in part.parameters()))
        ]
        # A trial call gives lazy layers their weights, and finds outputs of the wrong shape.
        with torch.no_grad():
            trial = self.own.eval()(torch.zeros(2, *inputs))
        found = tuple(trial.shape) if isinstance(trial, Tensor) else f"a {type(trial).__name__}"
        if found != (2, shape.outputs):
            raise UserError(
                f"network._target_: {spec.module.__name__} should return a tensor of shape "
                f"{(2, shape.outputs)} for a batch of 2, not {found}."
            )

    def train(self, mode: bool = True) -> Self:
        """Sets the mode. A frozen submodule stays in evaluation mode if its author put it there."""
        super().train(mode)
        for part in self.frozen:
            part.training = False
        return self

    def outputs(self, parts: dict[str, Tensor], action: Tensor | None) -> Tensor:
        x = self.side_by_side(parts)
        with self.precision(x.device):
            outputs = self.own(x if action is None else torch.cat([x.flatten(1), action], 1))
        return outputs.float() if self.in_bfloat16 else outputs
