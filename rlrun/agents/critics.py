"""The Q-networks that value an observation and an action, with their target networks.

A learner exploits any value that is too high, so each kind of critics has its way to err low:

- Twins take the lower of their two values (Fujimoto et al., 2018).
- An ensemble takes the lower of two critics drawn at random, as in REDQ (Chen et al., 2021).
- Critics of quantiles pool them and drop the highest, as in TQC (Kuznetsov et al., 2020).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from rlrun.agents.base import Setup
from rlrun.agents.targets import polyak_update
from rlrun.config.switches import Needs
from rlrun.config.types import Count, Int
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.spec import Layers
from rlrun.state import Stateful

if TYPE_CHECKING:
    from rlrun.networks.modules import Network

NOT_POOLED = Needs(
    "agent.quantiles=1 or agent.critics=null", lambda own, _: own.quantiles == 1 or own.critics is None
)
QUANTILES = Needs("agent.quantiles above 1", lambda own, _: own.quantiles > 1)
NO_NORM = Needs(
    "a built-in network with layers in network.hidden, and network.norm=none",
    lambda _, parts: _lacks_norm(parts.setup.network),
)


def _lacks_norm(network: object) -> bool:
    return isinstance(network, Layers) and bool(network.hidden) and network.norm == "none"


@dataclass(frozen=True, kw_only=True)
class CriticSettings:
    twin_critics: Annotated[bool, NOT_POOLED]
    critics: Annotated[Int, Field(ge=1, le=32)] | None
    critic_layer_norm: Annotated[bool | None, NO_NORM]
    quantiles: Annotated[Int, Field(ge=1, le=200)]
    dropped_quantiles: Annotated[Count, QUANTILES]

    def __post_init__(self) -> None:
        if self.critics == 1 and self.twin_critics and self.quantiles == 1:
            raise ValueError("critics=1 leaves no twin. Add agent.twin_critics=false")
        if 1 < self.quantiles <= self.dropped_quantiles:
            raise ValueError(
                f"dropped_quantiles={self.dropped_quantiles} should be below quantiles={self.quantiles}"
            )


TWINS = CriticSettings(
    twin_critics=True, critics=2, critic_layer_norm=False, quantiles=1, dropped_quantiles=0
)


def critic_networks(setup: Setup[object], s: CriticSettings) -> list[Network]:
    """The Q-networks. For a choice they have an output for each option. Otherwise the action is an input."""
    count = s.critics or 1 + s.twin_critics
    outputs, inputs = (setup.action_size, 0) if setup.discrete else (s.quantiles, setup.action_size)
    wants_norm = count > 2 if s.critic_layer_norm is None else s.critic_layer_norm
    if wants_norm and isinstance(setup.network, Layers) and _lacks_norm(setup.network):
        setup = replace(setup, network=replace(setup.network, norm="layer"))
    names = ["critic", "twin critic", *(f"critic {i}" for i in range(2, count))][:count]
    return [setup.net(name, outputs, action_inputs=inputs, is_critic=True) for name in names]


def _outputs(net: Network, obs: Obs, actions: Tensor, train: bool) -> Tensor:
    """A critic's quantiles, shaped (batch, quantiles). A plain Q-value is one column."""
    if actions.is_floating_point():
        return net(obs, actions, train=train)
    return net(obs, train=train).gather(1, actions[:, None])


def _mean(quantiles: Tensor) -> Tensor:
    return quantiles[:, 0] if quantiles.shape[1] == 1 else quantiles.mean(1)


def without_highest(values: Tensor, count: int) -> Tensor:
    """Drops the `count` highest entries of each row. The rest come in no particular order."""
    for _ in range(count):  # the last entry takes the highest one's place, which is quicker than sorting
        values = values.scatter(1, values.argmax(1, keepdim=True), values[:, -1:])[:, :-1]
    return values


def quantile_losses(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Each row's quantile Huber loss (Dabney et al., 2018), as the mean over all pairs of its entries."""
    count = quantiles.shape[1]
    levels = (torch.arange(count, device=quantiles.device)[:, None] + 0.5) / count
    with torch.no_grad():
        errors = targets[:, None] - quantiles[:, :, None]
        clipped = errors.clamp(-1, 1)
        slopes = torch.where(errors < 0, 1 - levels, levels) * clipped
        losses = (slopes * errors.add(clipped, alpha=-0.5)).mean(2)
    # The second term is 0, and has the loss's gradient. Autograd would go through every pair again.
    return (losses + (quantiles.detach() - quantiles) * slopes.mean(2)).mean(1)


class Critics(Stateful):
    stored = {"online": "online", "targets": "targets"}

    def __init__(self, setup: Setup[object], settings: CriticSettings) -> None:
        self.online, self.targets = critic_networks(setup, settings), critic_networks(setup, settings)
        self.settings = settings

    def q_values(self, obs: Obs, actions: Tensor) -> list[Tensor]:
        """Each online critic's Q-values, shaped (batch,), for the critics' loss."""
        return [_mean(_outputs(critic, obs, actions, train=True)) for critic in self.online]

    def first_q(self, obs: Obs, actions: Tensor) -> Tensor:
        return _mean(_outputs(self.online[0], obs, actions, train=False))

    def min_q(self, obs: Obs, actions: Tensor, *, target: bool = False) -> Tensor:
        """The Q-values that err low, shaped (batch,)."""
        return _mean(self.low_values(obs, actions, target=target))

    def low_values(self, obs: Obs, actions: Tensor, *, target: bool) -> Tensor:
        """The values that err low, shaped (batch, atoms). Only critics of quantiles give several atoms."""
        s, nets = self.settings, self.targets if target else self.online
        each = [_outputs(net, obs, actions, train=False) for net in nets]
        if s.quantiles > 1:
            return without_highest(torch.cat(each, 1), s.dropped_quantiles * len(nets))
        if len(nets) == 1 + s.twin_critics:
            return each[0].minimum(each[1]) if s.twin_critics else each[0]
        values = torch.cat(each, 1)
        if not s.twin_critics:
            return values.mean(1, keepdim=True)
        first = torch.randint(len(nets), (1,), device=values.device)
        second = (first + torch.randint(1, len(nets), (1,), device=values.device)) % len(nets)
        return values.index_select(1, first).minimum(values.index_select(1, second))

    def for_actor(self, obs: Obs, actions: Tensor, *, lower: bool) -> Tensor:
        """The Q-values that an actor climbs.

        Of plain twins that is the `lower` or else the first. Otherwise it is the mean, since the targets
        already err low.
        """
        if self.settings.quantiles == 1 and len(self.online) <= 1 + self.settings.twin_critics:
            return self.min_q(obs, actions) if lower else self.first_q(obs, actions)
        return torch.cat([_outputs(net, obs, actions, train=False) for net in self.online], 1).mean(1)

    def loss(self, obs: Obs, actions: Tensor, targets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of the critics' losses on (batch, atoms) `targets`, and the first critic's Q-values."""
        each = [_outputs(critic, obs, actions, train=True) for critic in self.online]
        if self.settings.quantiles > 1:
            losses = [quantile_losses(quantiles, targets) for quantiles in each]
        else:
            losses = [(q[:, 0] - targets[:, 0]) ** 2 for q in each]
        return torch.stack([(weight * own).mean() for own in losses]).sum(), _mean(each[0])

    def update_targets(self, tau: float) -> None:
        polyak_update(self.targets, self.online, tau)
