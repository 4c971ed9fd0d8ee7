"""The loss of learning by temporal differences, with its gradient."""

import numpy as np

from rlrun.jit import Array, lean_kernel


def td_loss(
    q: Array, action: Array, target: Array, weight: Array, huber: bool
) -> tuple[Array, Array, float, float]:
    """Returns the loss's gradient at `q`, each item's error, the mean loss, and the actions' mean Q."""
    gradient, errors = np.zeros(q.shape, np.float32), np.empty(len(q), np.float32)
    return gradient, errors, *_td_loss(q, action, target, weight, huber, gradient, errors)


@lean_kernel
def _td_loss(
    q: Array, action: Array, target: Array, weight: Array, huber: bool, gradient: Array, errors: Array
) -> tuple[float, float]:
    n, total_loss, total_q = len(q), 0.0, 0.0
    for i in range(n):
        errors[i] = error = q[i, action[i]] - target[i]
        if huber:
            d_error = min(max(error, -1.0), 1.0)
            loss = d_error * (error - d_error / 2)
        else:
            d_error, loss = 2 * error, error * error
        gradient[i, action[i]] = weight[i] * d_error / n
        total_loss += weight[i] * loss
        total_q += q[i, action[i]]
    return total_loss / n, total_q / n
