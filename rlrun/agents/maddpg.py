"""MADDPG (Lowe et al., 2017): each player has an actor, and a critic that also sees what the others do."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.bounded import BoundedPolicy, NoiseSettings, NoisyAgent
from rlrun.agents.schedules import Clock
from rlrun.agents.td import td_loss
from rlrun.jit import Array
from rlrun.networks.engine import Net
from rlrun.replay.uniform import Sample
from rlrun.settings import NonNegative, Positive


@dataclass(frozen=True, kw_only=True)
class MADDPGSettings(NoiseSettings):
    critic_sees: Literal["own", "all"]
    loss: Literal["mse", "huber"]
    actor_lr_factor: Positive
    action_penalty: NonNegative


def joint_actions(actors: list[Net], obs: Array) -> Array:
    return np.tanh(np.stack([actor.predict(obs[:, i]) for i, actor in enumerate(actors)], axis=1))


class Actors(BoundedPolicy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        joint = setup.joint
        self.actors = [
            setup.net(f"actor {name}", setup.action_size, inputs=joint.width) for name in joint.players
        ]

    def best(self, obs: Array) -> Array:
        return joint_actions(self.actors, self.scaled(obs))


class MADDPG(NoisyAgent):
    Settings = MADDPGSettings
    Policy = Actors
    needs = "players"
    learns_from_shares = True

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        joint, settings = setup.joint, self.settings
        seen = joint.width if settings.critic_sees == "own" else joint.state_size
        inputs = seen + len(joint.players) * setup.action_size
        self.critics, self.target_critics = (
            [setup.net(f"critic {name}", 1, inputs=inputs) for name in joint.players] for _ in range(2)
        )
        self.target_actors = Actors(setup).actors
        self.actor_optimisers = [setup.engine.optimiser([net], settings) for net in self.policy.actors]
        self.critic_optimisers = [setup.engine.optimiser([net], settings) for net in self.critics]

    def update(self, batch: Sample) -> Array:
        actors, tau = self.policy.actors, self.settings.tau
        if self.clock.updates == 0:  # the actors may have come from another run
            _follow(self.target_actors, actors, 1.0)
        next_actions, errors = joint_actions(self.target_actors, batch.next_obs), []
        for player in range(len(actors)):
            errors.append(self._fit_critic(player, batch, next_actions))
            self._improve_actor(player, batch)
        _follow([*self.target_actors, *self.target_critics], [*actors, *self.critics], tau)
        return np.abs(errors).mean(axis=0)

    def critic_input(self, player: int, obs: Array, actions: Array) -> Array:
        seen = obs[:, player] if self.settings.critic_sees == "own" else self.setup.joint.state(obs)
        return np.concatenate([seen, actions.reshape(len(obs), -1)], axis=1)

    def _fit_critic(self, player: int, batch: Sample, next_actions: Array) -> Array:
        critic, huber = self.critics[player], self.settings.loss == "huber"
        future = self.target_critics[player].predict(self.critic_input(player, batch.next_obs, next_actions))
        target = batch.reward[:, player] + batch.discount * future[:, 0]
        values = critic.forward(self.critic_input(player, batch.obs, batch.action))
        gradient, errors, loss, q = td_loss(
            values, np.zeros(len(values), np.int64), target, batch.weight, huber
        )
        critic.backward(gradient)
        self.critic_optimisers[player].step(self.lr)
        name = self.setup.joint.players[player]
        self.record(loss=loss, **{f"loss/{name}": loss, f"q/{name}": q})
        return errors

    def _improve_actor(self, player: int, batch: Sample) -> None:
        """One step down the mean of: action_penalty x |raw|^2 - Q. The others act as they did in replay."""
        actor, actions, settings = self.policy.actors[player], batch.action.copy(), self.settings
        raw = actor.forward(batch.obs[:, player])
        actions[:, player] = own = np.tanh(raw)
        slopes = self.critics[player].slopes(self.critic_input(player, batch.obs, actions))
        d_own = -slopes[:, -actions[0].size :].reshape(actions.shape)[:, player]
        # The penalty keeps `raw` from the tails of tanh, where the critic's slope no longer reaches it.
        actor.backward((d_own * (1 - own**2) + 2 * settings.action_penalty * raw) / len(raw))
        self.actor_optimisers[player].step(self.lr * settings.actor_lr_factor)


def _follow(targets: list[Net], nets: list[Net], share: float) -> None:
    for target, net in zip(targets, nets, strict=True):
        target.follow(net, share)
