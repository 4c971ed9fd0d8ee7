"""The torch modules that a network's settings describe."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.errors import UserError
from rlrun.networks.spec import Layers, OwnModule, Shape, channels_last, first_weights, picture_shape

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


class LayerStack(nn.Module):
    def __init__(self, spec: Layers, shape: Shape, rng: np.random.Generator) -> None:
        super().__init__()
        self.obs_shape = shape.obs
        self.convs: list[nn.Module] = []
        self.dense: list[nn.Module] = []

        def add(part: list[nn.Module], name: str, layer: nn.Module) -> None:
            if isinstance(layer, nn.Linear | nn.Conv2d):
                weight, bias = first_weights(
                    spec, rng, len(layer.weight), layer.weight[0].numel(), shape, name == "out"
                )
                layer.weight.data.copy_(torch.tensor(weight).reshape(layer.weight.shape))
                layer.bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))
            self.add_module(name, layer)
            part.append(layer)

        width = picture_shape(shape.obs)[0] if spec.convs else 0
        for i, (channels, kernel, stride) in enumerate(spec.convs):
            add(self.convs, f"conv{i}", nn.Conv2d(width, channels, kernel, stride, spec.margin(kernel)))
            if spec.conv_batch_norm:
                add(self.convs, f"conv_norm{i}", nn.BatchNorm2d(channels))
            add(self.convs, f"conv_activation{i}", ACTIVATIONS[spec.activation]())
            width = channels

        width, linear = (
            spec.features(shape.obs) + shape.extra_inputs,
            NoisyLinear if shape.noisy else nn.Linear,
        )
        for i, size in enumerate(spec.hidden):
            add(self.dense, f"dense{i}", linear(width, size))
            if spec.norm != "none":
                add(self.dense, f"norm{i}", NORMS[spec.norm](size))
            add(self.dense, f"activation{i}", ACTIVATIONS[spec.activation]())
            if spec.dropout:
                add(self.dense, f"dropout{i}", nn.Dropout(spec.dropout))
            width = size
        add(self.dense, "out", linear(width, shape.outputs))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, extra: Tensor | None = None) -> Tensor:
        if self.convs:
            # Pictures are rearranged while they are still bytes. Channels last is the faster layout.
            x = x.movedim(-1, -3) if channels_last(self.obs_shape) else x
            x = x.reshape(len(x), *picture_shape(self.obs_shape)).contiguous(
                memory_format=torch.channels_last
            )
        x = as_floats(x)
        for layer in self.convs:
            x = layer(x)
        x = x.flatten(1) if extra is None else torch.cat([x.flatten(1), extra], 1)
        for layer in self.dense:
            x = layer(x)
        return x


class Own(nn.Module):
    """Feeds a user's module floats. A critic's gets one vector: the flat observation, then the action."""

    def __init__(self, spec: OwnModule, shape: Shape) -> None:
        super().__init__()
        inputs = (math.prod(shape.obs) + shape.extra_inputs,) if shape.extra_inputs else shape.obs
        self.own = spec.module(inputs, shape.outputs, **spec.options)
        # A trial gives lazy layers their weights. It also guards the kernels, which check no bounds.
        with torch.no_grad():
            trial = self.own.eval()(torch.zeros(2, *inputs))
        found = tuple(trial.shape) if isinstance(trial, Tensor) else f"a {type(trial).__name__}"
        if found != (2, shape.outputs):
            raise UserError(
                f"network._target_: {spec.module.__name__} should return a tensor of shape "
                f"{(2, shape.outputs)} for a batch of 2, not {found}."
            )

    def forward(self, x: Tensor, extra: Tensor | None = None) -> Tensor:
        return self.own(as_floats(x) if extra is None else torch.cat([as_floats(x).flatten(1), extra], 1))


def as_floats(obs: Tensor) -> Tensor:
    return obs.float().div_(255) if obs.dtype == torch.uint8 else obs.float()
