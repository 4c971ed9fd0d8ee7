"""PQN (Gallici et al., 2024): Q-learning on many environments at once, with no replay and no target network.

Layer norm is what keeps that stable. Q(s, a) is moved toward its lambda-return, worked out once a rollout:

    G = r + gamma x (lambda x G' + (1 - lambda) x max Q(s'))

That is GAE's return, with max Q for the value of a state, so its rollouts are PPO's.

With a plain MLP, compiled/pqn.py runs in place of `update` and `loss`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, DeepPolicy, DeepSettings
from rlrun.agents.explore.strategy import act_on, epsilon_greedy
from rlrun.agents.on_policy import Rollouts
from rlrun.agents.schedules import Clock
from rlrun.attributes import to_numpy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.config.types import Fraction, PositiveCount
from rlrun.envs.base import Step
from rlrun.networks.distributions import masked
from rlrun.networks.lazy import Obs, Tensor
from rlrun.networks.spec import DENSE_LAYERS, Layers
from rlrun.replay.rollout import Experience


@dataclass(frozen=True, kw_only=True)
class PQNSettings(DeepSettings):
    gae_lambda: Fraction
    batch_size: PositiveCount
    epochs: PositiveCount
    layer_norm: Annotated[bool, DENSE_LAYERS]

    def for_players(self, count: int) -> Self:
        return replace(self, update_every=self.update_every * count)


class PQNPolicy(DeepPolicy):
    stored = {"net": "net"}

    def __init__(self, setup: Setup[PQNSettings]) -> None:
        super().__init__(setup)
        if setup.settings.layer_norm and isinstance(setup.network, Layers):
            setup = replace(setup, network=replace(setup.network, norm="layer"))
        self.net = setup.net("q", setup.action_size)

    def mode(self, obs: Obs, mask: Tensor | None) -> Tensor:
        return masked(self.net(obs), mask).argmax(1)

    def allowed_values(self, normalised_obs: Array) -> Array:
        """Q, with minus infinity for masked actions."""
        with self.acting(normalised_obs) as (inputs, _):
            return self.setup.allowed(to_numpy(self.net(inputs)), normalised_obs)

    def state_values(self, normalised_obs: Array) -> Array:
        return self.allowed_values(normalised_obs).max(axis=1)

    def action_values(self, obs: Array) -> Array:
        return self.allowed_values(self.normalised(obs))

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return act_on(self.action_values(obs), self.setup, noise, deterministic)


class PQN(DeepAgent):
    Settings, Policy = PQNSettings, PQNPolicy
    settings: PQNSettings
    policy: PQNPolicy
    masks, curves = True, ("lr", "discount", "epsilon")
    stored = {"rollout": "rollouts", "optimiser": "optimiser", "shuffler": "minibatch_rng"}

    def __init__(self, setup: Setup[PQNSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.rollouts = Rollouts(self, self.policy, self.settings)
        self.optimiser = setup.engine.optimiser([self.policy.net], self.settings)
        self.minibatch_rng = np.random.default_rng(setup.seed_for("minibatches"))

    @property
    def epsilon(self) -> float:
        return self.setup.schedule.epsilon.at(self.clock)

    def act(self, obs: Array) -> Array:
        q = self.policy.allowed_values(obs := self.policy.normalised(obs))
        actions = epsilon_greedy(q, self.noise, self.epsilon)
        self.rollouts.buffer.begin_step(obs, actions, np.zeros(len(obs)), q.max(axis=1))
        return actions

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        rollout = self.rollouts.add(self.normalisers.update(obs, step))  # with its returns, once it is full
        if rollout is None:
            return
        for _ in range(self.settings.epochs):
            for batch in rollout.minibatches(self.settings.batch_size, self.minibatch_rng):
                self.update(batch)
                self.clock.updates += 1

    def update(self, batch: Experience) -> None:
        action, returns = self.policy.tensor(batch.action), self.policy.tensor(batch.returns)
        self.minimise(loss := self.loss(self.policy.tensors(batch.obs)[0], action, returns), self.optimiser)
        self.record(loss=loss)

    def loss(self, obs: Obs, action: Tensor, returns: Tensor) -> Tensor:
        q = self.policy.net(obs).gather(1, action[:, None])[:, 0]
        self.record(q=q.mean())
        return (q - returns).square().mean()

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"epsilon": self.epsilon}
