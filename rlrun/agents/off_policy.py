"""Experience replay for off-policy agents: stores steps, schedules updates and samples their batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from rlrun.agents.base import Component, Setup
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.hindsight import Hindsight
from rlrun.agents.normalisers import Normalisers
from rlrun.agents.recorded_rows import RecordedRows, for_bootstrapping
from rlrun.agents.schedules import Clock, Curve, value_of
from rlrun.compiler.jit import Array
from rlrun.compiler.live import unwatched
from rlrun.compiler.program import Program, PythonCall
from rlrun.compiler.structs import Doubles, Matrix, Struct, Vector, method
from rlrun.config.switches import Needs
from rlrun.config.types import Count, Fraction, Int, PositiveCount, Share
from rlrun.data.dataset import Filled
from rlrun.data.settings import OFFLINE
from rlrun.envs.base import Step
from rlrun.envs.multiagent import ABSENT, PLAYS_ON, TRUNCATED, is_present, only_present
from rlrun.errors import RunError, UserError
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.normaliser import Normaliser, scale_rewards, standardise
from rlrun.replay.hindsight import Goals
from rlrun.replay.prioritised import PrioritisedReplay
from rlrun.replay.uniform import Column, Gatherer, Replay, Sample, Slots

PRIORITIES = Needs("agent.replay.prioritised=true", lambda own, _: own.prioritised)
GOALS = Needs(
    "an observation with achieved_goal and desired_goal", lambda _, parts: parts.env and parts.env.has_goals
)
NO_MEMORY = Needs("a network without memory", lambda _, parts: not parts.setup.memory)
TRUE_REWARDS = Needs(
    "a compute_reward that gives the rewards that each step pays. Without this key, `rlrun check` says more",
    lambda _, parts: not parts.env.hindsight_obstacle(),
)


@dataclass(frozen=True)
class ReplaySettings:
    capacity: PositiveCount
    prioritised: bool
    alpha: Annotated[Fraction, PRIORITIES]
    beta: Annotated[Fraction, PRIORITIES]
    hindsight: Annotated[Literal["auto"] | Fraction, GOALS, NO_MEMORY, TRUE_REWARDS]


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

    obs: Obs  # if the network is recurrent, this and `next_obs` are Sequences, which it takes as they are
    action: Tensor
    reward: Tensor  # the discounted sum of up to n_step rewards
    next_obs: Obs  # where those steps led
    discount: Tensor  # gamma to the number of those steps, or 0 if they ended the task
    weight: Tensor  # each item's importance weight: 1, unless replay is prioritised
    mask: Tensor | None  # the actions that were allowed, if some can be forbidden
    next_mask: Tensor | None


class NoErrors(RunError):
    def __init__(self) -> None:
        super().__init__(
            "prioritised replay needs an error for each item of the batch, and the loss gave none. "
            "Call self.replay.prioritise(errors) in the loss, or set agent.replay.prioritised=false"
        )


def action_column(setup: Setup[object]) -> Column:
    return Column(setup.action_shape, np.int64 if setup.discrete else np.float32)


class ExperienceReplay(Struct, Component):
    """Stores steps, and hands the agent's `update` a batch of `Transitions` whenever one is due."""

    rounds: int  # how many rounds of `gradient_steps` updates have been made or skipped
    update_every: int
    gradient_steps: int
    n_step: int
    first_beta: float
    is_prioritised: bool
    gamma: float
    discount: Curve
    clock: Clock
    buffer: Replay
    normalisers: Normalisers
    gather: Callable[[Slots, int, float], None]
    update: Callable[[int], None]  # the tape, or else a call to Python
    data: RecordedRows | None  # fills the last rows of each batch, if the run has recorded episodes
    goals: Goals | None  # gives rows other goals, with hindsight replay
    relabelled: Doubles  # the sum and the count of the metric `relabelled`
    # The current batch.
    size: int
    slots: Slots  # these and their weights are the first rows, which come from the agent's own steps
    weight: Vector
    reward: Vector
    errors: Vector
    has_errors: int
    row_normaliser: Normaliser | None  # normalises the next two in place, if the tape reads them directly
    obs_rows: Matrix
    next_obs_rows: Matrix

    stored = {"buffer": "buffer", "rounds": "rounds", "data": "data", "hindsight": "hindsight"}
    optional = ("data", "hindsight")

    def __init__(
        self, agent: Any, settings: OffPolicySettings, draws: int | None = None, data: Filled | None = None
    ) -> None:
        setup, replay, size = agent.setup, settings.replay, draws or settings.batch_size
        self.agent, self.policy, self.clock = agent, agent.policy, agent.clock
        self.settings, self.normalisers = settings, agent.normalisers
        self.update_every, self.gradient_steps = settings.update_every, settings.gradient_steps
        self.n_step, self.gamma, self.discount = settings.n_step, settings.gamma, setup.schedule.discount
        self.first_beta, self.is_prioritised = replay.beta, replay.prioritised
        self.rounds = settings.warmup_steps // settings.update_every  # the warm-up's rounds are skipped
        columns = Column(setup.layout.shape, setup.layout.dtype), action_column(setup)
        shape = replay.capacity, setup.num_envs, *columns, setup.seed_for("replay"), setup.frame_stack
        rewards = self.normalisers.returns.shape[1:]
        self.buffer = (
            PrioritisedReplay(*shape, rewards, alpha=replay.alpha)
            if replay.prioritised
            else Replay(*shape, rewards)
        )
        arrays, rows = self.buffer.reserve_batch(size)
        self.hindsight, self.goals, self.relabelled = None, None, np.zeros(2)
        if share := replay.hindsight:
            self.goals = Goals(
                self.buffer,
                rows,
                float(share),
                self.n_step,
                self.normalisers.reward_clip,
                setup.seed_for("hindsight"),
            )
            self.hindsight, self.relabelled = Hindsight(agent, self.goals), agent.shared_total("relabelled")
            if self.policy.obs_normaliser:
                self.policy.obs_normaliser.pools_goals = True
        weight, self.errors = np.zeros((2, size), np.float32)
        own = size - _recorded_rows(setup, size)
        self.size, self.slots, self.weight, self.data = size, np.zeros((own, 2), np.int64), weight[:own], None
        if setup.data:
            data = data or for_bootstrapping(setup.data, agent)
            self.data = RecordedRows(agent, data, tuple(each[own:] for each in rows), weight[own:])
        self.drawn = Sample._make((*arrays, weight, self.slots))
        self.gather = Gatherer(self.buffer.rings, rows).gather
        for array in arrays:
            array[:] = 0
        self.reward, self._errors = self.drawn.reward.ravel(), torch.from_numpy(self.errors)
        self.row_normaliser, self.obs_rows, self.next_obs_rows = None, *np.zeros((2, 0, 0), np.float32)
        self.recorded, self.update = None, PythonCall(function=self._update_from_python).run
        if setup.engine.is_compiled:
            self._record_update(setup.layout.is_rows and not setup.layout.players)

    def _record_update(self, in_place: bool) -> None:
        def update(obs: Obs, mask: Any, next_obs: Obs, next_mask: Any, *others: Tensor) -> None:
            action, reward, discount, weight = others
            self.agent.update(Transitions(obs, action, reward, next_obs, discount, weight, mask, next_mask))

        sample = self.drawn if in_place else self._prepared(self.drawn)
        self.recorded = self.agent.recorded(update, _columns(sample), observations=2)
        if in_place:
            self.row_normaliser, self.update = self.policy.obs_normaliser, self.recorded.program.run
            self.obs_rows, self.next_obs_rows = self.recorded.obs_rows

    def programs(self) -> list[tuple[Program, int]]:
        return [(self.recorded.program, self.size)] if self.recorded else []

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        if step.fates is not None:  # the losses recognise players who have left by their rows of zeros
            stays = (step.fates == PLAYS_ON) | ((step.fates == TRUNCATED) & step.truncated[:, None])
            obs, step = (
                only_present(obs, step.fates != ABSENT),
                step._replace(obs=only_present(step.obs, stays)),
            )
        (self.hindsight or self.buffer).add(obs, actions, step)

    def run_pending_updates(self) -> None:
        if self.rounds < self.clock.steps // self.update_every:
            if self.recorded:
                self.recorded.program.check()
            self.updates_due()

    @method
    def updates_due(self) -> None:
        """Makes `gradient_steps` updates for each `update_every` steps after the warm-up."""
        while self.rounds < self.clock.steps // self.update_every:
            self.rounds += 1
            for _ in range(self.gradient_steps):
                self.draw()
                self.update(self.size)
                if self.is_prioritised and not self.has_errors:
                    raise NoErrors()
                self.buffer.prioritise(self.slots, self.errors)
                self.clock.updates += 1

    @method
    def draw(self) -> None:
        """Samples a batch from the buffer into `drawn`."""
        buffer, clock, self.has_errors = self.buffer, self.clock, 0
        buffer.beta = 1 - (1 - self.first_beta) * max(1 - clock.steps / clock.budget, 0.0)
        buffer.draw(self.slots, self.weight)
        gamma = self.gamma * value_of(self.discount, clock)
        self.gather(self.slots, self.n_step, gamma)
        if self.goals is not None:
            self.relabelled[0] += self.goals.relabel(self.slots, gamma)
            self.relabelled[1] += len(self.slots)
        if self.data is not None:
            self.data.draw(self.n_step, gamma)
        scale_rewards(self.normalisers.rewards, self.reward)
        if self.row_normaliser is not None:
            standardise(self.row_normaliser, self.obs_rows, self.obs_rows)
            standardise(self.row_normaliser, self.next_obs_rows, self.next_obs_rows)

    def sample(self) -> Sample:
        """Samples a normalised batch. The next call overwrites its arrays."""
        self.draw()
        return self._prepared(self.drawn)

    def _update_from_python(self) -> None:
        sample = self._prepared(self.drawn)
        if self.recorded:
            self.recorded(*_columns(sample))
        else:
            self.agent.update(self.tensors(sample))

    def _prepared(self, sample: Sample) -> Sample:
        """Returns the sample with its observations normalised, unless `draw` has already done that."""
        settings = self.settings
        if self.row_normaliser or not settings.normalise_obs:
            return sample
        # The buffer holds raw values, so that old steps are scaled as new ones are.
        obs, next_obs = self.policy.normalised(sample.obs), self.policy.normalised(sample.next_obs)
        # Players who have left get rows of zeros again, unless a mask shows who has left. The invariant
        # normaliser always needs the zeros, since a standardised row of zeros would depend on the units.
        if (layout := self.policy.setup.layout).players and (
            settings.normaliser == "invariant" or not layout.mask
        ):
            obs, next_obs = (
                only_present(obs, is_present(sample.obs)),
                only_present(next_obs, is_present(sample.next_obs)),
            )
        return sample._replace(obs=obs, next_obs=next_obs)

    def tensors(self, sample: Sample) -> Transitions:
        policy = self.policy
        (obs, mask), (next_obs, next_mask) = policy.tensors(sample.obs), policy.tensors(sample.next_obs)
        action, reward, discount, weight = map(
            policy.tensor, (sample.action, sample.reward, sample.discount, sample.weight)
        )
        return Transitions(obs, action, reward, next_obs, discount, weight, mask, next_mask)

    @unwatched
    def prioritise(self, errors: Tensor | Array) -> None:
        """Receives the error of each item in the current batch.

        Its absolute value sets the item's priority.
        """
        # Without priorities, the copy would wait for the GPU for nothing.
        if self.settings.replay.prioritised and errors.shape == self.errors.shape:
            self._errors.copy_(torch.as_tensor(errors).detach())
            self.has_errors = 1

    def abandon_episodes(self) -> None:
        self.buffer.cut()

    def replay_bytes(self) -> int:
        parts = self.buffer, self.data and self.data.buffer, self.goals
        return sum(part.size_in_bytes() for part in parts if part)


def _recorded_rows(setup: Setup[object], size: int) -> int:
    """How many rows of a batch come from the data. Unless all do, each source has at least one."""
    if not (setup.data and (share := setup.data.settings.share)):
        return 0
    if size < 2 and share != OFFLINE:
        raise UserError("data.share needs agent.batch_size=2 or more.")
    return size if share == OFFLINE else min(max(round(share * size), 1), size - 1)


def _columns(sample: Sample) -> tuple[Array, ...]:
    return sample.obs, sample.next_obs, sample.action, sample.reward, sample.discount, sample.weight
