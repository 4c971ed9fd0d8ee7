"""Estimates a policy's value by playing held-out episodes again, in a fitted model of the task.

Each step adds what the model missed at that step of the log, such as the day's weather. So the logged actions
give the logged episode exactly, and the model has to be right only about the effect of acting otherwise.
"""

from collections.abc import Callable

import numpy as np

from rlrun.agents.actor import Actor
from rlrun.compiler.jit import Array
from rlrun.envs.onehot import OneHotSpace
from rlrun.estimation.regression import Fitter, predicted
from rlrun.estimation.steps import LoggedSteps, Scale, actions_of
from rlrun.networks.lazy import Tensor

UPDATES, LR = 15_000, 6e-3
MOST_NUMBERS = 64  # in an observation
LONGEST = 1000  # after this many steps, an episode goes on from where the log was


def can_model(steps: LoggedSteps) -> bool:
    """Whether the task is a few numbers that change, in episodes that nothing but time ends."""
    layout = steps.layout
    is_plain = layout.dtype.kind == "f" and not isinstance(steps.data.spaces.obs, OneHotSpace)
    has_changes = not (steps.terminated.any() or steps.is_last.all())
    return is_plain and has_changes and layout.row_width <= MOST_NUMBERS


class FittedModel:
    name, discount = "model", 1.0

    def __init__(self, steps: LoggedSteps, fitter: Fitter) -> None:
        self.steps, self.ends = steps, (steps.obs.min(0), steps.obs.max(0))
        inputs = np.column_stack([steps.obs, steps.encoded(steps.action)])
        change, reward, known = np.roll(steps.obs, -1, 0) - steps.obs, steps.reward[:, None], ~steps.is_last
        self.scales = Scale.of(change[known]), Scale.of(reward)
        self.nets = dynamics, rewards = [fitter.network(inputs.shape[1], n) for n in (change.shape[1], 1)]

        def dynamics_loss(inputs: Tensor, change: Tensor) -> Tensor:
            # Nearly the absolute error, so that a rare jump, as of a price, does not blur the rest.
            return ((dynamics(inputs) - change).square() + 1e-4).sqrt().mean()

        def reward_loss(inputs: Tensor, reward: Tensor) -> Tensor:
            return (rewards(inputs) - reward).square().mean()

        fitter.fit(dynamics, dynamics_loss, [inputs[known], self.scales[0](change[known])], UPDATES, LR)
        fitter.fit(rewards, reward_loss, [inputs, self.scales[1](reward)], UPDATES, LR)
        expected_change, expected_reward = self._expected(steps.obs, steps.action)
        self.missed_change, self.missed_reward = change - expected_change, reward - expected_reward

    def _expected(self, obs: Array, actions: Array) -> list[Array]:
        encoded = self.steps.encoded(actions)
        pairs = zip(self.nets, self.scales, strict=True)
        return [scale.mean + scale.spread * predicted(net, obs, encoded) for net, scale in pairs]

    def value_of(self, actor: Actor, fitter: Fitter) -> float:
        starts = np.flatnonzero(self.steps.time[: self.steps.held_steps] % LONGEST == 0)
        waves = starts[:, None] if actor.policy.one_at_a_time else [starts]
        return sum(self._play(actor, rows, fitter.check) for rows in waves) / self.steps.held_episodes

    def _play(self, actor: Actor, rows: Array, check: Callable[[], None]) -> float:
        """The sum of the rewards from each of these steps on."""
        steps, layout, (low, high) = self.steps, self.steps.layout, self.ends
        obs, total = steps.obs[rows], 0.0
        while len(rows):
            check()
            seen = (steps.scale.mean + steps.scale.spread * obs).astype(layout.dtype)
            change, reward = self._expected(obs, actions_of(actor, seen.reshape(len(rows), *layout.shape)))
            total += float((reward + self.missed_reward[rows]).sum())
            obs = (obs + change + self.missed_change[rows]).clip(2 * low - high, 2 * high - low)
            goes_on = ~steps.is_last[rows] & ((steps.time[rows] + 1) % LONGEST > 0)
            rows, obs = rows[goes_on] + 1, obs[goes_on]
        return total
