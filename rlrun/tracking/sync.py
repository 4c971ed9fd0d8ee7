"""Copies a run's folder into MLflow. Training never imports this module, since MLflow is slow to load."""

import itertools
import json
import re
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from rlrun.platforms import patiently
from rlrun.redaction import redacted, without_password
from rlrun.runs import tables, upgrades
from rlrun.runs.folder import RunFolder, remove, write_json
from rlrun.runs.text import for_json, to_yaml
from rlrun.tracking import views
from rlrun.tracking.blank import create_store
from rlrun.tracking.overview import Overview, digest, safe_key
from rlrun.tracking.store import (
    BESIDE_THE_STORE,
    SQLITE,
    follow_move,
    is_on_disk,
    is_server,
    sqlite_file,
    store_uri,
)


def open_experiment(uri: str, name: str, outputs: Path) -> tuple[MlflowClient, str]:
    # Two processes that create one SQLite store at once both crash, and so do two creating one experiment.
    if uri.startswith(SQLITE):
        lock = Path(f"{sqlite_file(uri)}.lock")
    else:
        lock = Path(tempfile.gettempdir()) / f"rlrun-{digest(f'{Path.home()}{uri}')}.lock"
    with FileLock(lock):
        if is_own := uri == store_uri(None, outputs):
            create_store(outputs / "mlflow.db")
        client = MlflowClient(uri)
        if is_own:
            follow_move(outputs)
        for candidate in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
            experiment = client.get_experiment_by_name(candidate)
            if experiment is None or _is_usable(
                experiment.lifecycle_stage, experiment.artifact_location, not is_own
            ):
                break
        if experiment is not None:
            return client, experiment.experiment_id
        artifacts = None if is_server(uri) else (outputs / "artifacts").as_uri()
        tags = {views.CURRENT: "true"} | ({BESIDE_THE_STORE: "true"} if is_own else {})
        return client, client.create_experiment(candidate, artifacts, tags)


def _is_usable(stage: str, artifacts: str, is_named: bool) -> bool:
    """Whether an experiment or a run may be logged to.

    A store that came with a folder of outputs may be anyone's, so its artifacts must not be on a server.
    """
    return stage == "active" and (is_named or is_on_disk(artifacts))


def _beside_files(key: str, taken: set[str]) -> str:
    """Renames a key whose folder would clash with another key.

    MLflow's file store has a file for each key, so `loss` cannot also be the folder of `loss/NAME`.
    """
    for slash in re.finditer("/", key):
        if key[: slash.start()].lower() in taken:
            key = f"{key[: slash.start()]} {key[slash.end() :]}"
    return key


