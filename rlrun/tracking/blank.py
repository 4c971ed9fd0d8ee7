"""A blank SQLite store to copy, since MLflow takes a second to build one through all its migrations.

The blank store is kept beside the source, as compiled kernels are. Where that folder is read-only, MLflow
builds each store.
"""

import contextlib
import shutil
import sqlite3
import tempfile
from pathlib import Path

import mlflow
from filelock import FileLock

from rlrun.runs.folder import replacing
from rlrun.tracking.store import sqlite_uri

BLANK = Path(__file__).parent / "__pycache__" / f"mlflow-{mlflow.__version__}.db"


def create_store(path: Path) -> None:
    """Copies the blank store to `path`, unless a store is already there."""
    if path.exists():
        return
    with contextlib.suppress(OSError, sqlite3.Error), FileLock(f"{BLANK}.lock"):
        if not BLANK.exists():
            _build_blank()
        _copy(BLANK, path)


def _build_blank() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # MLflow keeps its file open
        built = Path(folder, "mlflow.db")
        mlflow.MlflowClient(sqlite_uri(built)).search_experiments()
        with contextlib.closing(sqlite3.connect(built)) as store, store:
            store.execute("DELETE FROM experiments")  # MLflow remakes the default, which names a folder
        _copy(built, BLANK)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as partial:
        shutil.copyfile(source, partial)
