"""The summary that is printed at the end of a sweep."""

import itertools
import re
from collections import Counter
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, finding_lines, floor_lines, table
from rlrun.cli.summary import ui_command
from rlrun.config.as_typed import text_of
from rlrun.redaction import without_password
from rlrun.reports.objective import Objective
from rlrun.runs.fields import is_tie
from rlrun.runs.folder import RunFolder, shown
from rlrun.tracking import views
from rlrun.tracking.store import is_server
from rlrun.wording import counted, formatted, some

MOST_ROWS = 10


def sweep_outcome(result: dict[str, Any]) -> Outcome:
    folder, winners = RunFolder(Path(result["sweep_dir"])), result["best_by_environment"]
    findings = result.get("findings", [])
    counts = Counter(run["status"] for run in result["runs"])
    facts = [("Jobs", ", ".join(f"{count} {status}" for status, count in counts.items()))]
    for name, best in winners.items():
        place = f"in {name}: " * (len(winners) > 1)
        ties = is_tie(findings, name)
        played = not Objective(result["objective"]).is_estimate
        line = _winner_line(best, len(result["ranking"]) > len(winners), played)
        facts.append(
            (
                "Winner",
                place
                + (
                    "none, because all settings tie. The commands below use the first setting."
                    if ties
                    else line
                ),
            )
        )
        run = next(run for run in result["runs"] if Path(run.get("run_dir", "")).name == best["folder"])
        facts += floor_lines(run)
        facts.append(("Repeat", best["command"]))
        if len(scores := [score for score in best["scores"] if score is not None]) > 1:
            score = (min if result["direction"] == "minimise" else max)(scores)
            facts.append(
                ("", f"That command repeats the best of those runs, which scores {formatted(score)}.")
            )
        facts.append(
            (
                "Preset",
                f"to use the winner's values, add --config-dir {shown(Path(best['preset']).parents[1])}",
            )
        )
    facts.append(("Folder", shown(folder.path)))
    if (report := folder.path / "report.html").exists():
        facts.append(("Report", shown(report)))
    facts.append(("MLflow", _place_in_mlflow(folder)))
    tables = _population_tables(result) if "members" in result else _ranking_tables(result)
    parts = [*tables, table(facts), "\n".join(finding_lines(findings)), _jobs_findings(result, folder)]
    return Outcome(result, "\n\n".join(filter(None, parts)), 1 if counts["failed"] else 0)


def _jobs_findings(result: dict[str, Any], folder: RunFolder) -> str:
    kinds = Counter(run["findings"][0]["kind"] for run in result["runs"] if run.get("findings"))
    if not kinds:
        return ""
    each = some(f"{kind.replace('_', ' ')} ({count})" for kind, count in kinds.most_common())
    jobs = f"{kinds.total()} of {counted(len(result['runs']), 'job')}"
    return f"Findings in {jobs}: {each}. To read them:\n  rlrun check {shown(folder.path)}"


def _place_in_mlflow(folder: RunFolder) -> str:
    uri, link = folder.info()["tracking_uri"], folder.link()
    if not (link and uri and is_server(uri)):
        return ui_command(folder)
    return views.link(without_password(uri), link["experiment_id"], views.sweep_view_name(link["run_id"]))


def _ranking_tables(result: dict[str, Any]) -> list[str]:
    """A ranking table for each environment, since scores on different environments cannot be compared."""
    return [
        f"{name}\n" * bool(name) + _ranking_table(list(rows), result["objective"])
        for name, rows in itertools.groupby(result["ranking"], lambda row: row.get("environment", ""))
    ]


def _ranking_table(ranking: list[dict[str, Any]], objective: str) -> str:
    confirmed = any(row["confirm"] is not None for row in ranking)
    rows: list[tuple[Any, ...]] = [("rank", objective, "on fresh seeds" * confirmed, "setting")]
    for rank, row in enumerate(ranking[:MOST_ROWS], 1):
        no_value = "no value" if row["status"] == "finished" else row["status"]
        search = no_value if row["search"] is None else formatted(row["search"])
        heading = f" {row.get('environment')} "
        words = [
            word for word in row["setting"] if f" {re.sub(r'^[+]*(env([.]id)?=)?', '', word)} " not in heading
        ]
        setting = " ".join(words) or "as given"
        rows.append(("-" if row["search"] is None else rank, search, formatted(row["confirm"]), setting))
    more = f"\n... and {len(ranking) - MOST_ROWS} more in ranking.csv" * (len(ranking) > MOST_ROWS)
    return table(rows) + more


def _population_tables(result: dict[str, Any]) -> list[str]:
    finished = [row for row in result["ranking"] if row["search"] is not None]
    rows: list[tuple[Any, ...]] = [("rank", result["objective"], "member", "its ancestors, oldest first")]
    for rank, row in enumerate(finished[:MOST_ROWS], 1):
        ancestors = " > ".join(map(str, result["members"][row["trial"]]["ancestry"][:-1])) or "none"
        rows.append((rank, formatted(row["search"]), row["trial"], ancestors))
    tables = [f"{table(rows)}\nancestry.csv has all {len(result['members'])} members."]
    if result["best"]:
        schedule = result["best"]["schedule"]
        rows = [
            (f"{row['step']:,}", row["member"], *map(text_of, row["values"].values())) for row in schedule
        ]
        tables.append(
            "The winner's schedule\n" + table([("from step", "member", *schedule[0]["values"]), *rows])
        )
    return tables


def _winner_line(best: dict[str, Any], had_rivals: bool, played: bool) -> str:
    line = f"{formatted(best['score'])}, on {counted(len(best['scores']), 'seed')}"
    if best["held_out"]:
        return f"{line}{' and episodes' * played} that took no part in choosing the winner"
    return (
        f"{line}. This score may be optimistic, because it was also used to choose the winner. "
        "Add sweep.leaders=3 to test it on new seeds."
        if had_rivals
        else line
    )
