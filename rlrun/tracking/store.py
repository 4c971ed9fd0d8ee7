"""Where MLflow's store is, and how MLflow is told to behave."""

import os
import re
from pathlib import Path

# Each holds unless the user has set it.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # failed deliveries are tried again anyway
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a dozen processes that the UI does not need
}


def mlflow_environment() -> dict[str, str]:
    return MLFLOW_DEFAULTS | dict(os.environ)


def chosen_uri(configured: str | None) -> str | None:
    """The store that the user asked for, if any, in a form that holds from any folder."""
    uri = configured or os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri and uri.startswith("sqlite:///"):
        return f"sqlite:///{Path(uri.removeprefix('sqlite:///')).expanduser().resolve()}"
    is_path = uri and ":" not in uri and uri != "databricks"
    return Path(str(uri)).expanduser().resolve().as_uri() if is_path else uri


def store_uri(chosen: str | None, outputs: Path) -> str:
    return chosen or f"sqlite:///{outputs / 'mlflow.db'}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def without_password(text: str) -> str:
    return re.sub(r"(://[^/:@\s]*:)[^/\s]*@", r"\1***@", text)


def ui_link(server: str, experiment_id: str, run_id: str = "") -> str:
    # Without workflowType, a new browser opens on a page for language-model traces, which shows no runs.
    page = f"runs/{run_id}" if run_id else "runs"
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/{page}?workflowType=machine_learning"
