"""Asks Optuna for the next setting to try.

The study is rebuilt from the sweep's plan each time, so the plan is the only state to keep across a resume.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from rlrun.compiler.streams import derive_seeds
from rlrun.sweeps.space import Axis, Space


class Tried(NamedTuple):
    params: dict[str, Any]
    running: bool
    merit: float | None  # more is better; None for a trial that is running, was pruned or failed


def distribution(axis: Axis) -> BaseDistribution:
    if axis.choices:
        return CategoricalDistribution(axis.choices)
    if isinstance(axis.low, int) and isinstance(axis.high, int):
        return IntDistribution(axis.low, axis.high, log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)


def next_params(space: Space, history: Sequence[Tried]) -> dict[str, Any]:
    settings, distributions = space.settings, {axis.key: distribution(axis) for axis in space.axes}
    seed = derive_seeds(settings.seed, f"trial {len(history)}")[0]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed)
        if settings.method == "tpe":
            # The constant liar keeps trials that run side by side from being alike.
            at_random = min(10, max((settings.trials or 0) // 3, 2))
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=at_random, constant_liar=True)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for params, running, merit in history if settings.method == "tpe" else ():
            # A failure counts as pruned, which ranks last: Optuna would otherwise forget it and try again.
            state = (
                TrialState.RUNNING if running else TrialState.PRUNED if merit is None else TrialState.COMPLETE
            )
            study.add_trial(
                optuna.trial.create_trial(
                    state=state, value=merit, params=params, distributions=distributions
                )
            )
        drawn = study.ask(distributions).params
    return {axis.key: rounded(drawn[axis.key], axis) for axis in space.axes}


def rounded(value: Any, axis: Axis) -> Any:
    """Rounds a real value to four significant digits, unless the axis is too narrow for that."""
    if not isinstance(value, float) or axis.high - axis.low < abs(value) / 50:
        return value
    return min(max(float(f"{value:.4g}"), axis.low), axis.high)
