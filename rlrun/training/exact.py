"""What can be known exactly of a policy in a small world."""

from typing import Any

import numpy as np

from rlrun.agents.base import Agent, Policy
from rlrun.envs.base import Envs
from rlrun.envs.world import WorldEnvs
from rlrun.games.exact import optimal_q, policy_values
from rlrun.jit import Array
from rlrun.streams import Noise


class Yardstick:
    """Measures greedy policies against the best one, at `env.discount` and with no time limit."""

    def __init__(self, envs: WorldEnvs) -> None:
        self.envs, self.world, self.gamma = envs, envs.world, envs.spec.discount
        self.best_value = float(optimal_q(self.world.model, self.gamma)[self.world.start].max())
        self._last: tuple[bytes, Array] = b"", None

    def actions(self, policy: Policy) -> Array:
        """The greedy action in each state."""
        obs = self.envs.observations
        return np.asarray(policy.act(obs, Noise(range(len(obs))), True))

    def values(self, policy: Policy) -> Array:
        """What the greedy policy is really worth, from each state."""
        actions = self.actions(policy)
        if actions.tobytes() != self._last[0]:  # from one episode to the next it mostly stays the same
            self._last = actions.tobytes(), policy_values(self.world.model, actions, self.gamma)
        return self._last[1]

    def shortfall(self, policy: Policy) -> float:
        return self.best_value - float(self.values(policy)[self.world.start])

    def figures(self, policy: Policy) -> dict[str, float]:
        return {"exact_value": float(self.values(policy)[self.world.start]), "best_value": self.best_value}

    def tables(self, agent: Agent) -> dict[str, Array]:
        """What has been learned and visited, each as (states, actions)."""
        obs, tables = self.envs.observations, {"visits": self.envs.visits}
        if hasattr(agent.policy, "q_values"):
            tables["q"] = agent.policy.q_values(obs)
        if agent.explores:
            tables |= agent.rule.tables(obs)  # type: ignore[attr-defined]
        return tables

    def training_figures(self, agent: Agent) -> dict[str, Any]:
        tables = {name: table[self.world.playable].ravel() for name, table in self.tables(agent).items()}
        figures = {"coverage": np.mean(tables["visits"] > 0)}
        if "e_counts" in tables and tables["e_counts"].std() > 0 and tables["visits"].std() > 0:
            figures["count_correlation"] = np.corrcoef(tables["e_counts"], tables["visits"])[0, 1]
        return figures


def yardstick_for(envs: Envs) -> Yardstick | None:
    return Yardstick(envs) if isinstance(envs, WorldEnvs) else None
