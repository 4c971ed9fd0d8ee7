"""Distributions of returns (Bellemare et al., 2017), for compiled/dqn.py.

A row of `logits` has each action's atoms side by side. `support` is the return that each atom stands for.
"""

import math

import numpy as np

from rlrun.compiled.off_policy import Batch
from rlrun.compiler.jit import Array, kernel, lean_kernel
from rlrun.compiler.structs import Indices, Matrix, Struct, Vector, method

f32 = np.float32


@lean_kernel
def _softmax(logits: Array, row: int, action: int, probs: Array) -> float:
    """Writes one action's `probs`. Returns what is taken from its logits to make them log-probabilities."""
    first, highest, total = action * len(probs), f32(-np.inf), f32(0)
    for atom in range(len(probs)):
        highest = max(highest, logits[row, first + atom])
    for atom in range(len(probs)):
        probs[atom] = math.exp(logits[row, first + atom] - highest)
        total += probs[atom]
    for atom in range(len(probs)):
        probs[atom] /= total
    return highest + math.log(total)  # type: ignore[return-value]


@kernel
def project(reward: float, discount: float, probs: Array, support: Array) -> Array:
    """Moves each atom to reward + discount x atom, and shares its probability between the two around it."""
    last = len(support) - 1
    gap, projected = (support[last] - support[0]) / last, np.zeros(len(support), f32)
    for atom in range(len(support)):
        position = min(max((reward + discount * support[atom] - support[0]) / gap, 0.0), last)
        below = min(max(int(position), 0), last - 1)
        projected[below] += probs[atom] * (below + 1 - position)
        projected[below + 1] += probs[atom] * (position - below)
    return projected


class Atoms(Struct):
    support: Vector

    @method
    def expected(self, logits: Matrix) -> Matrix:
        probs = np.empty(len(self.support), f32)
        q = np.empty((len(logits), logits.shape[1] // len(probs)), f32)
        for i in range(len(q)):
            for action in range(q.shape[1]):
                _softmax(logits, i, action, probs)
                q[i, action] = 0
                for atom in range(len(probs)):
                    q[i, action] += probs[atom] * self.support[atom]
        return q

    @method
    def cross_entropy(
        self, logits: Matrix, next_logits: Matrix, next_action: Indices, batch: Batch
    ) -> tuple[Matrix, Vector, float, float]:
        """Returns what `td_loss` does."""
        n, support, loss, q = len(logits), self.support, 0.0, 0.0
        gradient, losses, probs = np.zeros(logits.shape, f32), np.zeros(n, f32), np.empty(len(support), f32)
        for i in range(n):
            _softmax(next_logits, i, next_action[i], probs)
            target, action = (
                project(batch.reward[i], batch.discount[i], probs, support),
                int(batch.action[i, 0]),
            )
            shift = _softmax(logits, i, action, probs)
            for atom in range(len(support)):
                column = action * len(support) + atom
                losses[i] -= target[atom] * (logits[i, column] - shift)
                gradient[i, column] = (probs[atom] - target[atom]) * batch.weight[i] / n
                q += probs[atom] * support[atom]
            loss += batch.weight[i] * losses[i]
        return gradient, losses, loss / n, q / n
