"""Trains a new run from a stored run's config, even if the presets and defaults have changed since."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.config.as_typed import words_for
from rlrun.config.layers import amended, changed
from rlrun.config.overrides import GROUPS
from rlrun.errors import UserError
from rlrun.runs import checkpoint, trust
from rlrun.runs.find import find_run, folder_of, run_folder_of
from rlrun.runs.kept import kept_by
from rlrun.tracking.addresses import was_named
from rlrun.training import named
from rlrun.training.building.changes import refuse_overruled
from rlrun.training.building.check import Config, default_name
from rlrun.training.building.compose import checked
from rlrun.training.building.start import for_stored, parent_of
from rlrun.training.building.tuning import notes_on
from rlrun.training.resume import warn_of_lost_callbacks
from rlrun.training.run import start
from rlrun.training.stored import hash_afresh, limit_afresh, room_afresh, with_own_passwords
from rlrun.training.supervisor import Supervisor


def rerun(
    run: str, outputs: Path, changes: dict[str, Any], supervisor: Supervisor, allow_import: bool
) -> dict[str, Any]:
    for key in changes.keys() & {*GROUPS, "experiment"}:
        raise UserError(
            f"{key}={changes[key]}: a rerun reads no YAML files, "
            "so it can change values but not a group's choice. "
            "Use `rlrun train` for that."
        )
    path, info = find_run(run, outputs), {}
    if path.is_file():
        stored = with_own_passwords(checkpoint.load(path))
        values, folder = stored.config, folder_of(path)
    else:
        folder = run_folder_of(path)
        path, info, values = folder.path, folder.info(), folder.config()
    refuse_overruled(changes, values)
    if not allow_import:
        trust.refuse_outside_code(values, typed=changes)
    # The old name no longer fits.
    if changes and (info.get("sweep") or values["name"] == default_name(values)):
        values["name"] = None
    if (uri := values["tracking"]["uri"]) and "tracking.uri" not in changes and not was_named(uri):
        supervisor.progress.note(
            f"The new run goes to your own MLflow store, since you have not used {uri} here."
        )
        values["tracking"]["uri"] = None
    config = rerun_config(values | {"output_dir": str(outputs)}, changes, allow_import)
    untyped = {name for key, name in named.names_in(config) if key not in changes}
    known = kept_by(folder, untyped) if folder else stored.opponent_checkpoints()
    if not folder and (first := config.run.train.init_from) and named.START not in changes:
        raise UserError(
            f"This checkpoint's run started from {first}, and only that run's folder keeps those weights. "
            f"Rerun the folder, or add {named.START}=RUN."
        )
    config, runs = named.with_runs(config, known, changes)
    warn_of_lost_callbacks(info, supervisor.progress)
    words, allow = words_for(changes), ["--allow-import"] * bool(trust.outside_code(config.values))
    return start(
        config,
        supervisor,
        None,
        runs,
        overrides=[*info.get("overrides", ()), *words],
        command=["rlrun", "rerun", str(path), *words, *allow],
        tags={"rerun_of": path.name},
    )


def rerun_config(stored: dict[str, Any], changes: dict[str, Any], allow_import: bool) -> Config:
    beneath = limit_afresh(values := changed(stored, changes), stored, changes, allow_import)
    beneath += hash_afresh(changes)
    if any(key.startswith("env.") for key in changes):
        beneath += room_afresh(values, changes)
    if named.START in changes and (parent := parent_of(values, {})):
        beneath += for_stored(parent, values)
    config = checked(merged := amended(stored, changes, beneath))
    config.refuse_faults(limit_is_set="env.max_episode_steps" in changes)
    return replace(config, notes=(*notes_on(merged), *config.notes))
