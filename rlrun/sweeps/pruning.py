"""Decides that a setting is hopeless.

Learning curves swing widely, so a job is judged by its best so far, as its final score will be. A setting's
seeds run one after another, and count together. The job itself compares its curve with a bar that is fixed
when it starts, so the verdict does not depend on timing, and needs no link to the sweep.
"""

import math
from collections.abc import Sequence

import numpy as np

Curve = Sequence[Sequence[float]]  # (share of the budget, merit) pairs, where more merit is better
MARKS = [mark / 20 for mark in range(1, 20)]  # shares of the budget at which there is a bar


def best_by(curve: Curve, share: float) -> float:
    # A metric is logged at the first step past its time, so a point may fall just after its mark.
    return max((merit for at, merit in curve if at < share + 0.025), default=-math.inf)


def bar_for(
    finished: Sequence[Sequence[Curve]], earlier_seeds: Sequence[Curve], after: float, quantile: float
) -> list[list[float]]:
    """What a job's best so far must reach at each mark, for its setting to keep up with those `finished`."""
    seeds, bar = len(earlier_seeds) + 1, []
    for mark in (mark for mark in MARKS if mark >= after):
        totals = [sum(best_by(curve, mark) for curve in curves[:seeds]) for curves in finished]
        banked = sum(best_by(curve, mark) for curve in earlier_seeds)
        if all(map(math.isfinite, [*totals, banked])):
            bar.append([mark, float(np.quantile(totals, quantile)) - banked])
    return bar


def is_hopeless(curve: Curve, share: float, bar: Curve) -> bool:
    """Whether a job that has used `share` of its budget is below the last mark that it has passed."""
    passed = [(mark, height) for mark, height in bar if mark <= share]
    if not passed or not curve or share >= 1:
        return False
    height = passed[-1][1]
    return best_by(curve, share) < height - 1e-9 * abs(height)  # a tie is not hopeless, however it rounds
