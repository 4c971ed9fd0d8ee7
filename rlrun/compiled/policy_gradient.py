"""The compiled forms of agents/reinforce.py, a2c.py and ppo.py."""

import math
from collections.abc import Callable

import numpy as np

from rlrun.agents.a2c import A2C
from rlrun.agents.actor_critic import ActorCritic, ActorCriticSettings
from rlrun.agents.base import Setup
from rlrun.agents.ppo import PPO
from rlrun.agents.reinforce import Reinforce
from rlrun.compiled.distributions import ActionDistribution
from rlrun.compiled.mlp import MLP, Bias
from rlrun.jit import Array, fast_kernel, kernel
from rlrun.replay.rollout import Experience
from rlrun.streams import Noise

# From log-probabilities and advantages, to the policy loss's gradient at the former, and that loss.
PolicyLoss = Callable[[Array, Array], tuple[Array, float]]


@fast_kernel
def standardised(values: Array) -> Array:
    if len(values) < 2:
        return values
    spread = values.std() * math.sqrt(len(values) / (len(values) - 1))
    return (values - np.float32(values.mean())) / np.float32(spread + 1e-8)


@fast_kernel
def value_loss(values: Array, returns: Array, weight: float, gradient: Array) -> float:
    """The mean squared error of the last column of `values`. Writes the gradient of `weight` times that."""
    total = 0.0
    for i in range(len(values)):
        error = values[i, -1] - returns[i]
        gradient[i, -1] = 2 * weight * error / len(values)
        total += error * error
    return total / len(values)


def plain_loss(log_prob: Array, advantage: Array) -> tuple[Array, float]:
    return -advantage / len(log_prob), -(advantage * log_prob).mean()


@kernel
def clipped_loss(
    log_prob: Array, old_log_prob: Array, advantage: Array, clip: float
) -> tuple[Array, float, float, float]:
    """Returns the gradient at `log_prob`, the loss, the estimated KL divergence, and the share clipped."""
    n = len(log_prob)
    gradient = np.zeros(n, np.float32)
    loss = kl = clipped = 0.0
    for i in range(n):
        log_ratio = log_prob[i] - old_log_prob[i]
        ratio = np.exp(log_ratio)
        gain, clipped_gain = ratio * advantage[i], min(max(ratio, 1 - clip), 1 + clip) * advantage[i]
        outside = abs(ratio - 1) > clip
        if outside and clipped_gain < gain:
            loss -= clipped_gain
        else:
            loss -= gain
            gradient[i] = -gain / n
        kl += ratio - 1 - log_ratio
        clipped += outside
    return gradient, loss / n, kl / n, clipped / n


class CompiledActorCritic(ActorCritic):
    actor: MLP  # type: ignore[assignment]
    critic: MLP | None  # type: ignore[assignment]
    log_std: Bias | None  # type: ignore[assignment]

    def __init__(self, setup: Setup[ActorCriticSettings]) -> None:
        super().__init__(setup)
        self.starts, self.lone_choice = np.cumsum([0, *self.choices]), setup.discrete

    def distribution_of(self, outputs: Array, obs: Array) -> ActionDistribution:
        log_std = None if self.log_std is None else self.log_std.weights + self.settings.log_std
        return ActionDistribution(outputs, self.starts, log_std, self.setup.layout.masks(obs))

    def draw(self, obs: Array, noise: Noise, deterministic: bool = False) -> Array:
        distribution = self.distribution_of(self.actor.predict(obs), obs)
        return self._as_played(distribution.mode() if deterministic else distribution.sample(noise))

    def draw_and_evaluate(self, obs: Array, noise: Noise) -> tuple[Array, Array, Array]:
        outputs = self.actor.predict(obs)
        distribution, values = (
            self.distribution_of(outputs, obs),
            outputs if self.critic is None else self.critic.predict(obs),
        )
        actions = distribution.sample(noise)
        return self._as_played(actions), distribution.log_prob(actions), values[:, -1]

    def state_values(self, obs: Array) -> Array:
        return (self.critic or self.actor).predict(obs)[:, -1]

    def _as_played(self, rows: Array) -> Array:
        return rows[:, 0] if self.lone_choice else rows.astype(np.float32, copy=False)


def update(
    agent: A2C | PPO | Reinforce, batch: Experience, policy_loss: PolicyLoss, value_weight: float
) -> None:
    """One step down: the policy loss + value_weight x the squared error - entropy_weight x the entropy."""
    s, policy = agent.settings, agent.policy
    assert isinstance(policy, CompiledActorCritic)
    advantage = standardised(batch.advantage) if s.normalise_advantage else batch.advantage
    outputs, actions = policy.actor.forward(batch.obs), batch.action.reshape(len(batch.obs), -1)
    values = outputs if policy.critic is None else policy.critic.forward(batch.obs)
    distribution = policy.distribution_of(outputs, batch.obs)

    d_outputs, d_entropy = np.empty_like(outputs), -s.entropy_weight / len(values)
    d_values = d_outputs if policy.critic is None else np.empty_like(values)
    d_log_prob, surrogate = policy_loss(distribution.log_prob(actions), advantage)
    squared_error = value_loss(values, batch.returns, value_weight, d_values)
    distribution.gradient(actions, d_log_prob, d_entropy, d_outputs)

    policy.actor.backward(d_outputs)
    if policy.critic is not None:
        policy.critic.backward(d_values)
    if policy.log_std is not None:
        policy.log_std.gradients[:] = distribution.log_std_gradient(actions, d_log_prob, d_entropy)
    agent.optimiser.step(agent.lr)

    entropy = distribution.mean_entropy()
    loss = surrogate + value_weight * squared_error - s.entropy_weight * entropy
    agent.record(loss=loss, policy_loss=surrogate, value_loss=squared_error, entropy=entropy)


class CompiledReinforce(Reinforce):
    Policy = CompiledActorCritic

    def update(self, batch: Experience) -> None:
        update(self, batch, plain_loss, self.value_weight)


class CompiledA2C(A2C):
    Policy = CompiledActorCritic

    def update(self, batch: Experience) -> None:
        update(self, batch, plain_loss, self.settings.value_weight)


class CompiledPPO(PPO):
    Policy = CompiledActorCritic

    def update(self, batch: Experience) -> None:
        def policy_loss(log_prob: Array, advantage: Array) -> tuple[Array, float]:
            gradient, loss, kl, clipped = clipped_loss(log_prob, batch.log_prob, advantage, self.clip)
            self.record(kl=kl, clip_fraction=clipped)
            return gradient, loss

        update(self, batch, policy_loss, self.settings.value_weight)
