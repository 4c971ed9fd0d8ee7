"""The loss of learning by temporal differences, with its gradient."""

import numpy as np

from rlrun.jit import Array, kernel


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
