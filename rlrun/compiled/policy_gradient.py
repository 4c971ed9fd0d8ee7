"""The compiled forms of agents/reinforce.py, a2c.py and ppo.py."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.agents.a2c import A2C
from rlrun.agents.actor_critic import ActorCriticSettings
from rlrun.agents.base import Setup
from rlrun.agents.ppo import PPO, PPOSettings
from rlrun.agents.reinforce import Reinforce
from rlrun.agents.schedules import Clock, value_of
from rlrun.compiled.actor_critic import CompiledActorCritic, Steps
from rlrun.compiled.agent import CompiledAgent, copy_into, is_rows, lr_of, normalised, split
from rlrun.compiled.distributions import back_through, log_prob_of, mean_entropy
from rlrun.compiled.on_policy import Minibatches, RolloutLearner
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.compiled.totals import Metric
from rlrun.compiler.jit import fast_kernel, kernel
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix, Vector, method
from rlrun.replay.rollout import Experience, moments

f32 = np.float32


@kernel
def standardised(values: Vector) -> Vector:
    if len(values) < 2:
        return values
    (mean, variance), result = moments(values), np.empty(len(values), f32)
    spread = math.sqrt(variance * len(values) / (len(values) - 1))
    for i in range(len(values)):
        result[i] = (values[i] - f32(mean)) / f32(spread + 1e-8)
    return result


@fast_kernel
def value_loss(values: Matrix, returns: Vector, weight: float, gradient: Matrix) -> float:
    """The mean squared error of the last column of `values`. Writes the gradient of `weight` times that."""
    total = 0.0
    for i in range(len(values)):
        error = values[i, -1] - returns[i]
        gradient[i, -1] = 2 * weight * error / len(values)
        total += error * error
    return total / len(values)


@kernel
def clipped_loss(
    log_prob: Vector, old_log_prob: Vector, advantage: Vector, clip: float
) -> tuple[Vector, float, float, float]:
    """Returns the gradient at `log_prob`, the loss, the estimated KL divergence, and the share clipped."""
    n = len(log_prob)
    gradient = np.empty(n, f32)
    loss = kl = clipped = 0.0
    for i in range(n):
        log_ratio = log_prob[i] - old_log_prob[i]
        ratio = math.exp(log_ratio)
        gain, clipped_gain = ratio * advantage[i], min(max(ratio, 1 - clip), 1 + clip) * advantage[i]
        outside = abs(ratio - 1) > clip
        flat = outside & (clipped_gain < gain)
        loss -= clipped_gain if flat else gain
        gradient[i] = 0 if flat else -gain / n
        kl += ratio - 1 - log_ratio
        clipped += outside
    return gradient, loss / n, kl / n, clipped / n


class ActorLearner(RolloutLearner):
    policy: CompiledActorCritic
    noise: Noise

    @method
    def act(self, obs: Matrix) -> Matrix:
        obs = normalised(self.scaling.obs, obs)
        inputs, masks = split(obs, self.flags)
        actions, log_probs, values = self.policy.draw_and_evaluate_rows(inputs, masks, self.noise)
        self.begin_step(obs, actions, log_probs, values)
        return self.policy.clipped(actions)


class PolicyGradient(CompiledAgent):
    Policy = CompiledActorCritic
    settings: ActorCriticSettings
    policy: CompiledActorCritic
    optimiser: CompiledOptimiser
    critic_weight: float

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.critic_weight = getattr(self, "value_weight", self.settings.value_weight)

    @method
    def policy_loss(self, log_prob: Vector, old_log_prob: Vector, advantage: Vector) -> tuple[Vector, float]:
        """Its gradient at `log_prob`, and its value."""
        n, loss = len(log_prob), 0.0
        gradient = np.empty(n, f32)
        for i in range(n):
            gradient[i] = -advantage[i] / n
            loss += gradient[i] * log_prob[i]
        return gradient, loss

    @method
    def descend(self, batch: Steps) -> None:
        """A step down the policy loss + value_weight x the squared error - entropy_weight x the entropy."""
        s, policy, critic = self.settings, self.policy, self.policy.critic
        advantage = standardised(batch.advantage) if s.normalise_advantage else batch.advantage
        entropy_weight = s.entropy_weight * value_of(self.schedule.entropy, self.clock)
        outputs = policy.actor.forward_rows(batch.obs)
        d_outputs = d_values = np.empty(outputs.shape, f32)
        values, distribution = outputs, policy.distribution_at(outputs, batch.masks)
        if critic is not None:
            values, d_values = critic.forward_rows(batch.obs), np.empty((len(outputs), 1), f32)

        log_prob, entropy = log_prob_of(distribution, batch.action), mean_entropy(distribution)
        d_log_prob, surrogate = self.policy_loss(log_prob, batch.log_prob, advantage)
        squared_error = value_loss(values, batch.returns, self.critic_weight, d_values)
        d_log_std = back_through(
            distribution, batch.action, d_log_prob, -entropy_weight / len(values), d_outputs
        )

        penalty, choices, n = 0.0, len(policy.starts) - 1, len(outputs)
        for j in range(len(d_log_std) if s.bound_penalty else 0):
            for i in range(n):
                mean = distribution.means[i, j]
                excess = mean - min(max(mean, policy.low[choices + j]), policy.high[choices + j])
                d_outputs[i, policy.starts[-1] + j] += 2 * s.bound_penalty * excess / n
                penalty += s.bound_penalty * excess * excess / n
        policy.actor.backward_rows(batch.obs, d_outputs, True)
        if critic is not None:
            critic.backward_rows(batch.obs, d_values, True)
        if policy.log_std is not None:
            copy_into(policy.log_std.gradients, d_log_std)
        self.optimiser.step(lr_of(self))

        self.totals.add(
            Metric.loss, surrogate + self.critic_weight * squared_error - entropy_weight * entropy + penalty
        )
        self.totals.add(Metric.policy_loss, surrogate)
        self.totals.add(Metric.value_loss, squared_error)
        self.totals.add(Metric.entropy, entropy)

    def update(self, batch: Experience) -> None:
        self.policy.make_room(len(batch.obs))
        self.descend(self.policy.steps_of(batch))

    def _compile_rollouts(self: Any, rows: int, learn: Callable[[Steps], None]) -> None:
        """`learn` takes a whole rollout, and at most `rows` of it at a time."""
        if is_rows(self.setup.layout):
            self.policy.make_room(min(rows, self.rollouts.buffer.valid.size))
            learner = ActorLearner(self.rollouts, self.totals, self.policy.values_of, learn)
            learner.policy, learner.noise = self.policy, self.noise
            self.act_on_rows, self.learn_from_rows = learner.act, learner.observe


class CompiledReinforce(PolicyGradient, Reinforce):  # type: ignore[misc]
    pass


class CompiledA2C(PolicyGradient, A2C):  # type: ignore[misc]
    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self._compile_rollouts(self.rollouts.buffer.valid.size, self.learn)

    @method
    def learn(self, rollout: Steps) -> None:
        self.descend(rollout)
        self.clock.updates += 1


class CompiledPPO(PolicyGradient, PPO):  # type: ignore[misc]
    settings: PPOSettings

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        self._compile_rollouts(self.settings.batch_size, Minibatches(self, self.descend).learn)

    @method
    def policy_loss(self, log_prob: Vector, old_log_prob: Vector, advantage: Vector) -> tuple[Vector, float]:
        clip = value_of(self.schedule.clip, self.clock)
        gradient, loss, kl, clipped = clipped_loss(log_prob, old_log_prob, advantage, clip)
        self.totals.add(Metric.kl, kl)
        self.totals.add(Metric.clip_fraction, clipped)
        return gradient, loss
