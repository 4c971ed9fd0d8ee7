"""PPO with random network distillation (Burda et al., 2019): a bonus for unfamiliar states."""

from dataclasses import dataclass

import torch

import rlrun


class Curious(rlrun.PPO):
    @dataclass(frozen=True, kw_only=True)
    class Settings(rlrun.PPO.Settings):
        curiosity: float

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.target = self.network("target", 16).requires_grad_(False)  # stays as it was drawn
        self.predictor = self.network("predictor", 16)

    def novelty(self, obs):
        return (self.predictor(obs) - self.target(obs)).square().mean(1)

    def observe(self, obs, actions, step):
        with torch.no_grad():
            bonus = self.settings.curiosity * self.novelty(self.policy.inputs(step.obs)).cpu().numpy()
        self.record(bonus=bonus.mean())
        super().observe(obs, actions, step._replace(reward=step.reward + bonus))

    def loss(self, batch):
        return super().loss(batch) + self.novelty(batch.obs).mean()
