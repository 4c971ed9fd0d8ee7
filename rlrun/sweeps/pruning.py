"""Decides that a setting is hopeless.

Learning curves swing widely, so a job is judged by its best so far, as its final score will be. Only a
setting's first seed is judged. A setting that has come through is worth its other seeds, and stopping it on a
later seed mostly punishes bad luck. The job itself compares its curve with thresholds that are fixed when it
starts, so the verdict does not depend on timing, and needs no link to the sweep.
"""

import math
from collections.abc import Sequence

import numpy as np

Curve = Sequence[Sequence[float]]  # (share of the budget, merit) pairs, where more merit is better
MARKS = [mark / 20 for mark in range(1, 20)]  # shares of the budget that have a threshold


def best_by(curve: Curve, share: float) -> float:
    # A metric is logged at the first step past its time, so a point may fall just after its mark.
    return max((merit for at, merit in curve if at < share + 0.025), default=-math.inf)


def pruning_thresholds(
    finished: Sequence[Curve], tied: Sequence[Curve], after: float, quantile: float
) -> list[list[float]]:
    """The value that a job's best so far must reach at each mark, to keep up with the `finished` curves.

    `tied` holds the finished curves that share the best score, if there are enough to take that score for a
    ceiling. One more such curve would change nothing, so from half way on a job has to be above the ceiling.
    """
    bar = []
    ceiling = max((best_by(curve, 1) for curve in tied), default=-math.inf)
    if not any(merit < ceiling for curve in finished for _, merit in curve):  # the tie is only a floor
        ceiling = -math.inf
    for mark in (mark for mark in MARKS if mark >= after):
        bests = [best_by(curve, mark) for curve in finished]
        if mark >= 0.5 and math.isfinite(ceiling):
            bar.append([mark, ceiling + 1e-6 * max(abs(ceiling), 1)])
        elif all(map(math.isfinite, bests)):
            bar.append([mark, float(np.quantile(bests, quantile))])
    return bar


def is_hopeless(curve: Curve, share: float, bar: Curve) -> bool:
    """Whether a job that has used `share` of its budget is below the last mark that it has passed."""
    passed = [(mark, height) for mark, height in bar if mark <= share]
    if not passed or not curve or share >= 1:
        return False
    height = passed[-1][1]
    return best_by(curve, share) < height - 1e-9 * abs(height)  # a tie is not hopeless, however it rounds
