"""The compiled form of agents/sac.py."""

import math
from typing import Any

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.sac import LOG_STD_RANGE, SAC, SACSettings, SquashedGaussian
from rlrun.agents.schedules import Clock
from rlrun.compiled.agent import lr_of
from rlrun.compiled.critics import WithCritics
from rlrun.compiled.mlp import MLP, Bias, tanh
from rlrun.compiled.off_policy import Batch
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.compiled.totals import Metric
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise, normals
from rlrun.compiler.structs import Matrix, Vector, method
from rlrun.networks.distributions import LOG_ROOT_TAU

f32 = np.float32
LOWEST, HIGHEST = map(f32, LOG_STD_RANGE)


@kernel
def squashed(outputs: Matrix, noise: Matrix) -> tuple[Matrix, Vector]:
    """Actions tanh(mean + std x noise), and their log-probabilities."""
    n, size = noise.shape
    actions, log_probs = np.empty((n, size), f32), np.zeros(n, f32)
    for i in range(n):
        for j in range(size):
            log_std = min(max(outputs[i, size + j], LOWEST), HIGHEST)
            unsquashed = outputs[i, j] + math.exp(log_std) * noise[i, j]
            far = abs(unsquashed)
            log_jacobian = 2 * (math.log(2) - far - math.log(f32(1) + math.exp(f32(-2) * far)))  # of tanh
            actions[i, j] = tanh(unsquashed)
            log_probs[i] -= 0.5 * noise[i, j] * noise[i, j] + log_std + LOG_ROOT_TAU + log_jacobian
    return actions, log_probs


class CompiledSquashedGaussian(SquashedGaussian):
    actor: MLP  # type: ignore[assignment]

    def best(self, obs: Array) -> Array:
        return np.tanh(self.actor.predict(self.normalised(obs))[:, : self.setup.action_size])

    def draw(self, obs: Array, noise: Noise) -> Array:
        outputs = self.actor.predict(self.normalised(obs))
        return squashed(outputs, noise.normal(outputs.shape[1] // 2))[0]


class CompiledSAC(WithCritics, SAC):  # type: ignore[misc]
    Policy = CompiledSquashedGaussian
    settings: SACSettings
    log_temperature: Bias  # type: ignore[assignment]
    temperature_optimiser: CompiledOptimiser
    wanted_entropy: float

    def __init__(self, setup: Setup[SACSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.wanted_entropy = self.settings.entropy_for(setup.action_size)

    def _learnable(self, start: float) -> tuple[Any, Any]:
        number = Bias(1)
        number.weights[0] = start
        return number, CompiledOptimiser([number], self.settings)

    @method
    def draw(self, obs: Matrix) -> Matrix:
        outputs = self.actor_outputs(obs)
        return squashed(outputs, normals(self.noise, outputs.shape[1] // 2))[0]

    @method
    def learn(self, batch: Batch) -> Vector:
        s, actor, lr, (n, size) = self.settings, self.actor, lr_of(self), batch.action.shape
        temperature = math.exp(self.log_temperature.weights[0])

        next_action, next_log_prob = squashed(
            actor.predict_rows(batch.next_obs), self.normals_for(0, n, size)
        )
        next_value = self.q.lowest_target(batch.next_obs, next_action)
        for i in range(n):
            next_value[i] -= temperature * next_log_prob[i]
        errors = self.q.fit(batch, next_value, lr)

        # The actor's loss is the mean of temperature x log_prob - Q.
        outputs, noise = actor.forward_rows(batch.obs), self.normals_for(1, n, size)
        action, log_prob = squashed(outputs, noise)
        q, d_q = self.q.judge(batch.obs, action, True)
        d_outputs, d_log_prob, entropy = np.empty(outputs.shape, f32), temperature / n, 0.0
        for i in range(n):
            entropy -= log_prob[i] / n
            for j in range(size):
                a, log_std = action[i, j], outputs[i, size + j]
                d_outputs[i, j] = d_mean = 2 * a * d_log_prob - d_q[i, j] * (1 - a * a)
                d_log_std = d_mean * math.exp(log_std) * noise[i, j] - d_log_prob
                d_outputs[i, size + j] = d_log_std if LOWEST <= log_std <= HIGHEST else 0
        actor.backward_rows(batch.obs, d_outputs, True)
        self.actor_optimiser.step(lr)

        self.totals.add(Metric.actor_loss, -temperature * entropy - q)
        self.totals.add(Metric.entropy, entropy)
        self.totals.add(Metric.temperature, temperature)
        if s.learn_temperature:
            self.log_temperature.gradients[0] = entropy - self.wanted_entropy
            self.temperature_optimiser.step(lr)
        self.q.update_targets(s.tau)
        return errors
