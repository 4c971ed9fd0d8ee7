"""What REINFORCE, A2C and PPO share: a stochastic actor, a critic, and the step down their joint loss."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.distributions import Categorical, Gaussian
from rlrun.agents.learner import Learner, LearnerSettings, NetworkPolicy
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step
from rlrun.envs.spaces import is_picture
from rlrun.jit import Array, fast_kernel
from rlrun.networks.spec import Layers, Shape
from rlrun.replay.rollout import Experience, Rollout
from rlrun.settings import Fraction, NonNegative, Real
from rlrun.streams import Noise

ZERO = np.zeros((1, 1), np.float32)


@dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(LearnerSettings):
    entropy_weight: NonNegative
    value_weight: NonNegative
    normalise_advantage: bool
    log_std: Real
    shared_network: bool | None

    def for_players(self, count: int) -> Self:
        return replace(self, update_every=self.update_every * count)


class ActorCritic(NetworkPolicy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        settings, size = setup.settings, setup.action_size
        shared = is_picture(setup.obs_space) if settings.shared_network is None else settings.shared_network
        # A small last layer starts the policy near uniform. A shared network's last output is the value.
        self.actor = setup.net("actor", size + shared, output_gain=0.01)
        self.critic = None if shared else setup.net("critic", 1, output_gain=1.0)
        self.log_std = None
        if not setup.discrete:  # a linear layer fed a zero: its bias is a free parameter on either engine
            self.log_std = setup.engine.net(Layers(), Shape((1,), size, output_gain=0.0), seed=0)

    def distribution(self, outputs: Array, log_std: Array | None) -> Categorical | Gaussian:
        if self.critic is None:
            outputs = np.ascontiguousarray(outputs[:, :-1])
        return (
            Categorical(outputs)
            if log_std is None
            else Gaussian(outputs, log_std + self.setup.settings.log_std)
        )

    def predict(self, scaled_obs: Array) -> tuple[Categorical | Gaussian, Array]:
        with self.setup.engine.together():
            outputs, log_std = self.actor.predict(scaled_obs), self.log_std and self.log_std.predict(ZERO)
            values = outputs if self.critic is None else self.critic.predict(scaled_obs)
        return self.distribution(outputs, log_std), values[:, -1]

    def choices(self, obs: Array) -> Categorical | Gaussian:
        return self.distribution(
            self.actor.predict(self.scaled(obs)), self.log_std and self.log_std.predict(ZERO)
        )

    def values(self, obs: Array) -> Array:
        return (self.critic or self.actor).predict(self.scaled(obs))[:, -1]

    def within_bounds(self, actions: Array) -> Array:
        space = self.setup.action_space
        return actions if self.log_std is None else actions.clip(space.low, space.high)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        choices = self.choices(obs)
        return self.within_bounds(choices.mode() if deterministic else choices.sample(noise))


@fast_kernel
def standardised(values: Array) -> Array:
    if len(values) < 2:
        return values
    spread = values.std() * math.sqrt(len(values) / (len(values) - 1))
    return (values - np.float32(values.mean())) / np.float32(spread + 1e-8)


@fast_kernel
def value_loss(values: Array, targets: Array, weight: float) -> tuple[Array, float]:
    """Returns the (batch, 1) gradient of `weight` x the mean squared error, and that error."""
    gradient, total = np.empty((len(values), 1), np.float32), 0.0
    for i in range(len(values)):
        error = values[i, -1] - targets[i]
        gradient[i, 0] = 2 * weight * error / len(values)
        total += error * error
    return gradient, total / len(values)


class PolicyGradientAgent(Learner):
    Policy = ActorCritic
    actions = ("discrete", "bounded", "unbounded")

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        nets = [
            net for net in (self.policy.actor, self.policy.critic, self.policy.log_std) if net is not None
        ]
        self.optimiser = setup.engine.optimiser(nets, self.settings)

    @property
    def value_weight(self) -> float:
        return self.settings.value_weight

    def policy_loss(self, log_prob: Array, batch: Experience) -> tuple[Array, float]:
        """The gradient at `log_prob`, and the loss: here the plain one, mean(-advantage x log_prob)."""
        return -batch.advantage / len(log_prob), -(batch.advantage * log_prob).mean()

    def update(self, batch: Experience) -> None:
        """One step down: policy loss + value_weight x squared error - entropy_weight x entropy."""
        settings, policy = self.settings, self.policy
        if settings.normalise_advantage:
            batch = batch._replace(advantage=standardised(batch.advantage))
        with self.setup.engine.together():
            outputs, log_std = (
                policy.actor.forward(batch.obs),
                policy.log_std and policy.log_std.forward(ZERO),
            )
            values = outputs if policy.critic is None else policy.critic.forward(batch.obs)
        choices = policy.distribution(outputs, log_std)

        d_log_prob, policy_loss = self.policy_loss(choices.log_prob(batch.action), batch)
        d_values, squared_error = value_loss(values, batch.target, self.value_weight)
        d_entropy = -settings.entropy_weight / len(values)
        d_outputs = choices.gradient(batch.action, d_log_prob, d_entropy)

        if policy.critic is None:
            policy.actor.backward(np.concatenate([d_outputs, d_values], axis=1))
        else:
            policy.actor.backward(d_outputs)
            policy.critic.backward(d_values)
        if policy.log_std is not None:
            policy.log_std.backward(choices.log_std_gradient(batch.action, d_log_prob, d_entropy))
        self.optimiser.step(self.lr)
        self.clock.updates += 1

        entropy = float(choices.entropy.sum()) / len(values)
        loss = policy_loss + self.value_weight * squared_error - settings.entropy_weight * entropy
        self.record(loss=loss, policy_loss=policy_loss, value_loss=squared_error, entropy=entropy)

    def record_fit(self, batch: Experience) -> None:
        self.record(explained_variance=explained_variance(batch.advantage, batch.target))


@fast_kernel
def explained_variance(errors: Array, targets: Array) -> float:
    """The share of the returns' variance that the critic predicted: 1 is all, 0 no more than a constant."""
    variance = targets.var()
    return 1 - errors.var() / variance if variance > 1e-12 else 0.0


@dataclass(frozen=True, kw_only=True)
class RolloutSettings(ActorCriticSettings):
    gae_lambda: Fraction


class RolloutAgent(PolicyGradientAgent):
    """Learns from each `update_every` steps, and then forgets them."""

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        length = math.ceil(self.settings.update_every / setup.num_envs)
        self.rollout = Rollout(length, setup.num_envs, self.obs_column(scaled=True), self.action_column())

    def learn(self, experience: Experience) -> None:
        raise NotImplementedError

    def act(self, obs: Array) -> Array:
        obs = self.policy.scaled(obs)
        choices, values = self.policy.predict(obs)
        actions = choices.sample(self.noise)
        self.rollout.begin_step(obs, actions, choices.log_prob(actions), values)
        return self.policy.within_bounds(actions)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        step, rollout = self.take_in(obs, step), self.rollout
        rollout.end_step(self.scaled_reward(step.reward), step)
        cut_short = (~step.terminated if rollout.full else step.truncated).nonzero()[0]
        if len(cut_short):
            rollout.bootstrap(cut_short, self.policy.values(step.obs[cut_short]))
        if rollout.full:
            experience = rollout.drain(self.settings.gamma, self.settings.gae_lambda)
            if len(experience.obs):
                self.record_fit(experience)
                self.learn(experience)

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.rollout.used = 0
