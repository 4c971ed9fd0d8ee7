"""Rollouts for on-policy agents, which learn from each `update_every` steps and then discard them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from rlrun.agents.actor_critic import ActorCriticSettings, Steps, steps_of
from rlrun.agents.base import Component
from rlrun.agents.built_in import is_built_in
from rlrun.agents.deep import DeepAgent
from rlrun.agents.off_policy import action_column
from rlrun.agents.schedules import Clock, Curve, value_of
from rlrun.compiler.jit import Array
from rlrun.compiler.program import Program
from rlrun.compiler.structs import Doubles, Flags, Indices, Struct, Vector, method
from rlrun.config.types import Fraction, PositiveCount
from rlrun.envs.base import Step
from rlrun.networks.lazy import Obs, Tensor
from rlrun.networks.normaliser import RewardScale
from rlrun.networks.recorded import RecordedByShape
from rlrun.networks.sequences import Sequences, filled_up, laid_out, room_for
from rlrun.networks.spec import MEMORY
from rlrun.replay.rollout import Rollout, explained_variance, minibatches
from rlrun.replay.uniform import Column


@dataclass(frozen=True, kw_only=True)
class RolloutSettings(ActorCriticSettings):
    gae_lambda: Fraction
    sequence_length: Annotated[PositiveCount, MEMORY]


class Rollouts(Struct, Component):
    """Collects a rollout, computes its advantages, and passes batches of it to the agent's `update`.

    Observations are stored as they were normalised when the policy acted, so that PPO's ratio starts at 1.

    The policy must have the prediction `state_value`, and the agent an `update` that takes `Steps`.
    """

    buffer: Rollout
    rewards: RewardScale
    clock: Clock
    gamma: float
    discount: Curve
    gae_lambda: float
    rows: Indices  # the first `count` entries index the valid steps of the latest full rollout
    count: int
    explained: Doubles  # the sum and the count of the metric explained_variance

    stored = {"buffer": "buffer"}

    def __init__(self, agent: Any, batch_size: int | None = None) -> None:
        setup, s = agent.setup, agent.settings
        self.agent, self.policy, self.clock = agent, agent.policy, agent.clock
        self.rewards = agent.policy.rewards
        self.gamma, self.discount, self.gae_lambda = s.gamma, setup.schedule.discount, s.gae_lambda
        length, layout = math.ceil(s.update_every / (setup.num_envs * setup.seats)), self.policy.layout
        self.buffer = Rollout(
            length, setup.num_envs, Column(layout.shape, layout.dtype), action_column(setup)
        )
        self.rows = np.arange(self.buffer.valid.size)
        self.explained = agent.shared_total("explained_variance")
        self.batch_size = min(batch_size or len(self.rows), len(self.rows))
        self.usual_rows = math.ceil(len(self.rows) / math.ceil(len(self.rows) / self.batch_size))
        self.recorded = self._recorded() if setup.engine.is_compiled else None

    def _recorded(self) -> Any:
        def update(obs: Obs, mask: Tensor | None, *others: Tensor) -> None:
            self.agent.update(Steps._make((obs, *others, mask)))

        return self.agent.recorded(update, self.buffer.experience.rows(self.rows[: self.batch_size]), 1)

    def programs(self) -> list[tuple[Program, int]]:
        return [(self.recorded.program, self.usual_rows)] if self.recorded else []

    def add(self, step: Step) -> bool:
        """Ends the step that `buffer` has begun. Returns whether there is now a rollout to learn from."""
        envs = self.end_step(step.reward, step.terminated, step.truncated, step.valid)
        return self.bootstrap(envs, self.last_values(step, envs) if len(envs) else np.zeros(0, np.float32))

    @method
    def end_step(self, reward: Doubles, terminated: Flags, truncated: Flags, valid: Flags) -> Indices:
        return self.buffer.end_step(self.rewards.to_keep(reward), terminated, truncated, valid)

    def last_values(self, step: Step, envs: Array) -> Array:
        return self.policy.state_values(self.policy.normalised(step.obs[envs]))

    @method
    def bootstrap(self, envs: Indices, values: Vector) -> bool:
        buffer = self.buffer
        for i in range(len(envs)):
            buffer.last_values[buffer.used - 1, envs[i]] = values[i]
        if buffer.used < len(buffer.valid):
            return False
        gamma = self.gamma * value_of(self.discount, self.clock)
        rows = buffer.drain(gamma, self.gae_lambda, self.rewards.kept_unit())
        self.count = len(rows)
        errors, returns = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
        for i, row in enumerate(rows):
            self.rows[i], errors[i], returns[i] = row, buffer.advantage.flat[row], buffer.returns.flat[row]
        if self.count:  # or else every environment was only resetting
            self.explained[0] += explained_variance(errors, returns)
            self.explained[1] += 1
        return self.count > 0

    def items(self) -> Array:
        """The rollout's valid steps as one batch, by their rows in the buffer."""
        return self.rows[: self.count]

    def minibatches(self, rng: np.random.Generator) -> Iterator[Array]:
        return minibatches(self.items(), math.ceil(self.count / self.batch_size), rng)

    def run_epochs(self, epochs: int, rng: np.random.Generator) -> None:
        """Runs an update on each minibatch, `epochs` times over.

        No user's code runs between replays, so the tape is checked only once.
        """
        is_checked, is_watched = False, self.recorded is not None and self.recorded.program.watched
        for _ in range(epochs):
            for minibatch in self.minibatches(rng):
                self.update_on(minibatch, is_checked)
                is_checked = is_checked or (is_watched and is_built_in(self))

    def update_on(self, items: Array, is_checked: bool = False) -> None:
        """Calls the agent's `update` with these items as a batch, and counts the update."""
        if self.recorded:
            for column, target in zip(self.buffer.experience, self.recorded.columns, strict=True):
                column.take(items, 0, target[: len(items)], "clip")
            self.recorded.run(len(items), is_checked)
        else:
            self.agent.update(steps_of(self.policy, self.buffer.experience.rows(items)))
        self.clock.updates += 1

    def abandon_episodes(self) -> None:
        self.buffer.used = 0


