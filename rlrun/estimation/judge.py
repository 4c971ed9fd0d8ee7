"""The evaluation of env=none. Nothing is played, so it has an estimate and no return."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import derive_seeds
from rlrun.data.dataset import Dataset
from rlrun.estimation.fitted_model import FittedModel, can_model
from rlrun.estimation.fitted_q import FittedQ
from rlrun.estimation.regression import Fitter
from rlrun.estimation.steps import LoggedSteps
from rlrun.estimation.straying import Straying

STREAMS = 16  # for a policy that samples its actions


class Judge:
    """Holds all that does not depend on the policy, for the evaluations of one run."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self.steps, self.seed = LoggedSteps(data), seed
        self.straying = Straying(self.steps)
        self.estimator: FittedModel | FittedQ | None = None

    def __call__(self, policy: Policy, deterministic: bool, check: Callable[[], None]) -> dict[str, Any]:
        steps, held = self.steps, slice(self.steps.held_steps)
        actor = Actor(policy, derive_seeds(self.seed, "final actions", STREAMS), deterministic)
        actions = steps.chosen_by(actor, steps.held_steps)
        score = {
            "episodes": steps.held_episodes,
            "steps": steps.held_steps,
            "unseen": not steps.data.judges_all,
            "action_error": float(steps.gaps(actions, steps.action[held]).mean()),
            "action_errors": self._errors(actions, steps.action[held]),
            "stray": self.straying.share_of(actions),
            "metrics": {},
        }
        if steps.data.log.reward is None:
            return score
        fitter = Fitter(derive_seeds(self.seed, "estimate", 1)[0], check)
        self.estimator = self.estimator or (
            FittedModel(steps, fitter) if can_model(steps) else FittedQ(steps)
        )
        discount = self.estimator.discount
        return score | {
            "estimated_value": self.estimator.value_of(actor, fitter),
            "logged_value": float(steps.reward[held] @ discount ** steps.time[held]) / steps.held_episodes,
            "estimated_by": self.estimator.name,
            "discount": discount,
        }

    def _errors(self, *actions: Array) -> dict[str, float]:
        """Each column's mean absolute error in its own units, or for a choice the share that differs."""
        data, errors = self.steps.data, dict[str, float]()
        shape = data.spaces.actions.shape or ()
        own, logged = (data.spaces.by_leaf(each.reshape(len(each), *shape)) for each in actions)
        for (name, source), leaf in zip(
            data.fitted.action.items(), data.converter.actions.leaves, strict=True
        ):
            gaps = np.abs(own[name].astype(np.float64) - logged[name]).reshape(len(own[name]), -1)
            means = (gaps if leaf.start is None else gaps > 0).mean(0)
            errors |= zip(source.labels, means.tolist(), strict=True)
        return errors


judge_of = functools.lru_cache(1)(Judge)
