"""Fitted Q evaluation (Le et al., 2019): Q(s, a) fits r + discount x Q(s', what the policy does in s').

The estimate is Q at the first step of each held-out episode. Q also sees the time that has passed, so the
last step of every episode is an end.
"""

import numpy as np

from rlrun.agents.actor import Actor
from rlrun.estimation.regression import Fitter, predicted
from rlrun.estimation.steps import LoggedSteps
from rlrun.networks.lazy import Tensor, torch

UPDATES, LR, TAU = 10_000, 2e-3, 0.05


class FittedQ:
    name = "fitted_q"

    def __init__(self, steps: LoggedSteps) -> None:
        self.steps = steps
        # Without a discount, the fit swings from one seed to the next. A short episode needs none.
        length = float(steps.lengths.mean())
        self.discount = 1 - 1 / length if length > 20 else 1.0
        horizon = float((self.discount ** np.arange(steps.lengths.max())).sum())
        self.unit = float(np.abs(steps.reward).mean() * horizon / 3) or 1.0
        self.reward = steps.reward / self.unit
        self.bounds = float(min(self.reward.min(), 0) * horizon), float(max(self.reward.max(), 0) * horizon)
        self.states = np.column_stack([steps.obs, 2 * steps.time / steps.lengths.max() - 1])

    def value_of(self, actor: Actor, fitter: Fitter) -> float:
        steps = self.steps
        logged, own = (
            np.column_stack([self.states, steps.encoded(actions)])
            for actions in (steps.action, steps.chosen_by(actor))
        )
        q, target = (fitter.network(logged.shape[1], 1) for _ in range(2))

        def loss(logged: Tensor, reward: Tensor, discount: Tensor, following: Tensor) -> Tensor:
            with torch.no_grad():
                for slow, weight in zip(target.parameters(), q.parameters(), strict=True):
                    slow.lerp_(weight, TAU)
                wanted = (reward + discount * target(following)).clamp(*self.bounds)
            return (q(logged) - wanted).square().mean()

        columns = logged, self.reward, self.discount * ~steps.is_last, np.roll(own, -1, 0)
        fitter.fit(q, loss, columns, UPDATES, LR)
        return self.unit * float(
            predicted(q, own[steps.starts[: steps.held_episodes]]).clip(*self.bounds).mean()
        )
