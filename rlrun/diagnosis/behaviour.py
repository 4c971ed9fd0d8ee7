"""Summarises a sample of play as the few statistics that a run stores and that findings use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from rlrun.compiler.jit import Array
from rlrun.diagnosis.sample import Sample, Trace
from rlrun.envs.layout import choices_of
from rlrun.envs.spaces import Spaces

MOST_RETURNS = 100  # the most episode returns that are stored
LONGEST_LAG = 1000


@dataclass(frozen=True)
class Behaviour:
    returns: Annotated[list[float], Field(min_length=1)]  # from the first complete episodes
    steps: int  # in the sample
    length: float  # the mean episode length
    terminated: float  # the share of episodes that terminated, and were not truncated
    lowest_reward: float
    highest_reward: float
    step_reward: float | None  # the mean reward of a non-terminal step
    end_reward: float | None  # the mean reward of a terminal step
    delay: float | None  # see `_delay`
    obs_changes: bool
    mask_changes: bool
    obs_size: float | None  # the largest magnitude of any observation entry, not counting images
    obs_spread: float | None  # the largest standard deviation of any observation entry
    only_action: list[float] | None  # the one action taken, in the environment's units; None if it varied
    at_bound: float  # the share of action dimensions that almost always sit at one bound

    @property
    def reward_size(self) -> float:
        """The largest magnitude of a reward."""
        return max(self.highest_reward, -self.lowest_reward)


def behaviour_of(sample: Sample, returns: Sequence[float], spaces: Spaces) -> Behaviour:
    traces, layout = sample.traces(), spaces.layout
    rewards = np.concatenate([trace.rewards for trace in traces])
    actions = np.concatenate([trace.actions for trace in traces])
    obs = np.concatenate([trace.obs for trace in traces])
    going_on = np.concatenate([each.rewards[: len(each.rewards) - each.terminated] for each in traces])
    last = [trace.rewards[-1] for trace in traces if trace.terminated]
    flat, masks = layout.flat(obs), layout.masks(obs)
    has_numbers = layout.normalisable and not layout.has_images
    numbers = layout.flat(obs, layout.normalisable).astype(np.float64) if has_numbers else None
    return Behaviour(
        returns=list(map(float, returns[:MOST_RETURNS])),
        steps=len(rewards),
        length=len(rewards) / len(traces),
        terminated=len(last) / len(traces),
        lowest_reward=float(rewards.min()),
        highest_reward=float(rewards.max()),
        step_reward=float(going_on.mean()) if len(going_on) else None,
        end_reward=float(np.mean(last)) if last else None,
        delay=_delay(traces, rewards),
        obs_changes=bool((flat != flat[0]).any()),
        mask_changes=masks is not None and bool((masks != masks[0]).any()),
        obs_size=None if numbers is None else float(np.abs(numbers).max()),
        obs_spread=None if numbers is None else float(numbers.std(axis=0).max()),
        only_action=_only_action(actions, spaces),
        at_bound=_share_at_bound(actions, spaces.actions),
    )


def _only_action(actions: Array, spaces: Spaces) -> list[float] | None:
    """The only action that was taken, or None. Values within a thousandth of their range count as equal."""
    space, tolerance = spaces.actions, np.zeros(1)
    if not isinstance(space, Discrete):
        width = np.resize(space.high.astype(np.float64) - space.low, actions.shape[1])
        tolerance = np.where(np.isfinite(width), width, 1) / 1000
    if (np.ptp(actions, axis=0) > tolerance).any():
        return None
    first = actions[:1].reshape(1, *spaces.obs.shape[:1] * spaces.layout.players, *(space.shape or ()))
    return [float(value) for leaf in spaces.by_leaf(first).values() for value in np.ravel(leaf)]


def _share_at_bound(actions: Array, space: Any) -> float:
    if isinstance(space, Discrete):
        return 0.0
    first = len(choices_of(space))
    numbers, low, high = actions.reshape(-1, *space.shape)[:, first:], space.low[first:], space.high[first:]
    if not (bounded := np.isfinite(low) & np.isfinite(high) & (low < high)).any():
        return 0.0
    places = (numbers[:, bounded] - low[bounded]) / (high[bounded] - low[bounded])
    return float((np.maximum((places < 0.01).mean(axis=0), (places > 0.99).mean(axis=0)) > 0.95).mean())


def _delay(traces: list[Trace], rewards: Array) -> float | None:
    """An estimate of the steps between an action and its effect on the reward.

    If most steps give the same reward, this is the wait for a different reward or for termination. Random
    play wastes time, so the lower quartile of the waits is used. Otherwise it is the rewards' autocorrelation
    time.
    """
    values, counts = np.unique(rewards, return_counts=True)
    if counts.max() < len(rewards) / 2:
        return _correlation_time([trace.rewards - trace.rewards.mean() for trace in traces])
    waits = []
    for trace in traces:
        is_news = trace.rewards != values[counts.argmax()]
        is_news[-1] |= trace.terminated
        waits.append(np.diff(np.flatnonzero(is_news), prepend=-1))
    if np.mean([len(each) > 0 for each in waits]) < 0.8:  # too few episodes saw any other reward to judge by
        return None
    return float(np.quantile(np.concatenate(waits), 0.25))


def _correlation_time(series: list[Array]) -> float | None:
    """The first lag at which the autocorrelation is below 1/e."""
    # Zeros between the episodes keep any lag from pairing two of them.
    longest = min(max(map(len, series)), LONGEST_LAG)
    joined = np.concatenate([part for each in series for part in (each, np.zeros(longest))])
    covariances = np.fft.irfft(np.abs(np.fft.rfft(joined)) ** 2, len(joined))[: longest + 1]
    return float((covariances < covariances[0] / np.e).argmax()) if covariances[0] > 0 else None
