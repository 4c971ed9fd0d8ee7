"""TD3+BC (Fujimoto and Gu, 2021): TD3 on recorded steps, with an actor that also keeps near their actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from rlrun.agents.base import Setup
from rlrun.agents.critics import critic_networks
from rlrun.agents.off_policy import Transitions
from rlrun.agents.offline import OfflineAgent, OfflineSettings
from rlrun.agents.schedules import Clock
from rlrun.agents.td3 import TD3, DeterministicPolicy, TD3Settings
from rlrun.config.types import NonNegative
from rlrun.networks.lazy import Tensor, torch


@dataclass(frozen=True, kw_only=True)
class TD3BCSettings(OfflineSettings, TD3Settings):
    alpha: NonNegative
    # It does not explore, and the logged actions keep the actor away from the tails of tanh.
    noise: ClassVar[str] = "gaussian"  # type: ignore[misc]
    noise_sigma: ClassVar[float] = 0.1  # type: ignore[misc]
    noise_theta: ClassVar[float] = 0.0  # type: ignore[misc]
    bound_penalty: ClassVar[float] = 0.0  # type: ignore[misc]
    # Its critics are plain ones, which a run that plays can start from.
    critics: ClassVar[None] = None  # type: ignore[misc]
    critic_layer_norm: ClassVar[bool] = False  # type: ignore[misc]
    quantiles: ClassVar[int] = 1  # type: ignore[misc]
    dropped_quantiles: ClassVar[int] = 0  # type: ignore[misc]


class TD3BCPolicy(DeterministicPolicy):
    """The actor, with the critics, so that a checkpoint can carry them into a run that plays."""

    stored = {"critics": "critics"}

    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        self.critics = critic_networks(setup, setup.settings)


class TD3BC(OfflineAgent, TD3):
    Settings, Policy = TD3BCSettings, TD3BCPolicy  # type: ignore[assignment]
    settings: TD3BCSettings
    policy: TD3BCPolicy
    curves = ("lr", "discount")

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.policy.critics = self.critics.online

    def actor_loss(self, batch: Transitions) -> Tensor:
        action = self.policy.actions(batch.obs)
        q = self.critics.first_q(batch.obs, action)
        with torch.no_grad():  # dividing by the size of Q makes the balance the same in any units
            weight = self.settings.alpha / (q.abs().mean() + 1e-8)
        cloning_loss = (action - batch.action).square().mean()
        self.record(cloning_loss=cloning_loss)
        return cloning_loss - weight * q.mean()
