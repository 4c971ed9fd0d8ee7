"""REINFORCE (Williams, 1992): a policy-gradient step on whole episodes, weighted by their returns."""

from dataclasses import dataclass

import numpy as np

from rlrun.agents.actor_critic import ActorCriticSettings, PolicyGradientAgent
from rlrun.agents.base import Setup
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step
from rlrun.jit import Array
from rlrun.replay.episodes import Episodes
from rlrun.replay.rollout import Experience


@dataclass(frozen=True, kw_only=True)
class ReinforceSettings(ActorCriticSettings):
    baseline: bool


class Reinforce(PolicyGradientAgent):
    Settings = ReinforceSettings

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.episodes = Episodes(setup.num_envs, self.obs_column(scaled=False), self.action_column())

    @property
    def value_weight(self) -> float:
        return self.settings.value_weight if self.settings.baseline else 0.0

    def act(self, obs: Array) -> Array:
        self._unclipped = self.policy.choices(obs).sample(self.noise)
        return self.policy.within_bounds(self._unclipped)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        settings, step = self.settings, self.take_in(obs, step)
        self.episodes.add(obs, self._unclipped, self.scaled_reward(step.reward), step.valid)
        for env in step.ended.nonzero()[0]:
            bootstrap = settings.baseline and step.truncated[env]
            last_value = float(self.policy.values(step.obs[env : env + 1])[0]) if bootstrap else 0.0
            self.episodes.finish(env, settings.gamma, last_value)
        if self.episodes.finished_steps >= settings.update_every:
            self.learn(*self.episodes.drain())

    def learn(self, obs: Array, actions: Array, returns: Array) -> None:
        advantage = returns - self.policy.values(obs) if self.settings.baseline else returns
        batch = Experience(self.policy.scaled(obs), actions, np.zeros_like(returns), advantage, returns)
        if self.settings.baseline:
            self.record_fit(batch)
        self.update(batch)

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.episodes.lengths[:] = 0
