"""The summary that is printed at the end of a run."""

from pathlib import Path
from typing import Any

from rlrun.cli.common import (
    estimate_lines,
    finding_lines,
    floor_lines,
    game_lines,
    held_out_lines,
    policy_map,
    score_line,
    success_lines,
    table,
)
from rlrun.config.overrides import key_of
from rlrun.diagnosis.kinds import HARMLESS, IN_THE_ENVIRONMENT
from rlrun.platforms import command_line, quoted
from rlrun.redaction import without_password
from rlrun.runs.find import outputs_of
from rlrun.runs.folder import RunFolder, shown
from rlrun.scores import is_estimate
from rlrun.tracking import views
from rlrun.tracking.store import is_server
from rlrun.training.run import command_for
from rlrun.wording import number


def summary(result: dict[str, Any]) -> str:
    folder = RunFolder(Path(result["run_dir"]))
    unit = "update" if folder.info().get("examination", {}).get("is_offline") else "step"
    score, played = result["eval"], not is_estimate(result["eval"])
    speed = f"{result['steps']:,} {unit}s in {result['train_seconds']:,.1f} s"
    speed += f" ({result['steps_per_second']:,.0f} a second)"
    facts = [
        *([("Return", score_line(score)), *floor_lines(result)] if played else estimate_lines(score)),
        *success_lines(score),
        ("Policy", f"the {'best' if played else 'last'} checkpoint, from {unit} {result['best_step']:,}"),
        *game_lines(score),
        *_verdicts(result),
        *held_out_lines(score),
        *policy_map(score),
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
        facts.append(
            ("MLflow", f"some of this run was not uploaded; upload it with: rlrun sync {shown(folder.path)}")
        )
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
        *[f"{command_for('eval', folder)} eval.seed={folder.config()['eval']['seed'] + 1}"] * played,
        *[command_for("export", folder)] * (unit == "update"),
        *_to_do_better(result, folder),
    ]
    findings = "\n".join(finding_lines(result.get("findings", [])))
    next_steps = "\n".join(["Next:", *(f"  {command}" for command in commands)])
    return "\n\n".join(filter(None, [table(facts), findings, next_steps]))


def _to_do_better(result: dict[str, Any], folder: RunFolder) -> list[str]:
    """The command to suggest next, as a list that may be empty.

    More steps help only a healthy run. After a fault, the command applies the first finding's advice, or
    checks the environment.
    """
    first, info = next(iter(result.get("findings", ())), None), folder.info()
    if first and first["kind"] != HARMLESS:
        changed = set(map(key_of, first["overrides"]))
        words = [word for word in info["command"] if key_of(word) not in changed]
        is_repeatable = words[1] == "train" and not info.get("given") and not info.get("resumed_with")
        if first["kind"] in IN_THE_ENVIRONMENT:
            return [command_line(["rlrun", "check", *info["command"][2:]])] * is_repeatable
        return [command_line([*words, *first["overrides"]])] * is_repeatable
    if not info.get("examination", {}).get("learns", True):
        return ["rlrun report" + f" output_dir={shown(folder.outputs)}" * (folder.outputs != outputs_of({}))]
    longer = _longer(result, folder.config()["train"], times=4 if first else 2)
    return [f"{command_for('resume', folder)} {longer}"]


def _longer(result: dict[str, Any], train: dict[str, Any], times: int) -> str:
    """Overrides that train the run further."""
    words = [f"train.steps={times * max(result['steps'], 1000)}"]
    if train["episodes"]:
        words.append(f"train.episodes={times * train['episodes']}")
    return " ".join(words + ["train.stop_when_solved=false"] * train["stop_when_solved"])


def _verdicts(result: dict[str, Any]) -> list[tuple[str, str]]:
    facts, metrics = [], result["eval"]["metrics"]
    if "exact_value" in metrics:
        exact, best = number(metrics["exact_value"]), number(metrics["best_value"])
        facts.append(("Value", f"exactly {exact} from the start state; the best possible is {best}"))
    if solved := result.get("solved"):
        facts.append(("Solved", f"at step {solved['step']:,}, in episode {solved['episode']:,}"))
    elif "solved" in result:
        facts.append(("Solved", f"not solved in {result['episodes']:,} episodes"))
    return facts


def ui_command(folder: RunFolder) -> str:
    words = ["rlrun ui"]
    if folder.outputs != outputs_of({}):
        words.append(f"output_dir={shown(folder.outputs)}")
    if uri := folder.info()["tracking_uri"]:
        words.append(quoted(f"tracking.uri={without_password(uri)}"))
    return " ".join(words)
