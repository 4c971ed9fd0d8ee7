"""One or two Q-networks that take an observation and an action, with their target networks."""

from __future__ import annotations

from rlrun.agents.base import Setup
from rlrun.agents.targets import polyak_update
from rlrun.networks.lazy import Obs, Tensor
from rlrun.state import Stateful


class Critics(Stateful):
    stored = {"online": "online", "targets": "targets"}

    def __init__(self, setup: Setup[object], twin: bool) -> None:
        names = ["critic", "twin critic"] if twin else ["critic"]
        self.online, self.targets = (
            [setup.net(name, 1, action_inputs=setup.action_size) for name in names] for _ in range(2)
        )

    def q_values(self, obs: Obs, actions: Tensor) -> list[Tensor]:
        """Each online critic's Q-values, shaped (batch,), for the critics' loss."""
        return [critic(obs, actions)[:, 0] for critic in self.online]

    def first_q(self, obs: Obs, actions: Tensor) -> Tensor:
        return self.online[0](obs, actions, train=False)[:, 0]

    def min_q(self, obs: Obs, actions: Tensor, *, target: bool = False) -> Tensor:
        """The lower of the critics' Q-values, which offsets overestimation (Fujimoto et al., 2018)."""
        first, *twin = (
            net(obs, actions, train=False)[:, 0] for net in (self.targets if target else self.online)
        )
        return first.minimum(twin[0]) if twin else first

    def update_targets(self, tau: float) -> None:
        polyak_update(self.targets, self.online, tau)
