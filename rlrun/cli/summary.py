"""What is said at the end of a run."""

from pathlib import Path
from typing import Any

from rlrun.cli.common import game_lines, held_out_lines, number, policy_map, score_line, table
from rlrun.platforms import quoted
from rlrun.redaction import without_password
from rlrun.runs.folder import RunFolder, shown
from rlrun.tracking import views
from rlrun.tracking.store import is_server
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
        (
            "Trained",
            speed + (f", until {stopper} stopped it" if (stopper := result.get("stopped_by")) else ""),
        ),
        ("Seconds", ", ".join(f"{part} {spent:,.1f}" for part, spent in result["seconds"].items())),
        ("Folder", shown(folder.path)),
    ]
    if folder.video.exists():
        facts.append(("Video", shown(folder.video)))
    uri, link = folder.info()["tracking_uri"], folder.link()
    if folder.unsynced.exists():
        facts.append(("MLflow", f"lacks some of this run; deliver it with: rlrun sync {shown(folder.path)}"))
    elif link and uri and is_server(uri):
        facts.append(
            ("MLflow", views.page_link(without_password(uri), link["experiment_id"], link["run_id"]))
        )
        facts.append(("All runs", views.link(without_password(uri), link["experiment_id"])))
    elif link:
        facts.append(("MLflow", f"run {link['run_id']}"))
    commands = [
        ui_command(folder),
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


def ui_command(folder: RunFolder) -> str:
    words = ["rlrun ui"]
    if folder.outputs != Path("outputs").resolve():
        words.append(f"output_dir={shown(folder.outputs)}")
    if uri := folder.info()["tracking_uri"]:
        words.append(quoted(f"tracking.uri={without_password(uri)}"))
    return " ".join(words)
