"""The ranking as rows, for CSV and JSON."""

import csv
import io
import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from rlrun.reports.ranking import Ranking, Setting, differing
from rlrun.reports.stats import is_number
from rlrun.reports.verdicts import against_leader
from rlrun.sweeps.results import as_text
from rlrun.training.building.tasks import as_typed

COLUMNS = (
    "rank",
    "setting",
    "objective",
    "seeds",
    "iqm",
    "low",
    "high",
    "mean",
    "chance_leader_wins",
    "standing",
)


def rows(ranking: Ranking, environments: Sequence[str] = ()) -> list[dict[str, Any]]:
    """`environments` has the name of each of its tasks."""
    keys = differing(ranking.settings)
    return [
        _row(ranking, setting, settings[0], keys) | ({"environment": name} if len(environments) > 1 else {})
        for settings, name in itertools.zip_longest(ranking.by_task, environments)
        for setting in settings
    ]


def _row(ranking: Ranking, setting: Setting, leader: Setting, keys: list[str]) -> dict[str, Any]:
    low, high = setting.interval or (None, None)
    standing = "leader" if setting is leader else against_leader(leader, setting)
    return {
        "rank": setting.rank,
        "setting": setting.label,
        "objective": ranking.records.objective.key,
        "seeds": len(setting.runs),
        "iqm": setting.iqm,
        "low": low,
        "high": high,
        "mean": statistics.fmean(setting.scores),
        "chance_leader_wins": None if setting is leader else leader.chance_of_beating(setting),
        "standing": standing,
        "reference": setting.is_reference,
        "values": {key: setting.config[key] for key in keys if key in setting.config},
        "runs": [
            {"name": run.name, "folder": run.folder, "seed": run.seed, "score": run.score, "tags": run.tags}
            for run in setting.runs
        ],
    }


def as_csv(rows: list[dict[str, Any]]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row["values"]))
    columns = [*COLUMNS, *["environment"] * any("environment" in row for row in rows)]
    lines: list[list[Any]] = [[*columns, *keys, "runs", "tags"]]
    for row in rows:
        values = [row["values"].get(key, "") for key in keys]
        tags = dict.fromkeys(f"{key}={value}" for run in row["runs"] for key, value in run["tags"].items())
        lines.append(
            [
                *(row[column] for column in columns),
                *(value if is_number(value) else as_typed(value) for value in values),
                " | ".join(run["name"] for run in row["runs"]),
                " | ".join(tags),
            ]
        )
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, line) for line in lines)
    return text.getvalue()
