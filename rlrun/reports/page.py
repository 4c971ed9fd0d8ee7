"""Fills in the page's template."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from rlrun.labels import as_typed
from rlrun.platforms import command_line
from rlrun.reports import panels, plots, stats, table, verdicts
from rlrun.reports.curves import MOST_CURVES, axis_label, bands_of, floor_under
from rlrun.reports.ranking import Ranking, Setting, differing, varied_keys
from rlrun.reports.records import Sweep
from rlrun.reports.study import Study
from rlrun.sweeps.population import Population
from rlrun.wording import counted, formatted, signed

# How much the page shows. The CSV holds every setting.
MOST = {
    "rows": 100,
    "curves": MOST_CURVES,
    "coloured": 5,
    "pairs": 12,
    "keys": 6,
    "differences": 12,
    "findings": 12,
    "metrics": 9,
}


def render(ranking: Ranking, study: Study, facts: dict[str, Any], csv: str, csv_name: str) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": formatted,
        "counted": counted,
        "typed": as_typed,
        "command_line": command_line,
        "colour": panels.colour,
        "signed": signed,
        "percent": lambda share: f"{share:.0%}",
    }
    records, across = ranking.records, len(study.environments) > 1
    templates.globals |= {"most": MOST, "strip": plots.STRIP, "objective": records.objective}
    parts = [_part(name, each, across) for name, each in study.environments.items()]
    return templates.get_template("page.html").render(
        facts=facts,
        title=records.sweeps[0].name if records.one_sweep else _subject(ranking.settings),
        ranking=ranking,
        study=study,
        across=across,
        parts=parts,
        table_width=max(map(_table_width, parts), default=0),
        winners=verdicts.winners(ranking, study.environments),
        statuses=Counter(run.status for run in ranking.apart),
        populations=[_population(sweep) for sweep in records.sweeps if sweep.members],
        csv=csv,
        csv_address=f"data:text/csv;charset=utf-8;base64,{base64.b64encode(csv.encode()).decode()}",
        csv_name=csv_name,
        enough=stats.ENOUGH_SEEDS,
        **(_aggregates(facts["aggregate"]) if across else _details(ranking, facts)),
    )


def _subject(settings: Sequence[Setting]) -> str:
    agents = sorted({str(setting.config.get("agent.name")) for setting in settings})
    environments = sorted({setting.environment for setting in settings})
    return f"{', '.join(agents)} on {', '.join(environments)}" if settings else "Runs"


def _part(name: str, ranking: Ranking, across: bool) -> dict[str, Any]:
    """What the page shows of one environment."""
    settings, (key, bands) = ranking.listed, bands_of(ranking)
    labels = {"xlabel": "steps", "ylabel": axis_label(key, ranking.records.objective)}
    is_arranged = any(setting.line or setting.is_baseline for setting in settings)
    coloured = len(panels.COLOURS) if across or is_arranged else MOST["coloured"]
    sizes = {"narrow": plots.PANEL} | ({} if across else {"wide": plots.WIDE})
    rows = table.in_order(table.rows(ranking))
    return {
        "name": name,
        "leader": ranking.settings[0],
        "settings": settings,
        "rows": rows,
        "has_baseline": any(row["baseline"] for row in rows),
        "metrics": list(dict.fromkeys(name for row in rows for name in row["metrics"])),
        "verdict": verdicts.verdict(ranking),
        "columns": _columns(settings),
        "differences": differing(settings[: MOST["differences"]]),
        "strips": plots.strips(settings[: MOST["rows"]], ranking.floor),
        "random_play": ranking.random_play,
        "curve_key": key,
        "curves": {
            which: plots.image(panels.curves, bands, coloured, floor_under(key, ranking), size=size, **labels)
            for which, size in sizes.items()
            if bands
        },
        "legend": [setting for setting in bands if setting.place <= coloured or setting.is_reference],
        "each_curve": plots.each_curve(bands)
        if sum(not each.is_reference for each in bands) > 3 and not across
        else {},
    }


def _columns(settings: Sequence[Setting]) -> list[str]:
    """The keys that get a column each. That is easier to read than a search's long labels."""
    keys = settings[0].label_keys
    alike = all(each.label_keys == keys and not (each.member or each.name) for each in settings)
    return keys if 3 <= len(keys) <= 8 and alike else []


def _table_width(part: dict[str, Any]) -> int:
    """The width in pixels that a ranking needs as a table. In a narrower window each of its rows wraps."""
    figures = [row[field] for row in part["rows"] for field in ("iqm", "low", "high")]
    figure = 28 + 9 * max(
        len(formatted(value)) for value in figures
    )  # a column of them, with room for a sign
    labels = 85 * len(part["columns"]) or 130
    return plots.STRIP[0] + 300 + labels + figure * (4 if part["has_baseline"] else 2)


def _details(ranking: Ranking, facts: dict[str, Any]) -> dict[str, Any]:
    """The plots and tables that only a report on one environment has."""
    settings = [setting for setting in ranking.settings if setting.member is None]
    varied = varied_keys(settings)
    keys = list((facts["importance"] or {}).get("shares", varied))[: MOST["keys"]]
    score, compared = (
        axis_label(ranking.records.objective.key, ranking.records.objective),
        sorted(settings[: MOST["pairs"]], key=lambda each: each.line),
    )
    return {
        "by_key": {key: plots.image(panels.against_key, settings, key, ylabel=score) for key in keys},
        "pairs": {
            row: [None if row is other else row.chance_of_beating(other) for other in compared]
            for row in compared
        },
    }


def _aggregates(aggregate: dict[str, Any] | None) -> dict[str, Any]:
    drawn: dict[str, Any] = {
        "iqms": panels.iqms,
        "profiles": panels.profiles,
        "improvements": panels.improvements,
    }
    shown = list(drawn)[: 3 if aggregate["improvement"] else 2] if aggregate else []
    return {"images": {name: plots.image(drawn[name], aggregate) for name in shown}}


def _population(sweep: Sweep) -> dict[str, Any]:
    assert isinstance(sweep.plan, Population)
    schedule, budget = (sweep.best or {}).get("schedule", []), sweep.plan.budget
    family = (sweep.members, budget, schedule[-1]["member"] if schedule else None)
    height = 0.7 + 0.15 * len(sweep.members)
    return {
        "sweep": sweep,
        "schedule": schedule,
        "ancestry": {
            which: plots.image(panels.ancestry, *family, size=(width, height))
            for which, (width, _) in {"narrow": plots.PANEL, "wide": plots.WIDE}.items()
        },
        "by_key": {
            key: plots.image(panels.schedule, schedule, key, budget, size=(plots.PANEL[0], 1.7))
            for key in (schedule[0]["values"] if schedule else ())
        },
    }
