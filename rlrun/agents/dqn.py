"""DQN (Mnih et al., 2015). Each of Rainbow's six parts (Hessel et al., 2018) is a setting.

Q(s, a) is moved toward r + discount x Q'(s', a'), on batches from replay. There r sums up to `n_step`
discounted rewards, and s' is where those steps led. The discount is gamma to the number of the steps, or 0 if
they ended the task; a time limit does not. Q' is the target network.

With memory, the batches are sequences from sequence_replay.py, and the loss is the same.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rlrun.agents import step_kernels
from rlrun.agents.action_values import ActionValuePolicy
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.explore.strategy import Strategy, strategy_for
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.pretrain import fit_to_zero
from rlrun.agents.return_range import ReturnRange, Support
from rlrun.agents.schedules import Clock
from rlrun.agents.sequence_replay import SequenceReplay
from rlrun.agents.targets import QSettings, TargetNetworks
from rlrun.compiler.jit import Array
from rlrun.compiler.live import live_value, unwatched
from rlrun.compiler.program import Program
from rlrun.config.switches import Needs
from rlrun.config.types import Int, Real
from rlrun.envs.base import Step
from rlrun.networks.distributions import masked
from rlrun.networks.lazy import Tensor, torch
from rlrun.networks.sequences import Inputs
from rlrun.networks.spec import MEMORY, Streams, Width

DISTRIBUTIONAL = Needs("agent.distributional=true", lambda own, _: own.distributional)
PLAIN_VALUES = Needs("agent.distributional=false", lambda own, _: not own.distributional)
DUELING = Needs("agent.dueling=true", lambda own, _: own.dueling)


@dataclass(frozen=True, kw_only=True)
class DQNSettings(QSettings):
    """DQN's settings. conf/agent/dqn.yaml explains them, and inherited ones such as lr, gamma and tau."""

    loss: Annotated[Literal["mse", "huber"], PLAIN_VALUES]
    pretrain: bool
    dueling: bool
    noisy: bool
    distributional: bool
    atoms: Annotated[Int, Field(ge=2, le=1024), DISTRIBUTIONAL]
    v_min: Annotated[Real | None, DISTRIBUTIONAL]
    v_max: Annotated[Real | None, DISTRIBUTIONAL]
    sequence_length: Annotated[Int, Field(ge=1, le=10_000), MEMORY]
    burn_in: Annotated[Int, Field(ge=0, le=10_000), MEMORY]
    dueling_hidden: Annotated[tuple[Width, ...], Field(max_length=8), DUELING]

    def __post_init__(self) -> None:
        if self.v_min is not None and self.v_max is not None and self.v_min >= self.v_max:
            raise ValueError(f"v_min={self.v_min} should be below v_max={self.v_max}")
        if self.pretrain and self.distributional:
            raise ValueError("pretrain=true does not work with distributional=true. Set one of them to false")

    @property
    def finds_range(self) -> bool:
        return self.distributional and None in (self.v_min, self.v_max)

    @property
    def stream_widths(self) -> tuple[int, ...]:
        return self.dueling_hidden if self.dueling else ()


class QPolicy(ActionValuePolicy):
    settings: DQNSettings
    stored, optional = {"net": "net", "returns_seen": "returns_seen"}, ("returns_seen",)
    scratch = ("_support",)

    def __init__(self, setup: Setup[DQNSettings]) -> None:
        super().__init__(setup)
        s = self.settings
        atoms = s.atoms if s.distributional else 1
        streams = Streams(s.stream_widths, first_outputs=atoms) if s.stream_widths else None
        outputs = (setup.action_size + s.dueling) * atoms
        self.net = setup.net("q", outputs, noisy=s.noisy, memory=setup.memory, streams=streams)
        self.returns_seen = np.zeros(2) if s.finds_range else None  # the lowest and the highest
        self._support = Support(
            v_min=math.nan if s.v_min is None else s.v_min,
            v_max=math.nan if s.v_max is None else s.v_max,
            is_typed_unscaled=s.normaliser == "invariant",
            seen=np.zeros(2) if self.returns_seen is None else self.returns_seen,
            rewards=self.rewards,
        )

    def head(self, obs: Inputs) -> Tensor:
        """The network's output: (batch, actions) Q-values, or for C51 (batch, actions, atoms) logits."""
        out = self.net(obs)
        if self.settings.distributional:
            out = out.unflatten(1, (-1, self.settings.atoms))
        if self.settings.dueling:  # Wang et al., 2016: the state's value, then each action's advantage
            value, advantages = out[:, :1], out[:, 1:]
            out = value + advantages - advantages.mean(1, keepdim=True)
        return out

    @unwatched
    def support_ends(self) -> tuple[float, float]:
        """The returns of the first and the last atom, in the units of a batch's rewards."""
        return live_value(lambda: self._support.low), live_value(lambda: self._support.high)

    def support(self) -> Tensor:
        """The return that each atom stands for."""
        return torch.linspace(*self.support_ends(), self.settings.atoms, device=self.device)

    def expected(self, head: Tensor) -> Tensor:
        return (head.softmax(-1) * self.support()).sum(-1) if self.settings.distributional else head

    def q_values(self, obs: Inputs) -> Tensor:
        """Q-values, shaped (batch, actions)."""
        return self.expected(self.head(obs))


