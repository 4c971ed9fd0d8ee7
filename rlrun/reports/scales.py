"""The scale that puts an environment's scores beside those of the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlrun.errors import UserError
from rlrun.reports.question import Question
from rlrun.reports.ranking import Ranking
from rlrun.wording import formatted, some

# What each scale's 0 and 1 are, by its `by`.
ENDS = {
    "random": "from random play (0) to the best run (1)",
    "runs": "from the worst run (0) to the best (1)",
    "given": "between the given reference scores, which count as 0 and 1",
}


class Scale(NamedTuple):
    zero: float
    one: float
    by: str  # one of ENDS
    reason: str = ""  # why random play is not the zero, where it was asked for

    def normalised(self, scores: Sequence[float]) -> np.ndarray:
        """The scores on this scale. Where all runs tie, each is the best."""
        span = self.one - self.zero
        return (np.array(scores) - self.zero) / span if span else np.ones(len(scores))


def scale_of(names: Sequence[str], ranking: Ranking, scores: Sequence[float], question: Question) -> Scale:
    """An environment's scale for these scores. `names` are its default name and the reader's."""
    objective, floor = ranking.records.objective, ranking.floor
    worst, *_, best = sorted([*scores, *scores], reverse=objective.sign < 0)
    if question.scale == "given":
        if (name := next((each for each in names if each in question.references), None)) is None:
            raise UserError(
                f"--normalise has no scores for {names[0]}. Add the line `{names[0]}: [ZERO, ONE]`."
            )
        zero, one = question.references[name]
        if objective.sign * (one - zero) < 0:
            raise UserError(
                f"--normalise gives {name} a better score for 0 ({formatted(zero)}) than for 1 "
                f"({formatted(one)}). Put the worse score first."
            )
        return Scale(zero, one, "given")
    if question.scale == "runs":
        return Scale(worst, best, "runs")
    if not objective.is_return:
        return Scale(worst, best, "runs", f"random play's {objective.key} is not known")
    if floor is None:
        return Scale(worst, best, "runs", "no score of random play is stored")
    if objective.sign * (best - floor) <= 0:
        return Scale(worst, best, "runs", "no run beats random play")
    return Scale(floor, best, "random")


def described(scales: dict[str, Scale], sign: int) -> str:
    """A sentence for each kind of scale in use, which names its environments unless it has them all."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for name, scale in scales.items():
        kinds.setdefault((scale.by, scale.reason), []).append(name)
    return " ".join(
        f"{'Normalised' if len(kinds) == 1 else f'On {some(names)}, normalised'} scores run {ENDS[by]}"
        + (f", because {reason}." if reason else ".")
        for (by, reason), names in kinds.items()
    ) + " A higher normalised score is always better." * (sign < 0)
