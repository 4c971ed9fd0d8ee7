"""The compiled form of agents/qmix.py."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from rlrun.agents.qmix import QMix, TeamPolicy
from rlrun.compiled.mlp import MLP
from rlrun.compiled.td import td_loss
from rlrun.compiler.jit import Array
from rlrun.envs.multiagent import is_present
from rlrun.replay.uniform import Sample

# From the loss's gradient at the totals, to its gradients at the players' values and at the mixer's outputs.
Backward = Callable[[Array], tuple[Array, list[Array]]]


def mix(q: Array, outputs: Sequence[Array]) -> tuple[Array, Backward]:
    """`outputs` are those of the mixer's networks."""
    if not outputs:
        return q.sum(axis=1), lambda d_total: (d_total[:, None].repeat(q.shape[1], axis=1), [])
    raw, v = outputs[0].reshape(len(q), q.shape[1] + 2, -1), outputs[1][:, 0]
    w1, b1, w2 = np.abs(raw[:, :-2]), raw[:, -2], np.abs(raw[:, -1])
    inner = (q[:, None] @ w1)[:, 0] + b1
    d_elu = np.exp(np.minimum(inner, 0))
    hidden = np.maximum(inner, 0) + d_elu - 1

    def backward(d_total: Array) -> tuple[Array, list[Array]]:
        d_total, d_raw = d_total[:, None], np.sign(raw)
        d_inner = d_total * w2 * d_elu
        d_raw[:, :-2] *= q[:, :, None] * d_inner[:, None]
        d_raw[:, -2] = d_inner
        d_raw[:, -1] *= d_total * hidden
        return (w1 @ d_inner[:, :, None])[:, :, 0], [d_raw.reshape(len(q), -1), d_total]

    return (hidden * w2).sum(axis=1) + v, backward


class CompiledTeamPolicy(TeamPolicy):
    net: MLP  # type: ignore[assignment]

    def action_values(self, obs: Array) -> Array:
        rows = self.setup.team.rows_with_ids(self.normalised(obs))
        return self.setup.allowed(self.net.predict(rows), rows)


class CompiledQMix(QMix):
    Policy = CompiledTeamPolicy
    policy: CompiledTeamPolicy
    mixer: list[MLP]  # type: ignore[assignment]

    def update(self, sample: Sample) -> None:
        team, online, target = self.setup.team, self.policy.net, sample.reward
        if sample.discount.any():
            target = target + sample.discount * self._next_total(sample.next_obs)
        q, taken, state = (
            online.forward(team.rows_with_ids(sample.obs)),
            sample.action.ravel(),
            team.state(sample.obs),
        )
        rows, huber = np.arange(len(q)), self.settings.loss == "huber"
        total, backward = mix(
            self._by_player(q[rows, taken], sample.obs), [net.forward(state) for net in self.mixer]
        )
        d_total, errors, loss, mean = td_loss(
            total[:, None], np.zeros(len(total), np.int64), target, sample.weight, huber
        )
        d_taken, d_outputs = backward(d_total[:, 0])
        d_q = np.zeros_like(q)
        d_q[rows, taken] = self._by_player(d_taken, sample.obs).ravel()
        for net, gradient in zip([online, *self.mixer], [d_q, *d_outputs], strict=True):
            net.backward(gradient)
        self.optimiser.step(self.lr)
        self.replay.prioritise(errors)
        self.record(loss=loss, q=mean)

    def _next_total(self, obs: Array) -> Array:
        target_net, *target_mixer = cast(list[MLP], self.target_networks.nets)
        rows, state = self.setup.team.rows_with_ids(obs), self.setup.team.state(obs)
        q = target_net.predict(rows)
        chooser = self.policy.net.predict(rows) if self.settings.double else q
        best = q[np.arange(len(q)), self.setup.allowed(chooser, rows).argmax(axis=1)]
        return mix(self._by_player(best, obs), [net.predict(state) for net in target_mixer])[0]

    def _by_player(self, values: Array, obs: Array) -> Array:
        """(batch, players), with 0 for those out of play."""
        values, masks = values.reshape(obs.shape[:2]), self.setup.layout.masks(obs)
        return values * (is_present(obs) if masks is None else masks.any(axis=2))