class DQN(DeepAgent):
    Settings, Policy = DQNSettings, QPolicy
    settings: DQNSettings
    policy: QPolicy
    explores = masks = supports_memory = True
    curves = ("lr", "discount", "epsilon", "anchor")
    # What is saved for resuming: each stored name, and the attribute that holds it.
    stored = {
        "replay": "replay",
        "target": "target_networks",
        "optimiser": "optimiser",
        "explore": "exploration",
        "max_q": "_stored_max_q",
        "return_range": "return_range",
    }
    varying, optional, scratch = ("max_q",), ("return_range",), ("target_policy", "_resampling")

    def __init__(self, setup: Setup[DQNSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        online, s = self.policy.net, self.settings
        if s.pretrain:
            fit_to_zero(online, setup)
        self.replay = (
            SequenceReplay(self, s, s.sequence_length, s.burn_in)
            if setup.memory
            else ExperienceReplay(self, s)
        )
        self.target_networks = TargetNetworks([online], [self.Policy(setup).net], self.settings)
        self.target_policy = copy.copy(self.policy)  # Q': the same policy, around the target network
        self.target_policy.net = self.target_networks.nets[0]
        self.optimiser = setup.engine.optimiser([online], self.settings)
        self.exploration = strategy_for(self)  # epsilon-greedy, unless `explore` names another
        self.exploration.uses_epsilon &= not self.settings.noisy
        self._max_q = torch.full((), math.nan, device=self.device)  # the latest batch's mean of max Q
        seen = self.policy.returns_seen
        self.return_range = None if seen is None else ReturnRange(seen, setup.num_envs, s.gamma)
        if self.return_range and self.replay.data:
            self.return_range.take_in(*self.replay.data.steps())
        self._resampling = None
        if s.noisy and setup.engine.is_compiled:
            draws = setup.seed_for("noisy layers"), clock.shared("steps")
            self._resampling = setup.engine.program(lambda rows: self.policy.net.resample_noise(), draws)

    def act(self, obs: Array) -> Array:
        if self._resampling:
            self._resampling.check()
            self._resampling.run(1)
        elif self.settings.noisy:  # Fortunato et al., 2018: noise on the weights does the exploring
            self.policy.net.resample_noise()
        return self.exploration.act(obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        step = self.normalisers.update(obs, step)  # updates any running statistics, and clips rewards
        step = self.exploration.observe(obs, actions, step)  # adds any reward bonus
        self.replay.add(obs, actions, step)
        if self.return_range:
            self.return_range.update(step.reward, step.truncated, step.ended, step.valid)
        if not self.settings.overlap:  # or else the loop calls it, during the environments' next step
            self.run_pending_updates()

    def run_pending_updates(self) -> None:
        # After `warmup_steps`, it calls `update` `gradient_steps` times for each `update_every` steps.
        self.replay.run_pending_updates()

    def update(self, batch: Transitions) -> None:
        # soft: Q' += tau x (Q - Q'). hard: Q' = Q every `target_every` environment steps. none: Q' is Q.
        self.target_networks.update(self.clock)
        if self.settings.noisy:
            self.policy.net.resample_noise()
            self.target_policy.net.resample_noise()
        loss = self.loss(batch)
        self.minimise(self.anchored(loss, batch), self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Transitions) -> Tensor:
        s, policy, rows = self.settings, self.policy, torch.arange(len(batch.action))
        with torch.no_grad():
            next_head = self.target_policy.head(batch.next_obs)
            # Double DQN (van Hasselt et al., 2016): the online network picks a', and the target values it.
            next_q = policy.q_values(batch.next_obs) if s.double else policy.expected(next_head)
            target_next = next_head[rows, masked(next_q, batch.next_mask).argmax(1)]  # Q'(s', a')
        head = policy.head(batch.obs)
        taken = head[rows, batch.action]  # Q(s, a)

        if s.distributional:  # C51 (Bellemare et al., 2017): those two are logits of distributions
            returns = batch.reward[:, None] + batch.discount[:, None] * policy.support()
            target = project(returns, target_next.softmax(1), *policy.support_ends())
            errors = losses = -(target * taken.log_softmax(1)).sum(1)
        else:
            target = batch.reward + batch.discount * target_next
            loss = torch.nn.functional.huber_loss if s.loss == "huber" else torch.nn.functional.mse_loss
            errors, losses = taken - target, loss(taken, target, reduction="none")

        self.replay.prioritise(errors)  # if replay is prioritised (Schaul et al., 2016)
        q = policy.expected(head.detach())
        self._max_q.copy_(masked(q, batch.mask).amax(1).mean())
        self.record(q=q[rows, batch.action].mean())
        return (batch.weight * losses).mean()

    def metrics(self) -> dict[str, float]:
        return super().metrics() | ({} if self._stored_max_q is None else {"max_q": self._stored_max_q})

    @property
    def _stored_max_q(self) -> float | None:
        return None if self._max_q.isnan() else self._max_q.item()

    @_stored_max_q.setter
    def _stored_max_q(self, value: float | None) -> None:
        self._max_q.fill_(math.nan if value is None else value)

    def programs(self) -> list[tuple[Program, int]]:
        return super().programs() + ([(self._resampling, 1)] if self._resampling else [])

    def step_kernels(self) -> StepKernels | None:
        return (
            step_kernels.of_dqn(self)
            if self.takes_step_kernels and type(self.exploration) is Strategy
            else None
        )


def project(returns: Tensor, probs: Tensor, v_min: float, v_max: float) -> Tensor:
    """C51's projection: splits the probability of each of the (batch, atoms) `returns` between two atoms."""
    last = returns.shape[1] - 1
    position = ((returns - v_min) / (v_max - v_min) * last).clamp(0, last)
    below = position.floor().clamp(max=last - 1)
    projected = torch.zeros_like(probs).scatter_add(1, below.long(), probs * (below + 1 - position))
    return projected.scatter_add(1, (below + 1).long(), probs * (position - below))
