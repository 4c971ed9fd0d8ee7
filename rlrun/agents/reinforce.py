"""REINFORCE (Williams, 1992): a policy-gradient step on whole episodes, weighted by their returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import model_validator

from rlrun.agents.actor_critic import ActorCritic, ActorCriticSettings, Steps, entropy_weight, standardised
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, gamma_at
from rlrun.agents.off_policy import action_column
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.config.switches import Needs
from rlrun.config.types import NonNegative
from rlrun.envs.base import Step
from rlrun.networks.lazy import Tensor
from rlrun.replay.episodes import Episodes
from rlrun.replay.rollout import Experience, explained_variance
from rlrun.replay.uniform import Column


@dataclass(frozen=True, kw_only=True)
class ReinforceSettings(ActorCriticSettings):
    baseline: bool
    value_weight: Annotated[NonNegative, Needs("agent.baseline=true", lambda own, _: own.baseline)]

    @model_validator(mode="before")
    @classmethod
    def _normalises_with_a_baseline(cls, values: Any) -> Any:
        """The mean that standardising subtracts is a baseline too."""
        if isinstance(values, dict) and values.get("normalise_advantage", False) is None:
            return values | {"normalise_advantage": values.get("baseline")}
        return values


class Reinforce(DeepAgent):
    Settings, Policy = ReinforceSettings, ActorCritic
    settings: ReinforceSettings
    policy: ActorCritic
    actions = ("discrete", "bounded", "unbounded")
    masks = takes_parts = needs_whole_episodes = True
    curves = ("lr", "discount", "entropy")
    stored, scratch = {"episodes": "episodes", "optimiser": "optimiser"}, ("drawn",)

    def __init__(self, setup: Setup[ReinforceSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.episodes = Episodes(
            setup.num_envs, Column(setup.layout.shape, setup.layout.dtype), action_column(setup)
        )
        self.optimiser = setup.engine.optimiser(self.policy.nets(), self.settings)

    @property
    def value_weight(self) -> float:
        return self.settings.value_weight if self.settings.baseline else 0.0

    def act(self, obs: Array) -> Array:
        self.drawn = self.policy.draw(self.policy.normalised(obs), self.noise)
        return self.policy.within_bounds(self.drawn)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        s, policy, step = self.settings, self.policy, self.normalisers.update(obs, step)
        self.episodes.add(obs, self.drawn, self.normalisers.to_keep(step.reward), step.valid)
        unit = self.normalisers.kept_unit
        for env in step.ended.nonzero()[0].tolist():
            bootstrap = s.baseline and step.truncated[env]
            last_value = (
                policy.state_values(policy.normalised(step.obs[env : env + 1])).item() if bootstrap else 0.0
            )
            self.episodes.finish(env, gamma_at(self.clock, self.setup), unit * last_value)
        if self.episodes.finished_steps * self.setup.seats < s.update_every:
            return
        obs, actions, returns = self.episodes.drain()
        obs = policy.normalised(obs)
        advantage = returns = returns / unit
        if s.baseline:
            advantage = returns - policy.state_values(obs)
            self.record(explained_variance=explained_variance(advantage, returns))
        self.update(Experience(obs, actions, np.zeros_like(returns), advantage, returns))
        self.clock.updates += 1

    def update(self, batch: Experience) -> None:
        loss = self.loss(self.policy.steps(batch))
        self.minimise(loss, self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Steps) -> Tensor:
        distribution, values = self.policy.evaluate(batch.obs, batch.mask)
        advantage = standardised(batch.advantage) if self.settings.normalise_advantage else batch.advantage
        policy_loss = -(advantage * distribution.log_prob(batch.action)).mean()
        baseline_loss, entropy = (values - batch.returns).square().mean(), distribution.entropy().mean()
        self.record(policy_loss=policy_loss, value_loss=baseline_loss, entropy=entropy)
        loss = policy_loss + self.value_weight * baseline_loss - entropy_weight(self) * entropy
        return loss + self.policy.bound_loss(distribution)

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.episodes.lengths[:] = 0
