"""Finds the folder or the checkpoint file that a user means by RUN."""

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
    """The folders of all runs and sweeps, including damaged ones."""
    return [RunFolder(path.parent) for kind in KINDS for path in outputs.glob(f"{kind}/*/run.json")]


def _warn(text: str) -> None:
    print(f"Warning: {scrubbed(text)}", file=sys.stderr)


def all_runs(outputs: Path, warn: Callable[[str], None] = _warn) -> list[RunFolder]:
    """All runs and sweeps, oldest first. One that cannot be read is skipped with a warning."""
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
    """The absolute form of a typed path. It stays under the outputs folder even if `runs` is a symlink."""
    here = Path(os.environ.get("PWD", ""))  # the working folder as the shell names it, with symlinks
    here = here if here.is_absolute() and here.resolve() == Path.cwd() else Path.cwd()
    real, spelled = typed.resolve(), Path(os.path.normpath(here / typed))
    homes = [outputs, *(parent.parent.resolve() for parent in spelled.parents if parent.name in KINDS)]
    for folder in (home / kind for home in homes for kind in KINDS):
        if real.is_relative_to(folder.resolve()):
            return folder / real.relative_to(folder.resolve())
    is_a_linked_run = spelled.parent.name in KINDS and spelled.name == real.name
    return spelled.parent.parent.resolve().joinpath(*spelled.parts[-2:]) if is_a_linked_run else real


def find_run(name: str, outputs: Path) -> Path:
    """The run folder or the checkpoint file that `name` refers to."""
    path = _located(Path(name).expanduser(), outputs)
    # A stored config names its parent by a full path, which is out of date once the outputs have moved.
    moved = outputs.joinpath(*path.parts[-4:]) if path.parts[-4:-3] == ("runs",) else path
    for place in (path, moved) if name != "latest" else ():
        if place.is_file() or RunFolder(place).exists:
            return place
    if name == "latest" and (folders := run_folders(outputs)):
        # If the newest run cannot be read, raise instead of using an older one. A folder's name begins with
        # its date, unless it was renamed.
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
    if name in names:  # an exact match wins, since a sweep's name is a prefix of its jobs' names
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
    """The folder of the run that `name` refers to. `name` may be one of the run's checkpoint files."""
    path = find_run(name, outputs)
    for folder in map(RunFolder, [path, *path.parents[:2]]):
        if folder.exists:
            return _opened(folder)
    raise UserError(f"{path} is not inside a run's folder. To start a new run from it, use train.init_from.")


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
    """The run at `path` or, if `path` is a sweep, its winning run."""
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
    folder.info()  # raises if the run is damaged, or has a newer format
    return folder
