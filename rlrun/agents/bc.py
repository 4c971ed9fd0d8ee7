"""Behaviour cloning (Pomerleau, 1991): the policy learns to make the logged actions likely."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from rlrun.agents.base import Setup
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.offline import ClonedPolicy, CloningSettings, OfflineAgent
from rlrun.agents.schedules import Clock
from rlrun.config.types import Share
from rlrun.networks.lazy import Tensor


@dataclass(frozen=True, kw_only=True)
class BCSettings(CloningSettings):
    best_share: Share
    # Cloning uses no rewards, so these are not keys.
    gamma: ClassVar[float] = 1.0  # type: ignore[misc]
    n_step: ClassVar[int] = 1  # type: ignore[misc]
    tau: ClassVar[float] = 1.0  # type: ignore[misc]
    normalise_reward: ClassVar[bool] = False  # type: ignore[misc]
    return_spread: ClassVar[float] = 1.0  # type: ignore[misc]
    reward_clip: ClassVar[None] = None  # type: ignore[misc]


class BCPolicy(ClonedPolicy):
    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        self.critic = None
        self.predictions = {name: self.predictions[name] for name in ("mode", "drawn")}


class BC(OfflineAgent):
    Settings, Policy = BCSettings, BCPolicy
    settings: BCSettings
    policy: BCPolicy
    actions = ("discrete", "bounded", "unbounded")
    masks = takes_parts = True
    curves = ("lr",)
    stored = {"optimiser": "optimiser"}

    def __init__(self, setup: Setup[BCSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        assert setup.data
        episodes = setup.data.best(self.settings.best_share)
        self.replay = ExperienceReplay(
            self, self.settings, data=setup.data.filled(episodes, bootstraps=False)
        )
        self.optimiser = setup.engine.optimiser(self.policy.nets(), self.settings)

    def update(self, batch: Transitions) -> None:
        loss = self.loss(batch)
        self.minimise(loss, self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Transitions) -> Tensor:
        return -self.policy.distribution(batch.obs, batch.mask).log_prob(batch.action).mean()
