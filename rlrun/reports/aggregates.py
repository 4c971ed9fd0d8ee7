"""What a study shows across its environments, as fields and in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.reports import stats, table, verdicts
from rlrun.reports.stats import ENOUGH_SEEDS
from rlrun.reports.study import Method, Study
from rlrun.reports.verdicts import Remark
from rlrun.wording import some

THRESHOLDS = np.linspace(0, 1, 51)
MOST_COMPARED = 8  # methods that get profiles, and probabilities of improvement on each other


def by_environment(study: Study) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "winner": study.method_of(ranking.settings[0]).name,
            "verdict": verdicts.verdict(ranking)._asdict(),
            "random_return": ranking.random_return,
            "random_episodes": ranking.random_play[0] if ranking.random_play else 0,
            "ranking": [
                row | {"method": study.method_of(setting).name}
                for row, setting in zip(table.rows(ranking), ranking.settings, strict=True)
            ],
        }
        for name, ranking in study.environments.items()
    ]


def across_environments(study: Study) -> dict[str, Any] | None:
    if not (methods := study.aggregated):
        return None
    compared = methods[:MOST_COMPARED]
    pairs = [(first, second) for first in compared for second in methods if first.place < second.place]
    chances = {
        pair: pair[0].improvement_on(pair[1]) for pair in pairs if pair[0].place == 1 or pair[1] in compared
    }
    return {
        "verdict": _verdict(methods, chances)._asdict(),
        "normalisation": {name: {"zero": zero, "one": one} for name, (zero, one) in study.ranges.items()},
        "methods": [
            {"method": each.name, "rank": each.place, **_fields("iqm", each.iqm)} for each in methods
        ],
        "improvement": [
            {"method": first.name, "on": second.name, **_fields("probability", chance)}
            for (first, second), chance in chances.items()
        ],
        "thresholds": THRESHOLDS.round(2).tolist(),
        "profiles": [
            {"method": each.name, **_fields("share", stats.profile(each.normalised, THRESHOLDS))}
            for each in compared
        ],
    }


def _fields(name: str, estimate: stats.Estimate) -> dict[str, Any]:
    return {
        key: np.asarray(value).tolist() for key, value in zip((name, "low", "high"), estimate, strict=True)
    }


def _verdict(methods: list[Method], chances: dict[tuple[Method, Method], stats.Estimate]) -> Remark:
    leader, *others = methods
    rival = min(others, key=lambda other: chances[leader, other].low or chances[leader, other].value)
    chance = chances[leader, rival]
    text = f"A run of {leader.name} beats one of {rival.name} with probability {chance.value:.0%}"
    if not all(each.has_enough_seeds for method in methods for each in method.settings.values()):
        text += f", but it takes {ENOUGH_SEEDS} seeds on each environment to tell a lead from luck."
        return Remark("few_seeds", "Too few seeds to tell", text)
    text += f" (95% interval {chance.low:.0%} to {chance.high:.0%}), on an environment drawn from these"
    if all(chances[leader, other].low > 0.5 for other in others):
        return Remark("clear", "A clear lead", f"{text}. Its lead over every method is beyond chance.")
    return Remark("close", "Too close to call", f"{text}. That is no clear lead.")


def cautions(study: Study) -> Iterator[Remark]:
    if len(study.environments) < 2 or len(study.methods) < 2:
        return
    if not study.aggregated:
        text = "They need two or more methods that ran on every environment. Choose runs with --where."
        yield Remark("no_aggregates", "No aggregates", text)
    elif left_out := [method.name for method in study.methods if not method.normalised]:
        text = f"The aggregates leave out {some(left_out)}, for lack of a score on every environment."
        yield Remark("incomplete_methods", "Missing environments", text)
    if uneven := [each.name for each in study.aggregated if len(set(map(len, each.normalised))) > 1]:
        text = f"In the aggregate IQM of {some(uneven)}, an environment with more seeds counts for more."
        yield Remark("uneven_seeds", "Uneven seeds", text)
