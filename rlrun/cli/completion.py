"""Tab completion. Hydra supplies the shell scripts, which call `rlrun -sc query=SHELL`."""

import importlib
import itertools
import os
import re
from collections.abc import Iterable

from rlrun.cli.common import only_keys
from rlrun.cli.main import COMMANDS
from rlrun.config.layers import flattened
from rlrun.config.library import Library
from rlrun.config.overrides import GROUPS
from rlrun.errors import UserError
from rlrun.runs.find import all_runs, outputs_of


def answer(words: list[str], library: Library) -> None:
    if len(words) != 1 or not re.fullmatch(r"(install|uninstall|query)=(bash|zsh|fish)", words[0]):
        raise UserError("--shell-completion takes install=SHELL or uninstall=SHELL, for bash, zsh or fish.")
    if not words[0].startswith("query"):
        library.hydra.shell_completion(library.config_name, words)
        return
    line = os.environ.get("COMP_LINE", "rlrun ")
    line = line[: int(os.environ.get("COMP_POINT") or len(line))]
    *before, word = [*line.split(), ""][1:] if line.endswith(" ") else line.split()[1:] or [""]
    try:
        offers = sorted({offer for offer in _offers(before, word) if offer.startswith(word)})
    except UserError:  # what has been typed so far is not a config
        offers = []
    print(("\n" if words[0].endswith("fish") else " ").join(offers))


def _offers(before: list[str], word: str) -> Iterable[str]:
    if not before or before[0] not in COMMANDS:
        return () if before else COMMANDS
    command = importlib.import_module(f"rlrun.cli.{before[0]}")
    flags = command.parser()._option_string_actions
    if word.startswith("-"):
        return flags
    if before[-1] in flags and flags[before[-1]].nargs != 0:
        return flags[before[-1]].choices or ()  # if there are no choices, the shell offers files
    settings = [each for each in before if "=" in each and not each.startswith("-")]
    if before[0] == "list":
        return ["runs", *command.TOPICS]
    folders = [each for flag, each in itertools.pairwise(before) if flag in ("--config-dir", "-cd")]
    if before[0] == "train" or (before[0] == "play" and word.startswith("env")):
        return _config_offers(Library(folders), settings, word)
    keys = _config_offers(Library(folders), settings, word) if before[0] == "check" else ()
    outputs = outputs_of(
        only_keys([each for each in settings if each.startswith("output_dir=")], ["output_dir"])
    )
    runs = (
        []
        if before[0] == "ui"
        else ["latest", *(run.run_id for run in all_runs(outputs, warn=lambda _: None))]
    )
    return [*runs, *keys, "output_dir="]


def _config_offers(library: Library, settings: list[str], word: str) -> Iterable[str]:
    key, equals, value = word.partition("=")
    if equals:
        earlier = value.rpartition(",")[0] + "," * ("," in value)  # a sweep's list of choices
        return (
            [f"{key}={earlier}{name}" for name in library.options(key)]
            if key in (*GROUPS, "experiment")
            else ()
        )
    pairs = (setting.split("=", 1) for setting in settings)
    choices = [
        f"{group}={name.split(',')[0]}" for group, name in pairs if group in GROUPS and group != "preset"
    ]
    keys = [key for key in flattened(library.unresolved(choices)) if not key.endswith("_target_")]
    next_parts = (re.match(rf"{re.escape(word)}[^.]*\.?", key) for key in keys)
    offers = [part[0] if part[0].endswith(".") else f"{part[0]}=" for part in next_parts if part]
    return [*offers, *(f"{group}=" for group in (*GROUPS, "experiment") if library.options(group))]
