"""Target networks for Q-learning: trailing copies, which keep its targets steady."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.compiler.live import run_if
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
        self.nets = self.trailing or list(online)  # the networks that compute the targets

    def update(self, clock: Clock) -> None:
        """Updates the target networks.

        The first update copies the weights, which may come from another run.
        """
        s, due, must_copy = self.settings, clock.steps // self.settings.target_every, clock.updates == 0
        if s.target_update == "none":
            return
        if s.target_update == "hard":
            must_copy = must_copy | (due > self.copies)
        else:
            run_if(clock.updates > 0, lambda: polyak_update(self.trailing, self.online, s.tau))
        run_if(must_copy, lambda: polyak_update(self.trailing, self.online, 1.0))
        self.copies = due


def polyak_update(targets: Sequence[Network], nets: Sequence[Network], tau: float) -> None:
    for target, net in zip(targets, nets, strict=True):
        target.polyak_update(net, tau)
