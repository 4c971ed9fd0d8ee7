"""DQN (Mnih et al., 2015). Each of Rainbow's six parts (Hessel et al., 2018) is a setting."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rlrun.agents.base import Setup
from rlrun.agents.c51 import Distribution
from rlrun.agents.explore.rule import act_on, rule_for
from rlrun.agents.learner import NetworkPolicy
from rlrun.agents.off_policy import OffPolicyAgent
from rlrun.agents.pretrain import fit_to_zero, pretraining_inputs
from rlrun.agents.schedules import Clock
from rlrun.agents.td import QSettings, Target, td_loss
from rlrun.envs.base import Step
from rlrun.jit import Array, lean_kernel
from rlrun.replay.uniform import Sample
from rlrun.settings import Int, Real
from rlrun.streams import Noise


@dataclass(frozen=True, kw_only=True)
class DQNSettings(QSettings):
    pretrain: bool
    dueling: bool
    noisy: bool
    distributional: bool
    atoms: Annotated[Int, Field(ge=2, le=1024)]
    v_min: Real
    v_max: Real

    def __post_init__(self) -> None:
        if self.v_min >= self.v_max:
            raise ValueError(f"v_min={self.v_min} should be below v_max={self.v_max}")
        if self.pretrain and self.distributional:
            raise ValueError("pretrain=true is for plain values, and does not go with distributional=true")

    def needs_torch(self) -> str | None:
        return "agent.noisy=true" if self.noisy else None


@lean_kernel
def _td_target(reward: Array, discount: Array, next_q: Array, judge: Array, target: Array) -> None:
    """The next action is the best by `judge`, and has its value in `next_q`."""
    for i in range(len(reward)):
        best = 0
        for action in range(1, judge.shape[1]):
            best = action if judge[i, action] > judge[i, best] else best
        target[i] = reward[i] + discount[i] * next_q[i, best]


class QPolicy(NetworkPolicy):
    """The network gives a value for each action, or with a distributional head a row of logits for each."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        settings = setup.settings
        self.distribution = (
            Distribution(settings.v_min, settings.v_max, settings.atoms) if settings.distributional else None
        )
        outputs = (setup.action_size + settings.dueling) * (settings.atoms if settings.distributional else 1)
        self.net: Any = setup.net("q", outputs, noisy=settings.noisy)

    def head(self, outputs: Array) -> Array:
        """(batch, actions) values, or (batch, actions, atoms) logits, from the network's outputs."""
        if self.distribution is not None:
            outputs = outputs.reshape(len(outputs), -1, self.distribution.atoms)
        if self.setup.settings.dueling:  # Wang et al., 2016: the state's value, then each action's advantage
            value, advantages = outputs[:, :1], outputs[:, 1:]
            return value + advantages - advantages.sum(axis=1, keepdims=True) / advantages.shape[1]
        return outputs

    def through_head(self, gradient: Array) -> Array:
        """The gradient at the network's outputs, from the gradient at the head's."""
        if self.setup.settings.dueling:
            total = gradient.sum(axis=1, keepdims=True)
            gradient = np.concatenate([total, gradient - total / gradient.shape[1]], axis=1)
        return gradient if self.distribution is None else gradient.reshape(len(gradient), -1)

    def expected(self, head: Array) -> Array:
        return head if self.distribution is None else self.distribution.mean(head)

    def q_values(self, obs: Array) -> Array:
        return self.setup.allowed(self.expected(self.head(self.net.predict(self.scaled(obs)))), obs)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return act_on(self.q_values(obs), self.setup, noise, deterministic)


class DQN(OffPolicyAgent):
    Settings = DQNSettings
    Policy = QPolicy
    explores = masks = True

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        if self.settings.pretrain:
            fit_to_zero(self.policy.net, pretraining_inputs(setup), setup)
        self.target = Target([QPolicy(setup).net], self.settings)
        self.latest: Any = None  # the last batch's head and masks, from which `max_q` is logged
        self.optimiser = setup.engine.optimiser([self.policy.net], self.settings)
        self.rule = rule_for(self)
        self.rule.uses_epsilon &= not self.settings.noisy

    def act(self, obs: Array) -> Array:
        if self.settings.noisy:
            self.policy.net.resample_noise()
        return self.rule.act(obs)

    def remember(self, obs: Array, actions: Array, step: Step) -> None:
        super().remember(obs, actions, self.rule.observe(obs, actions, step))

    def update(self, batch: Sample) -> Array:
        settings, policy, online = self.settings, self.policy, self.policy.net
        target_net: Any = self.target.moved([online], self.clock)[0]
        if settings.noisy:
            online.resample_noise()
            target_net.resample_noise()

        with self.setup.engine.together():
            next_outputs = target_net.predict(batch.next_obs)
            # Double DQN (van Hasselt et al., 2016): online picks the action, and the target values it.
            judging = online.predict(batch.next_obs) if settings.double else next_outputs
            outputs = online.forward(batch.obs)
        future, predicted = policy.head(next_outputs), policy.head(outputs)
        judge = self.setup.allowed(policy.expected(policy.head(judging)), batch.next_obs)

        if policy.distribution is None:
            _td_target(
                batch.reward, batch.discount, future, judge, target := np.empty(len(judge), np.float32)
            )
            gradient, errors, loss, q = td_loss(
                predicted, batch.action, target, batch.weight, settings.loss == "huber"
            )
        else:
            target = policy.distribution.target(batch.reward, batch.discount, future, judge.argmax(axis=1))
            gradient, errors, loss, q = policy.distribution.loss(
                predicted, batch.action, target, batch.weight
            )
        online.backward(policy.through_head(gradient))
        self.optimiser.step(self.lr)
        self.record(loss=loss, q=q)
        self.latest = predicted, batch.obs[:, -self.setup.mask :].copy() if self.setup.mask else None
        return errors

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.rule.abandon_episodes()

    def metrics(self) -> dict[str, float]:
        metrics = super().metrics() | self.rule.metrics()
        if self.latest is not None:
            head, masks = self.latest
            metrics["max_q"] = float(self.setup.allowed(self.policy.expected(head), masks).max(axis=1).mean())
        return metrics
