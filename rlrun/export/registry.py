"""Puts an exported policy in MLflow's model registry."""

import logging
import os
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import RunError
from rlrun.export.model import Exported
from rlrun.redaction import without_password
from rlrun.tracking.store import mlflow_environment


def register(
    exported: Exported, name: str, uri: str, experiment: str, outputs: Path, run_id: str | None
) -> dict[str, Any]:
    """Registers the model, and returns its name, version and URI. `run_id` is the source run's, if any."""
    os.environ.update(mlflow_environment())
    import mlflow

    from rlrun.tracking.sync import open_experiment

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    mlflow.set_tracking_uri(uri)  # where the registry looks the model up
    try:
        client, experiment_id = open_experiment(uri, experiment, outputs)
        found = (
            client.search_runs([experiment_id], f"run_id = '{run_id}'") if run_id and run_id.isalnum() else []
        )
        source = found[0].info.run_id if found else None
        logged = client.create_logged_model(experiment_id, "policy", source)
        with tempfile.TemporaryDirectory() as folder:
            mlflow.onnx.save_model(
                exported.model,
                path := str(Path(folder) / "model"),
                signature=_signature(exported),
                pip_requirements=[f"{package}=={version(package)}" for package in ("onnx", "onnxruntime")],
                onnx_execution_providers=["CPUExecutionProvider"],
                metadata=exported.description,
                save_as_external_data=False,
            )
            client.log_model_artifacts(logged.model_id, path)
        client.finalize_logged_model(logged.model_id, "READY")
        try:
            client.create_registered_model(name)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        made = client.create_model_version(name, logged.model_uri, source, model_id=logged.model_id)
    except mlflow.MlflowException as error:
        raise RunError(without_password(f"The policy could not be registered in {uri}: {error}")) from None
    finally:
        mlflow.set_tracking_uri(None)  # type: ignore[arg-type]
    return {"name": name, "version": int(made.version), "uri": f"models:/{name}/{made.version}"}


def _signature(exported: Exported) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import Schema, TensorSpec

    def schema(tensors: dict[str, Any]) -> Schema:
        shapes = {
            name: [-1 if isinstance(size, str) else size for size in each["shape"]]
            for name, each in tensors.items()
        }
        return Schema([TensorSpec(np.dtype(tensors[name]["dtype"]), shapes[name], name) for name in tensors])

    return ModelSignature(schema(exported.description["inputs"]), schema(exported.description["outputs"]))
