"""DQN's distributional head, C51 (Bellemare et al., 2017): a return is a distribution over fixed atoms."""

import numpy as np

from rlrun.jit import Array, kernel


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@kernel
def project(reward: Array, discount: Array, chances: Array, support: Array) -> Array:
    """Moves each atom to reward + discount x atom, and shares its chance between the two atoms around it."""
    last = len(support) - 1
    gap = (support[last] - support[0]) / last
    projected = np.zeros(chances.shape, np.float32)
    for i in range(len(reward)):
        for atom in range(len(support)):
            position = min(max((reward[i] + discount[i] * support[atom] - support[0]) / gap, 0.0), last)
            below = min(max(int(position), 0), last - 1)
            projected[i, below] += chances[i, atom] * (below + 1 - position)
            projected[i, below + 1] += chances[i, atom] * (position - below)
    return projected


class Distribution:
    def __init__(self, v_min: float, v_max: float, atoms: int) -> None:
        self.atoms, self.support = atoms, np.linspace(v_min, v_max, atoms, dtype=np.float32)

    def mean(self, logits: Array) -> Array:
        return (np.exp(log_softmax(logits)) * self.support).sum(axis=-1)

    def target(self, reward: Array, discount: Array, next_logits: Array, next_action: Array) -> Array:
        chances = np.exp(log_softmax(next_logits[np.arange(len(reward)), next_action]))
        return project(reward, discount, chances, self.support)

    def loss(
        self, logits: Array, action: Array, target: Array, weight: Array
    ) -> tuple[Array, Array, float, float]:
        """Cross-entropy. Returns its gradient at `logits`, each item's loss, the mean loss and the mean Q."""
        rows = np.arange(len(action))
        log_chances = log_softmax(logits[rows, action])
        chances, losses = np.exp(log_chances), -(target * log_chances).sum(axis=-1)
        gradient = np.zeros(logits.shape, np.float32)
        gradient[rows, action] = (chances - target) * weight[:, None] / len(rows)
        return gradient, losses, (weight * losses).mean(), (chances * self.support).sum() / len(rows)
