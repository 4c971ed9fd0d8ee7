"""The base of agents that learn from recorded episodes alone. For them a step is one update."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from rlrun.agents.actor_critic import CONTINUOUS, ActorCritic
from rlrun.agents.deep import DeepAgent
from rlrun.agents.off_policy import ExperienceReplay, OffPolicySettings, ReplaySettings
from rlrun.config.types import Real

if TYPE_CHECKING:
    from rlrun.networks.modules import Bias, Network


@dataclass(frozen=True, kw_only=True)
class OfflineSettings(OffPolicySettings):
    """An off-policy agent's settings. Those about playing are constants, and so are not keys."""

    update_every: ClassVar[int] = 1  # type: ignore[misc]
    gradient_steps: ClassVar[int] = 1  # type: ignore[misc]
    warmup_steps: ClassVar[int] = 0  # type: ignore[misc]
    overlap: ClassVar[bool] = False  # type: ignore[misc]
    replay: ClassVar[ReplaySettings] = ReplaySettings(1, False, 0.0, 0.0, 0.0)  # type: ignore[misc]


@dataclass(frozen=True, kw_only=True)
class CloningSettings(OfflineSettings):
    log_std: Annotated[Real, CONTINUOUS]
    squash: ClassVar[bool] = True
    shared_network: ClassVar[bool] = False


class ClonedPolicy(ActorCritic):
    """PPO's kind of policy, fitted to the logged actions. The spread of continuous actions is not learned.

    With a learned spread, a number that the log holds constant would soon outweigh all others in the loss.
    """

    def nets(self) -> list[Network | Bias]:
        return [net for net in super().nets() if net is not self.log_std]


class OfflineAgent(DeepAgent):
    """An agent whose replay holds the data and nothing else. It needs only an `update`."""

    replay: ExperienceReplay
    offline, needs, has_critic = True, "one player", True
    stored = {"replay": "replay"}

    def run_pending_updates(self) -> None:
        self.replay.run_pending_updates()

    def step_kernels(self) -> None:
        return None
