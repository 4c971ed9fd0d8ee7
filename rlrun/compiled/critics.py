"""The compiled form of agents/critics.py, and what else the compiled SAC and TD3 share."""

from typing import Any

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.schedules import Clock
from rlrun.compiled.agent import CompiledAgent, is_plain, normalised
from rlrun.compiled.bounded import Explorer
from rlrun.compiled.mlp import MLP, input_gradient
from rlrun.compiled.off_policy import Batch, ReplayLearner, batch_of
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.compiled.totals import Metric, Totals
from rlrun.compiler.jit import kernel
from rlrun.compiler.streams import Noise, normals, restart
from rlrun.compiler.structs import Matrix, Struct, Vector, method
from rlrun.networks.normaliser import Normaliser
from rlrun.replay.uniform import Sample

f32 = np.float32


@kernel
def _side_by_side(obs: Matrix, actions: Matrix) -> Matrix:
    width = obs.shape[1]
    rows = np.empty((len(obs), width + actions.shape[1]), f32)
    for i in range(len(obs)):
        for j in range(width):
            rows[i, j] = obs[i, j]
        for j in range(actions.shape[1]):
            rows[i, width + j] = actions[i, j]
    return rows


class CompiledCritics(Struct):
    online: list[MLP]
    targets: list[MLP]
    optimiser: CompiledOptimiser
    totals: Totals

    @method
    def lowest_target(self, obs: Matrix, actions: Matrix) -> Vector:
        inputs = _side_by_side(obs, actions)
        lowest = self.targets[0].predict_rows(inputs).reshape(len(obs))
        for twin in range(1, len(self.targets)):
            q = self.targets[twin].predict_rows(inputs)
            for i in range(len(obs)):
                lowest[i] = min(lowest[i], q[i, 0])
        return lowest

    @method
    def fit(self, batch: Batch, next_value: Vector, lr: float) -> Vector:
        """One step of each toward reward + discount x `next_value`. Returns the first one's errors."""
        n, inputs, loss, mean_q = len(batch.obs), _side_by_side(batch.obs, batch.action), 0.0, 0.0
        errors, d_q = np.empty(n, f32), np.empty((n, 1), f32)
        for index in range(len(self.online) - 1, -1, -1):
            q, mean_q = self.online[index].forward_rows(inputs), 0.0
            for i in range(n):
                errors[i] = q[i, 0] - (batch.reward[i] + batch.discount[i] * next_value[i])
                d_q[i, 0] = f32(2 / n) * batch.weight[i] * errors[i]
                loss += batch.weight[i] * errors[i] * errors[i]
                mean_q += q[i, 0]
            self.online[index].backward_rows(inputs, d_q, True)
        self.optimiser.step(lr)
        self.totals.add(Metric.loss, loss / n)
        self.totals.add(Metric.q, mean_q / n)
        return errors

    @method
    def judge(self, obs: Matrix, actions: Matrix, with_twin: bool) -> tuple[float, Matrix]:
        """The mean of the first critic's Q, or of the lower Q of two, and its gradient at the actions."""
        n, inputs, first = len(obs), _side_by_side(obs, actions), self.online[0]
        with_twin = with_twin and len(self.online) > 1
        q = first.forward_rows(inputs)
        twin_q = self.online[1].forward_rows(inputs) if with_twin else q
        total, d_q, d_twin_q = 0.0, np.empty((n, 1), f32), np.empty((n, 1), f32)
        for i in range(n):
            lower = twin_q[i, 0] < q[i, 0]
            total += twin_q[i, 0] if lower else q[i, 0]
            d_q[i, 0], d_twin_q[i, 0] = (not lower) / n, lower / n
        d_actions = input_gradient(first, inputs, d_q, actions.shape[1])
        if with_twin:
            through_twin = input_gradient(self.online[1], inputs, d_twin_q, actions.shape[1])
            for i in range(n):
                for j in range(actions.shape[1]):
                    d_actions[i, j] += through_twin[i, j]
        return total / n, d_actions

    @method
    def update_targets(self, tau: float) -> None:
        for index in range(len(self.online)):
            self.targets[index].follow(self.online[index].weights, tau)


class WithCritics(CompiledAgent):
    """A subclass has `draw`, which explores, and `learn`, which makes one update and returns its errors."""

    q: CompiledCritics
    actor: MLP
    actor_optimiser: CompiledOptimiser
    obs_normaliser: Normaliser | None
    noise: Noise
    draws: Noise
    draws_seed: int
    scratch = ("q", "actor", "obs_normaliser", "draws")

    def __init__(self: Any, setup: Setup[Any], clock: Clock) -> None:
        super().__init__(setup, clock)
        nets = {"online": self.critics.online, "targets": self.critics.targets}
        self.q = CompiledCritics(**nets, optimiser=self.critic_optimiser, totals=self.totals)
        self.actor, self.draws, self.draws_seed = self.policy.actor, Noise([0]), setup.seed_for("updates")
        self.obs_normaliser = self.policy.obs_normaliser if is_plain(setup.layout) else None
        self._make_room(self.settings.batch_size)
        if is_plain(setup.layout) and not self.settings.overlap:
            explorer = Explorer(self.exploration, self.draw, ReplayLearner(self, self.replay, self.learn))
            self.act_on_rows, self.learn_from_rows = explorer.act, explorer.observe

    @method
    def actor_outputs(self, obs: Matrix) -> Matrix:
        return self.actor.predict_rows(normalised(self.obs_normaliser, obs))

    @method
    def normals_for(self, use: int, rows: int, columns: int) -> Matrix:
        """For an update's first or second `use`. They follow from its number, so nothing need be stored."""
        restart(self.draws.streams[0], (self.draws_seed << 32) + 2 * self.clock.updates + use)
        return normals(self.draws, rows * columns).reshape(rows, columns)

    def catch_up(self: Any) -> None:
        for sample in self.replay.samples_due():
            self.update(sample)

    def update(self: Any, sample: Sample) -> None:
        self._make_room(len(sample.obs))
        self.replay.prioritise(self.learn(batch_of(sample, self.actor)))

    def _make_room(self, rows: int) -> None:
        for net in self.actor, *self.q.online:
            net.make_room(rows)
