"""The compiled form of networks/distributions.py, with its gradients.

Choice c has the columns `starts[c]` to `starts[c + 1]` of the outputs, and column c of the actions. In both,
the numbers come next. The outputs may have more columns than that.
"""

import math
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import kernel, lean_kernel
from rlrun.compiler.streams import Noise, normals, uniforms
from rlrun.compiler.structs import Indices, Masks, Matrix, Vector
from rlrun.networks.distributions import FORBIDDEN, LOG_ROOT_TAU

f32 = np.float32


class Distribution(NamedTuple):
    starts: Indices
    probs: Matrix
    logs: Matrix  # of the probabilities
    entropies: Matrix  # of each choice
    means: Matrix
    log_std: Vector


@kernel
def distribution_of(outputs: Matrix, starts: Indices, log_std: Vector, masks: Masks) -> Distribution:
    n = len(outputs)
    probs, logs = np.empty((n, starts[-1]), f32), np.empty((n, starts[-1]), f32)
    entropies, means = np.empty((n, len(starts) - 1), f32), np.empty((n, len(log_std)), f32)
    for c in range(len(starts) - 1):
        first, end = starts[c], starts[c + 1]
        for i in range(n):
            highest, total, entropy = f32(FORBIDDEN), f32(0), f32(0)
            for a in range(first, end):
                logs[i, a] = f32(FORBIDDEN) if masks.size and not masks[i, a] else outputs[i, a]
                highest = max(highest, logs[i, a])
            for a in range(first, end):
                probs[i, a] = math.exp(logs[i, a] - highest)
                total += probs[i, a]
            log_total = math.log(total)
            for a in range(first, end):
                probs[i, a] /= total
                logs[i, a] = logs[i, a] - highest - log_total
                entropy -= probs[i, a] * logs[i, a]
            entropies[i, c] = entropy
    for j in range(len(log_std)):
        for i in range(n):
            means[i, j] = outputs[i, starts[-1] + j]
    return Distribution(starts, probs, logs, entropies, means, log_std)


@kernel
def draw(d: Distribution, noise: Noise, deterministic: bool) -> Matrix:
    """A sample, or the mode."""
    n, choices, numbers = len(d.probs), len(d.starts) - 1, len(d.log_std)
    assert deterministic or len(noise.rows) >= n  # kernels check no bounds
    actions = np.empty((n, choices + numbers), f32)
    draws = uniforms(noise, 0 if deterministic else choices, n)
    for c in range(choices):
        for i in range(n):
            chosen, left = d.starts[c], 0.0 if deterministic else draws[i, c]
            for a in range(d.starts[c], d.starts[c + 1]):
                if deterministic:
                    chosen = a if d.logs[i, a] > d.logs[i, chosen] else chosen
                elif left >= 0 and d.probs[i, a] > 0:  # rounding must not lead on to a masked action
                    chosen, left = a, left - d.probs[i, a]
            actions[i, c] = chosen - d.starts[c]
    deviations = normals(noise, 0 if deterministic else numbers)
    for j in range(numbers):
        std = math.exp(d.log_std[j])
        for i in range(n):
            actions[i, choices + j] = d.means[i, j] + (f32(0) if deterministic else std * deviations[i, j])
    return actions


@kernel
def log_prob_of(d: Distribution, actions: Matrix) -> Vector:
    total, choices = np.zeros(len(actions), f32), len(d.starts) - 1
    for c in range(choices):
        for i in range(len(actions)):
            total[i] += d.logs[i, d.starts[c] + int(actions[i, c])]
    for j in range(len(d.log_std)):
        std = math.exp(d.log_std[j])
        for i in range(len(actions)):
            deviation = (actions[i, choices + j] - d.means[i, j]) / std
            total[i] -= f32(0.5) * deviation * deviation + d.log_std[j] + f32(LOG_ROOT_TAU)
    return total


@lean_kernel
def mean_entropy(d: Distribution) -> float:
    total = 0.0
    for c in range(len(d.starts) - 1):
        for i in range(len(d.probs)):
            total += d.entropies[i, c]
    total /= len(d.probs)
    for j in range(len(d.log_std)):
        total += d.log_std[j] + 0.5 + LOG_ROOT_TAU
    return total


@kernel
def back_through(
    d: Distribution, actions: Matrix, d_log_prob: Vector, d_entropy: float, d_outputs: Matrix
) -> Vector:
    """From the gradients at a row's log-probability and entropy, writes `d_outputs`. Returns `d_log_std`."""
    starts, choices, d_log_std = d.starts, len(d.starts) - 1, np.zeros(len(d.log_std), f32)
    for c in range(choices):
        for i in range(len(actions)):
            for a in range(starts[c], starts[c + 1]):
                prob, taken = d.probs[i, a], f32(a - starts[c] == int(actions[i, c]))
                d_outputs[i, a] = d_log_prob[i] * (taken - prob)
                d_outputs[i, a] -= d_entropy * prob * (d.logs[i, a] + d.entropies[i, c])
    for j in range(len(d.log_std)):
        std = math.exp(d.log_std[j])
        for i in range(len(actions)):
            deviation = (actions[i, choices + j] - d.means[i, j]) / std
            d_outputs[i, starts[-1] + j] = d_log_prob[i] * deviation / std
            d_log_std[j] += d_log_prob[i] * (deviation * deviation - 1) + d_entropy
    return d_log_std
