"""What is said at the end of a run."""

import shlex
from pathlib import Path
from typing import Any

from rlrun.cli.common import score_line, table
from rlrun.tracking.folder import RunFolder, shown
from rlrun.tracking.store import is_server, ui_link, without_password
from rlrun.training.run import command_for


def summary(result: dict[str, Any]) -> str:
    folder = RunFolder(Path(result["run_dir"]))
    speed = f"{result['steps']:,} steps in {result['train_seconds']:,.1f} s ({result['steps_per_second']:,.0f} a second)"
    facts = [
        ("Return", f"{score_line(result['eval'])} (the best checkpoint, from step {result['best_step']:,})"),
        ("Trained", speed),
        ("Folder", shown(folder.path)),
    ]
    if folder.video.exists():
        facts.append(("Video", shown(folder.video)))
    uri, link = folder.info()["tracking_uri"], folder.link()
    ui = "rlrun ui"
    if uri:
        ui += " " + shlex.quote(f"tracking.uri={without_password(uri)}")
    elif folder.outputs != Path("outputs").resolve():
        ui += f" output_dir={shown(folder.outputs)}"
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
        ui,
        f"{command_for('eval', folder)}{' --video episode.mp4' if folder.video.exists() else ''}",
        f"{command_for('resume', folder)} train.steps={2 * max(result['steps'], 1000)}",
    ]
    return "\n".join([table(facts), "", "Next:", *(f"  {command}" for command in commands)])
