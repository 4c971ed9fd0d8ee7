"""Conservative Q-learning (Kumar et al., 2020): DQN, with a penalty on the values of actions not taken."""

from dataclasses import dataclass

import rlrun


class Conservative(rlrun.DQN):
    @dataclass(frozen=True, kw_only=True)
    class Settings(rlrun.DQN.Settings):
        alpha: float

    def loss(self, batch):
        q = self.policy.q_values(batch.obs)
        penalty = (q.logsumexp(1) - q.gather(1, batch.action[:, None])[:, 0]).mean()
        self.record(penalty=penalty)
        return super().loss(batch) + self.settings.alpha * penalty
