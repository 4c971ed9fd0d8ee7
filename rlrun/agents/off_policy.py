"""Experience replay, for the agents that learn from it: what is stored, when to update, and on what."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from numba.extending import register_jitable
from pydantic import Field

from rlrun.agents.base import Component, Setup
from rlrun.agents.deep import DeepAgent, DeepSettings, gamma_at
from rlrun.agents.schedules import Clock
from rlrun.attributes import to_numpy
from rlrun.compiler.jit import Array
from rlrun.compiler.structs import Struct
from rlrun.config.switches import Needs
from rlrun.config.types import Count, Fraction, Int, PositiveCount, Share
from rlrun.envs.base import Step
from rlrun.envs.multiagent import ABSENT, PLAYS_ON, TRUNCATED, is_present, only_present
from rlrun.errors import RunError
from rlrun.networks.lazy import Obs, Tensor
from rlrun.replay.prioritised import PrioritisedReplay
from rlrun.replay.uniform import Column, Replay, Sample

PRIORITIES = Needs("agent.replay.prioritised=true", lambda own, _: own.prioritised)


@dataclass(frozen=True)
class ReplaySettings:
    capacity: PositiveCount
    prioritised: bool
    alpha: Annotated[Fraction, PRIORITIES]
    beta: Annotated[Fraction, PRIORITIES]


@dataclass(frozen=True, kw_only=True)
class OffPolicySettings(DeepSettings):
    batch_size: Annotated[Int, Field(ge=1, le=2**20)]
    n_step: Annotated[Int, Field(ge=1, le=1000)]
    warmup_steps: Count
    gradient_steps: PositiveCount
    tau: Share
    replay: ReplaySettings
    overlap: bool

    def for_players(self, count: int) -> Self:
        return replace(self, replay=replace(self.replay, capacity=self.replay.capacity * count))


class Transitions(NamedTuple):
    """A batch from replay, normalised and on the run's device."""

    obs: Obs  # with memory this and `next_obs` are Sequences, which the networks take in the same way
    action: Tensor
    reward: Tensor  # the discounted sum of up to n_step rewards
    next_obs: Obs  # where those steps led
    discount: Tensor  # gamma to the number of those steps, or 0 if they ended the task
    weight: Tensor  # each item's importance weight: 1, unless replay is prioritised
    mask: Tensor | None  # the actions that were allowed, if some can be forbidden
    next_mask: Tensor | None


@register_jitable
def annealed(beta: float, clock: Clock) -> float:
    return 1 - (1 - beta) * max(1 - clock.steps / clock.budget, 0.0)


def action_column(setup: Setup[object]) -> Column:
    return Column(setup.action_shape, np.int64 if setup.discrete else np.float32)


class ExperienceReplay(Struct, Component):
    rounds: int  # of updates
    stored = {"buffer": "buffer", "rounds": "rounds"}

    def __init__(self, agent: DeepAgent, settings: OffPolicySettings) -> None:
        setup, replay = agent.setup, settings.replay
        self.settings, self.clock, self.policy, self.normalisers = (
            settings,
            agent.clock,
            agent.policy,
            agent.normalisers,
        )
        columns = Column(setup.layout.shape, setup.layout.dtype), action_column(setup)
        shape = replay.capacity, setup.num_envs, *columns, setup.seed_for("replay"), setup.frame_stack
        rewards = self.normalisers.returns.shape[1:]
        self.buffer = (
            PrioritisedReplay(*shape, rewards, alpha=replay.alpha)
            if replay.prioritised
            else Replay(*shape, rewards)
        )
        self.rounds = settings.warmup_steps // settings.update_every  # those of the warm-up are skipped
        self.errors: Array | None = None  # of the latest sample

    @property
    def gamma(self) -> float:
        return gamma_at(self.clock, self.policy.setup)

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        if step.fates is not None:  # the losses tell the players who have left by their blank rows
            stays = (step.fates == PLAYS_ON) | ((step.fates == TRUNCATED) & step.truncated[:, None])
            obs, step = (
                only_present(obs, step.fates != ABSENT),
                step._replace(obs=only_present(step.obs, stays)),
            )
        self.buffer.add(obs, actions, step)

    def samples_due(self) -> Iterator[Sample]:
        """After the warm-up, `gradient_steps` samples for each `update_every` steps. Each is an update."""
        settings, clock = self.settings, self.clock
        while self.rounds < clock.steps // settings.update_every:
            self.rounds += 1
            for _ in range(settings.gradient_steps):
                yield (sample := self.sample())
                if isinstance(self.buffer, PrioritisedReplay):
                    self.buffer.prioritise(sample.slots, self._errors_of(sample))
                clock.updates += 1

    def sample(self) -> Sample:
        settings, clock, buffer = self.settings, self.clock, self.buffer
        buffer.beta = annealed(settings.replay.beta, clock)
        sample = buffer.sample(settings.batch_size, settings.n_step, self.gamma)
        if not (settings.normalise_obs or settings.normalise_reward):
            return sample
        # The buffer holds raw values, so that old steps are scaled as new ones are.
        obs, next_obs = self.policy.normalised(sample.obs), self.policy.normalised(sample.next_obs)
        # A mask says who has left. But a blank row that is standardised would depend on the units.
        if (layout := self.policy.setup.layout).players and (
            settings.normaliser == "invariant" or not layout.mask
        ):
            obs, next_obs = (
                only_present(obs, is_present(sample.obs)),
                only_present(next_obs, is_present(sample.next_obs)),
            )
        return sample._replace(obs=obs, next_obs=next_obs, reward=self.normalisers.scaled(sample.reward))

    def tensors(self, sample: Sample) -> Transitions:
        policy = self.policy
        (obs, mask), (next_obs, next_mask) = policy.tensors(sample.obs), policy.tensors(sample.next_obs)
        action, reward, discount, weight = map(
            policy.tensor, (sample.action, sample.reward, sample.discount, sample.weight)
        )
        return Transitions(obs, action, reward, next_obs, discount, weight, mask, next_mask)

    def prioritise(self, errors: Tensor | Array) -> None:
        """Takes each item's error in the batch at hand, whose size is its new priority."""
        if self.settings.replay.prioritised:  # otherwise a GPU would be waited for in vain
            self.errors = to_numpy(errors)

    def _errors_of(self, sample: Sample) -> Array:
        errors, self.errors = self.errors, None
        if errors is None or errors.shape != sample.weight.shape:  # the kernels check no bounds
            raise RunError(
                "the loss gave prioritised replay no error for each item of its batch. "
                "Call self.replay.prioritise(errors) in it, or set agent.replay.prioritised=false"
            )
        return np.array(errors, np.float32)

    def abandon_episodes(self) -> None:
        self.buffer.cut()

    def replay_bytes(self) -> int:
        return self.buffer.size_in_bytes()
