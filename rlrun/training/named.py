"""The other runs that a config names: a start, and opponents.

Each name is looked up once. The run or the sweep then keeps a copy of those weights, so that the name means
the same to every job, after a resume and in a rerun, whatever becomes of the run that it named.
"""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.config.overrides import changed, flattened, key_of
from rlrun.errors import UserError
from rlrun.redaction import texts_in
from rlrun.runs import checkpoint
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.find import find_checkpoint
from rlrun.runs.folder import RunFolder, shown
from rlrun.training.building.check import Config, check
from rlrun.training.opponents import check_opponents

START = "train.init_from"

Runs = dict[str, Checkpoint]  # by the name that a config has for each


def names_in(config: Config) -> dict[tuple[str, str], str]:
    """Each key that names a RUN, with that RUN, and why its value is taken for one."""
    start = config.run.train.init_from
    return config.opponent_runs() | ({(START, start): "names a RUN"} if start else {})


def look_up(key: str, name: str, why_a_run: str, outputs: Path) -> Checkpoint:
    try:
        return replace(checkpoint.load(find_checkpoint(name, outputs)), training=None)
    except UserError as error:
        raise UserError(f"{key}={name} {why_a_run}. {error}") from None


def with_runs(
    config: Config, known: Runs, typed: Mapping[str, Any] | None = None, needs_start: bool = True
) -> tuple[Config, Runs]:
    """Returns the config with its opponents, and with each RUN named by its file; and all of those RUNs.

    A name is looked up unless it is `known`. One among the `typed` changes means what it does now.
    """
    values, typed = flattened(config.values), flattened(dict(typed or {}))
    names = {pair: why for pair, why in names_in(config).items() if needs_start or pair[0] != START}

    def is_new(key: str, name: str) -> bool:
        is_typed = key in typed if values.get(key) == name else name in texts_in(typed).values()
        return is_typed or name not in known

    runs: Runs = {}
    paths: dict[str, str] = {}
    for key, name in sorted(names, key=lambda pair: is_new(*pair)):
        found = look_up(key, name, names[key, name], config.run.outputs) if is_new(key, name) else known[name]
        if values.get(key) == name:  # as opposed to one that a level names
            path = name if found.path == Path(name) else str(found.path)
            if path in runs and runs[path].sha256 != found.sha256:  # another key means its earlier weights
                path += f" at step {found.steps}"
            if path != name:
                name = paths[key] = path
        runs[name] = found
    if paths:
        config = replace(check(changed(config.values, paths)), notes=config.notes, chosen=config.chosen)
    config = replace(config, opponents={name: runs[name].as_opponent() for _, name in config.opponent_runs()})
    check_opponents(config)
    return config, runs


def described(runs: Runs) -> dict[str, dict[str, str]]:
    """What run.json says of them."""
    return {
        name: {"path": str(run.path), "name": run.config["name"], "sha256": run.sha256}
        for name, run in runs.items()
    }


def keep(folder: RunFolder, runs: Runs) -> None:
    for run in runs.values():
        replace(run, path=folder.kept_checkpoint(run.sha256)).write()


def kept_by(folder: RunFolder, names: Collection[str] | None = None) -> Runs:
    """The RUNs that a run or a sweep began with, or those of them that have these `names`."""
    if (entries := folder.info().get("kept")) is None:
        return {} if folder.is_sweep else _before_format_3(folder, names)
    return {
        name: replace(checkpoint.load(folder.kept_checkpoint(entry["sha256"])), path=Path(entry["path"]))
        for name, entry in entries.items()
        if names is None or name in names
    }


def _before_format_3(folder: RunFolder, names: Collection[str] | None) -> Runs:
    """Such a run has its opponents in its checkpoints. Of its start it knows only the file and the step."""
    saved = next(filter(Path.exists, [folder.best, folder.last]), None)
    runs = checkpoint.load(saved).opponent_checkpoints() if saved else {}
    start, steps = folder.config()["train"].get("init_from"), folder.info()["tags"].get("init_from.steps")
    if not (start and steps) or (names is not None and start not in names):
        return runs
    for path in [start, *(Path(start).with_name(each.name) for each in _beside(start, folder.outputs))]:
        with contextlib.suppress(UserError):
            if str((found := look_up(START, str(path), "", folder.outputs)).steps) == steps:
                return runs | {start: replace(found, path=Path(start))}
    raise UserError(
        f"{shown(folder.path)} started from {start} as it was at step {steps}, and those weights are gone. "
        f"To start a run from others, add {START}=RUN to `rlrun rerun`."
    )


def _beside(file: str, outputs: Path) -> list[Path]:
    """The other checkpoints of the run that a file belongs to, even if the outputs have moved."""
    folders = Path(file).parent, outputs.joinpath(*Path(file).parts[-4:-1])
    return [path for folder in folders for path in sorted(folder.glob("*.safetensors"))]


def repeatable(words: Sequence[str], folder: RunFolder, values: dict[str, Any], kept: Any) -> list[str]:
    """A command's words, with each RUN replaced by its copy in `folder`. `kept` is from `described`."""
    files = {
        key: folder.kept_checkpoint(kept[name]["sha256"])
        for key, name in flattened(values).items()
        if isinstance(name, str) and name in kept
    }
    return [f"{key_of(word)}={files[key_of(word)]}" if key_of(word) in files else word for word in words]
