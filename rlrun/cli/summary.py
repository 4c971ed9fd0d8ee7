"""What is said at the end of a run or a sweep."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, score_line, table
from rlrun.tracking.folder import RunFolder, shown
from rlrun.tracking.store import is_server, ui_link, without_password
from rlrun.training.run import command_for


def summary(result: dict[str, Any]) -> str:
    folder = RunFolder(Path(result["run_dir"]))
    speed = f"{result['steps']:,} steps in {result['train_seconds']:,.1f} s"
    speed += f" ({result['steps_per_second']:,.0f} a second)"
    facts = [
        ("Return", f"{score_line(result['eval'])} (the best checkpoint, from step {result['best_step']:,})"),
        ("Trained", speed),
        ("Folder", shown(folder.path)),
    ]
    if folder.video.exists():
        facts.append(("Video", shown(folder.video)))
    uri, link = folder.info()["tracking_uri"], folder.link()
    if link:
        on_server = uri and is_server(uri)
        facts.append(
            (
                "MLflow",
                ui_link(without_password(uri), link["experiment_id"], link["run_id"])
                if on_server
                else f"run {link['run_id']}",
            )
        )
    commands = [
        _ui_command(folder),
        f"{command_for('eval', folder)}{' --video episode.mp4' if folder.video.exists() else ''}",
        f"{command_for('resume', folder)} train.steps={2 * max(result['steps'], 1000)}",
    ]
    return "\n".join([table(facts), "", "Next:", *(f"  {command}" for command in commands)])


def sweep_outcome(result: dict[str, Any]) -> Outcome:
    folder, best, ranking = RunFolder(Path(result["sweep_dir"])), result["best"], result["ranking"]
    confirmed = any(row["confirm"] is not None for row in ranking)
    rows: list[tuple[Any, ...]] = [("rank", result["objective"], "on fresh seeds" * confirmed, "setting")]
    for rank, row in enumerate(ranking[:10], 1):
        search = row["status"] if row["search"] is None else f"{row['search']:,.4g}"
        rows.append(
            (
                rank,
                search,
                "" if row["confirm"] is None else f"{row['confirm']:,.4g}",
                " ".join(row["setting"]) or "as given",
            )
        )
    counts = Counter(run["status"] for run in result["runs"])
    facts = [("Jobs", ", ".join(f"{count} {status}" for status, count in counts.items()))]
    if best:
        seeds = f"{len(best['scores'])} seed{'s' * (len(best['scores']) > 1)}"
        basis = (
            "and episodes that took no part in choosing it"
            if best["held_out"]
            else "that also chose it, so it may flatter"
        )
        facts.append(
            ("Winner", f"{best['score']:,.4g}, on {seeds} {basis if len(ranking) > 1 else ''}".strip())
        )
        facts.append(("Repeat", best["command"]))
        facts.append(
            (
                "Preset",
                f"{shown(Path(best['preset']))}; use it with --config-dir {shown(folder.path / 'conf')}",
            )
        )
    if (report := folder.path / "report.html").exists():
        facts.append(("Report", shown(report)))
    facts.append(("MLflow", _ui_command(folder)))
    return Outcome(result, f"{table(rows)}\n\n{table(facts)}", 1 if counts["failed"] else 0)


def _ui_command(folder: RunFolder) -> str:
    words = ["rlrun ui"]
    if folder.outputs != Path("outputs").resolve():
        words.append(f"output_dir={shown(folder.outputs)}")
    if uri := folder.info()["tracking_uri"]:
        words.append(shlex.quote(f"tracking.uri={without_password(uri)}"))
    return " ".join(words)
