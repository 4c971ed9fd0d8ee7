"""A trailing copy of some networks, which keeps the targets of Q-learning steady."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.networks.engine import Net
from rlrun.settings import PositiveCount
from rlrun.state import Stateful


@dataclass(frozen=True, kw_only=True)
class QSettings(OffPolicySettings):
    loss: Literal["mse", "huber"]
    target_update: Literal["soft", "hard", "none"]
    target_every: PositiveCount
    double: bool


class Target(Stateful):
    def __init__(self, nets: Sequence[Net], settings: QSettings) -> None:
        self.settings, self.copies = settings, 0
        self.nets = [] if settings.target_update == "none" else list(nets)

    def moved(self, online: Sequence[Net], clock: Clock) -> Sequence[Net]:
        """The networks to take this update's targets from."""
        settings, due = self.settings, clock.steps // self.settings.target_every
        if not self.nets:
            return online
        copy = clock.updates == 0 or (settings.target_update == "hard" and due > self.copies)
        if copy or settings.target_update == "soft":
            for mine, theirs in zip(self.nets, online, strict=True):
                mine.follow(theirs, 1.0 if copy else settings.tau)
            self.copies = due
        return self.nets
