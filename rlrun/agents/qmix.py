"""QMIX (Rashid et al., 2018) and VDN (Sunehag et al., 2018): Q-learning on the team's reward.

A mixer combines the players' Q-values into the team's. The total never falls when one player's value rises,
so the team's best joint action is each player's own best, and only learning needs the mixer. The players
share one network, whose input says which player is acting.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, cast

from rlrun.agents.action_values import ActionValuePolicy
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent
from rlrun.agents.explore.strategy import epsilon_greedy
from rlrun.agents.independent import PlayersNoise, with_ids
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.schedules import Clock
from rlrun.agents.targets import QSettings, TargetNetworks
from rlrun.compiler.jit import Array
from rlrun.compiler.live import run_if
from rlrun.compiler.streams import Noise
from rlrun.config.switches import Needs
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout
from rlrun.envs.multiagent import is_present
from rlrun.networks.distributions import masked
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.sequences import Inputs
from rlrun.networks.spec import Shape, Width, plain_layers

if TYPE_CHECKING:
    from rlrun.networks.modules import Network


@dataclass(frozen=True, kw_only=True)
class QMixSettings(QSettings):
    mixer: Literal["monotonic", "sum"]
    mixer_width: Annotated[Width, Needs("agent.mixer=monotonic", lambda own, _: own.mixer == "monotonic")]


def players_q(net: Network, obs: Obs) -> Tensor:
    """Every player's Q-values, shaped (batch, players, actions)."""
    obs = cast(Tensor, obs)
    return net(with_ids(obs)).unflatten(0, (-1, obs.shape[1]))


def mixer_networks(setup: Setup[QMixSettings]) -> list[Network]:
    """Builds QMIX's two hypernetworks, which take the state. VDN has none.

    The first gives W1, b1 and w2, and the second gives v. For a state of plain numbers, the first is linear
    and the second has one hidden layer.
    """
    if setup.settings.mixer == "sum":
        return []
    width, players = setup.settings.mixer_width, len(setup.team.players)
    if setup.layout.segments:  # weights that are linear in thousands of pixels swing with every update
        rows = setup.layout.of_a_player(rows=players)
        return [setup.net("mixer", (players + 2) * width, rows), setup.net("mixer's value", 1, rows)]
    state = Layout.vector(setup.team.state_size)
    return [
        setup.engine.network(plain_layers(), Shape(state, (players + 2) * width), setup.seed_for("mixer")),
        setup.engine.network(plain_layers(width), Shape(state, 1), setup.seed_for("mixer's value")),
    ]


def mix(q: Tensor, state: Tensor, mixer: Sequence[Network]) -> Tensor:
    """Mixes (batch, players) values into the team's: VDN's sum, or QMIX's ELU(q @ |W1| + b1) @ |w2| + v."""
    if not mixer:
        return q.sum(1)
    weights, v = mixer[0](state).unflatten(1, (q.shape[1] + 2, -1)), mixer[1](state)[:, 0]
    w1, b1, w2 = weights[:, :-2].abs(), weights[:, -2], weights[:, -1].abs()
    return (torch.nn.functional.elu((q[:, None] @ w1)[:, 0] + b1) * w2).sum(1) + v


class TeamPolicy(ActionValuePolicy):
    stored = {"net": "net"}

    def __init__(self, setup: Setup[QMixSettings]) -> None:
        super().__init__(setup)
        self.net = setup.net("q", setup.action_size, inputs=setup.layout.of_a_player(len(setup.team.players)))

    def q_values(self, obs: Inputs) -> Tensor:
        return players_q(self.net, cast(Tensor, obs))

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return super().act(obs, PlayersNoise(noise, obs.shape[1]), deterministic).reshape(obs.shape[:2])


class QMix(DeepAgent):
    Settings, Policy = QMixSettings, TeamPolicy
    settings: QMixSettings
    policy: TeamPolicy
    needs, masks = "players", True
    curves = ("lr", "discount", "epsilon")
    stored = {"replay": "replay", "mixing": "mixer", "target": "target_networks", "optimiser": "optimiser"}

    def __init__(self, setup: Setup[QMixSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.replay, self.mixer = ExperienceReplay(self, self.settings), mixer_networks(setup)
        online, twins = [self.policy.net, *self.mixer], [TeamPolicy(setup).net, *mixer_networks(setup)]
        self.target_networks = TargetNetworks(online, twins, self.settings)
        self.optimiser = setup.engine.optimiser(online, self.settings)

    @property
    def epsilon(self) -> float:
        return self.setup.schedule.epsilon.at(self.clock)

    def act(self, obs: Array) -> Array:
        noise = PlayersNoise(self.noise, obs.shape[1])
        return epsilon_greedy(self.policy.action_values(obs), noise, self.epsilon).reshape(obs.shape[:2])

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.replay.add(obs, actions, self.normalisers.update(obs, step))
        if not self.settings.overlap:
            self.run_pending_updates()

    def run_pending_updates(self) -> None:
        self.replay.run_pending_updates()

    def update(self, batch: Transitions) -> None:
        self.target_networks.update(self.clock)
        self.minimise(loss := self.loss(batch), self.optimiser)
        self.record(loss=loss)

    def next_total(self, batch: Transitions) -> Tensor:
        target_net, *target_mixer = self.target_networks.nets
        with torch.no_grad():
            next_q = players_q(target_net, batch.next_obs)
            chooser = players_q(self.policy.net, batch.next_obs) if self.settings.double else next_q
            best = masked(chooser, batch.next_mask).argmax(2)
            return self.total(next_q, best, batch.next_obs, batch.next_mask, target_mixer)

    def loss(self, batch: Transitions) -> Tensor:
        target = batch.reward.clone()
        # In a task of one decision there is never a next state.
        run_if(batch.discount.any(), lambda: target.add_(batch.discount * self.next_total(batch)))
        total = self.total(
            players_q(self.policy.net, batch.obs), batch.action, batch.obs, batch.mask, self.mixer
        )
        losses = (
            torch.nn.functional.huber_loss if self.settings.loss == "huber" else torch.nn.functional.mse_loss
        )
        self.replay.prioritise(total - target)
        self.record(q=total.mean())
        return (batch.weight * losses(total, target, reduction="none")).mean()

    def total(
        self, q: Tensor, actions: Tensor, obs: Obs, mask: Tensor | None, mixer: Sequence[Network]
    ) -> Tensor:
        """The team's value of `actions`. A player who has left, or has no action to take, counts for 0."""
        taken, obs = q.gather(2, actions[..., None])[..., 0], cast(Tensor, obs)
        in_play = is_present(obs) if mask is None else mask.any(2)
        return mix(taken * in_play, self.setup.team.state(obs), mixer)

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"epsilon": self.epsilon}
