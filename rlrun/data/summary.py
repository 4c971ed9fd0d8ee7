"""Says what was read: the episodes, their returns, and each column's range."""

from typing import Any

import numpy as np

from rlrun.data.dataset import Dataset
from rlrun.data.fitting import Source, ends_of
from rlrun.data.log import Leaves
from rlrun.wording import counted, formatted

MOST_COLUMNS = 64  # a larger part, such as an image, has one range
STRAY = 0.05  # the share of a column's values that may pass the environment's bounds without a warning


def facts_of(data: Dataset) -> dict[str, Any]:
    """The `data` of a run's result."""
    log, obs, action, _ = data.fitted
    ranges: dict[str, list[float]] = {}
    for values, sources in (log.obs, obs), (log.action, action):
        for source in sources.values():
            ranges |= _ranges(source, values)
    returns = {}
    if log.reward is not None and log.returns is not None:
        ranges["reward"] = [float(log.reward.min()), float(log.reward.max())]
        returns = {
            f"return_{how}": float(getattr(log.returns, how)()) + 0.0 for how in ("mean", "std", "min", "max")
        }
    return {
        "path": data.settings.path,
        "sha256": data.log.sha256,
        "files": len(log.files),
        "episodes": len(log.lengths),
        "steps": log.steps,
        "longest": int(log.lengths.max()),
        "terminated": int(log.terminated.sum()),
        "held_out": len(data.held_out),
        **returns,
        "ranges": {label: [end + 0.0 for end in ends] for label, ends in ranges.items()},  # never -0
        "beyond_bounds": {label: ends for source in obs.values() for label, ends in _beyond(source, log.obs)},
    }


def _ranges(source: Source, values: Leaves) -> dict[str, list[float]]:
    own, labels = source.of(values), source.labels
    if len(labels) > MOST_COLUMNS:
        return {f"{labels[0]} to {labels[-1]}": [float(own.min()), float(own.max())]}
    return {
        label: [float(low), float(high)]
        for label, low, high in zip(labels, own.min(0), own.max(0), strict=True)
    }


def _beyond(source: Source, values: Leaves) -> list[tuple[str, list[float]]]:
    """The columns that often lie well outside the bounds of their place, each with those bounds."""
    if len(source.labels) > MOST_COLUMNS:
        return []
    (low, high), some = (
        ends_of(source.space),
        source.of(values, slice(None, None, len(values[source.array]) // 9973 + 1)),
    )
    margin = np.where(np.isfinite(high - low), 0.1 * (high - low), 0)
    shares = ((some < low - margin) | (some > high + margin)).mean(axis=0)
    return [(source.labels[i], [float(low[i]), float(high[i])]) for i in np.flatnonzero(shares > STRAY)]


def lines_of(facts: dict[str, Any]) -> list[str]:
    episodes, ended = facts["episodes"], facts["terminated"]
    files = f"{counted(facts['files'], 'file')} in " * (facts["files"] > 1)
    ends = f"The task's end stops {counted(ended, 'episode')}, and a time limit stops {episodes - ended:,}."
    if ended in (0, episodes):
        ends = "Every episode reaches the task's end." if ended else "Every episode ends by a time limit."
    held = facts["held_out"]
    size = f"{counted(episodes, 'episode')} and {counted(facts['steps'], 'step')}"
    lines = [
        f"Read {size} from {files}{facts['path']}.",
        f"  {ends}" + f" {counted(held, 'episode')} {'is' if held == 1 else 'are'} held out." * (held > 0),
    ]
    if "return_mean" in facts:
        mean, low, high = (formatted(facts[f"return_{how}"]) for how in ("mean", "min", "max"))
        lines.append(f"  Returns average {mean}, and run from {low} to {high}.")
    else:
        lines.append("  There are no rewards. If a column holds them, add data.columns.reward=NAME.")
    width = max(map(len, facts["ranges"]))
    return lines + [
        f"  {label:<{width}}  {formatted(low)} to {formatted(high)}"
        for label, (low, high) in facts["ranges"].items()
    ]
