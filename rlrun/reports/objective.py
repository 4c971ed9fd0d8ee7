"""The metric that a report ranks runs by."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from rlrun.errors import UserError, suggest
from rlrun.scores import ESTIMATE_METRICS

BEST, LAST = "final/return_mean", "final/last_return_mean"
TRAINING_CURVE = "train/return"
RETURNS = (BEST, LAST, "eval/return_mean", TRAINING_CURVE)


@dataclass(frozen=True)
class Objective:
    key: str = BEST
    direction: str = "maximise"
    title: str = field(default="", compare=False)  # the name that --labels gives the metric

    @property
    def sign(self) -> int:
        return 1 if self.direction == "maximise" else -1

    @property
    def curve_key(self) -> str:
        """The metric that shows how the score came along during training."""
        group, _, name = self.key.partition("/")
        if self.key == LAST:
            return "eval/return_mean"
        return f"eval/{name}" if group in ("final", "last") else self.key

    @property
    def is_return(self) -> bool:
        """Whether the score is a return, and so on one scale with random play's."""
        return self.key in RETURNS

    @property
    def is_estimate(self) -> bool:
        """Whether the score is one that env=none takes on recorded episodes."""
        return self.name in ESTIMATE_METRICS

    @property
    def checkpoint(self) -> str:
        """The checkpoint whose other metrics go with this score."""
        return "last" if self.key == LAST or self.key.startswith("last/") else "best"

    @property
    def name(self) -> str:
        """What is measured, whichever checkpoint or episodes it is measured on."""
        return "return_mean" if self.key == LAST else re.sub(r"^(final|last|eval|train)/", "", self.key)

    @property
    def of_the_other_checkpoint(self) -> "Objective | None":
        """The last checkpoint's score for the best one's, and the other way round."""
        if self.key in (BEST, LAST):
            return replace(self, key=LAST if self.key == BEST else BEST)
        group = {"final": "last", "last": "final"}.get(self.key.partition("/")[0])
        return replace(self, key=f"{group}/{self.name}") if group else None

    @property
    def meaning(self) -> str:
        group, _, name = self.key.partition("/")
        what = self.title or ("mean return" if self.key in (BEST, LAST) else name)
        if self.is_estimate:
            what = self.title or name.replace("_", " ")
            meaning = f"A run's score is its policy's {what}, on held-out episodes. Nothing was played."
        elif self.checkpoint == "last":
            meaning = f"A run's score is its last checkpoint's {what}."
        elif group == "final" and "solve" not in name and name not in ("best_step", "random_return"):
            meaning = f"A run's score is its best checkpoint's {what}, on episodes that did not choose it."
        else:
            meaning = f"A run's score is the last {self.title or self.key} that it logged."
        return meaning + " Lower is better." * (self.sign < 0)


def metric_for(score: str, logged: Collection[str]) -> str:
    """The metric that `--score` means. A name with no prefix is a metric of the final evaluation."""
    if score in ("best", "last", "last/return_mean"):
        return BEST if score == "best" else LAST
    for key in score, f"final/{score.removeprefix('best/')}":
        if key in logged or not logged:
            return key
    finals = sorted(key.removeprefix("final/") for key in logged if key.startswith("final/"))
    choices = f"Give best, last, or a metric such as {', '.join(finals[:30])}."
    hint = suggest(score, ["best", "last", *(logged if "/" in score else finals)], choices)
    raise UserError(f"--score {score} is not a metric that these runs logged. {hint}")
