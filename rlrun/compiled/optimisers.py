"""Adam, RMSprop and SGD for the compiled engine. Each takes the same step as PyTorch's."""

import math
from collections.abc import Sequence

import numpy as np

from rlrun.compiled.mlp import MLP, Bias
from rlrun.jit import Array, aligned_zeros, fast_kernel, lean_kernel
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


@fast_kernel
def _divide_by_rms(gradients: Array, square: Array, eps: float) -> None:
    for i in range(len(gradients)):
        g = gradients[i]
        square[i] = v = _flushed(f32(0.99) * square[i] + f32(0.01) * g * g)
        gradients[i] = g / (np.sqrt(v) + f32(eps))


@fast_kernel
def _sgd(weights: Array, gradients: Array, velocity: Array, lr: float, momentum: float) -> None:
    for i in range(len(weights)):
        velocity[i] = _flushed(f32(momentum) * velocity[i] + gradients[i])
        weights[i] -= f32(lr) * velocity[i]


@fast_kernel
def _sum_of_squares(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += np.float64(values[i]) ** 2
    return total


class CompiledOptimiser(Stateful):
    stored = {"steps": "steps", "means": "means", "squares": "squares"}

    def __init__(self, nets: Sequence[MLP | Bias], settings: OptimiserSettings) -> None:
        self.nets, self.settings, self.steps = nets, settings, 0
        self.means = [aligned_zeros(len(net.weights)) for net in nets]
        self.squares = [aligned_zeros(len(net.weights)) for net in nets]

    def step(self, lr: float) -> None:
        settings = self.settings
        self.steps += 1
        if settings.max_grad_norm:
            norm = math.sqrt(sum(_sum_of_squares(net.gradients) for net in self.nets))
            if (shrink := settings.max_grad_norm / (norm + 1e-6)) < 1:
                for net in self.nets:
                    net.gradients *= shrink
        for i, net in enumerate(self.nets):
            mean, square = self.means[i], self.squares[i]
            if settings.optimiser == "adam":
                _adam(net.weights, net.gradients, mean, square, lr, settings.optimiser_eps, self.steps)
                continue
            if settings.optimiser == "rmsprop":
                _divide_by_rms(net.gradients, square, settings.optimiser_eps)
            _sgd(net.weights, net.gradients, mean, lr, settings.momentum)
