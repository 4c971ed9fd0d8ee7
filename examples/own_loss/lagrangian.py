"""PPO that keeps an episode's sum of a number in `info` under a limit (Ray et al., 2019)."""

from dataclasses import dataclass

import numpy as np

import rlrun


class Lagrangian(rlrun.PPO):
    @dataclass(frozen=True, kw_only=True)
    class Settings(rlrun.PPO.Settings):
        cost: str
        limit: float
        multiplier_lr: float

        def __post_init__(self):
            if self.limit <= 0:  # the excess is a share of it
                raise ValueError(f"limit={self.limit} should be above 0. For none at all, give a small one")

    trades_return = True  # so that a score below random play's is no finding

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.sums = np.zeros((setup.num_envs, 2))  # each running episode's cost, and the size of its rewards
        self.totals = np.zeros(2)  # the same two sums, over all steps
        self.excess = 0.0  # how far the latest episodes' costs pass the limit, as a share of it
        self.log_multiplier, self.names = 0.0, set()

    def observe(self, obs, actions, step):
        s = self.settings
        cost = step.metrics.get(s.cost, np.zeros(len(obs)))  # some steps may give none
        self.names.update(step.metrics)
        if s.cost not in self.names and self.clock.steps > min(self.clock.budget / 2, 20_000):
            raise rlrun.RunError(f"agent.cost={s.cost} is not in `info`, which has {sorted(self.names)}")
        sizes = np.column_stack([cost, np.abs(step.reward)])
        self.sums += sizes
        self.totals += sizes.sum(axis=0)
        for total in self.sums[step.ended, 0]:  # the multiplier rises while episodes pass the limit
            self.excess += 0.1 * (min(float(total) / s.limit - 1, 1) - self.excess)
            self.log_multiplier = min(max(self.log_multiplier + s.multiplier_lr * self.excess, -5), 5)
        self.sums[step.ended] = 0
        # Adding the excess itself damps the multiplier's swings (Stooke et al., 2020).
        multiplier = np.exp(self.log_multiplier + 2 * self.excess)
        # The multiplier has no units, so that the units of the reward and the cost do not matter.
        price = multiplier * self.totals[1] / (self.totals[0] or np.inf)
        self.record(price=price)
        super().observe(obs, actions, step._replace(reward=step.reward - price * cost))

    def abandon_episodes(self):
        super().abandon_episodes()
        self.sums[:] = 0
