"""From what a user types as RUN to a folder or a file."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlrun.errors import UserError, suggest
from rlrun.redaction import scrubbed
from rlrun.runs.folder import KINDS, RunFolder, shown


def outputs_of(changes: dict[str, Any]) -> Path:
    """The folder in which a command looks for runs."""
    return Path(changes.get("output_dir") or "outputs").expanduser().resolve()


def run_folders(outputs: Path) -> list[RunFolder]:
    """Runs and sweeps, sound or not."""
    return [RunFolder(path.parent) for kind in KINDS for path in outputs.glob(f"{kind}/*/run.json")]


def _warn(text: str) -> None:
    print(f"Warning: {scrubbed(text)}", file=sys.stderr)


def all_runs(outputs: Path, warn: Callable[[str], None] = _warn) -> list[RunFolder]:
    """Oldest first. One that cannot be read is left out with a warning, and does not hide the others."""
    dated = []
    for folder in run_folders(outputs):
        try:
            dated.append((folder.info()["started"], folder.path))
        except UserError as error:
            warn(f"A run is left out. {error}")
    return [RunFolder(path) for _, path in sorted(dated)]


def with_jobs(folder: RunFolder) -> list[RunFolder]:
    """A run, or a sweep followed by its jobs."""
    jobs = sorted(folder.outputs.glob(f"runs/{folder.path.name}-*/run.json")) if folder.is_sweep else []
    return [folder, *(RunFolder(path.parent) for path in jobs)]


def _located(typed: Path, outputs: Path) -> Path:
    """A full path that still leads through the outputs folder, where `runs` is a link to another disk."""
    here = Path(os.environ.get("PWD", ""))  # the shell's name for the working folder, with its links
    here = here if here.is_absolute() and here.resolve() == Path.cwd() else Path.cwd()
    real, spelled = typed.resolve(), Path(os.path.normpath(here / typed))
    homes = [outputs, *(parent.parent.resolve() for parent in spelled.parents if parent.name in KINDS)]
    for folder in (home / kind for home in homes for kind in KINDS):
        if real.is_relative_to(folder.resolve()):
            return folder / real.relative_to(folder.resolve())
    is_a_linked_run = spelled.parent.name in KINDS and spelled.name == real.name
    return spelled.parent.parent.resolve().joinpath(*spelled.parts[-2:]) if is_a_linked_run else real


def find_run(name: str, outputs: Path) -> Path:
    """A run's folder, or the checkpoint file that `name` is."""
    path = _located(Path(name).expanduser(), outputs)
    # A stored config names its parent by a full path, which is out of date once the outputs have moved.
    moved = outputs.joinpath(*path.parts[-4:]) if path.parts[-4:-3] == ("runs",) else path
    for place in (path, moved) if name != "latest" else ():
        if place.is_file() or RunFolder(place).exists:
            return place
    if name == "latest" and (folders := run_folders(outputs)):
        # An older run must not stand in for one that cannot be read. Names begin with a date, until renamed.
        _opened(max(folders, key=lambda run: (run.path.name[:8].isdigit(), run.path.name)))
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
    for folder in map(RunFolder, [path, *path.parents[:2]]):
        if folder.exists:
            return _opened(folder)
    raise UserError(f"{path} is not inside a run's folder. To train on from it, use train.init_from.")


def folder_of(checkpoint: Path) -> RunFolder | None:
    """The run that saved this file, if the file is still in its place there."""
    folders = map(RunFolder, checkpoint.parents[:2])
    is_own = (
        run for run in folders if run.checkpoints == checkpoint.parent or run.resume_state == checkpoint
    )
    return next((run for run in is_own if run.exists), None)


def find_checkpoint(name: str, outputs: Path, which: str = "best") -> Path:
    path = find_run(name, outputs)
    if path.is_file():
        return path
    folder = run_folder_of(path)
    for checkpoint in [folder.best, folder.last] if which == "best" else [folder.last]:
        if checkpoint.exists():
            return checkpoint
    raise UserError(f"The run {path} has no checkpoint yet.")


def run_folder_of(path: Path) -> RunFolder:
    """A sweep stands for its winner."""
    folder = _opened(RunFolder(path))
    if not folder.is_sweep:
        return folder
    if not (best := (folder.info().get("result") or {}).get("best")):
        raise UserError(f"The sweep {path} has no winner. Name one of its runs from `rlrun list runs`.")
    if len(winners := folder.info()["result"]["best_by_environment"]) > 1:
        each = "".join(
            f"\n  {shown(folder.run_named(run['folder']).path)}  ({name})" for name, run in winners.items()
        )
        raise UserError(f"This sweep has a winner in each of its environments. Name one of them:{each}")
    return folder.run_named(best["folder"])


def _opened(folder: RunFolder) -> RunFolder:
    folder.info()  # which refuses one that is damaged, or of a newer format
    return folder
