"""PPO (Schulman et al., 2017): passes over each rollout, clipped to stay near the policy that played it.

Advantages are GAE's (Schulman et al., 2016), worked out once for each rollout, from the values V that the
critic gave while it was played:

    delta = r + gamma x V(s') - V(s)        A = delta + gamma x gae_lambda x (the next step's A)

V(s') is 0 where the task ended, but not at a time limit. The sum stops at either, and at the rollout's end.
The critic learns the returns A + V(s).

With memory, a minibatch is made of sequences, each run again from the memory that it was played with.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlrun.agents import step_kernels
from rlrun.agents.actor_critic import ActorCritic, Steps, entropy_weight, standardised
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.on_policy import RolloutSettings, rollouts_for
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.config.types import PositiveCount
from rlrun.envs.base import Step
from rlrun.networks.lazy import Tensor, torch


@dataclass(frozen=True, kw_only=True)
class PPOSettings(RolloutSettings):
    """PPO's settings. conf/agent/ppo.yaml explains them, and inherited ones such as lr and gae_lambda."""

    batch_size: PositiveCount
    epochs: PositiveCount


class PPO(DeepAgent):
    Settings, Policy = PPOSettings, ActorCritic
    settings: PPOSettings
    policy: ActorCritic
    actions = ("discrete", "bounded", "unbounded")
    masks = takes_parts = supports_memory = has_critic = True
    curves = ("lr", "discount", "entropy", "clip", "anchor")
    # What is saved for resuming: each stored name, and the attribute that holds it.
    stored = {"rollout": "rollouts", "optimiser": "optimiser", "shuffler": "minibatch_rng"}

    def __init__(self, setup: Setup[PPOSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.rollouts = rollouts_for(self, self.settings.batch_size)
        # One optimiser serves the actor and the critic, which are two networks unless `shared_network` is on.
        self.optimiser = setup.engine.optimiser(self.policy.nets(), self.settings)
        self.minibatch_rng = np.random.default_rng(setup.seed_for("minibatches"))

    @property
    def clip(self) -> float:
        return self.setup.schedule.clip.at(self.clock)

    def act(self, obs: Array) -> Array:
        return self.rollouts.act(obs)  # draws actions, and notes their log-probabilities and the values

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        step = self.normalisers.update(obs, step)  # updates any running statistics, and clips rewards
        if self.rollouts.add(step):  # true once it has `update_every` steps and their advantages
            self.learn()

    def step_kernels(self) -> StepKernels | None:
        return step_kernels.of_rollouts(self, self.rollouts, self.learn) if self.takes_step_kernels else None

    def learn(self) -> None:
        self.rollouts.run_epochs(self.settings.epochs, self.minibatch_rng)  # which calls `update`

    def update(self, batch: Steps) -> None:
        loss = self.loss(batch)
        self.minimise(self.anchored(loss, batch), self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Steps) -> Tensor:
        s, clip = self.settings, self.clip
        distribution, values = self.policy.evaluate(batch.obs, batch.mask)
        advantage = standardised(batch.advantage) if s.normalise_advantage else batch.advantage

        log_ratio = distribution.log_prob(batch.action) - batch.log_prob
        ratio = log_ratio.exp()
        policy_loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
        value_loss = (values - batch.returns).square().mean()
        entropy = distribution.entropy().mean()

        with torch.no_grad():
            self.record(
                kl=(ratio - 1 - log_ratio).mean(), clip_fraction=((ratio - 1).abs() > clip).float().mean()
            )
        self.record(policy_loss=policy_loss, value_loss=value_loss, entropy=entropy)
        loss = policy_loss + s.value_weight * value_loss - entropy_weight(self) * entropy
        return loss + self.policy.bound_losses(distribution).mean()

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"clip": self.clip}
