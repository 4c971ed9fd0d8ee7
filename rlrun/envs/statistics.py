"""Adds up the environment's own rewards, episode by episode."""

from typing import Any, NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, lean_kernel
from rlrun.envs.base import Envs, Step
from rlrun.state import Stateful

SUM = "_sum"  # ends the name of a number in `info` that is summed over its episode
SUCCESS = "is_success"  # a flag in `info`
SUCCESS_RATE = "success_rate"  # the share of episodes that end with that flag set

# Names of our own metrics that are logged at only some steps, so `beside` may not find them in `ours`.
RESERVED = (
    "loss",
    "q",
    "max_q",
    "entropy",
    "kl",
    "policy_loss",
    "value_loss",
    "actor_loss",
    "last_return_mean",
    "random_return",
    "solved",
    "relabelled",
)


class Episode(NamedTuple):
    env: int
    episode_return: float
    length: int
    truncated: bool
    metrics: dict[str, float]


@lean_kernel
def add_rewards(
    returns: Array, lengths: Array, reward: Array, valid: Array, ended: Array
) -> tuple[int, bool]:
    steps, any_ended = 0, False
    for i in range(len(returns)):
        if valid[i]:
            returns[i] += reward[i]
            lengths[i] += 1
            steps += 1
            any_ended |= ended[i]
    return steps, any_ended


class EpisodeStatistics(Stateful):
    stored = {"returns": "returns", "lengths": "lengths"}

    def __init__(self, count: int) -> None:
        self.returns, self.lengths = np.zeros(count), np.zeros(count, np.int64)

    def add(self, step: Step, envs: Envs) -> tuple[int, list[Episode]]:
        """Adds a step's rewards. Returns how many steps were taken, and the episodes that they ended."""
        steps, any_ended = add_rewards(self.returns, self.lengths, step.reward, step.valid, step.ended)
        if step.moves is not None:
            self.lengths += step.moves - step.valid
            steps = int(step.moves.sum())
        episodes = []
        for i in step.ended.nonzero()[0].tolist() if any_ended else ():
            episodes.append(
                Episode(
                    i, self.returns.item(i), self.lengths.item(i), step.truncated.item(i), envs.metrics(i)
                )
            )
            self.returns[i] = self.lengths[i] = 0
        return steps, episodes


def mean_metrics(metrics: list[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the episodes that reported it. A sum counts as 0 in the other episodes."""
    names = dict.fromkeys(name for episode in metrics for name in episode)
    means = {name: np.mean([episode[name] for episode in metrics if name in episode]) for name in names}
    for name in [name + SUM for name in names if name + SUM in names]:
        means[name] = np.mean([episode.get(name, 0.0) for episode in metrics])
    if SUCCESS in names:  # an episode that never said so did not succeed
        means = {SUCCESS_RATE: np.mean([episode.get(SUCCESS, 0.0) > 0 for episode in metrics])} | means
    return {name: float(mean) for name, mean in means.items() if np.isfinite(mean)}


def beside(ours: dict[str, Any], theirs: dict[str, float]) -> dict[str, Any]:
    """Merges our metrics with an environment's.

    One of its names that clashes with ours becomes `info/NAME`.
    """
    return {
        f"info/{name}" if name in ours or name in RESERVED else name: theirs[name] for name in theirs
    } | ours


def breakdown(episodes: list[Episode], name: str, *by: str) -> list[dict[str, float]]:
    """The mean of the metric `name`, and the number of episodes, for each value of the metrics `by`."""
    groups: dict[tuple[float, ...], list[float]] = {}
    for episode in episodes:
        groups.setdefault(tuple(episode.metrics[key] for key in by), []).append(episode.metrics[name])
    return [
        dict(zip(by, key, strict=True)) | {"episodes": len(values), name: sum(values) / len(values)}
        for key, values in sorted(groups.items())
    ]
