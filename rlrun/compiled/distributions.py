"""The compiled form of networks/distributions.py, with its gradients.

Choice c has the columns `starts[c]` to `starts[c + 1]` of the logits, and column c of the actions.
"""

import numpy as np

from rlrun.jit import Array, kernel
from rlrun.networks.distributions import FORBIDDEN, LOG_ROOT_TAU
from rlrun.streams import Noise

f32 = np.float32


@kernel
def _softmax(logits: Array, starts: Array) -> tuple[Array, Array, Array]:
    """Returns probabilities, their logs, and each choice's entropy."""
    probs, logs = np.empty((len(logits), starts[-1]), f32), np.empty((len(logits), starts[-1]), f32)
    entropy = np.zeros((len(logits), len(starts) - 1), f32)
    for c in range(len(starts) - 1):
        first, end = starts[c], starts[c + 1]
        for i in range(len(logits)):
            highest, total = logits[i, first], f32(0)
            for a in range(first + 1, end):
                highest = max(highest, logits[i, a])
            for a in range(first, end):
                probs[i, a] = np.exp(logits[i, a] - highest)
                total += probs[i, a]
            log_total = np.log(total)
            for a in range(first, end):
                probs[i, a] /= total
                logs[i, a] = logits[i, a] - highest - log_total
                entropy[i, c] -= probs[i, a] * logs[i, a]
    return probs, logs, entropy


@kernel
def _choose(probs: Array, starts: Array, draws: Array) -> Array:
    actions = np.zeros(draws.shape, np.int64)
    for c in range(len(starts) - 1):
        for i in range(len(probs)):
            left = draws[i, c]
            for a in range(starts[c], starts[c + 1]):
                if left >= 0 and probs[i, a] > 0:  # rounding must not lead on to a masked action
                    actions[i, c], left = a - starts[c], left - probs[i, a]
    return actions


@kernel
def _log_prob(logs: Array, starts: Array, actions: Array) -> Array:
    total = np.zeros(len(logs), f32)
    for c in range(len(starts) - 1):
        for i in range(len(logs)):
            total[i] += logs[i, starts[c] + int(actions[i, c])]
    return total


@kernel
def _softmax_gradient(
    softmax: tuple[Array, ...], starts: Array, actions: Array, d_log_prob: Array, d_entropy: float, out: Array
) -> None:
    probs, logs, entropy = softmax
    for c in range(len(starts) - 1):
        for i in range(len(probs)):
            for a in range(starts[c], starts[c + 1]):
                out[i, a] = d_log_prob[i] * ((a - starts[c] == actions[i, c]) - probs[i, a])
                out[i, a] -= d_entropy * probs[i, a] * (logs[i, a] + entropy[i, c])


class ActionDistribution:
    """Its actions are always rows. The outputs may have more columns than it needs."""

    def __init__(self, outputs: Array, starts: Array, log_std: Array | None, masks: Array | None) -> None:
        self.starts, self.choices, self.log_std = starts, len(starts) - 1, log_std
        logits = outputs if masks is None else np.where(masks, outputs[:, : starts[-1]], f32(FORBIDDEN))
        self.softmax = self.probs, self.logs, self.entropies = _softmax(logits, starts)
        if log_std is not None:
            self.numbers = slice(starts[-1], starts[-1] + len(log_std))
            self.mean, self.std = outputs[:, self.numbers], np.exp(log_std)

    def mode(self) -> Array:
        chosen = np.empty((len(self.logs), self.choices), np.int64)
        for c in range(self.choices):
            chosen[:, c] = self.logs[:, self.starts[c] : self.starts[c + 1]].argmax(axis=1)
        return chosen if self.log_std is None else np.concatenate([chosen, self.mean], axis=1, dtype=f32)

    def sample(self, noise: Noise) -> Array:
        chosen = _choose(self.probs, self.starts, noise.uniform(self.choices))
        if self.log_std is None:
            return chosen
        return np.concatenate([chosen, self.mean + self.std * noise.normal(len(self.std))], axis=1, dtype=f32)

    def log_prob(self, actions: Array) -> Array:
        total = _log_prob(self.logs, self.starts, actions)
        if self.log_std is None:
            return total
        return total + (-0.5 * self._deviations(actions) ** 2 - self.log_std - LOG_ROOT_TAU).sum(axis=1)

    def mean_entropy(self) -> float:
        of_choices = float(self.entropies.sum()) / len(self.logs)
        return (
            of_choices
            if self.log_std is None
            else of_choices + float((self.log_std + 0.5 + LOG_ROOT_TAU).sum())
        )

    def gradient(self, actions: Array, d_log_prob: Array, d_entropy: float, out: Array) -> None:
        """From the loss's gradient at each row's log-probability and entropy, writes that at the outputs."""
        _softmax_gradient(self.softmax, self.starts, actions, d_log_prob, d_entropy, out)
        if self.log_std is not None:
            out[:, self.numbers] = (
                d_log_prob[:, None] * (actions[:, self.choices :] - self.mean) / self.std**2
            )

    def log_std_gradient(self, actions: Array, d_log_prob: Array, d_entropy: float) -> Array:
        return (d_log_prob[:, None] * (self._deviations(actions) ** 2 - 1) + d_entropy).sum(axis=0)

    def _deviations(self, actions: Array) -> Array:
        return (actions[:, self.choices :] - self.mean) / self.std
