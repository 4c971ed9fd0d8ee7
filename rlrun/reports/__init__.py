"""Compares runs and sweeps over their seeds, in one HTML page that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlrun.reports import findings, page, stats, table
from rlrun.reports.ranking import Ranking, differing, rank
from rlrun.reports.records import read_records
from rlrun.tracking.folder import RunFolder, replacing


def write_report(folders: Sequence[RunFolder], path: Path) -> dict[str, Any]:
    """Writes the page, and its table beside it. Returns what the page says."""
    ranking, table_path = rank(read_records(folders)), table.path_beside(path)
    facts = _facts(ranking)
    rows = table.as_csv(facts["ranking"])
    for target, text in {path: page.render(ranking, facts, rows, table_path.name), table_path: rows}.items():
        with replacing(target) as partial:
            partial.write_text(text, encoding="utf-8", newline="")
    return {"report": str(path), "csv": str(table_path), **facts}


def _facts(ranking: Ranking) -> dict[str, Any]:
    return {
        "objective": ranking.records.objective.key,
        "direction": ranking.records.objective.direction,
        "verdict": findings.verdict(ranking)._asdict(),
        "cautions": [caution._asdict() for caution in findings.cautions(ranking)],
        "ranking": table.rows(ranking),
        "importance": _importance(ranking),
        "winners": [
            {
                "sweep": winner.sweep.name,
                "objective": winner.sweep.objective.key,
                **{key: winner.best[key] for key in ("setting", "score", "held_out")},
                "rank": (winner.setting and winner.setting.rank) or None,
                "disagreement": winner.disagreement,
            }
            for winner in findings.winners(ranking)
        ],
        "not_ranked": [
            {"name": run.name, "folder": run.folder, "status": run.status, "note": run.note}
            for run in ranking.apart
        ],
    }


def _importance(ranking: Ranking) -> dict[str, Any] | None:
    settings = ranking.settings
    keys = [key for key in differing(settings) if any(key in each.label_keys for each in settings)]
    scores = [score for setting in settings for score in setting.scores]
    if len(settings) < 4 or len(keys) < 2 or len(set(scores)) < 2 or findings.task_differences(settings):
        return None
    columns = {key: [each.config.get(key) for each in settings for _ in each.runs] for key in keys}
    return stats.importance(columns, scores)._asdict()
