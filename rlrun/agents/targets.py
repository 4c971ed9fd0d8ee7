"""Target networks for Q-learning: trailing copies, which keep its targets steady."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.settings import PositiveCount
from rlrun.state import Stateful

if TYPE_CHECKING:
    from rlrun.networks.modules import Network


@dataclass(frozen=True, kw_only=True)
class QSettings(OffPolicySettings):
    loss: Literal["mse", "huber"]
    target_update: Literal["soft", "hard", "none"]
    target_every: PositiveCount
    double: bool


class TargetNetworks(Stateful):
    stored = {"copies": "copies", "nets": "trailing"}

    def __init__(self, online: Sequence[Network], twins: Sequence[Network], settings: QSettings) -> None:
        self.online, self.settings, self.copies = online, settings, 0
        self.trailing = [] if settings.target_update == "none" else list(twins)
        self.nets = self.trailing or list(online)  # those that targets come from

    def update(self, clock: Clock) -> None:
        """Before each update. The first makes a whole copy: the weights may have come from another run."""
        settings, due = self.settings, clock.steps // self.settings.target_every
        copy = clock.updates == 0 or (settings.target_update == "hard" and due > self.copies)
        if self.trailing and (copy or settings.target_update == "soft"):
            for target, online in zip(self.trailing, self.online, strict=True):
                target.soft_update(online, 1.0 if copy else settings.tau)
            self.copies = due
