"""Target networks for Q-learning: trailing copies, which keep its targets steady."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from numba.extending import register_jitable

from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.compiler.structs import Struct
from rlrun.config.switches import Needs
from rlrun.config.types import PositiveCount, Share
from rlrun.state import Stateful

if TYPE_CHECKING:
    from rlrun.networks.modules import Network


@dataclass(frozen=True, kw_only=True)
class QSettings(OffPolicySettings):
    loss: Literal["mse", "huber"]
    target_update: Literal["soft", "hard", "none"]
    tau: Annotated[Share, Needs("agent.target_update=soft", lambda own, _: own.target_update == "soft")]
    target_every: Annotated[
        PositiveCount, Needs("agent.target_update=hard", lambda own, _: own.target_update == "hard")
    ]
    double: Annotated[
        bool, Needs("agent.target_update=soft or hard", lambda own, _: own.target_update != "none")
    ]


class TargetNetworks(Struct, Stateful):
    copies: int  # how many hard copies were due at the last update
    stored = {"copies": "copies", "nets": "trailing"}

    def __init__(self, online: Sequence[Network], twins: Sequence[Network], settings: QSettings) -> None:
        self.online, self.settings, self.copies = online, settings, 0
        self.trailing = [] if settings.target_update == "none" else list(twins)
        self.nets = self.trailing or list(online)  # those that targets come from

    def update(self, clock: Clock) -> None:
        if tau := tau_due(self, self.settings, clock):
            for target, online in zip(self.trailing, self.online, strict=True):
                target.soft_update(online, tau)


@register_jitable
def tau_due(targets: TargetNetworks, settings: QSettings, clock: Clock) -> float:
    """How far the targets move now. At first it is all the way: the weights may be another run's."""
    due = clock.steps // settings.target_every
    copy = clock.updates == 0 or (settings.target_update == "hard" and due > targets.copies)
    if settings.target_update == "none" or not (copy or settings.target_update == "soft"):
        return 0.0
    targets.copies = due
    return 1.0 if copy else settings.tau
