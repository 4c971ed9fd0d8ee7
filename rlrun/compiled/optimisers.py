"""Adam, RMSprop and SGD for the compiled engine. Each takes the same step as PyTorch's."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from rlrun.compiled.mlp import MLP, Bias
from rlrun.compiler.jit import Array, aligned_zeros, fast_kernel, lean_kernel
from rlrun.compiler.structs import Struct, Vector, method
from rlrun.networks.spec import OptimiserSettings
from rlrun.state import Stateful

f32 = np.float32


@lean_kernel
def _flushed(average: np.float32) -> np.float32:
    """A dead unit's averages decay into subnormal numbers, on which a CPU is many times slower."""
    return f32(0) if abs(average) < f32(1e-30) else average


@lean_kernel
def _adam(
    weights: Array, gradients: Array, mean: Array, square: Array, lr: float, eps: float, step: int
) -> None:
    rate, unbias, floor = f32(lr / (1 - 0.9**step)), f32(1 / math.sqrt(1 - 0.999**step)), f32(eps)
    for i in range(len(weights)):
        g = gradients[i]
        mean[i] = m = _flushed(f32(0.9) * mean[i] + f32(0.1) * g)
        square[i] = v = _flushed(f32(0.999) * square[i] + f32(0.001) * g * g)
        weights[i] -= rate * m / (np.sqrt(v) * unbias + floor)


@lean_kernel
def _divide_by_rms(gradients: Array, square: Array, eps: float) -> None:
    for i in range(len(gradients)):
        g = gradients[i]
        square[i] = v = _flushed(f32(0.99) * square[i] + f32(0.01) * g * g)
        gradients[i] = g / (np.sqrt(v) + f32(eps))


@lean_kernel
def _sgd(weights: Array, gradients: Array, velocity: Array, lr: float, momentum: float) -> None:
    for i in range(len(weights)):
        velocity[i] = _flushed(f32(momentum) * velocity[i] + gradients[i])
        weights[i] -= f32(lr) * velocity[i]


@fast_kernel
def _sum_of_squares(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += np.float64(values[i]) * values[i]
    return total


class _Moments(Struct):
    """One network's weights, with the running averages of their gradients."""

    weights: Vector
    gradients: Vector
    mean: Vector
    square: Vector


class CompiledOptimiser(Struct, Stateful):
    settings: OptimiserSettings
    nets: list[_Moments]
    steps: int
    stored = {"steps": "steps", "means": "means", "squares": "squares"}

    def __init__(self, nets: Sequence[MLP | Bias], settings: OptimiserSettings) -> None:
        # Without an agent's other settings, so that all agents share one compiled `step`.
        self.settings = OptimiserSettings(
            **{field.name: getattr(settings, field.name) for field in dataclasses.fields(OptimiserSettings)}
        )
        self.means = [aligned_zeros(len(net.weights)) for net in nets]
        self.squares = [aligned_zeros(len(net.weights)) for net in nets]
        self.nets = [
            _Moments(weights=net.weights, gradients=net.gradients, mean=mean, square=square)
            for net, mean, square in zip(nets, self.means, self.squares, strict=True)
        ]

    @method
    def step(self, lr: float) -> None:
        """Clips all its gradients as one, and updates the weights."""
        s, squares, shrink = self.settings, 0.0, f32(1)
        self.steps += 1
        if s.max_grad_norm:
            for i in range(len(self.nets)):
                squares += _sum_of_squares(self.nets[i].gradients)
            shrink = f32(s.max_grad_norm / (math.sqrt(squares) + 1e-6))
        for i in range(len(self.nets)):
            net, gradients = self.nets[i], self.nets[i].gradients
            if shrink < 1:
                for j in range(len(gradients)):
                    gradients[j] *= shrink
            if s.optimiser == "adam":
                _adam(net.weights, gradients, net.mean, net.square, lr, s.optimiser_eps, self.steps)
                continue
            if s.optimiser == "rmsprop":
                _divide_by_rms(gradients, net.square, s.optimiser_eps)
            _sgd(net.weights, gradients, net.mean, lr, s.momentum)
