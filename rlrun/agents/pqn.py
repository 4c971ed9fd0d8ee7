"""PQN (Gallici et al., 2024): Q-learning on many environments at once, with no replay and no target network.

Layer norm is what keeps that stable. Q(s, a) is moved toward its lambda-return, worked out once a rollout:

    G = r + gamma x (lambda x G' + (1 - lambda) x max Q(s'))

That is GAE's return, with max Q for the value of a state, so its rollouts are PPO's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from rlrun.agents import step_kernels
from rlrun.agents.action_values import ActionValuePolicy
from rlrun.agents.actor_critic import Steps
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.explore.strategy import epsilon_greedy
from rlrun.agents.on_policy import Rollouts
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.config.types import Fraction, PositiveCount
from rlrun.envs.base import Step
from rlrun.networks.lazy import Tensor
from rlrun.networks.recorded import Outputs
from rlrun.networks.sequences import Inputs
from rlrun.networks.spec import DENSE_LAYERS, Layers


@dataclass(frozen=True, kw_only=True)
class PQNSettings(DeepSettings):
    gae_lambda: Fraction
    batch_size: PositiveCount
    epochs: PositiveCount
    layer_norm: Annotated[bool, DENSE_LAYERS]

    def for_players(self, count: int) -> Self:
        return replace(self, update_every=self.update_every * count)


class PQNPolicy(ActionValuePolicy):
    stored = {"net": "net"}

    def __init__(self, setup: Setup[PQNSettings]) -> None:
        super().__init__(setup)
        if setup.settings.layer_norm and isinstance(setup.network, Layers):
            setup = replace(setup, network=replace(setup.network, norm="layer"))
        self.net = setup.net("q", setup.action_size)
        self.predictions["state_value"] = Outputs(1)

    def q_values(self, obs: Inputs) -> Tensor:
        return self.net(obs)

    def state_value(self, obs: Inputs, mask: Tensor | None) -> Tensor:
        return self.allowed_q_values(obs, mask).amax(1)

    def state_values(self, normalised_obs: Array) -> Array:
        return self.predict("state_value", normalised_obs).flatten()


class PQN(DeepAgent):
    Settings, Policy = PQNSettings, PQNPolicy
    settings: PQNSettings
    policy: PQNPolicy
    masks, curves = True, ("lr", "discount", "epsilon")
    stored = {"rollout": "rollouts", "optimiser": "optimiser", "shuffler": "minibatch_rng"}

    def __init__(self, setup: Setup[PQNSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.rollouts = Rollouts(self, self.settings.batch_size)
        self.optimiser = setup.engine.optimiser([self.policy.net], self.settings)
        self.minibatch_rng = np.random.default_rng(setup.seed_for("minibatches"))

    @property
    def epsilon(self) -> float:
        return self.setup.schedule.epsilon.at(self.clock)

    def act(self, obs: Array) -> Array:
        q = self.policy.predict("allowed_q_values", obs := self.policy.normalised(obs))
        actions = epsilon_greedy(q, self.noise, self.epsilon)
        self.rollouts.buffer.begin_step(obs, actions, np.zeros(len(obs)), q.max(axis=1))
        return actions

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        if self.rollouts.add(self.normalisers.update(obs, step)):  # true once the rollout is full
            self.learn()

    def step_kernels(self) -> StepKernels | None:
        return (
            step_kernels.of_rollouts(self, self.rollouts, self.learn, by_value=True)
            if self.takes_step_kernels
            else None
        )

    def learn(self) -> None:
        self.rollouts.run_epochs(self.settings.epochs, self.minibatch_rng)  # which calls `update`

    def update(self, batch: Steps) -> None:
        loss = self.loss(batch)
        self.minimise(loss, self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Steps) -> Tensor:
        q = self.policy.q_values(batch.obs).gather(1, batch.action[:, None])[:, 0]
        self.record(q=q.mean())
        return (q - batch.returns).square().mean()

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"epsilon": self.epsilon}
