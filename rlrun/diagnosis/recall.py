"""Tests whether earlier observations help to predict the next one or the reward, so memory is needed.

One regression predicts both from the latest observation and action, and the others each add one earlier
observation. Each regression is scored on episodes that it was not fitted to.
"""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Discrete
from threadpoolctl import threadpool_limits

from rlrun.compiler.jit import Array
from rlrun.diagnosis.sample import Sample, Trace
from rlrun.envs.spaces import Spaces

FIRST = 0  # a special lag, which means the episode's first observation
LAGS = (1, 2, 3, FIRST)
MOST_NUMBERS, LEAST_ROWS, MOST_ROWS = 128, 100, 500
LEAST_EVENTS = 20  # a value that changes less often than this cannot be judged
# The share of the variance that the latest observation must leave unexplained, in the reward and in the
# observation's change.
OF_REWARD, OF_CHANGE = 0.1, 0.5
LEAST_CUT = 10  # the factor by which an earlier observation must reduce the error


@dataclass(frozen=True)
class Recall:
    """How much an earlier observation improves the prediction."""

    of_reward: bool  # true if the reward is predicted, and false if the observation's change is
    lag: int
    error_alone: float  # as a share of the variance
    error_with_earlier: float


def recall_in(sample: Sample, spaces: Spaces) -> Recall | None:
    # These matrices are too small for BLAS's threads, which would then spin on cores that other jobs need.
    with threadpool_limits(1, "blas"):
        return _recall_in(sample, spaces)


def _recall_in(sample: Sample, spaces: Spaces) -> Recall | None:
    layout = spaces.layout
    if layout.has_images or layout.players or np.prod(layout.flat_shape) > MOST_NUMBERS:
        return None
    traces = [trace for trace in sample.traces() if len(trace.obs) > 1]
    if len(traces) < 2:
        return None
    columns = [_columns(trace, spaces) for trace in traces]
    is_test = np.concatenate([np.full(len(each[0]), place % 2 == 1) for place, each in enumerate(columns)])
    obs, actions, changes, rewards, *earlier = map(np.concatenate, zip(*columns, strict=True))
    is_event = (rewards != np.median(rewards)) | np.concatenate([_is_end(trace) for trace in traces])
    fit, test = (_some_rows(rows, is_event) for rows in (~is_test, is_test))
    if min(len(fit), len(test)) < LEAST_ROWS:
        return None
    targets = np.column_stack([rewards, changes])
    alone = _errors([obs, actions], targets, fit, test)
    is_unexplained = alone > np.array([OF_REWARD, *[OF_CHANGE] * changes.shape[1]])
    if not is_unexplained.any():
        return None
    for lag, more in zip(LAGS, earlier, strict=True):
        errors = _errors([obs, actions, more], targets, fit, test)
        helped = is_unexplained & (errors * LEAST_CUT < alone)
        if helped[0]:
            return Recall(True, lag, float(alone[0]), float(errors[0]))
        # Many tasks have a part that moves by itself, and can be learned well without predicting it.
        if helped[1:].sum() > np.count_nonzero(np.ptp(obs, axis=0)) / 2:
            return Recall(False, lag, *(float(each[1:][helped[1:]].mean()) for each in (alone, errors)))
    return None


def _is_end(trace: Trace) -> Array:
    return (np.arange(len(trace.obs)) == len(trace.rewards) - 1) & trace.ended


def _some_rows(chosen: Array, is_event: Array) -> Array:
    """A sample of the chosen rows. Up to half end an episode or have an unusual reward, as those are rare."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(chosen))
    events = rows[is_event[rows]][: MOST_ROWS // 2]
    return np.concatenate([events, rows[~np.isin(rows, events)]])[:MOST_ROWS]


def _columns(trace: Trace, spaces: Spaces) -> tuple[Array, ...]:
    """The regression's data for each step: observation, action, next change, reward, and each lag's input."""
    steps = len(trace.obs)
    obs, actions = spaces.layout.flat(trace.obs).reshape(steps, -1).astype(np.float64), trace.actions[:steps]
    if isinstance(spaces.actions, Discrete):
        actions = actions == np.arange(min(int(spaces.actions.n), MOST_NUMBERS))
    changes = np.diff(obs, axis=0, append=np.nan)
    # Lag 1 is given as a difference, since a speed is small compared with a position.
    lagged = [obs[np.maximum(np.arange(steps) - lag, 0) if lag else np.zeros(steps, int)] for lag in LAGS]
    lagged[0] = np.column_stack([obs - lagged[0], np.vstack([np.zeros_like(actions[:1]), actions[:-1]])])
    changes[0] = np.nan  # the first step has no earlier observation
    return obs, actions, changes, trace.rewards[:steps], *lagged


def _errors(parts: list[Array], targets: Array, fit: Array, test: Array) -> Array:
    """Kernel ridge regression's error for each target, over that target's variance. NaN if it hardly varies.

    scikit-learn has it, but takes longer to import than many a run does to train.
    """
    inputs = np.column_stack(parts).astype(np.float64)
    inputs = inputs[:, np.ptp(inputs[fit], axis=0) > 0]
    inputs = (inputs - inputs[fit].mean(axis=0)) / inputs[fit].std(axis=0) / np.sqrt(inputs.shape[1] or 1)
    errors, is_known = np.full(targets.shape[1], np.nan), ~np.isnan(targets[:, 1])
    for columns, rows in ([0], (fit, test)), (slice(1, None), (fit[is_known[fit]], test[is_known[test]])):
        (x, y), (new_x, new_y) = ((inputs[each], targets[each][:, columns]) for each in rows)
        if min(len(x), len(new_x)) < LEAST_EVENTS:
            continue
        weights = np.linalg.solve(_kernel(x, x) + 0.01 * np.eye(len(x)), y - y.mean(axis=0))
        error = np.mean((_kernel(new_x, x) @ weights + y.mean(axis=0) - new_y) ** 2, axis=0)
        # Ignore variation that is only rounding error in a change of constant size.
        events = np.abs(new_y - np.median(new_y, axis=0)) > 1e-3 * np.abs(new_y).max(axis=0)
        variance = np.where(events.sum(axis=0) >= LEAST_EVENTS, new_y.var(axis=0), np.nan)
        errors[columns] = np.minimum(error / variance, 1)
    return errors


def _kernel(first: Array, second: Array) -> Array:
    """The regression's kernel: linear for smooth motion, plus Gaussian for rewards in special cases."""
    products = first @ second.T
    distances = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * products
    return 10 * products + np.exp(-distances)
