"""The compiled form of agents/pqn.py."""

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.explore.strategy import epsilon_greedy, last_epsilon
from rlrun.agents.pqn import PQN, PQNPolicy, PQNSettings
from rlrun.agents.schedules import Clock, Schedules, value_of
from rlrun.compiled.actor_critic import Steps
from rlrun.compiled.agent import (
    CompiledAgent,
    CompiledPolicy,
    as_rows,
    is_rows,
    lr_of,
    masks_of,
    normalised,
    split,
)
from rlrun.compiled.mlp import MLP
from rlrun.compiled.on_policy import Minibatches, RolloutLearner
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.compiled.td import action_rows, best_actions, td_loss, without_masked
from rlrun.compiled.totals import Metric
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix, Vector, method
from rlrun.replay.rollout import Experience

f32 = np.float32


@kernel
def _highest(q: Matrix) -> Vector:
    values, best = np.empty(len(q), f32), best_actions(q)
    for i in range(len(q)):
        values[i] = q[i, best[i]]
    return values


class CompiledPQNPolicy(CompiledPolicy, PQNPolicy):
    net: MLP  # type: ignore[assignment]
    last_epsilon: float

    def __init__(self, setup: Setup[PQNSettings]) -> None:
        super().__init__(setup)
        self.last_epsilon = last_epsilon(setup)

    @method
    def q_of_rows(self, normalised_obs: Matrix) -> Matrix:
        inputs, masks = split(normalised_obs, self.flags)
        return without_masked(self.net.predict_rows(inputs), masks)

    @method
    def values_of(self, normalised_obs: Matrix) -> Vector:
        return _highest(self.q_of_rows(normalised_obs))

    @method
    def choose(self, obs: Matrix, noise: Noise, deterministic: bool) -> Matrix:
        q = self.q_of_rows(normalised(self.obs_normaliser, obs))
        return action_rows(best_actions(q) if deterministic else epsilon_greedy(q, noise, self.last_epsilon))

    def allowed_values(self, normalised_obs: Array) -> Array:
        return without_masked(self.net.predict(normalised_obs), masks_of(normalised_obs, self.setup.layout))


class EpsilonLearner(RolloutLearner):
    policy: CompiledPQNPolicy
    noise: Noise
    schedule: Schedules
    clock: Clock

    @method
    def act(self, obs: Matrix) -> Matrix:
        obs = normalised(self.scaling.obs, obs)
        q = self.policy.q_of_rows(obs)
        actions = action_rows(epsilon_greedy(q, self.noise, value_of(self.schedule.epsilon, self.clock)))
        self.begin_step(obs, actions, np.zeros(len(obs), f32), _highest(q))
        return actions


class CompiledPQN(CompiledAgent, PQN):
    Policy = CompiledPQNPolicy
    settings: PQNSettings
    policy: CompiledPQNPolicy
    optimiser: CompiledOptimiser  # type: ignore[assignment]

    def __init__(self, setup: Setup[PQNSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        if is_rows(setup.layout):
            self.policy.net.make_room(min(self.settings.batch_size, self.rollouts.buffer.valid.size))
            learn = Minibatches(self, self.descend).learn
            learner = EpsilonLearner(self.rollouts, self.totals, self.policy.values_of, learn)
            learner.policy, learner.noise = self.policy, self.noise
            learner.schedule, learner.clock = setup.schedule, clock
            self.act_on_rows, self.learn_from_rows = learner.act, learner.observe

    @method
    def descend(self, batch: Steps) -> None:
        net, weight = self.policy.net, np.ones(len(batch.obs), f32)
        d_q, _, loss, q = td_loss(
            net.forward_rows(batch.obs), batch.action[:, 0], batch.returns, weight, False
        )
        net.backward_rows(batch.obs, d_q, True)
        self.optimiser.step(lr_of(self))
        self.totals.add(Metric.loss, loss)
        self.totals.add(Metric.q, q)

    def update(self, batch: Experience) -> None:
        self.policy.net.make_room(len(batch.obs))
        log_prob, advantage, returns = (np.array(column, f32) for column in batch[2:5])
        obs, masks = self.policy.net.rows(batch.obs), masks_of(batch.obs, self.setup.layout)
        self.descend(Steps(obs, as_rows(batch.action), log_prob, advantage, returns, masks))
