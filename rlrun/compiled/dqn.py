"""The compiled form of agents/dqn.py."""

from typing import Any

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.dqn import DQN, DQNSettings, QPolicy
from rlrun.agents.explore.strategy import Strategy, epsilon_greedy, last_epsilon
from rlrun.agents.pretrain import ADAM, GOOD_ENOUGH, LR, MOST_STEPS, ZeroFit
from rlrun.agents.schedules import Clock, value_of
from rlrun.agents.targets import TargetNetworks, tau_due
from rlrun.compiled.agent import (
    CompiledAgent,
    CompiledPolicy,
    copy_into,
    is_rows,
    lr_of,
    masks_of,
    normalised,
    split,
)
from rlrun.compiled.c51 import Atoms
from rlrun.compiled.mlp import MLP
from rlrun.compiled.off_policy import Batch, ReplayLearner, batch_of
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.compiled.td import action_rows, best_actions, td_loss, without_masked
from rlrun.compiled.totals import Metric
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Masks, Matrix, Vector, method
from rlrun.replay.uniform import Sample

f32 = np.float32


@kernel
def _dueling(outputs: Matrix, actions: int) -> Matrix:
    """The state's value, plus each action's advantage less their mean. That is done for each atom."""
    atoms = outputs.shape[1] // (actions + 1)
    head = np.empty((len(outputs), actions * atoms), f32)
    for i in range(len(outputs)):
        for atom in range(atoms):
            total = f32(0)
            for column in range(atom, actions * atoms, atoms):
                total += outputs[i, atoms + column]
            for column in range(atom, actions * atoms, atoms):
                head[i, column] = outputs[i, atom] + outputs[i, atoms + column] - total / f32(actions)
    return head


@kernel
def _back_through_dueling(d_head: Matrix, actions: int) -> Matrix:
    atoms = d_head.shape[1] // actions
    d_outputs = np.empty((len(d_head), (actions + 1) * atoms), f32)
    for i in range(len(d_head)):
        for atom in range(atoms):
            total = f32(0)
            for column in range(atom, actions * atoms, atoms):
                total += d_head[i, column]
            d_outputs[i, atom] = total
            for column in range(atom, actions * atoms, atoms):
                d_outputs[i, atoms + column] = d_head[i, column] - total / f32(actions)
    return d_outputs


class CompiledQPolicy(CompiledPolicy, QPolicy):
    net: MLP  # type: ignore[assignment]
    atoms: Atoms | None
    dueling: bool
    action_count: int
    last_epsilon: float
    scratch = ("atoms",)

    def __init__(self, setup: Setup[DQNSettings]) -> None:
        super().__init__(setup)
        s = self.settings
        self.atoms = Atoms(support=np.zeros(s.atoms, f32)) if s.distributional else None
        self.place_atoms()
        self.dueling, self.action_count, self.last_epsilon = s.dueling, setup.action_size, last_epsilon(setup)

    def place_atoms(self) -> None:
        if self.atoms is not None:
            self.atoms.support[:] = np.linspace(*self.support_ends(), len(self.atoms.support))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.place_atoms()

    @method
    def head_of(self, outputs: Matrix) -> Matrix:
        return _dueling(outputs, self.action_count) if self.dueling else outputs

    @method
    def q_of(self, head: Matrix, masks: Masks) -> Matrix:
        """With minus infinity for masked actions."""
        return without_masked(head if self.atoms is None else self.atoms.expected(head), masks)

    @method
    def q_of_rows(self, obs: Matrix) -> Matrix:
        inputs, masks = split(normalised(self.obs_normaliser, obs), self.flags)
        return self.q_of(self.head_of(self.net.predict_rows(inputs)), masks)

    @method
    def choose(self, obs: Matrix, noise: Noise, deterministic: bool) -> Matrix:
        q = self.q_of_rows(obs)
        return action_rows(best_actions(q) if deterministic else epsilon_greedy(q, noise, self.last_epsilon))

    def action_values(self, obs: Array) -> Array:
        self.place_atoms()
        head = self.head_of(self.net.predict(self.normalised(obs)))
        return self.q_of(head, masks_of(obs, self.setup.layout))


