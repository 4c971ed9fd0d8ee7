"""Findings about a sweep's settings on one task."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rlrun.diagnosis.finding import FOLLOWS, Finding, finding
from rlrun.diagnosis.kinds import HARMLESS
from rlrun.platforms import command_line
from rlrun.wording import formatted

EDGE = 0.05  # the share of an interval, at each end, that counts as its edge


@dataclass(frozen=True)
class Tried:
    """One setting of a sweep whose runs finished."""

    values: Mapping[str, float]  # its value on each numeric axis
    objective: float
    findings: Sequence[Sequence[Mapping[str, Any]]]  # each seed's

    def has(self, kind: str) -> bool:
        """Whether most of the setting's seeds have a finding of this kind."""
        return statistics.fmean(any(each["kind"] == kind for each in seed) for seed in self.findings) > 0.5


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_log: bool
    is_listed: bool  # as opposed to an interval
    least: float = -math.inf  # `least` and `most` are the limits of the key itself
    most: float = math.inf


@dataclass(frozen=True)
class SweepFigures:
    settings: Sequence[Tried]  # the winner first
    ranges: Mapping[str, Range]
    objective: str
    budget: int
    random_return: float | None

    def usual_advice(self) -> tuple[str, list[str]] | None:
        """The advice of the finding that comes first in most runs."""
        firsts = [seed[0] for each in self.settings for seed in each.findings if seed]
        if not (kinds := [each["kind"] for each in firsts if each["kind"] != HARMLESS]):
            return None
        commonest = statistics.mode(kinds)
        usual = next(each for each in firsts if each["kind"] == commonest)
        advice = usual["advice"].removesuffix(f": {command_line(usual['overrides'])}")
        return f"The runs' own findings give the reason. {usual['message']} {advice}", usual["overrides"]


def none_beats_random(sweep: SweepFigures) -> Finding | None:
    if sweep.random_return is None or not all(each.has("no_better_than_random") for each in sweep.settings):
        return None
    advice = sweep.usual_advice()
    assert advice
    if all_tie(sweep):  # that finding has already given the advice
        advice = FOLLOWS, advice[1]
    return finding(
        "none_beats_random",
        f"No setting is clearly better than random play, which scores {formatted(sweep.random_return)}. "
        "So the winner means little.",
        *advice,
    )


def all_tie(sweep: SweepFigures) -> Finding | None:
    scores = [each.objective for each in sweep.settings]
    if len(scores) < 2 or not math.isclose(min(scores), max(scores)):
        return None
    too_easy = "If every setting has mastered the task, use a smaller budget to see which does so first"
    return finding(
        "all_tie",
        f"The {len(scores)} settings all have the same {sweep.objective}, {formatted(scores[0])}, "
        "so none has won.",
        *(sweep.usual_advice() or (too_easy, [f"train.steps={max(sweep.budget // 4, 1)}"])),
    )


def winner_at_edge(sweep: SweepFigures) -> Finding | None:
    winner, *others = sweep.settings
    tied = [each for each in others if math.isclose(each.objective, winner.objective)]
    if len(others) < 2 or all_tie(sweep) or none_beats_random(sweep):
        return None
    edges, words = [], []
    for key, span in sweep.ranges.items():
        if key not in winner.values or not (side := _side(winner.values[key], span)):
            continue
        if any(key not in each.values or _side(each.values[key], span) != side for each in tied):
            continue
        if beyond := _beyond(span, side):
            edges.append(f"{key}={winner.values[key]:g} is at the {'top' if side > 0 else 'bottom'}")
            edges[-1] += f" of {span.low:g} to {span.high:g}"
            words.append(f"{key}={beyond}")
    if not edges:
        return None
    message = (
        f"The winner is at the edge of what was tried, so a better value may lie beyond: {'; '.join(edges)}."
    )
    return finding("winner_at_edge", message, "Sweep further", words)


def _side(value: float, span: Range) -> int:
    """Which edge of the range a value is at: 1 for the top, -1 for the bottom, and 0 for neither."""
    low, high, value = (math.log(each) if span.is_log else each for each in (span.low, span.high, value))
    margin = 0 if span.is_listed else EDGE * (high - low)
    return (value >= high - margin) - (value <= low + margin)


def _beyond(span: Range, side: int) -> str:
    """Sweep values, as typed, that extend the range past this edge. Empty if the key allows no more."""
    end, limit = (span.high, span.most) if side > 0 else (span.low, span.least)
    step = side * (span.high - span.low) / 2
    further = [end * 3.0 ** (side * n) if span.is_log else end + n * step for n in (1, 2)]
    if side * (further[-1] - limit) >= 0:  # past the key's limit, so go most of the way to it instead
        further = [limit + (end - limit) / parts for parts in (3, 10)]
    is_whole = isinstance(span.low, int) and isinstance(span.high, int)
    rounded = (round(each) if is_whole else float(f"{each:.4g}") for each in further)
    if len(values := sorted({end, *rounded})) < 2:
        return ""
    if span.is_listed:
        return ",".join(map(str, values))
    interval = f"interval({values[0]},{values[-1]})"
    return f"tag(log,{interval})" if span.is_log else interval


def sweep_findings(sweep: SweepFigures) -> list[dict[str, Any]]:
    found = (kind(sweep) for kind in (all_tie, none_beats_random, winner_at_edge))
    return [each._asdict() for each in found if each]
