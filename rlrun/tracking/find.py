"""From what a user types as RUN to a folder or a file."""

import contextlib
from pathlib import Path
from typing import Any

from rlrun.errors import UserError, suggest
from rlrun.tracking.folder import RunFolder


def outputs_of(changes: dict[str, Any]) -> Path:
    """The folder in which a command looks for runs."""
    return Path(changes.get("output_dir") or "outputs").expanduser().resolve()


def all_runs(outputs: Path) -> list[RunFolder]:
    """Runs and sweeps, oldest first. A folder that cannot be read does not hide the others."""
    dated = []
    for path in [*outputs.glob("runs/*/run.json"), *outputs.glob("sweeps/*/run.json")]:
        with contextlib.suppress(UserError, KeyError):
            dated.append((RunFolder(path.parent).info()["started"], path.parent))
    return [RunFolder(path) for _, path in sorted(dated)]


def find_run(name: str, outputs: Path) -> Path:
    """A run's folder, or the checkpoint file that `name` is."""
    path = Path(name).expanduser().resolve()
    if name != "latest" and (path.is_file() or (path / "run.json").is_file()):
        return path
    runs = all_runs(outputs)
    if not runs:
        raise UserError(
            f"There is no run '{name}': {outputs} holds none. "
            "Start one with `rlrun train`, or add output_dir=PATH."
        )
    if name == "latest":
        return next((run for run in reversed(runs) if not run.info()["sweep"]), runs[-1]).path  # not a job
    names = {key: run.path for run in runs for key in (run.run_id, run.path.name)}
    if name in names:  # a sweep's name begins those of its jobs
        return names[name]
    found = {path for key, path in names.items() if name and key.startswith(name)}
    if len(found) > 1:
        raise UserError(
            f"'{name}' begins the ids of {len(found)} runs. Type more of it; `rlrun list runs` shows them."
        )
    if not found:
        hint = suggest(name, ["latest", *names], "Try latest, or see `rlrun list runs`.")
        raise UserError(f"There is no run '{name}'. {hint}")
    return found.pop()


def find_folder(name: str, outputs: Path) -> RunFolder:
    """The run that `name` is, or that it is a checkpoint of."""
    path = find_run(name, outputs)
    for folder in [path, *path.parents[:2]]:
        if (folder / "run.json").is_file():
            return RunFolder(folder)
    raise UserError(f"{path} is not inside a run's folder. To train on from it, use train.init_from.")


def find_checkpoint(name: str, outputs: Path, which: str = "best") -> Path:
    path = find_run(name, outputs)
    if path.is_file():
        return path
    folder = RunFolder(path)
    if folder.is_sweep:
        if not (best := (folder.info().get("result") or {}).get("best")):
            raise UserError(f"The sweep {path} has no winner. Name one of its runs from `rlrun list runs`.")
        folder = RunFolder(folder.outputs / "runs" / best["folder"])
    for checkpoint in [folder.best, folder.last] if which == "best" else [folder.last]:
        if checkpoint.exists():
            return checkpoint
    raise UserError(f"The run {path} has no checkpoint yet.")
