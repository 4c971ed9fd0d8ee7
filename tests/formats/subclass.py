"""A user's change to a built-in agent, which stored runs name. What it does must never change."""

import rlrun


class Predicting(rlrun.PPO):
    """Also learns to predict the sum of the observation, with a network of its own."""

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.predictor = self.network("predictor", 1)

    def loss(self, batch):
        return super().loss(batch) + (self.predictor(batch.obs)[:, 0] - batch.obs.sum(1)).square().mean()
