"""What the agents that learn Q-values share: choosing by them, and the loss of temporal differences."""

import numpy as np

from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.structs import Indices, Masks, Matrix

f32 = np.float32


@kernel
def best_actions(q: Matrix) -> Indices:
    best = np.empty(len(q), np.int64)
    for i in range(len(q)):
        so_far = 0
        for action in range(1, q.shape[1]):
            so_far = action if q[i, action] > q[i, so_far] else so_far
        best[i] = so_far
    return best


@kernel
def action_rows(actions: Indices) -> Matrix:
    rows = np.empty((len(actions), 1), f32)
    for i in range(len(actions)):
        rows[i, 0] = actions[i]
    return rows


@kernel
def without_masked(q: Matrix, masks: Masks) -> Matrix:
    """With minus infinity for masked actions."""
    if not masks.size:
        return q
    allowed = np.empty(q.shape, f32)
    for i in range(len(q)):
        for action in range(q.shape[1]):
            allowed[i, action] = q[i, action] if masks[i, action] else -np.inf
    return allowed


@kernel
def td_loss(
    q: Array, action: Array, target: Array, weight: Array, huber: bool
) -> tuple[Array, Array, float, float]:
    """Returns the loss's gradient at `q`, each item's error, the mean loss, and the actions' mean Q."""
    n, total_loss, total_q = len(q), 0.0, 0.0
    gradient, errors = np.empty(q.shape, np.float32), np.empty(n, np.float32)
    for i in range(n):
        taken = int(action[i])
        errors[i] = error = q[i, taken] - target[i]
        if huber:
            d_error = min(max(error, -1.0), 1.0)
            loss = d_error * (error - d_error / 2)
        else:
            d_error, loss = 2 * error, error * error
        for other in range(q.shape[1]):
            gradient[i, other] = 0
        gradient[i, taken] = weight[i] * d_error / n
        total_loss += weight[i] * loss
        total_q += q[i, taken]
    return gradient, errors, total_loss / n, total_q / n
