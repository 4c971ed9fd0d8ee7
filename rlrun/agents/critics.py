"""One or two Q-networks that value an observation and an action, with their target networks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rlrun.agents.base import Setup
from rlrun.agents.targets import polyak_update
from rlrun.networks.lazy import Obs, Tensor
from rlrun.state import Stateful

if TYPE_CHECKING:
    from rlrun.networks.modules import Network


def critic_networks(setup: Setup[object], twin: bool) -> list[Network]:
    """The Q-networks. For a choice they have an output for each option. Otherwise the action is an input."""
    outputs, inputs = (setup.action_size, 0) if setup.discrete else (1, setup.action_size)
    return [setup.net(name, outputs, action_inputs=inputs) for name in ["critic", "twin critic"][: 1 + twin]]


def _q(net: Network, obs: Obs, actions: Tensor, train: bool) -> Tensor:
    if actions.is_floating_point():
        return net(obs, actions, train=train)[:, 0]
    return net(obs, train=train).gather(1, actions[:, None])[:, 0]


class Critics(Stateful):
    stored = {"online": "online", "targets": "targets"}

    def __init__(self, setup: Setup[object], twin: bool) -> None:
        self.online, self.targets = critic_networks(setup, twin), critic_networks(setup, twin)

    def q_values(self, obs: Obs, actions: Tensor) -> list[Tensor]:
        """Each online critic's Q-values, shaped (batch,), for the critics' loss."""
        return [_q(critic, obs, actions, train=True) for critic in self.online]

    def first_q(self, obs: Obs, actions: Tensor) -> Tensor:
        return _q(self.online[0], obs, actions, train=False)

    def min_q(self, obs: Obs, actions: Tensor, *, target: bool = False) -> Tensor:
        """The lower of the critics' Q-values, which offsets overestimation (Fujimoto et al., 2018)."""
        first, *twin = (
            _q(net, obs, actions, train=False) for net in (self.targets if target else self.online)
        )
        return first.minimum(twin[0]) if twin else first

    def update_targets(self, tau: float) -> None:
        polyak_update(self.targets, self.online, tau)
