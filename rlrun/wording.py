"""Formats numbers and lists for messages, summaries and reports."""

import math
from collections.abc import Iterable


def number(value: float) -> str:
    """Formats a number with two decimals, or four digits if it is below 1, so that 0.0004 is not 0.00."""
    return f"{value:.4g}" if 0 < abs(value) < 1 else f"{value:,.2f}"


def with_spread(mean: float, spread: float) -> str:
    """Formats "mean ± spread". A spread that is only rounding error, as of equal returns, is shown as 0."""
    return f"{number(mean)} ± {number(spread if spread > 1e-12 * abs(mean) else 0)}"


def formatted(value: float | None) -> str:
    """Formats a number to about four digits, for tables and sentences."""
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def signed(value: float | None) -> str:
    """A difference, written as `formatted` does but with its sign."""
    return "+" * (value is not None and value > 0) + formatted(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(items: Iterable[str], most: int = 6) -> str:
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
