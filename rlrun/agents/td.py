"""What learning by temporal differences shares: its loss, and target networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.jit import Array, lean_kernel
from rlrun.networks.engine import Net
from rlrun.settings import PositiveCount
from rlrun.state import Stateful


@dataclass(frozen=True, kw_only=True)
class QSettings(OffPolicySettings):
    loss: Literal["mse", "huber"]
    target_update: Literal["soft", "hard", "none"]
    target_every: PositiveCount
    double: bool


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
            slope = min(max(error, -1.0), 1.0)
            loss = slope * (error - slope / 2)
        else:
            slope, loss = 2 * error, error * error
        gradient[i, action[i]] = weight[i] * slope / n
        total_loss += weight[i] * loss
        total_q += q[i, action[i]]
    return total_loss / n, total_q / n


class Target(Stateful):
    """A trailing copy of some networks, which keeps the targets of Q-learning steady."""

    def __init__(self, nets: Sequence[Net], settings: QSettings) -> None:
        self.settings, self.copies = settings, 0
        self.nets = [] if settings.target_update == "none" else list(nets)

    def moved(self, online: Sequence[Net], clock: Clock) -> Sequence[Net]:
        """The networks to take this update's targets from."""
        settings, due = self.settings, clock.steps // self.settings.target_every
        if not self.nets:
            return online
        copy = clock.updates == 0 or (settings.target_update == "hard" and due > self.copies)
        if copy or settings.target_update == "soft":
            for i, net in enumerate(self.nets):
                net.follow(online[i], 1.0 if copy else settings.tau)
            self.copies = due
        return self.nets
