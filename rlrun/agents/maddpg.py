"""MADDPG (Lowe et al., 2017): each player has an actor, and a critic that also sees what the others do.

Observations, actions and rewards have the players as their second axis. Nothing is learned from the row of a
player who has left, and critics see its action as 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, cast

from rlrun.agents.base import Setup
from rlrun.agents.bounded import BoundedExploration, BoundedPolicy, NoiseSettings
from rlrun.agents.deep import DeepAgent
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.schedules import Clock
from rlrun.agents.targets import polyak_update
from rlrun.compiler.jit import Array
from rlrun.compiler.live import run_if
from rlrun.config.types import NonNegative, Positive
from rlrun.envs.base import Step
from rlrun.envs.layout import Layout
from rlrun.envs.multiagent import is_present
from rlrun.networks.lazy import Obs, Tensor, torch

if TYPE_CHECKING:
    from rlrun.networks.modules import Network


@dataclass(frozen=True, kw_only=True)
class MADDPGSettings(NoiseSettings):
    critic_sees: Literal["own", "all"]
    loss: Literal["mse", "huber"]
    actor_lr_factor: Positive
    action_penalty: NonNegative


def joint_actions(actors: Sequence[Network], obs: Obs) -> Tensor:
    return torch.stack([actor(cast(Tensor, obs)[:, i]) for i, actor in enumerate(actors)], 1).tanh()


class Actors(BoundedPolicy):
    stored = {"actors": "actors"}

    def __init__(self, setup: Setup[MADDPGSettings]) -> None:
        super().__init__(setup)
        row = setup.layout.of_a_player()
        self.actors = [
            setup.net(f"actor {name}", setup.action_size, inputs=row) for name in setup.team.players
        ]

    def actions(self, obs: Obs) -> Tensor:
        return joint_actions(self.actors, obs)


class MADDPG(DeepAgent):
    Settings, Policy = MADDPGSettings, Actors
    settings: MADDPGSettings
    policy: Actors
    actions, needs = ("bounded",), "players"
    stored = {
        "replay": "replay",
        "explore": "exploration",
        "critics": "critics",
        "target_critics": "target_critics",
        "target_actors": "target_actors",
        "actor_optimisers": "actor_optimisers",
        "critic_optimisers": "critic_optimisers",
    }

    def __init__(self, setup: Setup[MADDPGSettings], clock: Clock) -> None:
        team, s = setup.team, setup.settings
        super().__init__(setup, clock, reward_shape=(len(team.players),))
        self.replay, self.exploration = ExperienceReplay(self, s), BoundedExploration(self, self.policy, s)
        players = len(team.players)
        inputs = setup.layout.of_a_player(
            rows=1 if s.critic_sees == "own" else players, after=players * setup.action_size
        )
        if team.common and s.critic_sees == "all":
            inputs = Layout.vector(team.common + players * setup.action_size)
        self.critics, self.target_critics = (
            [setup.net(f"critic {name}", 1, inputs=inputs) for name in team.players] for _ in range(2)
        )
        self.target_actors = Actors(setup).actors
        self.actor_optimisers = [setup.engine.optimiser([net], s) for net in self.policy.actors]
        self.critic_optimisers = [setup.engine.optimiser([net], s) for net in self.critics]

    def act(self, obs: Array) -> Array:
        return self.exploration.act(obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        assert step.shares is not None  # each player learns from its own reward
        step = self.normalisers.update(obs, step._replace(reward=step.shares))
        self.replay.add(obs, self.exploration.observe(actions, step), step)
        if not self.settings.overlap:
            self.run_pending_updates()

    def run_pending_updates(self) -> None:
        self.replay.run_pending_updates()

    def update(self, batch: Transitions) -> None:
        actors, errors = self.policy.actors, []
        # The first update copies the actors to their targets, because they may come from another run.
        run_if(self.clock.updates == 0, lambda: polyak_update(self.target_actors, actors, 1.0))
        with torch.no_grad():
            next_actions = joint_actions(self.target_actors, batch.next_obs)
        for player, name in enumerate(self.setup.team.players):
            q, target = self.value_and_target(player, batch, next_actions)
            losses = (
                torch.nn.functional.huber_loss
                if self.settings.loss == "huber"
                else torch.nn.functional.mse_loss
            )
            present = is_present(cast(Tensor, batch.obs)[:, player])
            loss = (batch.weight * present * losses(q, target, reduction="none")).mean()
            self.minimise(loss, self.critic_optimisers[player])
            self.actor_optimisers[player].minimise(self.actor_loss(player, batch), self.actor_lr)
            self.record(loss=loss, **{f"loss/{name}": loss, f"q/{name}": q.mean()})
            errors.append((q - target) * present)
        self.replay.prioritise(torch.stack(errors).abs().mean(0))
        polyak_update(
            [*self.target_actors, *self.target_critics], [*actors, *self.critics], self.settings.tau
        )

    @property
    def actor_lr(self) -> float:
        return self.lr * self.settings.actor_lr_factor

    def critic_input(self, player: int, obs: Obs, actions: Tensor) -> Tensor:
        obs = cast(Tensor, obs)
        seen = obs[:, player] if self.settings.critic_sees == "own" else self.setup.team.state(obs)
        return torch.cat([seen, (actions * is_present(obs)[..., None]).flatten(1)], 1)

    def value_and_target(
        self, player: int, batch: Transitions, next_actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            next_q = self.target_critics[player](self.critic_input(player, batch.next_obs, next_actions))[
                :, 0
            ]
        q = self.critics[player](self.critic_input(player, batch.obs, batch.action))[:, 0]
        stays = is_present(cast(Tensor, batch.next_obs)[:, player])
        return q, batch.reward[:, player] + batch.discount * stays * next_q

    def actor_loss(self, player: int, batch: Transitions) -> Tensor:
        """The loss of one player's actor. The other players keep the actions that they took in the batch."""
        unsquashed, actions = (
            self.policy.actors[player](cast(Tensor, batch.obs)[:, player]),
            batch.action.clone(),
        )
        actions[:, player] = unsquashed.tanh()
        q = self.critics[player](self.critic_input(player, batch.obs, actions), train=False)[:, 0]
        # The penalty keeps the actor from the tails of tanh, where the critic's gradient vanishes.
        losses = self.settings.action_penalty * unsquashed.square().sum(1) - q
        return (losses * is_present(cast(Tensor, batch.obs)[:, player])).mean()
