"""Exact evaluation of a policy in a small world, from the world's transition tables."""

import functools
import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.base import Act, ExactEvaluator, Tables
from rlrun.envs.exact import Model, optimal_q, policy_values
from rlrun.games.world import World


class WorldEvaluator(ExactEvaluator):
    """Measures greedy policies against the best one, at `env.discount` and with no time limit."""

    observations: Array

    def __init__(self, world: World, model: Model, gamma: float, observations: Array, visits: Array) -> None:
        self.world, self.model, self.gamma = world, model, gamma
        self.observations, self.visits = observations, visits
        self._last = b"", np.zeros(0)

    @functools.cached_property
    def best_value(self) -> float:
        return float(optimal_q(self.model, self.gamma)[self.world.start].max())

    def values(self, act: Act) -> Array:
        """The policy's true value in each state."""
        actions = act(self.observations)
        if actions.tobytes() != self._last[0]:  # the greedy policy seldom changes between episodes
            self._last = actions.tobytes(), policy_values(self.model, actions, self.gamma)
        return self._last[1]

    def regret(self, act: Act) -> float:
        return self.best_value - float(self.values(act)[self.world.start])

    def evaluation(self, act: Act) -> tuple[dict[str, float], dict[str, Any]]:
        metrics = {"exact_value": float(self.values(act)[self.world.start]), "best_value": self.best_value}
        return metrics, {"policy_map": self.world.with_arrows(act(self.observations))}

    def training_metrics(self, tables: Tables) -> dict[str, float]:
        visits, counts = self.visits[self.world.playable].ravel(), tables(self.observations).get("e_counts")
        metrics = {"coverage": float(np.mean(visits > 0))}
        if counts is not None and (counts := counts[self.world.playable].ravel()).std() > 0 < visits.std():
            metrics["count_correlation"] = np.corrcoef(counts, visits)[0, 1]
        return metrics

    def files(
        self, act: Act, tables: Tables, score: dict[str, Any], curves: Mapping[str, Any]
    ) -> Iterator[tuple[str, bytes]]:
        from rlrun.envs.builtin.heatmaps import draw_world

        yield "policy.txt", "\n".join([*score["policy_map"], ""]).encode()
        learned = {"visits": self.visits} | tables(self.observations)
        for name, figure in draw_world(self.world, learned, act(self.observations), self.values(act), curves):
            figure.savefig(file := io.BytesIO(), format="png")
            yield name, file.getvalue()
