"""The ranking as rows, for CSV and JSON."""

import csv
import io
import itertools
import statistics
from typing import Any

import numpy as np

from rlrun.labels import as_typed
from rlrun.reports.ranking import Ranking, Setting, differing
from rlrun.reports.stats import Estimate, is_number
from rlrun.reports.verdicts import against_leader
from rlrun.sweeps.results import as_text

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
DIFFERENCE = {"difference": "value", "difference_low": "low", "difference_high": "high"}  # column: field


def rows(ranking: Ranking) -> list[dict[str, Any]]:
    """A row for each setting: one environment's after another's, and each environment's best first."""
    keys, across = differing(ranking.settings), len(ranking.by_task) > 1
    return [
        _row(ranking, setting, settings[0], keys)
        | ({"environment": setting.environment_name} if across else {})
        for settings in ranking.by_task
        for setting in settings
    ]


def in_order(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows as tables list them: by `--labels` within each environment, and otherwise best first."""
    groups = itertools.groupby(rows, lambda row: row.get("environment"))
    return [row for _, group in groups for row in sorted(group, key=lambda row: row["order"])]


def estimate_fields(name: str, estimate: Estimate) -> dict[str, Any]:
    return {
        key: np.asarray(value).tolist() for key, value in zip((name, "low", "high"), estimate, strict=True)
    }


def estimate_in(row: dict[str, Any], name: str) -> Estimate:
    return Estimate(row[name], row["low"], row["high"])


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
        "order": setting.line,
        "baseline": setting.is_baseline,
        "difference": setting.difference and estimate_fields("value", setting.difference),
        "metrics": setting.metrics(ranking.records.objective.checkpoint),
        "values": {key: setting.config[key] for key in keys if key in setting.config},
        "runs": [
            {"name": run.name, "folder": run.folder, "seed": run.seed, "score": run.score, "tags": run.tags}
            for run in setting.runs
        ],
    }


def as_csv(rows: list[dict[str, Any]]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row["values"]))
    columns = [*COLUMNS, *["environment"] * any("environment" in row for row in rows)]
    differences = DIFFERENCE if any(row["baseline"] for row in rows) else {}
    metrics = list(dict.fromkeys(name for row in rows for name in row["metrics"]))
    lines: list[list[Any]] = [
        [*columns, *differences, *keys, "runs", "tags", *(f"metrics.{name}" for name in metrics)]
    ]
    for row in in_order(rows):
        values = [row["values"].get(key, "") for key in keys]
        tags = dict.fromkeys(f"{key}={value}" for run in row["runs"] for key, value in run["tags"].items())
        lines.append(
            [
                *(row[column] for column in columns),
                *((row["difference"] or {}).get(field) for field in differences.values()),
                *(value if is_number(value) else as_typed(value) for value in values),
                " | ".join(run["name"] for run in row["runs"]),
                " | ".join(tags),
                *map(row["metrics"].get, metrics),
            ]
        )
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, line) for line in lines)
    return text.getvalue()
