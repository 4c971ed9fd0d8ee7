"""The compiled form of agents/td3.py."""

import math

import numpy as np

from rlrun.agents.td3 import TANH_TAIL, TD3, DeterministicPolicy, TD3Settings
from rlrun.compiled.agent import lr_of
from rlrun.compiled.critics import WithCritics
from rlrun.compiled.mlp import MLP, apply_tanh, tanh
from rlrun.compiled.off_policy import Batch
from rlrun.compiled.totals import Metric
from rlrun.compiler.jit import Array
from rlrun.compiler.structs import Matrix, Vector, method


class CompiledDeterministicPolicy(DeterministicPolicy):
    actor: MLP  # type: ignore[assignment]

    def best(self, obs: Array) -> Array:
        return np.tanh(self.actor.predict(self.normalised(obs)))


class CompiledTD3(WithCritics, TD3):  # type: ignore[misc]
    Policy = CompiledDeterministicPolicy
    settings: TD3Settings
    target_actor: MLP  # type: ignore[assignment]

    @method
    def draw(self, obs: Matrix) -> Matrix:
        actions = self.actor_outputs(obs)
        for i in range(len(actions)):
            for j in range(actions.shape[1]):
                actions[i, j] = tanh(actions[i, j])
        return actions

    @method
    def learn(self, batch: Batch) -> Vector:
        s, actor, lr, (n, size) = self.settings, self.actor, lr_of(self), batch.action.shape
        if self.clock.updates == 0:
            self.target_actor.follow(actor.weights, 1.0)

        next_action = self.target_actor.predict_rows(batch.next_obs)
        apply_tanh(next_action.reshape(n * size))
        if s.target_noise:
            noise, most = self.normals_for(0, n, size), s.target_noise_clip
            for i in range(n):
                for j in range(size):
                    moved = next_action[i, j] + min(max(s.target_noise * noise[i, j], -most), most)
                    next_action[i, j] = min(max(moved, -1), 1)
        errors = self.q.fit(batch, self.q.lowest_target(batch.next_obs, next_action), lr)

        if (self.clock.updates + 1) % s.actor_delay == 0:
            unsquashed = actor.forward_rows(batch.obs)
            action = unsquashed.copy()
            apply_tanh(action.reshape(n * size))
            q, gradient = self.q.judge(batch.obs, action, False)
            for i in range(n):
                for j in range(size):
                    gradient[i, j] *= action[i, j] * action[i, j] - 1  # of the loss -Q, before tanh
                    excess = abs(unsquashed[i, j]) - TANH_TAIL
                    if s.bound_penalty and excess > 0:
                        gradient[i, j] += math.copysign(2 * s.bound_penalty * excess / n, unsquashed[i, j])
                        q -= s.bound_penalty * excess * excess / n
            actor.backward_rows(batch.obs, gradient, True)
            self.actor_optimiser.step(lr)
            self.totals.add(Metric.actor_loss, -q)
            self.target_actor.follow(actor.weights, s.tau)
            self.q.update_targets(s.tau)
        return errors
