"""A2C, the synchronous form of A3C (Mnih et al., 2016): one policy-gradient step on each short rollout.

Its advantages and returns are GAE's, as in ppo.py.
"""

from __future__ import annotations

from rlrun.agents import step_kernels
from rlrun.agents.actor_critic import ActorCritic, Steps, entropy_weight, standardised
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.on_policy import RolloutSettings, rollouts_for
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.networks.lazy import Tensor


class A2C(DeepAgent):
    Settings, Policy = RolloutSettings, ActorCritic
    settings: RolloutSettings
    policy: ActorCritic
    actions = ("discrete", "bounded", "unbounded")
    masks = takes_parts = supports_memory = has_critic = True
    curves = ("lr", "discount", "entropy", "anchor")
    stored = {"rollout": "rollouts", "optimiser": "optimiser"}

    def __init__(self, setup: Setup[RolloutSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.rollouts = rollouts_for(self)
        self.optimiser = setup.engine.optimiser(self.policy.nets(), self.settings)

    def act(self, obs: Array) -> Array:
        return self.rollouts.act(obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        if self.rollouts.add(self.normalisers.update(obs, step)):
            self.learn()

    def step_kernels(self) -> StepKernels | None:
        return step_kernels.of_rollouts(self, self.rollouts, self.learn) if self.takes_step_kernels else None

    def learn(self) -> None:
        self.rollouts.update_on(self.rollouts.items())

    def update(self, batch: Steps) -> None:
        loss = self.loss(batch)
        self.minimise(self.anchored(loss, batch), self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Steps) -> Tensor:
        s = self.settings
        distribution, values = self.policy.evaluate(batch.obs, batch.mask)
        advantage = standardised(batch.advantage) if s.normalise_advantage else batch.advantage

        policy_loss = -(advantage * distribution.log_prob(batch.action)).mean()
        value_loss = (values - batch.returns).square().mean()
        entropy = distribution.entropy().mean()

        self.record(policy_loss=policy_loss, value_loss=value_loss, entropy=entropy)
        loss = policy_loss + s.value_weight * value_loss - entropy_weight(self) * entropy
        return loss + self.policy.bound_losses(distribution).mean()
