"""What a study shows across its environments, as fields and in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.reports import scales, stats, table, verdicts
from rlrun.reports.methods import Method
from rlrun.reports.stats import ENOUGH_SEEDS
from rlrun.reports.study import Study
from rlrun.reports.table import estimate_fields
from rlrun.reports.verdicts import Remark
from rlrun.wording import some

THRESHOLDS = 51  # points on a performance profile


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
    compared = [method for method in study.plotted if method.normalised]
    baseline = study.baseline if study.baseline in methods else None
    pairs = [(first, second) for first in methods for second in methods if first.rank < second.rank]
    chances = {
        pair: pair[0].improvement_on(pair[1])
        for pair in pairs
        if pair[0].rank == 1 or set(pair) <= set(compared)
    }
    scores = np.concatenate([scores for method in compared for scores in method.normalised])
    thresholds = np.linspace(min(scores.min(), 0), max(scores.max(), 1), THRESHOLDS)
    return {
        "verdict": _verdict(methods, chances)._asdict(),
        "normalisation": {name: {"zero": each.zero, "one": each.one} for name, each in study.scales.items()},
        "normalised_by": {name: each.by for name, each in study.scales.items()},
        "scale": scales.described(study.scales, methods[0].settings[next(iter(study.scales))].sign),
        "methods": [_method_row(method, baseline) for method in methods],
        "improvement": [
            {"method": first.name, "on": second.name, **estimate_fields("probability", chance)}
            for (first, second), chance in chances.items()
        ],
        "thresholds": thresholds.round(6).tolist(),
        "profiles": [
            {"method": each.name, **estimate_fields("share", stats.profile(each.normalised, thresholds))}
            for each in compared
        ],
    }


def _method_row(method: Method, baseline: Method | None) -> dict[str, Any]:
    difference = method.difference_from(baseline) if baseline and method is not baseline else None
    return {
        "method": method.name,
        "rank": method.rank,
        **estimate_fields("iqm", method.iqm),
        "order": method.line,
        "colour": method.place,
        "baseline": method is baseline,
        "difference": difference and estimate_fields("value", difference),
    }


def _verdict(methods: list[Method], chances: dict[tuple[Method, Method], stats.Estimate]) -> Remark:
    leader, *others = methods
    if not others:
        return Remark("alone", "One method", "There is no other to compare it with.")
    # A lead with no interval is the least sure of all.
    lows = {other: chances[leader, other].low or 0 for other in others}
    rival = min(others, key=lambda other: (lows[other], chances[leader, other].value))
    chance = chances[leader, rival]
    text = f"A run of {leader.name} beats one of {rival.name} with probability {chance.value:.0%}"
    if not all(each.has_enough_seeds for method in methods for each in method.settings.values()):
        text += f", but it takes {ENOUGH_SEEDS} seeds on each environment to tell a lead from luck."
        return Remark("few_seeds", "Too few seeds to tell", text)
    if chance.low is None:
        text += ". Neither learns, so see each environment's verdict, which compares their episodes."
        return Remark("close", "No interval", text)
    text += f" (95% interval {chance.low:.0%} to {chance.high:.0%}), on an environment drawn from these"
    if lows[rival] > 0.5:
        return Remark("clear", "A clear lead", f"{text}. Its lead over every method is beyond chance.")
    return Remark("close", "Too close to call", f"{text}. That is no clear lead.")


def cautions(study: Study) -> Iterator[Remark]:
    if len(study.environments) < 2 or len(study.methods) < 2:
        return
    if not study.aggregated:
        text = "Aggregates need two or more methods that ran on every environment. Choose runs with --where."
        yield Remark("no_aggregates", "No aggregates", text)
    elif left_out := [method.name for method in study.methods if not method.normalised]:
        text = f"The aggregates and their scale leave out {some(left_out)}, for lack of a score somewhere."
        yield Remark("incomplete_methods", "Missing environments", text)
    if study.baseline and (
        lacking := [each for each in study.environments if each not in study.baseline.settings]
    ):
        text = (
            f"{study.baseline.name} has no score on {some(lacking)}, so there is no difference from it there."
        )
        yield Remark("no_baseline", "A missing baseline", text)
    if tuned := [f"{each.name} ({some(each.tuned_keys)})" for each in study.aggregated if each.tuned_keys]:
        text = f"These methods have other typed values in each environment: {some(tuned)}."
        yield Remark("tuned_by_environment", "Different settings in one method", text)
    if uneven := [each.name for each in study.aggregated if len(set(map(len, each.normalised))) > 1]:
        text = f"In the aggregate IQM of {some(uneven)}, an environment with more seeds counts for more."
        yield Remark("uneven_seeds", "Uneven seeds", text)
