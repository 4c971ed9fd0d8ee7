"""The compiled form of agents/on_policy.py: filling a rollout, and handing it on once it is full."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import types

from rlrun.agents.on_policy import Rollouts
from rlrun.agents.schedules import Clock
from rlrun.compiled.actor_critic import Steps
from rlrun.compiled.agent import Outcome, Scaling, copy_into, gamma_of, normalised, split
from rlrun.compiled.totals import Metric, Totals
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.structs import Indices, Masks, Matrix, Struct, Vector, method
from rlrun.networks.normaliser import rescaled, reward_unit
from rlrun.replay.rollout import Rollout, advantages, explained_variance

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
    values_of: Callable[[Matrix], Vector]  # normalised observations
    flags: int  # of the mask that ends each row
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

    def __init__(
        self,
        rollouts: Rollouts,
        totals: Totals,
        values_of: Callable[[Matrix], Vector],
        learn: Callable[[Steps], None],
    ) -> None:
        agent, buffer = rollouts.agent, rollouts.buffer
        super().__init__(values_of=values_of, **{name: getattr(buffer, name) for name in SHARED})
        obs, self.actions = (each.reshape(*buffer.valid.shape, -1) for each in (buffer.obs, buffer.actions))
        self.obs = obs.view(f32)
        self.learn = learn
        self.scaling = Scaling(agent)
        self.totals = totals
        self.flags = agent.setup.layout.mask
        self.gae_lambda, self.buffer = rollouts.settings.gae_lambda, buffer

    @method
    def begin_step(self, obs: Matrix, actions: Matrix, log_probs: Vector, values: Vector) -> None:
        t = self.buffer.used
        copy_into(self.obs[t], obs)
        copy_into(self.actions[t], actions)
        for i in range(len(obs)):
            self.log_probs[t, i], self.values[t, i] = log_probs[i], values[i]

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        t, scaling = self.buffer.used, self.scaling
        reward, full = scaling.update(obs, step), t + 1 == len(self.obs)
        for i in range(len(obs)):
            self.rewards[t, i] = reward[i]
            self.ended[t, i], self.valid[t, i], self.last_values[t, i] = step.ended[i], step.valid[i], 0
            if step.truncated[i] or (full and not step.terminated[i]):
                self.last_values[t, i] = self.values_of(normalised(scaling.obs, step.obs[i : i + 1]))[0]
        if scaling.reward is not None:  # as `Normalisers.to_keep` and `kept_unit` have it
            unit, is_late = reward_unit(scaling.reward, scaling.return_spread), scaling.reward.invariant
            for i in range(len(obs)):
                for row in range(t + 1 if is_late and full else 0):
                    self.rewards[row, i] /= f32(unit)
                if not is_late:
                    self.rewards[t, i] = rescaled(scaling.reward, reward[i], unit)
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
        n, gamma, count = self.valid.size, gamma_of(self.scaling), 0
        advantage = advantages(
            self.rewards, self.values, self.ended, self.last_values, gamma, self.gae_lambda
        )
        obs, masks = split(self.obs.reshape(n, self.obs.shape[2]), self.flags)
        advantage = advantage.reshape(n)
        actions = np.empty((n, self.actions.shape[2]), f32)
        copy_into(actions, self.actions)
        values, valid = self.values.reshape(n), self.valid.reshape(n)
        returns, rows = np.empty(n, f32), np.empty(n, np.int64)
        for i in range(n):
            returns[i], rows[count] = advantage[i] + values[i], i
            count += valid[i]
        return take(Steps(obs, actions, self.log_probs.reshape(n), advantage, returns, masks), rows[:count])


class Minibatches(Struct):
    """The compiled form of an agent's epochs over `Experience.minibatches`."""

    descend: Callable[[Steps], None]  # the algorithm's own update
    shuffle: Callable[[], None]
    clock: Clock
    epochs: int
    batch_size: int
    order: Indices  # of a rollout's steps, in one epoch
    count: int  # of those steps

    def __init__(self, agent: Any, descend: Callable[[Steps], None]) -> None:
        self.descend = descend
        self.shuffle = self._shuffle
        self.clock = agent.clock
        self.rng = agent.minibatch_rng
        self.epochs, self.batch_size = agent.settings.epochs, agent.settings.batch_size
        self.order = np.zeros(agent.rollouts.buffer.valid.size, np.int64)

    def _shuffle(self) -> None:
        """With NumPy's generator, so that the minibatches are the definition's."""
        self.order[: self.count] = self.rng.permutation(self.count)

    @method
    def learn(self, rollout: Steps) -> None:
        self.count = count = len(rollout.obs)
        batches = -(-count // self.batch_size)
        for _ in range(self.epochs):
            self.shuffle()
            end = 0
            for index in range(batches):  # as even as they can be
                first, end = end, end + count // batches + (index < count % batches)
                self.descend(take(rollout, self.order[first:end]))
                self.clock.updates += 1
