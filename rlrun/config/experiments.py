"""`experiment=NAME`: a whole run or sweep in one of the user's files.

The file is turned into overrides, which go before those that are typed. So it beats the preset just as they
do, and a sweep and its printed commands hold all of it, whatever becomes of the file.
"""

import posixpath
import re
from collections.abc import Sequence
from typing import Any

from rlrun.config.as_typed import sweep_words_for, words_for
from rlrun.config.library import GROUPS, SWEEP_KEYS, Library
from rlrun.config.overrides import flattened, key_of, parse_overrides
from rlrun.config.user_files import PARAMS, several_values
from rlrun.errors import UserError


def with_experiment(words: Sequence[str], library: Library, multirun: bool = False) -> tuple[list[str], bool]:
    """Returns the overrides with their experiment written out, and whether that asks for a sweep."""
    chosen = [
        each
        for each in parse_overrides([word for word in words if key_of(word) == "experiment"])
        if not (each.is_sweep_override() or each.is_delete())
    ]
    if not chosen or (chosen[-1].is_add() and not _hydra_would_sweep(chosen[-1].value(), library, multirun)):
        return list(words), False
    name, typed = chosen[-1].value(), [each for each in words if key_of(each) != "experiment"]
    if name is None:
        return typed, False
    with library.naming_files(typed):
        values, params, says_multirun = _read(name, library)
    own = words_for({"tracking.tags.experiment": name} | values) + sweep_words_for(params, library)
    own = _not_overruled(own, typed)
    library.untyped.update(map(key_of, own))
    varies = any(each.is_sweep_override() for each in parse_overrides(own))
    return own + typed, says_multirun or varies or any(re.match(SWEEP_KEYS, key_of(each)) for each in own)


def _hydra_would_sweep(name: Any, library: Library, multirun: bool) -> bool:
    """Any other `+experiment=` is left to Hydra, which can compose more than overrides can say."""
    try:
        _, params, says_multirun = _read(name, library)
    except UserError:
        return False
    return says_multirun or (multirun and bool(params))


def _read(name: Any, library: Library) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """The file's values, what it varies, and whether it says that it is a sweep."""
    folder, _, stem = f"experiment/{name}".rpartition("/")
    if not library.options(folder):
        raise UserError(
            f"experiment={name} needs experiment/{name}.yaml in a folder that you pass as --config-dir."
        )
    library.require(folder, stem)
    with library.explained():
        values = _values(f"experiment/{name}", library)
    if isinstance(seed := values.get("seed"), list) or re.search("[,(]", str(seed).partition("$")[0]):
        raise UserError(several_values("seed", seed))
    says_multirun = str(values.pop("hydra.mode", "")).upper() == "MULTIRUN"
    params = {key.removeprefix(PARAMS): values.pop(key) for key in list(values) if key.startswith(PARAMS)}
    return values, params, says_multirun


def _values(path: str, library: Library) -> dict[str, Any]:
    """A file's choices and values by dotted key, with those of the files that it builds on."""
    own, defaults = library.file(path)
    values: dict[str, Any] = {}
    for default in defaults if "_self_" in defaults else [*defaults, "_self_"]:
        if default == "_self_":
            values |= flattened(own)
        elif isinstance(default, str):
            values |= _values(posixpath.join(posixpath.dirname(path), default).lstrip("/"), library)
        else:
            ((entry, choice),) = default.items()
            group = entry.split()[-1].lstrip("/").partition("@")[0]
            is_new = group not in GROUPS and not group.startswith("hydra/") and "override" not in entry
            values["+" * is_new + group] = choice
    return values


def _not_overruled(own: list[str], typed: list[str]) -> list[str]:
    """Of several words for one key, the last is kept. `sweep.seeds` and several seeds are one key here."""
    overruled = set(map(key_of, typed))
    if "seed" in overruled:
        overruled |= {"sweep.seeds" for each in parse_overrides(typed) if _is_seeds(each)}
    if "sweep.seeds" in overruled:
        overruled |= {"seed" for each in parse_overrides(own) if _is_seeds(each)}
    return [word for key, word in {key_of(word): word for word in own}.items() if key not in overruled]


def _is_seeds(override: Any) -> bool:
    return override.key_or_group == "seed" and override.is_sweep_override()
