"""Reads `data.path`: a file, a folder of files, or a Minari dataset."""

import functools
from pathlib import Path

import numpy as np

from rlrun.data import minari_sets
from rlrun.data.log import Log, joined, require_size
from rlrun.data.npz import read_npz, unpacked_size
from rlrun.data.settings import Columns, DataSettings
from rlrun.errors import UserError, suggest

SUFFIXES = (".csv", ".tsv", ".parquet", ".npz")
KINDS = "a .csv, .tsv, .parquet or .npz file, a folder of them, or a Minari dataset"


def located(text: str) -> Path:
    """The absolute path that `data.path` means. That may be the id of a dataset in Minari's own folder."""
    path = Path(text).expanduser()
    if not path.exists() and minari_sets.data_folder(stored := minari_sets.in_store(text)):
        path = stored
    return path.resolve()


def read(settings: DataSettings) -> Log:
    """Reads the data, and refuses it unless it has the hash `data.sha256`, if that is set."""
    path = located(str(settings.path))
    try:
        files = _files(path)
        log = _read(
            path,
            tuple((each, (now := each.stat()).st_mtime_ns, now.st_size) for each in files),
            settings.columns,
        )
    except OSError as error:
        raise UserError(f"data.path={path} cannot be read: {error.strerror or error}.") from None
    if settings.sha256 not in (None, log.sha256):
        raise UserError(
            f"{path} holds other episodes than this run learned from: their hash begins {log.sha256[:12]}, "
            f"and data.sha256 begins {str(settings.sha256)[:12]}. Point data.path to the original data, or "
            "start a new run, as `rlrun rerun RUN data.sha256=null` does."
        )
    return log


def _files(path: Path) -> list[Path]:
    if not path.exists():
        beside = [each.name for each in path.parent.glob("*") if each.suffix.lower() in SUFFIXES]
        hint = suggest(path.name, beside, f"It should be {KINDS}.") if beside else f"It should be {KINDS}."
        raise UserError(f"data.path={path} does not exist. {hint}")
    if folder := minari_sets.data_folder(path):
        return [folder / "metadata.json"]
    inside = sorted(path.iterdir()) if path.is_dir() else [path]
    # Editors keep locks and copies under such names.
    inside = [each for each in inside if each == path or not each.name.startswith((".", "~$", "_"))]
    if not (files := [each for each in inside if each.suffix.lower() in SUFFIXES and each.is_file()]):
        raise UserError(f"data.path={path} should be {KINDS}.")
    for folder in (each for each in inside if each.is_dir()):
        for left_out in (each for each in folder.rglob("*") if each.suffix.lower() in SUFFIXES):
            raise UserError(f"{left_out} is in a folder of its own, so it may not be meant as data. Move it.")
    return files


@functools.lru_cache(maxsize=1)  # a run is checked several times, and a sweep's jobs share their data
def _read(path: Path, versions: tuple[tuple[Path, int, int], ...], columns: Columns) -> Log:
    if folder := minari_sets.data_folder(path):
        return _finite(minari_sets.read_minari(folder))
    require_size(path, sum(size for *_, size in versions))
    require_size(path, sum(_size_in_memory(file, columns) for file, *_ in versions))
    return joined([_read_file(file, columns) for file, *_ in versions])


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _size_in_memory(path: Path, columns: Columns) -> int:
    if _is_npz(path):
        return unpacked_size(path)
    from rlrun.data.tables import count_numbers

    return 8 * count_numbers(path, columns)


def _read_file(path: Path, columns: Columns) -> Log:
    if _is_npz(path):
        return _finite(read_npz(path))
    from rlrun.data.tables import read_table

    return read_table(path, columns)


def _finite(log: Log) -> Log:
    steps, lasts = np.arange(log.steps), log.starts + log.lengths - 1
    named = [
        (values, log.labels(kind)[name], at)
        for kind, leaves, at in (
            ("obs", log.obs, steps),
            ("action", log.action, steps),
            ("obs", log.final, lasts),
        )
        for name, values in leaves.items()
        if values.dtype.kind == "f"
    ]
    for values, labels, at in named + ([] if log.reward is None else [(log.reward, ["reward"], steps)]):
        for row, column in np.argwhere(~np.isfinite(values.reshape(len(values), -1)))[:1]:
            raise log.error(at[row], labels[column], "the value is not a finite number")
    return log
