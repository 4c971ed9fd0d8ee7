"""What is said at the end of a run or a sweep."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, game_lines, held_out_lines, number, policy_map, score_line, table
from rlrun.sweeps.display import counted, formatted
from rlrun.tracking.folder import RunFolder, shown
from rlrun.tracking.store import is_server, ui_link, without_password
from rlrun.training.run import command_for


def summary(result: dict[str, Any]) -> str:
    folder = RunFolder(Path(result["run_dir"]))
    speed = f"{result['steps']:,} steps in {result['train_seconds']:,.1f} s"
    speed += f" ({result['steps_per_second']:,.0f} a second)"
    facts = [
        ("Return", score_line(result["eval"])),
        ("Policy", f"the best checkpoint, from step {result['best_step']:,}"),
        *game_lines(result["eval"]),
        *_verdicts(result),
        *held_out_lines(result["eval"]),
        *policy_map(result["eval"]),
        ("Trained", speed),
        ("Seconds", ", ".join(f"{part} {spent:,.1f}" for part, spent in result["seconds"].items())),
        ("Folder", shown(folder.path)),
    ]
    if folder.video.exists():
        facts.append(("Video", shown(folder.video)))
    uri, link = folder.info()["tracking_uri"], folder.link()
    if folder.unsynced.exists():
        facts.append(("MLflow", f"lacks some of this run; deliver it with: rlrun sync {shown(folder.path)}"))
    elif link and uri and is_server(uri):
        facts.append(("MLflow", ui_link(without_password(uri), link["experiment_id"], link["run_id"])))
    elif link:
        facts.append(("MLflow", f"run {link['run_id']}"))
    commands = [
        _ui_command(folder),
        *([command_for("play", folder)] if folder.video.exists() else []),
        *(
            [command_for("play --against", folder)]
            if folder.video.exists() and "opponent" in result["eval"]
            else []
        ),
        f"{command_for('eval', folder)} eval.seed={folder.config()['eval']['seed'] + 1}",
        f"{command_for('resume', folder)} {_longer(result, folder.config()['train'])}",
    ]
    return "\n".join([table(facts), "", "Next:", *(f"  {command}" for command in commands)])


def _longer(result: dict[str, Any], train: dict[str, Any]) -> str:
    """Overrides that train the run further."""
    words = [f"train.steps={2 * max(result['steps'], 1000)}"]
    if train["episodes"]:
        words.append(f"train.episodes={2 * train['episodes']}")
    return " ".join(words + ["train.stop_when_solved=false"] * train["stop_when_solved"])


def _verdicts(result: dict[str, Any]) -> list[tuple[str, str]]:
    facts, metrics = [], result["eval"]["metrics"]
    if "exact_value" in metrics:
        exact, best = number(metrics["exact_value"]), number(metrics["best_value"])
        facts.append(("Value", f"{exact} from the start, exactly; the best possible is {best}"))
    if solved := result.get("solved"):
        facts.append(("Solved", f"at step {solved['step']:,}, in episode {solved['episode']:,}"))
    elif "solved" in result:
        facts.append(("Solved", f"no, in {result['episodes']:,} episodes"))
    return facts


def sweep_report(folder: RunFolder) -> None:
    from rlrun.reports import write_report

    write_report([folder], folder.path / "report.html")


def sweep_outcome(result: dict[str, Any]) -> Outcome:
    folder, best = RunFolder(Path(result["sweep_dir"])), result["best"]
    counts = Counter(run["status"] for run in result["runs"])
    facts = [("Jobs", ", ".join(f"{count} {status}" for status, count in counts.items()))]
    if best:
        facts += [
            ("Winner", _winner_line(best, had_rivals=len(result["ranking"]) > 1)),
            ("Repeat", best["command"]),
            ("Preset", f"add --config-dir {shown(folder.path / 'conf')}"),
        ]
    facts.append(("Folder", shown(folder.path)))
    if (report := folder.path / "report.html").exists():
        facts.append(("Report", shown(report)))
    facts.append(("MLflow", _ui_command(folder)))
    return Outcome(result, f"{_ranking_table(result)}\n\n{table(facts)}", 1 if counts["failed"] else 0)


def _ranking_table(result: dict[str, Any], longest: int = 10) -> str:
    ranking = result["ranking"]
    confirmed = any(row["confirm"] is not None for row in ranking)
    rows: list[tuple[Any, ...]] = [("rank", result["objective"], "on fresh seeds" * confirmed, "setting")]
    for rank, row in enumerate(ranking[:longest], 1):
        no_value = "no value" if row["status"] == "finished" else row["status"]
        search = no_value if row["search"] is None else formatted(row["search"])
        setting = " ".join(row["setting"]) or "as given"
        rows.append(("-" if row["search"] is None else rank, search, formatted(row["confirm"]), setting))
    more = f"\n... and {len(ranking) - longest} more in ranking.csv" * (len(ranking) > longest)
    return table(rows) + more


def _winner_line(best: dict[str, Any], had_rivals: bool) -> str:
    line = f"{formatted(best['score'])}, on {counted(len(best['scores']), 'seed')}"
    if best["held_out"]:
        return f"{line} and episodes that took no part in choosing it"
    return f"{line} that also chose it, so it may flatter; sweep.leaders=3 checks" if had_rivals else line


def _ui_command(folder: RunFolder) -> str:
    words = ["rlrun ui"]
    if folder.outputs != Path("outputs").resolve():
        words.append(f"output_dir={shown(folder.outputs)}")
    if uri := folder.info()["tracking_uri"]:
        words.append(shlex.quote(f"tracking.uri={without_password(uri)}"))
    return " ".join(words)
