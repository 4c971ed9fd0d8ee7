"""Fills in the page's template."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from rlrun.reports import findings, plots, stats
from rlrun.reports.ranking import Ranking, Setting, as_typed, differing
from rlrun.reports.records import TRAINING_CURVE
from rlrun.sweeps.display import counted, formatted

# How much the page shows. The CSV holds every setting.
MOST = {"rows": 100, "curves": 48, "pairs": 12, "parameters": 6, "differences": 12}


def render(ranking: Ranking, facts: dict[str, Any], table: str, table_name: str) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": formatted,
        "counted": counted,
        "typed": as_typed,
        "colour": plots.colour,
        "percent": lambda share: f"{share:.0%}",
    }
    records, settings = ranking.records, ranking.settings
    shares = dict(list((facts["importance"] or {}).get("shares", {}).items())[: MOST["parameters"]])
    return templates.get_template("page.html").render(
        facts=facts,
        title=records.sweeps[0].name if records.one_sweep else _subject(settings),
        ranking=ranking,
        settings=settings,
        objective=records.objective,
        winners=findings.winners(ranking),
        statuses=Counter(run.status for run in ranking.apart),
        columns=_columns(settings),
        differences=differing(settings[: MOST["differences"]]),
        strips=plots.strips(settings[: MOST["rows"]]) if settings else None,
        curves=_curves(ranking),
        pairs=_pairs(settings[: MOST["pairs"]]),
        parameters=plots.parameters(settings, shares, records.objective.key) if shares else None,
        table_address=f"data:text/csv;charset=utf-8;base64,{base64.b64encode(table.encode()).decode()}",
        table_name=table_name,
        most=MOST,
        strip=plots.STRIP,
        coloured=len(plots.COLOURS),
        enough=stats.ENOUGH_SEEDS,
    )


def _subject(settings: Sequence[Setting]) -> str:
    agents = sorted({str(setting.config.get("agent.name")) for setting in settings})
    environments = sorted({setting.environment for setting in settings})
    return f"{', '.join(agents)} on {', '.join(environments)}" if settings else "Runs"


def _columns(settings: Sequence[Setting]) -> list[str]:
    """Long labels with the same keys, as a search has, are easier to read as a column for each key."""
    keys = settings[0].label_keys if settings else []
    return keys if 3 <= len(keys) <= 8 and all(each.label_keys == keys for each in settings) else []


def _curves(ranking: Ranking) -> dict[str, Any] | None:
    settings, key = ranking.settings[: MOST["curves"]], ranking.records.objective.curve_key
    runs = [run for setting in settings for run in setting.runs]
    if all(len(run.curves[key]) < 2 for run in runs) and any(run.curves[TRAINING_CURVE] for run in runs):
        key = TRAINING_CURVE  # as after eval.every=0
    bands = {each: band for each in settings if (band := stats.band([run.curves[key] for run in each.runs]))}
    if not bands:
        return None
    one_scale = not findings.task_differences(settings)
    return {
        "key": key,
        "settings": list(bands),
        "together": plots.leading_curves(bands, key) if one_scale else None,
        "each": plots.each_curve(bands, one_scale) if len(bands) > 3 or not one_scale else None,
    }


def _pairs(settings: Sequence[Setting]) -> dict[Setting, list[float | None]]:
    return {
        row: [
            None if row is other or findings.task_differences([row, other]) else row.chance_of_beating(other)
            for other in settings
        ]
        for row in settings
    }
