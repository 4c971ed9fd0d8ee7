"""A run's folder, which holds the full record of the run. MLflow gets a copy."""

import contextlib
import functools
import json
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from rlrun.errors import UserError
from rlrun.platforms import patiently, quoted
from rlrun.redaction import passwords_in, redacted
from rlrun.runs import fields, migrations, tables
from rlrun.runs.provenance import git_state, versions
from rlrun.runs.tables import TABLES
from rlrun.runs.text import for_json, from_json, from_yaml, to_yaml

FORMAT = 3
KINDS = ("runs", "sweeps")  # the subfolders of an outputs folder
DAMAGE = (UserError, OSError, ValueError, KeyError, TypeError)  # what reading a broken folder raises


@contextlib.contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yields a temporary path to write to, which then replaces `path` atomically.

    After an error, `path` stays as it was. A `private` file can be read only by its owner.
    """
    partial = path.with_name(f".partial-{path.name}")
    try:
        if private:
            partial.unlink(missing_ok=True)
            partial.touch(0o600)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        patiently(partial.replace, path)
    finally:
        partial.unlink(missing_ok=True)


def remove(path: Path) -> None:
    patiently(path.unlink, missing_ok=True)


def write_json(path: Path, value: Any, private: bool = False) -> None:
    with replacing(path, private) as partial:
        partial.write_text(json.dumps(for_json(value), indent=2) + "\n", encoding="utf-8")


def shown(path: Path) -> str:
    """A path quoted for the shell, and relative to the working folder if it lies inside it."""
    return quoted(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def new_path(parent: Path, label: str) -> Path:
    label = re.sub(r"[^\w.-]+", "_", label, flags=re.ASCII)[:80]
    return parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{secrets.token_hex(3)}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self.best, self.last = self.checkpoints / "best.safetensors", self.checkpoints / "last.safetensors"
        self.kept = path / "kept"  # copies of the checkpoints of other runs that the config names
        self.resume_state = path / "resume.safetensors"
        self.video, self.curve = path / "video.mp4", path / "curve.png"
        self.plan = path / "plan.json"
        self.mlflow_link = path / "mlflow.json"
        self.unsynced = path / ".undelivered"  # exists until the whole run is in MLflow

    @functools.cached_property
    def training_lock(self) -> BaseFileLock:
        return FileLock(self.path / ".training.lock")

    @functools.cached_property
    def sync_lock(self) -> BaseFileLock:
        return FileLock(self.path / ".delivery.lock")

    @contextlib.contextmanager
    def creating(
        self, config: dict[str, Any], fill: Callable[[], None] = lambda: None, **info: Any
    ) -> Iterator[None]:
        """Creates the folder, and holds its training lock.

        `fill` adds the files that it needs from the start.
        """
        with contextlib.ExitStack() as held:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                held.enter_context(self.training_lock)
                fill()
                self._fill(config, info)
            except OSError as error:
                shutil.rmtree(self.path, ignore_errors=True)
                raise UserError(
                    f"output_dir={self.outputs} cannot be written to ({error.strerror})."
                ) from None
            yield

    def start_as_copy(self, parent: "RunFolder", config: dict[str, Any], **info: Any) -> None:
        """Creates the folder of a run that continues from where `parent` paused, with its history."""
        past = [
            parent.resume_state,
            *parent.kept.glob("*.safetensors"),
            *parent.checkpoints.glob("level-*"),
            *(parent.path / name for name in TABLES),
        ]
        for path in past:
            (copy := self.path / path.relative_to(parent.path)).parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy) as partial:
                shutil.copyfile(path, partial)
        self.unsynced.touch()
        inherited = {key: value for key, value in parent.info().items() if key in ("steps", "kept", "task")}
        self._describe(config, info | inherited | {"status": "paused"})

    def _fill(self, config: dict[str, Any], info: dict[str, Any]) -> None:
        for name, columns in TABLES.items():
            (self.path / name).write_text(",".join(columns) + "\n", encoding="utf-8", newline="")
        self._describe(config, info)

    def _describe(self, config: dict[str, Any], info: dict[str, Any]) -> None:
        self.write_config(config)
        facts = {"format": FORMAT, "name": config["name"], "started": time.time(), "status": "running"}
        facts |= {"tracking_uri": None, "sweep": None, "tags": {}}
        # run.json is written last, because a folder counts as a run once it has one.
        write_json(
            self.path / "run.json", redacted(facts | {"versions": versions(), "git": git_state()} | info)
        )

    def claim(self) -> contextlib.AbstractContextManager[Any]:
        """Takes the training lock of an existing folder."""
        try:
            tempfile.TemporaryFile(dir=self.path).close()
            return self.training_lock.acquire(timeout=0.5)
        except Timeout:
            raise UserError(f"{shown(self.path)} is still being trained by another process.") from None
        except OSError as error:
            raise UserError(
                f"{shown(self.path)} cannot be written to ({error.strerror}). "
                "Make it writable, or resume a copy of it."
            ) from None

    @property
    def outputs(self) -> Path:
        return self.path.parents[1] if self.path.parent.name in KINDS else self.path.parent

    def run_named(self, name: str) -> "RunFolder":
        """The run with this folder name, in the same outputs folder."""
        return RunFolder(self.outputs / "runs" / name)

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def is_sweep(self) -> bool:
        """Whether this is a sweep's folder, which has a plan of its jobs and no checkpoints."""
        return self.plan.exists()

    @property
    def run_id(self) -> str:
        """MLflow's id for the run, or the folder's name until there is one."""
        return self.link().get("run_id", self.path.name)

    def link(self) -> dict[str, str]:
        try:
            return self.read(self.mlflow_link.name, fields.Link)
        except UserError:
            return {}

    def info(self) -> dict[str, Any]:
        return migrations.migrated_info(self.read("run.json", fields.Info), self.plan) | {"format": FORMAT}

    def update_info(self, **changes: Any) -> None:
        write_json(self.path / "run.json", self.info() | redacted(changes))

    def status(self) -> str:
        """The run's status: running, finished, failed, pruned, paused or killed.

        A run that was killed outright still says "running" in run.json, so its lock is checked too.
        """
        status = self.info()["status"]
        with contextlib.suppress(Timeout, OSError):
            if status == "running":
                with self.training_lock.acquire(blocking=False):
                    return "killed"
        return status

    def config(self) -> dict[str, Any]:
        stored = self.read("config.yaml", fields.StoredConfig)
        return migrations.config_in(stored, [self.last, self.best, self.resume_state])

    def stored_plan(self) -> dict[str, Any]:
        return migrations.migrated_plan(self.read(self.plan.name))

    def write_config(self, config: dict[str, Any]) -> None:
        """Writes config.yaml.

        A typed password is kept there, or in a sweep's plan, since a resume needs it.
        """
        if (passwords := passwords_in(config)) and self.is_sweep:
            plan, config = self.read(self.plan.name), redacted(config)
            write_json(self.plan, plan | {"passwords": [*plan.get("passwords", ()), passwords]}, private=True)
        with replacing(self.path / "config.yaml", private=bool(passwords_in(config))) as partial:
            partial.write_text(to_yaml(config), encoding="utf-8")

    def passwords(self) -> list[dict[str, str]]:
        """The stored passwords, as sources for `with_passwords`. Only the folder's owner can read them."""
        with contextlib.suppress(UserError):
            in_plan = self.read(self.plan.name).get("passwords", []) if self.is_sweep else []
            return [passwords_in(self.config()), *reversed(in_plan)]
        return []

    def append(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        tables.append(self.path / table, rows)

    def log(self, step: int, metrics: dict[str, float]) -> None:
        now = round(time.time(), 3)
        self.append("metrics.csv", [(step, key, float(value), now) for key, value in metrics.items()])

    def curves(self, prefixes: tuple[str, ...] = ()) -> dict[str, list[tuple[int, float]]]:
        """Each metric's (step, value) points. With `prefixes`, only metrics whose names begin with one."""
        curves: dict[str, list[tuple[int, float]]] = {}
        content = (self.path / "metrics.csv").read_bytes()
        for step, key, value, _ in tables.points(tables.rows_of(content, prefixes) if prefixes else content):
            curves.setdefault(key, []).append((step, value))
        return curves

    def table_sizes(self) -> dict[str, int]:
        return {name: tables.flushed_size(self.path / name) for name in TABLES}

    def rewind(self, sizes: dict[str, int] | None) -> list[str]:
        """Truncates the tables to `sizes`, which came from `table_sizes`, or drops all rows if it is None.

        Returns the names of the tables that had already lost some of the rows to be kept.
        """
        self._clear_partial_files()
        return [name for name in TABLES if not tables.cut_back(self.path / name, sizes[name] if sizes else 0)]

    def _clear_partial_files(self) -> None:
        """Removes the temporary files that a killed save left behind, including those of safetensors."""
        for pattern in ".partial-*", ".tmp*", "checkpoints/.partial-*", "checkpoints/.tmp*":
            for path in self.path.glob(pattern):
                remove(path)

    def numbered_checkpoint(self, steps: int) -> Path:
        return self.checkpoints / f"step-{steps:012}.safetensors"

    def level_checkpoint(self, level: int) -> Path:
        return self.checkpoints / f"level-{level}.safetensors"

    def kept_checkpoint(self, sha256: str) -> Path:
        return self.kept / f"{sha256[:16]}.safetensors"

    def keep_checkpoints(self, count: int) -> None:
        for path in sorted(self.checkpoints.glob("step-*.safetensors"), reverse=True)[count:]:
            remove(path)

    def read(self, name: str, schema: type = dict) -> dict[str, Any]:
        """Reads one of the folder's JSON or YAML files, and checks it against `schema`."""
        path = self.path / name
        try:
            text = patiently(path.read_text, encoding="utf-8-sig")
            is_yaml = name.endswith(".yaml")
            values = from_yaml(text, path) if is_yaml else json.loads(text, object_hook=from_json)
            if isinstance(values, dict) and isinstance(found := values.get("format"), int) and found > FORMAT:
                raise UserError(
                    f"{self.path} has format {found}, from a newer rlrun. Upgrade rlrun to open it."
                )
            fields.require(schema, values)
            return values
        except UserError:
            raise
        except (OSError, TypeError, ValueError, RecursionError, yaml.YAMLError) as error:
            raise UserError(f"{path} cannot be read: {' '.join(str(error).split())[:300]}") from None
