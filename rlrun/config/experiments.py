"""`experiment=NAME`: a whole run or sweep in one of the user's files.

The file's lines become overrides with their own rank. So a sweep and its printed commands hold the whole
experiment, whatever happens to the file.
"""

import posixpath
import re
from dataclasses import replace
from typing import Any

from rlrun.config.as_typed import overrides_of, sweep_overrides_of
from rlrun.config.layers import DELETED, Origin, Rank
from rlrun.config.library import Library
from rlrun.config.overrides import GROUPS, SWEEP_KEYS, Asked, Override, read
from rlrun.config.user_files import PARAMS, several_values
from rlrun.errors import UserError

MODE = "hydra.mode"


def with_experiment(asked: Asked, library: Library, multirun: bool = False) -> tuple[list[Override], bool]:
    """Returns the overrides with their experiment expanded, and whether the experiment is a sweep."""
    overrides = read(asked)
    chosen = [each for each in overrides if each.key == "experiment" and not each.varies]
    if not chosen or chosen[-1].value is DELETED:
        return overrides, False
    name, typed = chosen[-1].value, [each for each in overrides if each.key != "experiment"]
    if re.match(r"\+\w", chosen[-1].word) and not _hydra_would_sweep(name, library, multirun):
        return overrides, False
    if name is None:
        return typed, False
    lines, says_multirun = _read(name, library)
    (tag,) = overrides_of({"tracking.tags.experiment": name})
    own = _not_overruled([replace(tag, origin=Origin(Rank.EXPERIMENT, f"experiment={name}")), *lines], typed)
    return own + typed, says_multirun or any(each.varies or re.match(SWEEP_KEYS, each.key) for each in own)


def _hydra_would_sweep(name: Any, library: Library, multirun: bool) -> bool:
    """Whether `+experiment=NAME` asks for a sweep.

    If it does not, it is left to Hydra, which can compose more than overrides can express.
    """
    try:
        lines, says_multirun = _read(name, library)
    except UserError:
        return False
    return says_multirun or (multirun and any(each.varies for each in lines))


def _read(name: Any, library: Library) -> tuple[list[Override], bool]:
    """The file's overrides, and whether it says that it is a sweep."""
    folder, _, stem = f"experiment/{name}".rpartition("/")
    if not library.options(folder):
        raise UserError(
            f"experiment={name} needs experiment/{name}.yaml in a folder that you pass as --config-dir."
        )
    library.require(folder, stem)
    with library.explained():
        lines = _lines(f"experiment/{name}", library)
    modes = [str(each.value).upper() for each in lines if each.key == MODE]
    return [each for each in lines if each.key != MODE], modes[-1:] == ["MULTIRUN"]


def _lines(path: str, library: Library) -> list[Override]:
    """A file's choices, values and swept values as overrides, in order with the files that it builds on."""
    file, defaults = library.file(path)
    params = file.values
    for name in PARAMS.split(".")[:-1]:
        params = params.get(name, {}) if isinstance(params, dict) else {}
    lines: list[Override] = []
    for default in defaults if "_self_" in defaults else [*defaults, "_self_"]:
        if default == "_self_":
            lines += overrides_of(file.without([PARAMS.rstrip(".")]).values, file)
            lines += sweep_overrides_of(params, library, file, PARAMS) if params else []
        elif isinstance(default, str):
            lines += _lines(posixpath.join(posixpath.dirname(path), default).lstrip("/"), library)
        else:
            ((entry, choice),) = default.items()
            group = entry.split()[-1].lstrip("/").partition("@")[0]
            is_new = group not in GROUPS and not group.startswith("hydra/") and "override" not in entry
            lines += overrides_of({"+" * is_new + group: choice}, file)
    for seed in (each for each in lines if each.key == "seed" and not each.varies):
        if isinstance(seed.value, list) or re.search("[,(]", str(seed.value).partition("$")[0]):
            raise UserError(seed.origin.blame(several_values("seed", seed.value)))
    return lines


def _not_overruled(own: list[Override], typed: list[Override]) -> list[Override]:
    """The experiment's lines that neither a typed override nor a later line replaces.

    `sweep.seeds` and a `seed` with several values count as one key.
    """
    overruled = {each.key for each in typed if not isinstance(each.value, dict)}
    if any(each.key == "seed" and each.varies for each in typed):
        overruled.add("sweep.seeds")
    if "sweep.seeds" in overruled and any(each.key == "seed" and each.varies for each in own):
        overruled.add("seed")
    last = {each.key: each for each in own}
    is_kept = [last[each.key] is each or isinstance(last[each.key].value, dict) for each in own]
    return [each for each, kept in zip(own, is_kept, strict=True) if kept and each.key not in overruled]