class Sync:
    """Copies one folder to MLflow. A sync goes on where an earlier one stopped, and sends no point twice."""

    def __init__(self, folder: RunFolder, chosen: str | None = None) -> None:
        self.folder, info, config = folder, folder.info(), folder.config()
        uri, self.is_named = store_uri(chosen, folder.outputs), bool(chosen)
        self.has_passwords = any(folder.passwords())
        self.client, experiment_id = open_experiment(uri, config["tracking"]["experiment"], folder.outputs)
        self.uri, self.keys_are_paths = uri, uri.startswith("file:")
        tags = {}
        if info["sweep"] and (sweep := RunFolder(folder.outputs / "sweeps" / info["sweep"])).is_sweep:
            tags["mlflow.parentRunId"] = self._run_for(sweep, experiment_id, {}).info.run_id
        run = self._run_for(folder, experiment_id, tags)
        self.run_id = run.info.run_id
        # The client would remember where a run's files went before its folder was moved.
        self.artifacts = get_artifact_repository(run.info.artifact_uri, tracking_uri=uri)
        # A sync that brings no new points leaves the run's duration as it was.
        self.end_time = None if run.info.status == "RUNNING" else run.info.end_time
        if run.info.status != "RUNNING":
            self.client.update_run(self.run_id, status="RUNNING")
        self._send_tags(redacted(info), redacted(config))
        overview = Overview(self.client, uri, folder, run)
        overview.update()
        overview.update_old_jobs()
        self._recall_points(run)
        self.sent_files: dict[Path, int] = {}

    def send_news(self) -> None:
        """Sends what is new of the curves, the config, and the best and last checkpoints."""
        self._send_metrics()
        self._send_files([self.folder.path / "config.yaml", self.folder.best, self.folder.last])

    def finish(self) -> None:
        folder = self.folder
        self._send_metrics()
        private = (folder.resume_state, folder.mlflow_link)
        files = [*folder.path.iterdir(), *folder.checkpoints.glob("*")]
        self._send_files([path for path in files if path not in private and not path.name.startswith(".")])
        info = folder.info()
        Overview(self.client, self.uri, folder, self.client.get_run(self.run_id)).update()
        if info.get("error"):
            self.client.set_tag(self.run_id, "error", without_password(info["error"])[:2000])
        self.client.set_tag(
            self.run_id, "outcome", "killed" if info["status"] == "running" else info["status"]
        )
        status = {"finished": "FINISHED", "failed": "FAILED"}.get(info["status"], "KILLED")
        self.client.set_terminated(self.run_id, status, self.end_time)
        remove(folder.unsynced)

    def _run_for(self, folder: RunFolder, experiment_id: str, tags: dict[str, str]) -> Any:
        with FileLock(folder.path / ".link.lock"):  # a sweep's run is made by the first sync to need it
            if (run := self._earlier_run(folder)) is None:
                info = folder.info()
                run = self.client.create_run(
                    experiment_id, int(info["started"] * 1000), tags, without_password(info["name"])
                )
                write_json(folder.mlflow_link, {"run_id": run.info.run_id, "experiment_id": experiment_id})
            return run

    def _earlier_run(self, folder: RunFolder) -> Any:
        if not (run_id := folder.link().get("run_id")):
            return None
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":  # the folder has come from another store
                return None
            raise
        return run if _is_usable(run.info.lifecycle_stage, run.info.artifact_uri, self.is_named) else None

    def _send_tags(self, info: dict[str, Any], config: dict[str, Any]) -> None:
        tags = {
            "run_dir": str(self.folder.path),
            "mlflow.source.name": "rlrun train",
            "mlflow.source.type": "LOCAL",
            **{f"version.{name}": version for name, version in info["versions"].items()},
            **{f"mlflow.source.git.{name}": value for name, value in info["git"].items()},
            **{safe_key(name): text for name, text in config["tracking"]["tags"].items()},
            **info["tags"],
        }
        self.client.log_batch(self.run_id, tags=[RunTag(*tag) for tag in tags.items()])

    def _recall_points(self, run: Any) -> None:
        """Asks MLflow which points it has, and goes back to the start of the table."""
        histories = (self.client.get_metric_history(self.run_id, key) for key in run.data.metrics)
        self.sent_points: dict[tuple[str, int], list[float]] = {}
        for point in itertools.chain.from_iterable(histories):
            self.sent_points.setdefault((point.key, point.step), []).append(point.value)
        self.read_points: dict[tuple[str, int], set[str]] = {}
        self.read_to, self.last_row = 0, b""
        self.keys: dict[str, str] = {}  # from our name of each metric to MLflow's

    def _new_rows(self) -> bytes:
        with (self.folder.path / "metrics.csv").open("rb") as file:
            file.seek(self.read_to - len(self.last_row))
            text = file.read()
        if not text.startswith(self.last_row):  # a resume has cut the table back; each row holds its time
            self._recall_points(self.client.get_run(self.run_id))
            return self._new_rows()
        return tables.whole_rows(text[len(self.last_row) :])  # the last line may still be being written

    def _send_metrics(self) -> None:
        if not (text := self._new_rows()):
            return
        points = []
        for step, key, value, when in tables.points(text):
            sent = self.sent_points.get(point := (self._key_for(key), step), ())
            if repr(value) in (read := self.read_points.setdefault(point, set())):
                continue
            read.add(repr(value))  # a callback may log several values at one step
            # A resume can score the same step again, on other episodes.
            is_rescored = key.startswith(("final/", "held_out/")) and all(
                abs(each - value) > 0 for each in sent
            )
            if len(read) > len(sent) or is_rescored:
                points.append(Metric(point[0], value, int(when * 1000), step))
        if points:
            self.client.log_batch(self.run_id, metrics=points)
            self.end_time = None
        self.read_to, self.last_row = self.read_to + len(text), text.splitlines(keepends=True)[-1]

    def _key_for(self, key: str) -> str:
        """A metric's name in MLflow. If MLflow would merge two names, the later in the file gets a number."""
        if key not in self.keys:
            taken, safe = {each.lower() for each in self.keys.values()}, safe_key(key)
            if self.keys_are_paths:
                safe = _beside_files(safe, taken)
                taken |= {str(folder) for each in taken for folder in PurePosixPath(each).parents}
            numbered = (f"{safe[:240]} {number}" for number in itertools.count(2))
            self.keys[key] = next(
                each for each in itertools.chain([safe], numbered) if each.lower() not in taken
            )
        return self.keys[key]

    def _send_files(self, paths: list[Path]) -> None:
        for path in filter(Path.is_file, paths):
            if self.sent_files.get(path) != (changed := path.stat().st_mtime_ns):
                self._send_file(path)
                self.sent_files[path] = changed

    def _send_file(self, path: Path) -> None:
        """Sends a copy, since on Windows a slow upload would keep the run from replacing the file."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, path.name)
            patiently(shutil.copyfile, path, copy)
            self._remove_passwords(copy)
            place = "checkpoints" if path.parent == self.folder.checkpoints else None
            self.artifacts.log_artifact(str(copy), place)

    def _remove_passwords(self, copy: Path) -> None:
        if copy.name in ("config.yaml", "run.json", "plan.json"):
            values = RunFolder(copy.parent).read(copy.name)
            public = redacted(values)
            if public != values:
                text = to_yaml(public) if copy.suffix == ".yaml" else json.dumps(for_json(public), indent=2)
                copy.write_text(text, encoding="utf-8")
        elif self.has_passwords:
            upgrades.remove_passwords(copy)
