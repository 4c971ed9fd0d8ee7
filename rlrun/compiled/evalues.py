"""The compiled form of the network of E-values in agents/explore/counters.py."""

import numpy as np
import scipy  # its parts are imported at their first use

from rlrun.agents.explore.counters import NetworkCounter
from rlrun.compiled.mlp import MLP
from rlrun.compiler.jit import Array


class CompiledCounter(NetworkCounter):
    net: MLP  # type: ignore[assignment]
    target: MLP  # type: ignore[assignment]

    def predict(self, obs: Array) -> Array:
        return self.net.predict(obs)

    def update(
        self, obs: Array, actions: Array, next_obs: Array, next_actions: Array, discount: Array
    ) -> None:
        rows = np.arange(len(obs))
        target = discount * scipy.special.expit(self.target.predict(next_obs)[rows, next_actions])
        logits = self.net.forward(obs)
        e = scipy.special.expit(logits[rows, actions])
        gradient = np.zeros_like(logits)
        gradient[rows, actions] = 2 * (e - target) * e * (1 - e) / len(rows)
        self.net.backward(gradient)
        self.optimiser.step(self.settings.lr)
        self.agent.record(e_loss=(e - target) @ (e - target) / len(rows))
