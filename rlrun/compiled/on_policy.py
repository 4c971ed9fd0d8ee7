"""The compiled form of agents/on_policy.py: filling a rollout, and handing it on once it is full."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numba import types

from rlrun.agents.on_policy import Rollouts
from rlrun.compiled.actor_critic import CompiledActorCritic, Steps
from rlrun.compiled.agent import Outcome, Scaling, copy_into, normalised, split
from rlrun.compiled.totals import Metric, Totals
from rlrun.jit import Array, kernel
from rlrun.networks.normaliser import rescaled
from rlrun.replay.rollout import Rollout, advantages, explained_variance
from rlrun.streams import Noise
from rlrun.structs import Indices, Masks, Matrix, Struct, method

f32 = np.float32
SHARED = ("log_probs", "values", "rewards", "last_values", "ended", "valid")


@kernel
def take(steps: Steps, rows: Indices) -> Steps:
    n, masks = len(rows), np.empty((len(rows), steps.masks.shape[1]), np.bool_)
    obs, action = np.empty((n, steps.obs.shape[1]), f32), np.empty((n, steps.action.shape[1]), f32)
    log_prob, advantage, returns = np.empty(n, f32), np.empty(n, f32), np.empty(n, f32)
    for i in range(n):
        row = rows[i]
        for j in range(obs.shape[1]):
            obs[i, j] = steps.obs[row, j]
        for j in range(action.shape[1]):
            action[i, j] = steps.action[row, j]
        for j in range(masks.shape[1]):
            masks[i, j] = steps.masks[row, j]
        log_prob[i], advantage[i], returns[i] = steps.log_prob[row], steps.advantage[row], steps.returns[row]
    return Steps(obs, action, log_prob, advantage, returns, masks)


class RolloutLearner(Struct):
    """For observations that are rows."""

    learn: Callable[[Steps], None]  # the algorithm's own
    policy: CompiledActorCritic
    noise: Noise
    scaling: Scaling
    totals: Totals
    gae_lambda: float
    buffer: Rollout
    # The rest are the buffer's, by time and environment.
    obs: Annotated[Array, types.float32[:, :, ::1]]
    actions: Array
    log_probs: Matrix
    values: Matrix
    rewards: Matrix
    last_values: Matrix
    ended: Masks
    valid: Masks

    def __init__(self, rollouts: Rollouts, totals: Totals, learn: Callable[[Steps], None]) -> None:
        agent, buffer = rollouts.agent, rollouts.buffer
        super().__init__(policy=agent.policy, **{name: getattr(buffer, name) for name in SHARED})
        obs, self.actions = (each.reshape(*buffer.valid.shape, -1) for each in (buffer.obs, buffer.actions))
        self.obs = obs.view(f32)
        self.learn, self.noise, self.scaling, self.totals = learn, agent.noise, Scaling(agent), totals
        self.gae_lambda, self.buffer = rollouts.settings.gae_lambda, buffer

    @method
    def act(self, obs: Matrix) -> Matrix:
        t, obs = self.buffer.used, normalised(self.scaling.obs, obs)
        inputs, masks = split(obs, self.policy.flags)
        actions, log_probs, values = self.policy.draw_and_evaluate_rows(inputs, masks, self.noise)
        copy_into(self.obs[t], obs)
        copy_into(self.actions[t], actions)
        for i in range(len(obs)):
            self.log_probs[t, i], self.values[t, i] = log_probs[i], values[i]
        return self.policy.clipped(actions)

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        t, scaling = self.buffer.used, self.scaling
        reward, full = scaling.update(obs, step), t + 1 == len(self.obs)
        for i in range(len(obs)):
            self.rewards[t, i] = reward[i] if scaling.reward is None else rescaled(scaling.reward, reward[i])
            self.ended[t, i], self.valid[t, i], self.last_values[t, i] = step.ended[i], step.valid[i], 0
            if step.truncated[i] or (full and not step.terminated[i]):
                last_obs = split(normalised(scaling.obs, step.obs[i : i + 1]), self.policy.flags)[0]
                self.last_values[t, i] = self.policy.values_of_rows(last_obs)[0]
        self.buffer.used = 0 if full else t + 1
        if not full:
            return
        steps = self.drain()
        if len(steps.obs):  # it is empty if every environment was only resetting
            self.totals.add(Metric.explained_variance, explained_variance(steps.advantage, steps.returns))
            self.learn(steps)

    @method
    def drain(self) -> Steps:
        """The steps that were really taken, with their advantages."""
        n, gamma, count = self.valid.size, self.scaling.gamma, 0
        advantage = advantages(
            self.rewards, self.values, self.ended, self.last_values, gamma, self.gae_lambda
        )
        obs, masks = split(self.obs.reshape(n, self.obs.shape[2]), self.policy.flags)
        advantage = advantage.reshape(n)
        actions = np.empty((n, self.actions.shape[2]), f32)
        copy_into(actions, self.actions)
        values, valid = self.values.reshape(n), self.valid.reshape(n)
        returns, rows = np.empty(n, f32), np.empty(n, np.int64)
        for i in range(n):
            returns[i], rows[count] = advantage[i] + values[i], i
            count += valid[i]
        return take(Steps(obs, actions, self.log_probs.reshape(n), advantage, returns, masks), rows[:count])
