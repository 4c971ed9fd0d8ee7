"""Measures how often a policy does what the log never did in situations like it."""

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.estimation.steps import LoggedSteps, spaced

ASKED, SEARCHED, NEIGHBOURS = 1000, 20_000, 20  # steps
USUAL = 0.95  # the share of the log's own actions that are taken to be near their neighbours'
LEAST_GAP = 0.025  # of an action's range


class Straying:
    """An action strays if it is further from the actions of the most similar steps than the log's own are."""

    def __init__(self, steps: LoggedSteps) -> None:
        self.steps, self.asked = steps, spaced(steps.held_steps, ASKED)
        # Evenly spaced steps could all fall on the same hour of the day.
        searched = np.random.default_rng(0).permutation(len(steps.obs))[:SEARCHED]
        # A step's own episode is left out, since the steps around it would always be the nearest.
        is_alone = len(steps.lengths) == 1
        group = steps.time if is_alone else np.arange(len(steps.lengths)).repeat(steps.lengths)
        others, nearest = steps.obs[searched], []
        sizes = np.square(others).sum(1)
        count = max(min(NEIGHBOURS, len(searched) - np.bincount(group[searched]).max()), 1)
        for rows in np.array_split(self.asked, 10):
            distances = sizes - 2 * steps.obs[rows] @ others.T
            distances[group[rows, None] == group[searched]] = np.inf
            nearest.append(searched[distances.argpartition(count - 1)[:, :count]])
        self.known = steps.action[np.concatenate(nearest)]
        self.limit = max(float(np.quantile(self._gaps(steps.action), USUAL)), LEAST_GAP)

    def _gaps(self, actions: Array) -> Array:
        return self.steps.gaps(actions[self.asked, None], self.known).min(1)

    def share_of(self, actions: Array) -> float:
        """The share of held-out steps at which `actions` stray."""
        return float((self._gaps(actions) > self.limit).mean())
