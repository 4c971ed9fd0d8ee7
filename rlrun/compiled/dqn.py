"""The compiled form of agents/dqn.py."""

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.dqn import DQN, DQNSettings, QPolicy
from rlrun.agents.pretrain import GOOD_ENOUGH, LR, MOST_STEPS, ZeroFit
from rlrun.compiled.mlp import MLP
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.compiled.td import td_loss
from rlrun.jit import Array, kernel, lean_kernel
from rlrun.networks.spec import OptimiserSettings
from rlrun.replay.uniform import Sample


@lean_kernel
def _td_target(reward: Array, discount: Array, target_q: Array, next_q: Array, target: Array) -> None:
    """The next action is the best by `next_q`, and has its value in `target_q`."""
    for i in range(len(reward)):
        best = 0
        for action in range(1, next_q.shape[1]):
            best = action if next_q[i, action] > next_q[i, best] else best
        target[i] = reward[i] + discount[i] * target_q[i, best]


@kernel
def project(reward: Array, discount: Array, probs: Array, support: Array) -> Array:
    """Moves each atom to reward + discount x atom, and shares its probability between the two around it."""
    last = len(support) - 1
    gap = (support[last] - support[0]) / last
    projected = np.zeros(probs.shape, np.float32)
    for i in range(len(reward)):
        for atom in range(len(support)):
            position = min(max((reward[i] + discount[i] * support[atom] - support[0]) / gap, 0.0), last)
            below = min(max(int(position), 0), last - 1)
            projected[i, below] += probs[i, atom] * (below + 1 - position)
            projected[i, below + 1] += probs[i, atom] * (position - below)
    return projected


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


class CompiledQPolicy(QPolicy):
    net: MLP  # type: ignore[assignment]

    def __init__(self, setup: Setup[DQNSettings]) -> None:
        super().__init__(setup)
        self.atoms = np.linspace(
            self.settings.v_min, self.settings.v_max, self.settings.atoms, dtype=np.float32
        )

    def head_of(self, outputs: Array) -> Array:
        if self.settings.distributional:
            outputs = outputs.reshape(len(outputs), -1, len(self.atoms))
        if self.settings.dueling:
            value, advantages = outputs[:, :1], outputs[:, 1:]
            return value + advantages - advantages.sum(axis=1, keepdims=True) / advantages.shape[1]
        return outputs

    def through_head(self, gradient: Array) -> Array:
        """The gradient at the network's outputs, from the gradient at the head's."""
        if self.settings.dueling:
            total = gradient.sum(axis=1, keepdims=True)
            gradient = np.concatenate([total, gradient - total / gradient.shape[1]], axis=1)
        return gradient.reshape(len(gradient), -1) if self.settings.distributional else gradient

    def q_of(self, head: Array, obs: Array) -> Array:
        q = (np.exp(_log_softmax(head)) * self.atoms).sum(axis=-1) if self.settings.distributional else head
        return self.setup.allowed(q, obs) if self.setup.layout.mask else q

    def action_values(self, obs: Array) -> Array:
        return self.q_of(self.head_of(self.net.predict(self.normalised(obs))), obs)


class CompiledDQN(DQN):
    Policy = CompiledQPolicy
    policy: CompiledQPolicy
    target_policy: CompiledQPolicy

    def update(self, sample: Sample) -> None:
        s, policy = self.settings, self.policy
        self.target_networks.update(self.clock)
        next_head = policy.head_of(self.target_policy.net.predict(sample.next_obs))
        chooser = policy.head_of(policy.net.predict(sample.next_obs)) if s.double else next_head
        next_q, head = policy.q_of(chooser, sample.next_obs), policy.head_of(policy.net.forward(sample.obs))
        if s.distributional:
            gradient, errors, loss, q = self._cross_entropy(head, next_head, next_q.argmax(axis=1), sample)
        else:
            _td_target(
                sample.reward, sample.discount, next_head, next_q, target := np.empty(len(head), np.float32)
            )
            gradient, errors, loss, q = td_loss(head, sample.action, target, sample.weight, s.loss == "huber")
        policy.net.backward(policy.through_head(gradient))
        self.optimiser.step(self.lr)
        self.replay.prioritise(errors)
        self.latest_q = policy.q_of(head, sample.obs)
        self.record(loss=loss, q=q)

    def _cross_entropy(
        self, logits: Array, next_logits: Array, next_action: Array, sample: Sample
    ) -> tuple[Array, Array, float, float]:
        """Returns what `td_loss` does."""
        rows, atoms = np.arange(len(logits)), self.policy.atoms
        target = project(
            sample.reward, sample.discount, np.exp(_log_softmax(next_logits[rows, next_action])), atoms
        )
        log_probs = _log_softmax(logits[rows, sample.action])
        probs, losses = np.exp(log_probs), -(target * log_probs).sum(axis=-1)
        gradient = np.zeros(logits.shape, np.float32)
        gradient[rows, sample.action] = (probs - target) * sample.weight[:, None] / len(rows)
        return gradient, losses, (sample.weight * losses).mean(), (probs * atoms).sum() / len(rows)


class CompiledZeroFit(ZeroFit):
    def fit(self, net: MLP) -> None:  # type: ignore[override]
        optimiser = CompiledOptimiser([net], OptimiserSettings())
        for _ in range(MOST_STEPS):
            if np.square(outputs := net.forward(self.obs)).mean() < GOOD_ENOUGH:
                return
            net.backward(2 * outputs / outputs.size)
            optimiser.step(LR)
