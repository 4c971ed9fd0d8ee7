"""Implicit Q-learning (Kostrikov et al., 2022), which never asks for the value of an action outside the log.

V(s) fits an upper expectile of Q(s, a) over the logged actions, and so nears the value of the best.
Q(s, a) fits r + discount x V(s').
The actor clones the logged actions, each weighted by exp(beta x its advantage Q(s, a) - V(s)).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from rlrun.agents.base import Setup
from rlrun.agents.critics import TWINS, Critics, critic_networks
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.offline import ClonedPolicy, CloningSettings, OfflineAgent
from rlrun.agents.schedules import Clock
from rlrun.config.types import NonNegative, Real
from rlrun.networks.lazy import Tensor, torch

MOST_WEIGHT = 100.0


@dataclass(frozen=True, kw_only=True)
class IQLSettings(CloningSettings):
    expectile: Annotated[Real, Field(gt=0, lt=1)]
    beta: NonNegative


class IQLPolicy(ClonedPolicy):
    """The actor, with V as its `critic` and Q as its `critics`, so that a checkpoint can carry them on."""

    stored = {"critics": "critics"}

    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        self.critics = critic_networks(setup, TWINS)


class IQL(OfflineAgent):
    Settings, Policy = IQLSettings, IQLPolicy
    settings: IQLSettings
    policy: IQLPolicy
    actions = ("discrete", "bounded", "unbounded")
    masks = True
    stored = {"critics": "critics", "optimiser": "optimiser"}

    def __init__(self, setup: Setup[IQLSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.replay = ExperienceReplay(self, self.settings)
        self.critics = Critics(setup, TWINS)
        self.policy.critics = self.critics.online
        self.optimiser = setup.engine.optimiser([*self.policy.nets(), *self.critics.online], self.settings)

    def update(self, batch: Transitions) -> None:
        with torch.no_grad():
            q = self.critics.min_q(batch.obs, batch.action, target=True)
        advantage = q - self.policy.values(batch.obs)
        # Each loss reaches only its own network, so one step on their sum is a step on each.
        value_loss, loss = self.value_loss(advantage), self.critic_loss(batch)
        actor_loss = self.actor_loss(batch, advantage.detach())
        self.minimise(value_loss + loss + actor_loss, self.optimiser)
        self.critics.update_targets(self.settings.tau)
        self.record(loss=loss, value_loss=value_loss, actor_loss=actor_loss, q=q.mean())

    def value_loss(self, advantage: Tensor) -> Tensor:
        weight = (self.settings.expectile - (advantage < 0).float()).abs()
        return (weight * advantage.square()).mean()

    def critic_loss(self, batch: Transitions) -> Tensor:
        with torch.no_grad():
            target = batch.reward + batch.discount * self.policy.values(batch.next_obs)
        q = self.critics.q_values(batch.obs, batch.action)
        return torch.stack([(each - target).square().mean() for each in q]).sum()

    def actor_loss(self, batch: Transitions, advantage: Tensor) -> Tensor:
        # Advantages are measured by their own size, so that one beta suits tasks with any horizon and reward.
        scaled = advantage / (advantage.square().mean().sqrt() + 1e-8)
        weight = (self.settings.beta * scaled).clamp(max=math.log(MOST_WEIGHT)).exp()
        return -(weight * self.policy.distribution(batch.obs, batch.mask).log_prob(batch.action)).mean()
