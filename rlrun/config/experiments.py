"""`experiment=NAME`: a whole run or sweep in one of the user's files.

The file is turned into overrides, which go before those that are typed. So it beats the preset just as they
do, and a sweep and its printed commands hold all of it, whatever becomes of the file.
"""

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
        (word, each)
        for word, each in zip(words, parse_overrides(words), strict=True)
        if each.key_or_group == "experiment" and not (each.is_sweep_override() or each.is_delete())
    ]
    if not chosen or (chosen[-1][1].is_add() and not isinstance(chosen[-1][1].value(), str)):
        return list(words), False
    word, name = chosen[-1][0], chosen[-1][1].value()
    typed = [each for each in words if key_of(each) != "experiment"]
    if name is None:
        return typed, False
    if not library.options("experiment"):
        raise UserError(f"{word} needs experiment/{name}.yaml in a folder that you pass as --config-dir.")
    library.require("experiment", name)
    with library.naming_files(typed), library.explained():
        values = _values(f"experiment/{name}", library)
        if isinstance(seed := values.get("seed"), list) or re.search("[,(]", str(seed).partition("$")[0]):
            raise UserError(several_values("seed", seed))
    says_multirun = str(values.pop("hydra.mode", "")).upper() == "MULTIRUN"
    params = {key.removeprefix(PARAMS): values.pop(key) for key in list(values) if key.startswith(PARAMS)}
    if word.startswith("+") and not (says_multirun or (multirun and params)):
        return list(words), False  # a plain run, which Hydra composes in its own way
    own = words_for({"tracking.tags.experiment": name} | values) + sweep_words_for(params, library)
    own = _not_overruled(own, typed)
    library.untyped.update(map(key_of, own))
    varies = any(each.is_sweep_override() for each in parse_overrides(own))
    return own + typed, says_multirun or varies or any(re.match(SWEEP_KEYS, key_of(each)) for each in own)


def _values(path: str, library: Library) -> dict[str, Any]:
    """A file's choices and values by dotted key, with those of the files that it builds on."""
    own, defaults = library.file(path)
    values: dict[str, Any] = {}
    for default in defaults if "_self_" in defaults else [*defaults, "_self_"]:
        if default == "_self_":
            values |= flattened(own)
        elif isinstance(default, str):
            values |= _values(default[1:] if default.startswith("/") else f"experiment/{default}", library)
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
