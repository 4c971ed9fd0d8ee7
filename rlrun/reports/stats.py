"""Statistics over seeds. All that is random is seeded, so the same scores give the same report."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ENOUGH_SEEDS = 5  # with fewer, a bootstrap interval is much narrower than it claims
RESAMPLES = 2000
CURVE_POINTS = 50


class Band(NamedTuple):
    steps: np.ndarray
    middle: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray] | None


class Estimate(NamedTuple):
    value: Any
    low: Any  # of its 95% interval. Both are None where some environment has only one seed.
    high: Any


class Importance(NamedTuple):
    shares: dict[str, float]  # largest first
    explained: float  # R² on runs left out of the fit; near 0, the shares describe noise


def iqm(values: ArrayLike, axis: int = -1) -> Any:
    """The interquartile mean: the mean without the lowest and the highest quarter, rounded down."""
    return stats.trim_mean(values, 0.25, axis=axis)


def interval(values: ArrayLike) -> tuple[Any, Any] | None:
    """The 95% percentile bootstrap interval of the IQM over the last axis. One seed has none."""
    ordered = np.sort(values)  # so that the order of the runs does not matter
    if ordered.shape[-1] < 2:
        return None
    result = stats.bootstrap((ordered,), iqm, n_resamples=RESAMPLES, method="percentile", axis=-1, rng=0)
    return result.confidence_interval.low, result.confidence_interval.high


def chance_above(first: Sequence[float], second: Sequence[float]) -> float:
    """The share of all pairs in which the first's value is the higher. A tie counts half."""
    return float(stats.mannwhitneyu(first, second, method="asymptotic").statistic / len(first) / len(second))


def pooled_iqm(by_environment: Sequence[ArrayLike]) -> Estimate:
    """The IQM of all runs of all environments together (Agarwal et al., 2021)."""
    return _stratified(lambda *groups: iqm(np.concatenate(groups, axis=-1)), by_environment)


def difference(first: Sequence[ArrayLike], second: Sequence[ArrayLike]) -> Estimate:
    """The first method's pooled IQM less the second's. Each has an array of scores for each environment."""

    def gap(*groups: np.ndarray) -> np.ndarray:
        ours, theirs = groups[: len(first)], groups[len(first) :]
        return iqm(np.concatenate(ours, axis=-1)) - iqm(np.concatenate(theirs, axis=-1))

    return _stratified(gap, [*first, *second])


def profile(by_environment: Sequence[ArrayLike], thresholds: np.ndarray) -> Estimate:
    """The share of runs above each threshold. Each environment counts alike."""

    def shares(*groups: np.ndarray) -> np.ndarray:
        return np.mean([np.less.outer(thresholds, group).mean(axis=-1) for group in groups], axis=0)

    return _stratified(shares, by_environment)


def improvement(first: Sequence[ArrayLike], second: Sequence[ArrayLike]) -> Estimate:
    """The probability of improvement: `chance_above`, averaged over the environments."""

    def chance(*groups: np.ndarray) -> np.ndarray:
        pairs = zip(groups[: len(first)], groups[len(first) :], strict=True)
        signs = [
            np.sign(ours[..., None] - theirs[..., None, :]).mean(axis=(-2, -1)) for ours, theirs in pairs
        ]
        return (np.mean(signs, axis=0) + 1) / 2

    return _stratified(chance, [*first, *second])


def _stratified(statistic: Callable[..., Any], groups: Sequence[ArrayLike]) -> Estimate:
    """The statistic with its percentile bootstrap interval. Each group is resampled by itself."""
    ordered = [np.sort(group) for group in groups]
    if min(map(len, ordered)) < 2:
        return Estimate(statistic(*ordered), None, None)
    result = stats.bootstrap(
        ordered,
        lambda *drawn, axis: statistic(*drawn),
        n_resamples=RESAMPLES,
        batch=100,
        method="percentile",
        axis=-1,
        rng=0,
    )
    return Estimate(statistic(*ordered), *result.confidence_interval)


def clearly_above(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether the first's lead is beyond chance, by a Mann-Whitney test.

    The test is two-sided because the scores themselves decided which of the two comes first.
    """
    if min(len(first), len(second)) < ENOUGH_SEEDS or chance_above(first, second) <= 0.5:
        return False
    return bool(stats.mannwhitneyu(first, second).pvalue < 0.05)


def band(curves: Sequence[Sequence[tuple[int, float]]]) -> Band | None:
    """The IQM of several seeds' curves, over the steps that all of them cover."""
    arrays = [np.array(curve).T for curve in curves if curve]
    if not arrays:
        return None
    steps = np.unique(np.concatenate([at for at, _ in arrays]))
    steps = steps[(steps >= max(at[0] for at, _ in arrays)) & (steps <= min(at[-1] for at, _ in arrays))]
    if not len(steps):
        return None
    if len(steps) > CURVE_POINTS:
        steps = np.linspace(steps[0], steps[-1], CURVE_POINTS)
    values = np.stack([np.interp(steps, *array) for array in arrays], axis=-1)
    return Band(steps, iqm(values), interval(values))


def importance(columns: dict[str, list[Any]], scores: Sequence[float]) -> Importance:
    """How much a random forest's fit of the scores suffers when one parameter's column is shuffled."""
    from sklearn.ensemble import RandomForestRegressor  # type: ignore[import-untyped]
    from sklearn.inspection import permutation_importance  # type: ignore[import-untyped]

    # A tree needs only the order of a parameter's values, so a log scale or a list of names is no trouble.
    inputs = np.column_stack([stats.rankdata(_comparable(column), "dense") for column in columns.values()])
    forest = RandomForestRegressor(64, oob_score=True, random_state=0).fit(inputs, scores)
    losses = permutation_importance(forest, inputs, scores, n_repeats=10, random_state=0).importances_mean
    losses = np.maximum(losses, 0)
    shares = zip(columns, map(float, losses / (losses.sum() or 1)), strict=True)
    return Importance(dict(sorted(shares, key=lambda item: -item[1])), max(float(forest.oob_score_), 0))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def _comparable(column: list[Any]) -> np.ndarray:
    """The column as numbers. Any other value gets a code below all of them."""
    lowest = min(filter(is_number, column), default=0)
    others = sorted({str(value) for value in column if not is_number(value)})
    return np.array([each if is_number(each) else lowest - 1 - others.index(str(each)) for each in column])
