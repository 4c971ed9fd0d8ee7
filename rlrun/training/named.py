"""Looks up the other runs that a config names: a starting policy, and opponents.

Each name is looked up once. The run or the sweep then keeps a copy of those weights. So the name means the
same in every job, after a resume and in a rerun, whatever happens to the run that it named.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.config.layers import changed, flattened
from rlrun.config.overrides import key_of
from rlrun.redaction import texts_in
from rlrun.runs.folder import RunFolder
from rlrun.runs.kept import Runs
from rlrun.training.building.check import Config, check
from rlrun.training.building.start import START, look_up
from rlrun.training.opponents import check_opponents


def names_in(config: Config) -> dict[tuple[str, str], str]:
    """Maps each (key, RUN) pair in the config to the reason why the value is read as a RUN."""
    start = config.run.train.init_from
    return config.opponent_runs() | ({(START, start): "names a RUN"} if start else {})


def with_runs(
    config: Config, known: Runs, typed: Mapping[str, Any] | None = None, needs_start: bool = True
) -> tuple[Config, Runs]:
    """Resolves a config's RUNs. Returns the config, with opponents and file paths, and their checkpoints.

    A name is looked up unless it is `known`. A name in the `typed` changes is always looked up again.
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
        if values.get(key) == name:  # and not a RUN that a level names
            path = name if found.path == Path(name) else str(found.path)
            # Another key names this file's earlier weights.
            if path in runs and runs[path].sha256 != found.sha256:
                path += f" at step {found.steps}"
            if path != name:
                name = paths[key] = path
        runs[name] = found
    if paths:
        config = replace(check(changed(config.values, paths)), notes=config.notes)
    config = replace(config, opponents={name: runs[name].as_opponent() for _, name in config.opponent_runs()})
    check_opponents(config)
    return config, runs


def repeatable(words: Sequence[str], folder: RunFolder, values: dict[str, Any], kept: Any) -> list[str]:
    """A command's words, with each RUN replaced by its copy in `folder`. `kept` is from `described`."""
    files = {
        key: folder.kept_checkpoint(kept[name]["sha256"])
        for key, name in flattened(values).items()
        if isinstance(name, str) and name in kept
    }
    return [f"{key_of(word)}={files[key_of(word)]}" if key_of(word) in files else word for word in words]