class ActorRollouts(Rollouts):
    def act(self, obs: Array) -> Array:
        obs = self.policy.normalised(obs)
        outputs = self.policy.predict("drawn_and_valued", obs, self.agent.noise)
        actions = self.policy.as_actions(outputs[:, :-2])
        self.buffer.begin_step(obs, actions, outputs[:, -2], outputs[:, -1])
        return self.policy.within_bounds(actions)


class SequenceRollouts(ActorRollouts):
    """Rollouts for a recurrent network, whose hidden state carries on from one rollout into the next.

    Batches are cut from the sequences, laid end to end. Each has the same number of steps, so that few tapes
    serve them all; where there are too few steps for that, the first sequences are taken again.
    """

    stored = {"memory": "memory", "memories": "memories"}

    def __init__(self, agent: Any, batch_size: int | None = None) -> None:
        self.memory = agent.policy.start_memory(networks=1 if agent.policy.critic is None else 2)
        super().__init__(agent, batch_size)
        # The memory before each step.
        self.memories = np.zeros((len(self.buffer.obs), *self.memory.rows.shape), np.float32)
        self.begins = np.zeros(len(self.rows), np.bool_)  # whether each row begins a sequence

    @property
    def longest(self) -> int:
        return min(self.agent.settings.sequence_length, len(self.buffer.obs), self.usual_rows)

    def _recorded(self) -> Any:
        # A first batch in which no episode ends.
        lengths = np.diff(np.arange(0, self.usual_rows, self.longest), append=self.usual_rows)
        example = self._arrays(self.rows[: self.usual_rows], lengths, self.memory.rows)
        return self.agent.recorded(self._update, example, 1, RecordedByShape)

    def programs(self) -> list[tuple[Program, int]]:
        return [(self.recorded.program, 1)] if self.recorded else []

    def add(self, step: Step) -> bool:
        self.memories[self.buffer.used] = self.memory.rows
        if is_full := super().add(step):
            self.sequences, self.begins[:] = self.buffer.sequences(self.longest), False
            self.begins[[rows[0] for rows in self.sequences]] = True
        self.memory.advance(step)
        return is_full

    def items(self) -> Array:
        return filled_up(np.concatenate(self.sequences), self.usual_rows)

    def minibatches(self, rng: np.random.Generator) -> Iterator[Array]:
        shuffled = np.concatenate([self.sequences[i] for i in rng.permutation(len(self.sequences))])
        count = math.ceil(self.count / self.usual_rows)
        return iter(filled_up(shuffled, count * self.usual_rows).reshape(count, -1))

    def update_on(self, items: Array, is_checked: bool = False) -> None:
        firsts = np.union1d(0, np.flatnonzero(self.begins[items]))
        memory = self.memories.reshape(len(self.rows), -1)[items[firsts]]
        obs, *others = self._arrays(items, np.diff(firsts, append=len(items)), memory)
        if self.recorded:
            self.recorded(obs, *others)
        else:
            self._update(*self.policy.tensors(obs), *map(self.policy.tensor, others))
        self.clock.updates += 1

    def _arrays(self, items: Array, lengths: Array, memory: Array) -> list[Array]:
        grid, places = laid_out(
            lengths, room_for(lengths, self.longest, self.policy.setup.engine.is_compiled)
        )
        obs, *others = self.buffer.experience.rows(items)
        return [obs, grid, filled_up(memory, grid.shape[1]), places, *others]

    def _update(self, obs: Obs, mask: Tensor | None, grid: Tensor, memory: Tensor, *others: Tensor) -> None:
        self.agent.update(Steps._make((Sequences(obs, grid, memory, others[0]), *others[1:], mask)))

    def last_values(self, step: Step, envs: Array) -> Array:
        """The values of the true last observations, computed before their hidden states are reset."""
        policy = self.policy.with_memory(self.memory.next_rows[envs])
        return policy.state_values(policy.normalised(step.obs[envs]))

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.memory.abandon_episodes()


def rollouts_for(agent: DeepAgent, batch_size: int | None = None) -> ActorRollouts:
    return (SequenceRollouts if agent.setup.memory else ActorRollouts)(agent, batch_size)
