"""The files that a finished run can do without: its state for resuming, and its periodic checkpoints."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from rlrun.errors import UserError
from rlrun.redaction import texts_in
from rlrun.runs.folder import RunFolder

PERIODIC = "step-*.safetensors"
Place = tuple[str, ...]


def spare_files(folder: RunFolder, in_use: set[Place]) -> list[Path]:
    """The files that a run can do without, including their copies in the outputs folder's MLflow store."""
    if folder.status() not in ("finished", "pruned") or folder.is_sweep or _in_an_open_population(folder):
        return []
    own = [folder.resume_state, *sorted(folder.checkpoints.glob(PERIODIC))]
    # The id comes from a file that anyone can write, so it must be one plain name.
    store = folder.outputs / "artifacts" / folder.run_id if folder.run_id.isalnum() else folder.checkpoints
    copies = sorted(store.glob(f"artifacts/checkpoints/{PERIODIC}"))
    files = [path for path in own + copies if path.is_file() and not path.parent.is_symlink()]
    return [path for path in files if _place(path) not in in_use]


def _place(path: Path) -> Place:
    """Identifies a checkpoint by its run's name and its own, which survive a move of the outputs folder."""
    return path.parts[-4:] if path.parts[-3:-2] == ("artifacts",) else path.parts[-3:]


def checkpoints_in_use(folders: Iterable[RunFolder]) -> set[Place]:
    """The periodic checkpoints that runs, or a sweep's waiting jobs, start from or play against."""
    named = set()
    for folder in folders:
        with contextlib.suppress(UserError):
            values = folder.read(folder.plan.name) if folder.is_sweep else folder.config()
            paths = [Path(text.strip("'\"")) for text in texts_in(values).values()]
            named |= {_place(path) for path in paths if path.match(PERIODIC)}
    return named


def _in_an_open_population(folder: RunFolder) -> bool:
    """Whether the run belongs to an unfinished population, where a new member may yet copy its state."""
    sweep = RunFolder(folder.outputs / "sweeps" / str(folder.info()["sweep"]))
    if not sweep.exists or sweep.config().get("sweep", {}).get("method") != "pbt":
        return False
    return not sweep.info().get("result")
