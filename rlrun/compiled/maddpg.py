"""The compiled form of agents/maddpg.py."""

import numpy as np

from rlrun.agents.maddpg import MADDPG, Actors
from rlrun.compiled.mlp import MLP, input_gradient
from rlrun.compiled.td import td_loss
from rlrun.compiler.jit import Array
from rlrun.envs.multiagent import is_present
from rlrun.replay.uniform import Sample


def _joint_actions(actors: list[MLP], obs: Array) -> Array:
    return np.tanh(np.stack([actor.predict(obs[:, i]) for i, actor in enumerate(actors)], axis=1))


class CompiledActors(Actors):
    actors: list[MLP]  # type: ignore[assignment]

    def best(self, obs: Array) -> Array:
        return _joint_actions(self.actors, self.normalised(obs))


class CompiledMADDPG(MADDPG):
    Policy = CompiledActors
    policy: CompiledActors
    critics: list[MLP]  # type: ignore[assignment]
    target_critics: list[MLP]  # type: ignore[assignment]
    target_actors: list[MLP]  # type: ignore[assignment]

    def update(self, sample: Sample) -> None:
        next_actions, errors = _joint_actions(self.target_actors, sample.next_obs), []
        for player in range(len(self.critics)):
            errors.append(self._update_critic(player, sample, next_actions))
            self._update_actor(player, sample)
        self.replay.prioritise(np.abs(errors).mean(axis=0))

    def _input(self, player: int, obs: Array, actions: Array) -> Array:
        seen = obs[:, player] if self.settings.critic_sees == "own" else self.setup.team.state(obs)
        return np.concatenate([seen, (actions * is_present(obs)[..., None]).reshape(len(obs), -1)], axis=1)

    def _update_critic(self, player: int, sample: Sample, next_actions: Array) -> Array:
        critic, huber = self.critics[player], self.settings.loss == "huber"
        next_q = self.target_critics[player].predict(self._input(player, sample.next_obs, next_actions))
        present, stays = is_present(sample.obs[:, player]), is_present(sample.next_obs[:, player])
        target = sample.reward[:, player] + sample.discount * stays * next_q[:, 0]
        values = critic.forward(self._input(player, sample.obs, sample.action))
        gradient, errors, loss, q = td_loss(
            values, np.zeros(len(values), np.int64), target, sample.weight * present, huber
        )
        critic.backward(gradient)
        self.critic_optimisers[player].step(self.lr)
        name = self.setup.team.players[player]
        self.record(loss=loss, **{f"loss/{name}": loss, f"q/{name}": q})
        return errors * present

    def _update_actor(self, player: int, sample: Sample) -> None:
        actor, actions = self.policy.actors[player], sample.action.copy()
        unsquashed = actor.forward(sample.obs[:, player])
        actions[:, player] = own = np.tanh(unsquashed)
        critic, inputs = self.critics[player], self._input(player, sample.obs, actions)
        d_q = -np.ones_like(critic.forward(inputs))
        d_actions = input_gradient(critic, critic.rows(inputs), d_q, actions[0].size)
        d_own = d_actions.reshape(actions.shape)[:, player]
        d_unsquashed = d_own * (1 - own**2) + 2 * self.settings.action_penalty * unsquashed
        actor.backward(d_unsquashed * is_present(sample.obs[:, player])[:, None] / len(own))
        self.actor_optimisers[player].step(self.actor_lr)
