"""PPO (Schulman et al., 2017): passes over each rollout, clipped to stay near the policy that made it."""

from dataclasses import dataclass

import numpy as np

from rlrun.agents.actor_critic import RolloutAgent, RolloutSettings
from rlrun.agents.base import Setup
from rlrun.agents.schedules import Clock
from rlrun.jit import Array, kernel
from rlrun.replay.rollout import Experience
from rlrun.settings import PositiveCount


@dataclass(frozen=True, kw_only=True)
class PPOSettings(RolloutSettings):
    batch_size: PositiveCount
    epochs: PositiveCount


@kernel
def clipped_loss(
    log_prob: Array, old_log_prob: Array, advantage: Array, clip: float
) -> tuple[Array, float, float, float]:
    """mean(-min(ratio x advantage, clipped ratio x advantage)).

    Returns its gradient at `log_prob`, the loss, an estimate of the KL divergence, and the share clipped.
    """
    n = len(log_prob)
    gradient = np.zeros(n, np.float32)
    loss = kl = clipped = 0.0
    for i in range(n):
        log_ratio = log_prob[i] - old_log_prob[i]
        ratio = np.exp(log_ratio)
        gain, limited_gain = ratio * advantage[i], min(max(ratio, 1 - clip), 1 + clip) * advantage[i]
        outside = abs(ratio - 1) > clip
        if outside and limited_gain < gain:
            loss -= limited_gain
        else:
            loss -= gain
            gradient[i] = -gain / n
        kl += ratio - 1 - log_ratio
        clipped += outside
    return gradient, loss / n, kl / n, clipped / n


class PPO(RolloutAgent):
    Settings = PPOSettings

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.shuffler = np.random.default_rng(setup.seed_for("minibatches"))

    @property
    def clip(self) -> float:
        return self.setup.schedule.clip.at(self.clock)

    def learn(self, experience: Experience) -> None:
        count = len(experience.obs)
        for _ in range(self.settings.epochs):
            # Batches are made even, so that a few leftover steps do not get an update to themselves.
            for chosen in np.array_split(
                self.shuffler.permutation(count), -(-count // self.settings.batch_size)
            ):
                self.update(experience.rows(chosen))

    def policy_loss(self, log_prob: Array, batch: Experience) -> tuple[Array, float]:
        gradient, loss, kl, clipped = clipped_loss(log_prob, batch.log_prob, batch.advantage, self.clip)
        self.record(kl=kl, clip_fraction=clipped)
        return gradient, loss

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"clip": self.clip}
