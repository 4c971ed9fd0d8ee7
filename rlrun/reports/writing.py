"""Works out what a report says, and writes it in each form that is asked for."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rlrun.errors import UserError
from rlrun.reports import aggregates, checkpoints, findings, page, stats, table, verdicts
from rlrun.reports.figure import write_figure
from rlrun.reports.files import free_path
from rlrun.reports.paper_table import as_latex, as_markdown
from rlrun.reports.question import Question
from rlrun.reports.ranking import Ranking, rank, varied_keys
from rlrun.reports.records import read_records
from rlrun.reports.study import Study, study_of
from rlrun.runs.folder import RunFolder, replacing, shown

TABLES = {"tex": as_latex, "md": as_markdown}


def write_report(
    folders: Sequence[RunFolder], paths: Sequence[Path], where: Sequence[str], question: Question
) -> dict[str, Any]:
    """Writes the files, and the ranking as CSV beside the first. Returns what they say."""
    ranking = rank(read_records(folders, where, question))
    study, csv_path = study_of(ranking, question), free_path(paths[0].with_suffix(".csv"))
    facts = _facts(ranking, study, question)
    csv, kinds = table.as_csv(facts["ranking"]), {path: path.suffix.lower()[1:] for path in paths}
    if not ranking.settings and set(kinds.values()) - {"html", "htm"}:
        raise UserError("No run here has finished with a score, so there is no figure or table to make.")
    lacking = ""
    for path, kind in {**kinds, csv_path: "csv"}.items():
        with _writing(path) as partial:
            if kind in ("pdf", "png"):
                lacking = write_figure(study, facts["aggregate"], partial, kind)
                continue
            if kind in TABLES:
                text = TABLES[kind](study, facts["aggregate"], _for_the_reader(facts))
            else:
                text = csv if kind == "csv" else page.render(ranking, study, facts, csv, csv_path.name)
            partial.write_text(text, encoding="utf-8", newline="")
    if {"pdf", "png"} & set(kinds.values()) and len(study.plotted) < len(study.methods):
        study.warnings.append(
            f"The figure has room for {len(study.plotted)} of the {len(study.methods)} methods. "
            "Choose which with --where, or by the order of --labels."
        )
    if lacking:
        study.warnings.append(
            f"The figure's font lacks the characters {lacking}, and shows boxes in their place. "
            "Give those methods or environments other names with --labels FILE."
        )
    files = {"report": str(paths[0]), "files": [str(path) for path in kinds], "csv": str(csv_path)}
    return files | facts | {"warnings": study.warnings}


def _for_the_reader(facts: dict[str, Any]) -> list[dict[str, str]]:
    """The cautions for a table. It lists environments apart, so their being different is no concern."""
    return [caution for caution in facts["cautions"] if caution["kind"] != "environments"]


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            yield partial
    except OSError as error:
        raise UserError(f"--out {shown(path)} cannot be written ({error.strerror}).") from None


def _facts(ranking: Ranking, study: Study, question: Question) -> dict[str, Any]:
    cautions = [
        *checkpoints.cautions(ranking, study, question),
        *verdicts.cautions(ranking, study.environments),
        *aggregates.cautions(study),
    ]
    places = {name: place for place, name in enumerate(study.environments)}
    return {
        "objective": ranking.records.objective.key,
        "direction": ranking.records.objective.direction,
        "baseline": study.baseline and study.baseline.name,
        "verdict": verdicts.verdict(ranking)._asdict(),
        "cautions": [caution._asdict() for caution in cautions],
        "random_return": ranking.random_return,
        "findings": findings.of_report(ranking, study),
        "ranking": sorted(table.rows(ranking), key=lambda row: places.get(row.get("environment", ""), 0)),
        "environments": aggregates.by_environment(study),
        "aggregate": aggregates.across_environments(study),
        "importance": _importance(ranking),
        "winners": [
            {
                "sweep": winner.sweep.name,
                "environment": winner.environment,
                "environment_name": study.environment_of(winner.best["folder"]) or winner.environment,
                "objective": winner.sweep.objective.key,
                **{key: winner.best[key] for key in ("setting", "score", "held_out")},
                "label": " ".join(winner.words),
                "command": winner.best["command"],
                "command_score": winner.command_score,
                "rank": (winner.setting and winner.setting.rank) or None,
                "disagreement": winner.disagreement,
                "tie": winner.is_tie,
            }
            for winner in verdicts.winners(ranking, study.environments)
        ],
        "not_ranked": [
            {"name": run.name, "folder": run.folder, "status": run.status, "note": run.note}
            for run in ranking.apart
        ],
    }


def _importance(ranking: Ranking) -> dict[str, Any] | None:
    settings = [setting for setting in ranking.settings if setting.member is None]
    keys = varied_keys(settings)
    scores = [score for setting in settings for score in setting.scores]
    if len(settings) < 4 or len(keys) < 2 or len(set(scores)) < 2 or len(ranking.by_task) > 1:
        return None
    columns = {key: [each.config.get(key) for each in settings for _ in each.runs] for key in keys}
    return stats.importance(columns, scores)._asdict()
