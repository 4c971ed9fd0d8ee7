"""QMIX and VDN: Q-learning on the team's reward, through a mixer of the players' own values.

The players share one network, which is told whose row it sees. Only learning needs the mixer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.explore.rule import act_on, epsilon_greedy
from rlrun.agents.independent import PlayersNoise
from rlrun.agents.learner import NetworkPolicy
from rlrun.agents.mixers import MIXERS
from rlrun.agents.off_policy import OffPolicyAgent
from rlrun.agents.schedules import Clock
from rlrun.agents.td import QSettings, Target, td_loss
from rlrun.jit import Array
from rlrun.networks.engine import Net
from rlrun.networks.spec import Width
from rlrun.replay.uniform import Sample
from rlrun.streams import Noise


@dataclass(frozen=True, kw_only=True)
class QMixSettings(QSettings):
    mixer: Literal["monotonic", "sum"]
    mixer_width: Width


class TeamPolicy(NetworkPolicy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.net = setup.net("q", setup.action_size, inputs=len(setup.joint.players) + setup.joint.width)

    def q_values(self, obs: Array) -> Array:
        """(batch x players, actions)."""
        rows = self.setup.joint.named_rows(self.scaled(obs))
        return self.setup.allowed(self.net.predict(rows), rows)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        noise = PlayersNoise(noise, obs.shape[1])
        return act_on(self.q_values(obs), self.setup, noise, deterministic).reshape(obs.shape[:2])


class QMix(OffPolicyAgent):
    Settings = QMixSettings
    Policy = TeamPolicy
    needs = "players"
    masks = True
    scratch = ("mixer",)

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.mixer = MIXERS[self.settings.mixer]
        self.mixing = self.mixer.nets(setup)
        self.target = Target([TeamPolicy(setup).net, *self.mixer.nets(setup)], self.settings)
        self.optimiser = setup.engine.optimiser([self.policy.net, *self.mixing], self.settings)

    @property
    def epsilon(self) -> float:
        return self.setup.schedule.epsilon.at(self.clock)

    def act(self, obs: Array) -> Array:
        noise = PlayersNoise(self.noise, obs.shape[1])
        return epsilon_greedy(self.policy.q_values(obs), noise, self.epsilon).reshape(obs.shape[:2])

    def update(self, batch: Sample) -> Array:
        joint, online = self.setup.joint, self.policy.net
        target_nets, target = self.target.moved([online, *self.mixing], self.clock), batch.reward
        if batch.discount.any():  # in a task of one decision there is never a next state
            target = target + batch.discount * self.best_total(batch.next_obs, target_nets)

        q, taken = online.forward(joint.named_rows(batch.obs)), batch.action.ravel()
        state = joint.state(batch.obs)
        total, backward = self.mixer.mix(
            self._by_player(q[np.arange(len(q)), taken], batch.obs),
            [net.forward(state) for net in self.mixing],
        )
        d_total, errors, loss, mean = td_loss(
            total[:, None],
            np.zeros(len(total), np.int64),
            target,
            batch.weight,
            self.settings.loss == "huber",
        )
        d_taken, d_outputs = backward(d_total[:, 0])
        d_q = np.zeros_like(q)
        d_q[np.arange(len(q)), taken] = self._by_player(d_taken, batch.obs).ravel()
        for net, gradient in zip([online, *self.mixing], [d_q, *d_outputs], strict=True):
            net.backward(gradient)
        self.optimiser.step(self.lr)
        self.record(loss=loss, q=mean)
        return errors

    def best_total(self, obs: Array, nets: Sequence[Net]) -> Array:
        """The team's value when each player takes its best action. `nets`: the players', then the mixer's."""
        rows, state = self.setup.joint.named_rows(obs), self.setup.joint.state(obs)
        q = nets[0].predict(rows)
        judge = self.policy.net.predict(rows) if self.settings.double else q
        best = q[np.arange(len(q)), self.setup.allowed(judge, rows).argmax(axis=1)]
        return self.mixer.mix(self._by_player(best, obs), [net.predict(state) for net in nets[1:]])[0]

    def _by_player(self, values: Array, obs: Array) -> Array:
        """(batch, players), with 0 for those out of play."""
        values, mask = values.reshape(obs.shape[:2]), self.setup.mask
        return values * obs[:, :, -mask:].any(axis=2) if mask else values

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"epsilon": self.epsilon}
