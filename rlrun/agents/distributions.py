"""Distributions over actions, with the gradients that policy-gradient agents need.

`gradient` turns the loss's slopes with respect to each row's `log_prob` and `entropy` into its gradient at
the network's outputs.
"""

import math

import numpy as np

from rlrun.jit import Array, kernel
from rlrun.streams import Noise

f32 = np.float32
LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


@kernel
def _softmax(logits: Array) -> tuple[Array, Array, Array]:
    """Returns probabilities, their logs, and each row's entropy."""
    chances, logs, entropy = (
        np.empty(logits.shape, f32),
        np.empty(logits.shape, f32),
        np.zeros(len(logits), f32),
    )
    for i in range(len(logits)):
        highest, total = logits[i, 0], f32(0)
        for a in range(1, logits.shape[1]):
            highest = max(highest, logits[i, a])
        for a in range(logits.shape[1]):
            chances[i, a] = np.exp(logits[i, a] - highest)
            total += chances[i, a]
        log_total = np.log(total)
        for a in range(logits.shape[1]):
            chances[i, a] /= total
            logs[i, a] = logits[i, a] - highest - log_total
            entropy[i] -= chances[i, a] * logs[i, a]
    return chances, logs, entropy


@kernel
def _choose(chances: Array, draws: Array) -> Array:
    actions = np.zeros(len(chances), np.int64)
    for i in range(len(chances)):
        left = draws[i, 0] - chances[i, 0]
        while left >= 0 and actions[i] < chances.shape[1] - 1:
            actions[i] += 1
            left -= chances[i, actions[i]]
    return actions


@kernel
def _pick(values: Array, actions: Array) -> Array:
    picked = np.empty(len(values), f32)
    for i in range(len(values)):
        picked[i] = values[i, actions[i]]
    return picked


@kernel
def _softmax_gradient(
    chances: Array, logs: Array, entropy: Array, actions: Array, d_log_prob: Array, d_entropy: float
) -> Array:
    gradient = np.empty(chances.shape, f32)
    for i in range(len(chances)):
        for a in range(chances.shape[1]):
            gradient[i, a] = d_log_prob[i] * ((a == actions[i]) - chances[i, a])
            gradient[i, a] -= d_entropy * chances[i, a] * (logs[i, a] + entropy[i])
    return gradient


class Categorical:
    def __init__(self, logits: Array) -> None:
        self.chances, self.logs, self.entropy = _softmax(logits)

    def mode(self) -> Array:
        return self.logs.argmax(axis=1)

    def sample(self, noise: Noise) -> Array:
        return _choose(self.chances, noise.uniform())

    def log_prob(self, actions: Array) -> Array:
        return _pick(self.logs, actions)

    def gradient(self, actions: Array, d_log_prob: Array, d_entropy: float) -> Array:
        return _softmax_gradient(self.chances, self.logs, self.entropy, actions, d_log_prob, d_entropy)


class Gaussian:
    """Independent normals. The means depend on the observation; the spreads are shared by all rows."""

    def __init__(self, mean: Array, log_std: Array) -> None:
        self.mean, self.log_std, self.std = mean, log_std, np.exp(log_std)
        self.entropy = np.full(len(mean), (log_std + 0.5 + LOG_ROOT_TAU).sum())

    def mode(self) -> Array:
        return self.mean

    def sample(self, noise: Noise) -> Array:
        return self.mean + self.std * noise.normal(self.mean.shape[1])

    def log_prob(self, actions: Array) -> Array:
        return (-0.5 * ((actions - self.mean) / self.std) ** 2 - self.log_std - LOG_ROOT_TAU).sum(axis=1)

    def gradient(self, actions: Array, d_log_prob: Array, d_entropy: float) -> Array:
        return d_log_prob[:, None] * (actions - self.mean) / self.std**2

    def log_std_gradient(self, actions: Array, d_log_prob: Array, d_entropy: float) -> Array:
        through_log_prob = d_log_prob[:, None] * (((actions - self.mean) / self.std) ** 2 - 1)
        return (through_log_prob + d_entropy).sum(axis=0, keepdims=True)
