"""The metrics of an evaluation: a score if episodes were played, and with env=none an estimate."""

from collections.abc import Collection
from typing import Any

SCORE_METRICS = ("return_mean", "return_std", "length_mean", "win_rate")
ESTIMATE_METRICS = ("estimated_value", "logged_value", "action_error", "stray")


def is_estimate(evaluation: Any) -> bool:
    return isinstance(evaluation, dict) and "action_error" in evaluation


def headline(metrics: Collection[str]) -> tuple[str, int]:
    """Which of an evaluation's metrics ranks policies, and the sign that makes more of it better."""
    if "action_error" not in metrics or "return_mean" in metrics:
        return "return_mean", 1
    return ("estimated_value", 1) if "estimated_value" in metrics else ("action_error", -1)
