"""A new run from a stored run's config, whatever the presets and defaults have since become."""

from pathlib import Path
from typing import Any

from rlrun.config.as_typed import words_for
from rlrun.config.changes import refuse_overruled
from rlrun.config.check import check, default_name
from rlrun.config.library import GROUPS
from rlrun.config.overrides import changed
from rlrun.errors import UserError
from rlrun.tracking.find import find_run, run_folder_of
from rlrun.training import checkpoint, trust
from rlrun.training.opponents import with_opponents
from rlrun.training.process import Supervisor
from rlrun.training.resume import warn_of_lost_callbacks
from rlrun.training.run import start


def rerun(
    run: str, outputs: Path, changes: dict[str, Any], supervisor: Supervisor, allow_import: bool
) -> dict[str, Any]:
    for key in changes.keys() & {*GROUPS, *(f"{group}.name" for group in GROUPS), "experiment"}:
        raise UserError(
            f"{key}={changes[key]}: a rerun reads no YAML files, so it takes values and no choices. "
            "Use `rlrun train` for that."
        )
    path, info = find_run(run, outputs), {}
    if path.is_file():
        saved: Path | None = path
        values = checkpoint.load(path).config
    else:
        folder = run_folder_of(path)
        path, info, values = folder.path, folder.info(), folder.config()
        saved = next(filter(Path.exists, [folder.best, folder.last]), None)
    refuse_overruled(changes, values)
    if not allow_import:
        trust.refuse_outside_code(values, typed=changes)
    if changes and (info.get("sweep") or values["name"] == default_name(values)):  # it would now be untrue
        values["name"] = None
    config = check(changed(values, changes | {"output_dir": str(outputs)}))
    if saved and config.opponent_runs():  # the runs that it played against may be gone
        config = with_opponents(config, checkpoint.load(saved).opponents)
    warn_of_lost_callbacks(info, supervisor.progress)
    words, allow = words_for(changes), ["--allow-import"] * bool(trust.outside_code(config.values))
    return start(
        config,
        supervisor,
        overrides=[*info.get("overrides", ()), *words],
        command=["rlrun", "rerun", str(path), *words, *allow],
        tags={"rerun_of": path.name},
    )
