"""Keeps copies of the checkpoints that a config names, such as a starting policy or an opponent."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.errors import UserError
from rlrun.redaction import texts_in
from rlrun.runs import checkpoint
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.find import find_checkpoint
from rlrun.runs.folder import RunFolder, shown

Runs = dict[str, Checkpoint]  # by the name that a config has for each


def described(runs: Runs) -> dict[str, dict[str, str]]:
    """The `kept` entry of run.json for these checkpoints."""
    return {
        name: {"path": str(run.path), "name": run.config["name"], "sha256": run.sha256}
        for name, run in runs.items()
    }


def keep(folder: RunFolder, runs: Runs) -> None:
    for run in runs.values():
        replace(run, path=folder.kept_checkpoint(run.sha256)).write()


def kept_by(folder: RunFolder, names: Collection[str] | None = None) -> Runs:
    """The checkpoints that a run or a sweep kept when it began, limited to `names` if they are given."""
    if (entries := folder.info().get("kept")) is None:
        return {} if folder.is_sweep else _before_format_3(folder, names)
    return {
        name: replace(checkpoint.load(folder.kept_checkpoint(entry["sha256"])), path=Path(entry["path"]))
        for name, entry in entries.items()
        if names is None or name in names
    }


def info_with_kept(folder: RunFolder, config: dict[str, Any]) -> dict[str, Any]:
    """The contents of run.json, with the `kept` entry worked out for an old run where that is possible."""
    info = folder.info()
    if "kept" not in info and any(text.endswith(".safetensors") for text in texts_in(config).values()):
        with contextlib.suppress(UserError):
            return info | {"kept": described(kept_by(folder))}
    return info


def _before_format_3(folder: RunFolder, names: Collection[str] | None) -> Runs:
    """The checkpoints that a run from before format 3 used.

    Such a run stores its opponents in its checkpoints. For its starting policy, it stores only the file's
    path and the step.
    """
    saved = next(filter(Path.exists, [folder.best, folder.last]), None)
    runs = checkpoint.load(saved).opponent_checkpoints() if saved else {}
    start, steps = folder.config()["train"].get("init_from"), folder.info()["tags"].get("init_from.steps")
    if not (start and steps) or (names is not None and start not in names):
        return runs
    for path in [start, *(Path(start).with_name(each.name) for each in _beside(start, folder.outputs))]:
        with contextlib.suppress(UserError):
            if str((found := checkpoint.load(find_checkpoint(str(path), folder.outputs))).steps) == steps:
                return runs | {start: replace(found, path=Path(start), training=None)}
    raise UserError(
        f"{shown(folder.path)} started from {start} as it was at step {steps}, and those weights are gone. "
        "To start from other weights, add train.init_from=RUN to `rlrun rerun`."
    )


def _beside(file: str, outputs: Path) -> list[Path]:
    """The other checkpoints of the run that a file belongs to, even if the outputs have moved."""
    folders = Path(file).parent, outputs.joinpath(*Path(file).parts[-4:-1])
    return [path for folder in folders for path in sorted(folder.glob("*.safetensors"))]