class CompiledDQN(CompiledAgent, DQN):
    Policy = CompiledQPolicy
    settings: DQNSettings
    policy: CompiledQPolicy
    target_policy: CompiledQPolicy
    target_networks: TargetNetworks
    optimiser: CompiledOptimiser  # type: ignore[assignment]
    noise: Noise
    batch_q: Matrix
    has_q: int  # whether there has been a batch
    scratch = ("batch_q",)

    def __init__(self, setup: Setup[DQNSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self._make_room((s := self.settings).batch_size)
        atoms_move = s.finds_range or (
            s.distributional and s.normalise_reward and s.normaliser == "invariant"
        )
        if is_rows(setup.layout) and type(self.exploration) is Strategy and not (s.overlap or atoms_move):
            self.act_on_rows = self.explore
            self.learn_from_rows = ReplayLearner(self, self.replay, self.learn).observe

    @method
    def explore(self, obs: Matrix) -> Matrix:
        epsilon = value_of(self.schedule.epsilon, self.clock)
        return action_rows(epsilon_greedy(self.policy.q_of_rows(obs), self.noise, epsilon))

    @method
    def learn(self, batch: Batch) -> Vector:
        s, policy, net, target_net = self.settings, self.policy, self.policy.net, self.target_policy.net
        tau = tau_due(self.target_networks, s, self.clock)
        if tau:
            target_net.follow(net.weights, tau)

        next_head = policy.head_of(target_net.predict_rows(batch.next_obs))
        chooser = policy.head_of(net.predict_rows(batch.next_obs)) if s.double else next_head
        next_action = best_actions(policy.q_of(chooser, batch.next_masks))
        head = policy.head_of(net.forward_rows(batch.obs))
        if policy.atoms is None:
            target = np.empty(len(head), f32)
            for i in range(len(head)):
                target[i] = batch.reward[i] + batch.discount[i] * next_head[i, next_action[i]]
            d_head, errors, loss, q = td_loss(
                head, batch.action[:, 0], target, batch.weight, s.loss == "huber"
            )
        else:
            d_head, errors, loss, q = policy.atoms.cross_entropy(head, next_head, next_action, batch)

        d_outputs = _back_through_dueling(d_head, policy.action_count) if s.dueling else d_head
        net.backward_rows(batch.obs, d_outputs, True)
        self.optimiser.step(lr_of(self))

        self.totals.add(Metric.loss, loss)
        self.totals.add(Metric.q, q)
        copy_into(self.batch_q, policy.q_of(head, batch.masks))
        self.has_q = 1
        return errors

    def update(self, sample: Sample) -> None:
        self._make_room(len(sample.obs))
        self.policy.place_atoms()
        self.replay.prioritise(self.learn(batch_of(sample, self.policy.net)))

    def _make_room(self, rows: int) -> None:
        self.policy.net.make_room(rows)
        if len(vars(self).get("batch_q", ())) != rows:
            self.batch_q = np.zeros((rows, self.setup.action_size), f32)

    @property  # type: ignore[override]
    def latest_q(self) -> Array | None:
        return self.batch_q if self.has_q else None

    @latest_q.setter
    def latest_q(self, q: Array | None) -> None:
        self.has_q = q is not None
        if q is not None:  # it may be from before a change of batch_size
            self.batch_q[:] = np.resize(q, self.batch_q.shape)


class CompiledZeroFit(ZeroFit):
    def fit(self, net: MLP) -> None:  # type: ignore[override]
        optimiser = CompiledOptimiser([net], ADAM)
        for _ in range(MOST_STEPS):
            if np.square(outputs := net.forward(self.obs)).mean() < GOOD_ENOUGH:
                return
            net.backward(2 * outputs / outputs.size)
            optimiser.step(LR)
