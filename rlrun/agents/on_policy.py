"""Rollouts, for the agents that learn from each `update_every` steps and then forget them."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

import numpy as np

from rlrun.agents.actor_critic import ActorCritic, ActorCriticSettings
from rlrun.agents.base import Component
from rlrun.agents.deep import DeepAgent, gamma_at
from rlrun.agents.off_policy import action_column
from rlrun.compiler.jit import Array
from rlrun.config.types import Fraction, PositiveCount
from rlrun.envs.base import Step
from rlrun.networks.spec import MEMORY
from rlrun.replay.rollout import Experience, Rollout, explained_variance
from rlrun.replay.uniform import Column


@dataclass(frozen=True, kw_only=True)
class RolloutSettings(ActorCriticSettings):
    gae_lambda: Fraction
    sequence_length: Annotated[PositiveCount, MEMORY]


class Valuer(Protocol):
    def normalised(self, obs: Array) -> Array: ...
    def state_values(self, normalised_obs: Array, /) -> Array: ...


class Rollouts(Component):
    """Observations are kept as they were normalised when acted on, so that a ratio starts at 1."""

    stored = {"buffer": "buffer"}

    def __init__(self, agent: DeepAgent, policy: Valuer, settings: Any) -> None:
        """Of its `settings` it reads `update_every` and `gae_lambda`."""
        self.agent, self.policy, self.settings, setup = agent, policy, settings, agent.setup
        obs = policy.normalised(np.zeros((1, *setup.layout.shape), setup.layout.dtype))
        length = math.ceil(settings.update_every / (setup.num_envs * setup.seats))
        self.buffer = Rollout(length, setup.num_envs, Column(obs.shape[1:], obs.dtype), action_column(setup))

    def add(self, step: Step) -> Experience | None:
        """Ends the step that `buffer` has begun. Returns the rollout's steps once it is full."""
        buffer = self.buffer
        buffer.end_step(self.agent.normalisers.to_keep(step.reward), step)
        cut_short = (~step.terminated if buffer.full else step.truncated).nonzero()[0]
        if len(cut_short):
            buffer.bootstrap(cut_short, self.last_values(step, cut_short))
        if not buffer.full:
            return None
        buffer.rewards /= self.agent.normalisers.kept_unit
        experience = buffer.drain(gamma_at(self.agent.clock, self.agent.setup), self.settings.gae_lambda)
        if not len(experience.obs):  # every environment was only resetting
            return None
        self.agent.record(explained_variance=explained_variance(experience.advantage, experience.returns))
        return experience

    def last_values(self, step: Step, envs: Array) -> Array:
        return self.policy.state_values(self.policy.normalised(step.obs[envs]))

    def abandon_episodes(self) -> None:
        self.buffer.used = 0


class ActorRollouts(Rollouts):
    policy: ActorCritic

    def act(self, obs: Array) -> Array:
        obs = self.policy.normalised(obs)
        actions, log_probs, values = self.policy.draw_and_evaluate(obs, self.agent.noise)
        self.buffer.begin_step(obs, actions, log_probs, values)
        return self.policy.within_bounds(actions)


class SequenceRollouts(ActorRollouts):
    """For a network with memory, which goes on from one rollout into the next."""

    stored = {"memory": "memory", "memories": "memories"}

    def __init__(self, agent: DeepAgent, policy: ActorCritic, settings: RolloutSettings) -> None:
        super().__init__(agent, policy, settings)
        self.memory = policy.start_memory(networks=1 if policy.critic is None else 2)
        # The memory before each step.
        self.memories = np.zeros((len(self.buffer.obs), *self.memory.rows.shape), np.float32)

    def add(self, step: Step) -> Experience | None:
        self.memories[self.buffer.used] = self.memory.rows
        drained = super().add(step)
        self.memory.advance(step)
        return drained and self.buffer.as_sequences(drained, self.memories, self.settings.sequence_length)

    def last_values(self, step: Step, envs: Array) -> Array:
        """The true last observation is seen with the memory of its own episode, before that is cleared."""
        policy = self.policy.with_memory(self.memory.next_rows[envs])
        return policy.state_values(policy.normalised(step.obs[envs]))

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.memory.abandon_episodes()


def rollouts_for(agent: DeepAgent, policy: ActorCritic, settings: RolloutSettings) -> ActorRollouts:
    return (SequenceRollouts if agent.setup.memory else ActorRollouts)(agent, policy, settings)
