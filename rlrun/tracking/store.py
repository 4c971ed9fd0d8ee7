"""Where MLflow's store is, and how MLflow is told to behave."""

import contextlib
import os
import sqlite3
from pathlib import Path
from urllib.parse import unquote, urlsplit

SQLITE = "sqlite:///"
# Each variable takes this value unless the user has set it.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # failed syncs are tried again anyway
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a dozen processes that the UI does not need
}
# The tag of an experiment whose files move with the outputs folder.
BESIDE_THE_STORE = "rlrun.artifacts_beside_store"
HOLD_ARTIFACT_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def mlflow_environment() -> dict[str, str]:
    return MLFLOW_DEFAULTS | dict(os.environ)


def chosen_uri(configured: str | None, outputs: Path) -> str | None:
    """The address of the store that the user asked for, valid from any folder.

    None stands for the store in `outputs`.
    """
    uri = configured or os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri and uri.startswith(SQLITE):
        path, options = sqlite_file(uri).expanduser().resolve(), "".join(uri.partition("?")[1:])
        return None if path == outputs / "mlflow.db" and not options else sqlite_uri(path) + options
    is_path = uri and (":" not in uri or Path(uri).drive) and uri != "databricks"
    return Path(str(uri)).expanduser().resolve().as_uri() if is_path else uri


def store_uri(chosen: str | None, outputs: Path) -> str:
    return chosen or sqlite_uri(outputs / "mlflow.db")


def sqlite_uri(path: Path) -> str:
    """The address of a SQLite file. SQLAlchemy reads it as a URL, so `%` and `?` are escaped."""
    return SQLITE + str(path).replace("%", "%25").replace("?", "%3F")


def sqlite_file(uri: str) -> Path:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))


def follow_move(outputs: Path) -> None:
    """Mends MLflow's absolute paths to artifacts after `outputs` has been moved."""
    from urllib.request import url2pathname  # slow to import

    home = (outputs / "artifacts").as_uri()
    stale = "SELECT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) "
    stale += "WHERE key = ? AND artifact_location != ?"
    with contextlib.closing(sqlite3.connect(outputs / "mlflow.db", timeout=30)) as store, store:
        for (old,) in set(store.execute(stale, (BESIDE_THE_STORE, home))):
            moves = [(table, column, old, home) for table, column in HOLD_ARTIFACT_PATHS.items()]
            was = Path(url2pathname(urlsplit(old).path)).parent
            moves.append(("tags", "value", f"{was / 'runs'}{os.sep}", f"{outputs / 'runs'}{os.sep}"))
            for table, column, before, after in moves:
                store.execute(
                    f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column}, ?) = 1",
                    (after, len(before) + 1, before),
                )


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def is_on_disk(location: str) -> bool:
    """Whether a store keeps its artifacts in a folder of this machine, and not at a network address."""
    parts = urlsplit(location.replace("\\", "/"))
    return not parts.netloc and (len(parts.scheme) < 2 or parts.scheme == "file")
