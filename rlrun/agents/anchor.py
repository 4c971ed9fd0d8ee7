"""Holds a policy near the one that it started from, while its critics are still too poor to guide it."""

from __future__ import annotations

from typing import Any

from rlrun.agents.base import Component
from rlrun.networks.lazy import Tensor


class Anchor(Component):
    """A frozen copy of the starting policy. schedule.anchor is the weight of the pull towards it."""

    stored = {"start": "start"}

    def __init__(self, agent: Any) -> None:
        self.policy, self.start = agent.policy, agent.Policy(agent.setup)
        self.curve, self.clock = agent.setup.schedule.anchor, agent.clock

    def loss(self, obs: Any, mask: Tensor | None) -> Tensor:
        return self.curve.at(self.clock) * self.policy.distance_to(self.start, obs, mask)

    def metrics(self) -> dict[str, float]:
        return {"anchor": self.curve.at(self.clock)}
