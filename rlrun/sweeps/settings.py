"""The `sweep` section of a config."""

import difflib
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rlrun.config.types import Count, Fraction, Int, Real
from rlrun.runs.schema import Seed
from rlrun.scores import ESTIMATE_METRICS, SCORE_METRICS

MOST_JOBS = 10_000
MOST_WORKERS = 256  # processes on this machine
Amount = Annotated[Int, Field(ge=1, le=MOST_JOBS)]


def _a_logged_figure(key: str) -> str:
    """Refuses an objective that is surely a typo. Other names pass, since a user's code may log any name."""
    name = key.partition("/")[2]
    usual = [
        f"{stage}/{metric}" for stage in ("final", "eval") for metric in (*SCORE_METRICS, *ESTIMATE_METRICS)
    ]
    near = difflib.get_close_matches(key, usual, n=1, cutoff=0.9 if name else 0.7)
    if near and key not in [*usual, "final/last_return_mean"]:
        raise ValueError(f"should be a logged metric, such as {near[0]}")
    return key


@dataclass(frozen=True)
class SweepSettings:
    method: Literal["grid", "random", "tpe", "pbt"]
    jobs: Amount | None
    seeds: Amount | None
    objective: Annotated[str, AfterValidator(_a_logged_figure)]
    direction: Annotated[
        Literal["maximise", "minimise"], BeforeValidator(lambda word: str(word).replace("ize", "ise"))
    ]
    leaders: Count
    prune: bool
    prune_after: Fraction
    prune_below: Fraction
    prune_warmup: Amount
    trials: Amount | None = None
    seed: Seed = 0
    spaces: dict[str, list[str]] = field(default_factory=dict)
    population: Annotated[Int, Field(ge=2, le=1000)] = 8
    generations: Annotated[Int, Field(ge=1, le=200)] = 10
    replace: Annotated[Real, Field(gt=0, le=0.5)] = 0.25
    perturb: Fraction = 0.2
    resample: Fraction = 0.25

    def __post_init__(self) -> None:
        if self.method == "grid" and self.trials:
            raise ValueError(f"sweep.trials={self.trials} is for a search. Add sweep=random or sweep=tpe")
        if self.method == "pbt" and (self.trials or self.prune):
            raise ValueError(
                "sweep=pbt takes no sweep.trials and no sweep.prune. Set sweep.population and sweep.replace"
            )
        if self.method in ("random", "tpe") and not self.trials:
            raise ValueError("a search needs a number of trials. Add sweep.trials=20")

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes more of the objective better."""
        return 1 if self.direction == "maximise" else -1

    @property
    def curve_key(self) -> str:
        """The metric that shows, during a run, how the objective is coming along."""
        group, _, name = self.objective.partition("/")
        return f"eval/{name.removeprefix('last_')}" if group == "final" else self.objective
