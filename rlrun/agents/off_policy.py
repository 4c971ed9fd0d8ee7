"""What agents that learn from replay share: storing steps, and when to update."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import Field

from rlrun.agents.base import Setup
from rlrun.agents.learner import Learner, LearnerSettings
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step
from rlrun.jit import Array
from rlrun.replay.prioritised import PrioritisedReplay
from rlrun.replay.uniform import Replay, Sample
from rlrun.settings import Count, Fraction, Int, PositiveCount, Share


@dataclass(frozen=True)
class ReplaySettings:
    capacity: PositiveCount
    prioritised: bool = False
    alpha: Fraction = 0.6
    beta: Fraction = 0.4


@dataclass(frozen=True, kw_only=True)
class OffPolicySettings(LearnerSettings):
    batch_size: Annotated[Int, Field(ge=1, le=2**20)]
    n_step: Annotated[Int, Field(ge=1, le=1000)]
    warmup_steps: Count
    gradient_steps: PositiveCount
    tau: Share
    replay: ReplaySettings

    def for_players(self, count: int) -> Self:
        return replace(self, replay=replace(self.replay, capacity=self.replay.capacity * count))


class OffPolicyAgent(Learner):
    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        replay = self.settings.replay
        layout = replay.capacity, setup.num_envs, self.obs_column(scaled=False), self.action_column()
        seed, stack = setup.seed_for("replay"), setup.frame_stack
        self.replay = (
            PrioritisedReplay(*layout, seed, stack, self.reward_shape, alpha=replay.alpha)
            if replay.prioritised
            else Replay(*layout, seed, stack, self.reward_shape)
        )
        # The rounds of the warm-up are skipped.
        self.rounds = self.settings.warmup_steps // self.settings.update_every

    def update(self, batch: Sample) -> Array:
        """One gradient step. Returns each item's error, which is its new priority."""
        raise NotImplementedError

    def remember(self, obs: Array, actions: Array, step: Step) -> None:
        self.replay.add(obs, actions, step)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        settings, clock, replay = self.settings, self.clock, self.replay
        self.remember(obs, actions, self.take_in(obs, step))
        while self.rounds < clock.steps // settings.update_every:
            self.rounds += 1
            for _ in range(settings.gradient_steps):
                if isinstance(replay, PrioritisedReplay):
                    replay.beta = 1 - (1 - settings.replay.beta) * max(1 - clock.steps / clock.budget, 0)
                    batch = self._sample()
                    replay.prioritise(batch.slots, self.update(batch))
                else:
                    self.update(self._sample())
                clock.updates += 1

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.replay.cut()

    def replay_bytes(self) -> int:
        return self.replay.size_in_bytes()

    def _sample(self) -> Sample:
        settings = self.settings
        batch = self.replay.sample(settings.batch_size, settings.n_step, settings.gamma)
        if not (settings.normalise_obs or settings.normalise_reward):
            return batch
        # Replay holds raw values, so that old steps are scaled as new ones are.
        obs, next_obs = self.policy.scaled(batch.obs), self.policy.scaled(batch.next_obs)
        return batch._replace(obs=obs, next_obs=next_obs, reward=self.scaled_reward(batch.reward))
