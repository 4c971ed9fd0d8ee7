"""Reads the built-in YAML files and the user's as layers. Hydra decides which files a config uses."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import version
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError, MissingMandatoryValue, OmegaConfBaseException

from rlrun.config.bounds import check_interpolations
from rlrun.config.hydra_internals import Hydra, config_files, config_loader
from rlrun.config.layers import (
    DELETED,
    MISSING,
    TYPED,
    Layer,
    Merged,
    Origin,
    Rank,
    flattened,
    layers_of,
    merge,
)
from rlrun.config.overrides import GROUPS, Asked, read
from rlrun.config.user_files import BUILT_IN, REPLACED, UserFiles
from rlrun.config.variables import watching_variables, with_references_kept
from rlrun.errors import UserError, suggest
from rlrun.redaction import texts_in

BY_NAME = ""  # find the preset by name; the value when a config neither names one nor sets null
SECTIONS = ("env", "agent", "network", "explore")  # each has its group's choice as its `name`
# The rank of a built-in file and of a user's file, by group.
RANKS = {
    "preset": (Rank.TUNING, Rank.OWN_PRESET),
    "kind": (Rank.TUNING, Rank.OWN_PRESET),
    "schedule": (Rank.SCHEDULE, Rank.SCHEDULE),
    "experiment": (Rank.EXPERIMENT, Rank.EXPERIMENT),
}


@dataclass(frozen=True)
class Draft:
    """The layers from the files and the overrides, before the tuning that depends on the environment."""

    layers: list[Layer]
    chosen: set[str]  # the groups that were chosen, by an override or by one of the user's files
    file_overrides: tuple[str, ...]  # the overrides that tell Hydra which files to read


class Library:
    def __init__(self, config_dirs: Sequence[str | Path] = (), config_name: str = "config") -> None:
        version.setbase("1.3")
        self.folders = [Path(folder).expanduser().resolve() for folder in config_dirs]
        for folder in self.folders:
            if not folder.is_dir():
                raise UserError(f"--config-dir {folder} is not a folder.")
        self.config_name, self.loader = config_name, config_loader(BUILT_IN, self.folders, UserFiles)
        self.hydra = Hydra("rlrun", self.loader)
        # Called with each config before use.
        self.guard: Callable[[dict[str, Any]], None] = lambda values: None
        self.variables_read: list[str] = []
        self.may_read_variables = True  # false for a stored sweep, unless the user allows it
        # A sweep composes hundreds of configs from the same few files.
        self._files = functools.cache(self._read_files)
        self._options = functools.cache(self.loader.get_group_options)

    @property
    def flags(self) -> list[str]:
        """The command-line flags that select these config folders."""
        flags = [word for folder in self.folders for word in ("--config-dir", str(folder))]
        return flags + ["--config-name", self.config_name] * (self.config_name != "config")

    def options(self, group: str) -> list[str]:
        """A group's choices. A file whose name starts with "_" is a part of others, and is not a choice."""
        return [name for name in self._options(group) if not name.startswith("_")]

    def is_one_file(self) -> bool:
        """Whether the main file is a whole config, and chooses from no group."""
        main = self.loader.repository.load_config(self.config_name)
        return main is not None and not main.defaults_list

    def extends_search_path(self) -> bool:
        """Whether the main file sets `hydra.searchpath`, by which Hydra imports the packages named there."""
        main = self.loader.repository.load_config(self.config_name)
        values: Any = OmegaConf.to_container(main.config) if main else {}
        return not isinstance(section := values.get("hydra", {}), dict) or "searchpath" in section

    def require(self, group: str, name: Any, origin: Origin = TYPED) -> None:
        if str(name) not in (options := self.options(group)):
            raise UserError(origin.blame(f"{group}={name} is not a choice. {suggest(str(name), options)}"))

    def description(self, group: str, name: str) -> str:
        """The comment on a file's first line."""
        for folder in [*self.folders, BUILT_IN]:
            for path in filter(Path.is_file, [folder / group / f"{name}{end}" for end in (".yaml", ".yml")]):
                first = path.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
                return first.lstrip("# ").strip() if first.startswith("#") and "@package" not in first else ""
        return ""

    def file(self, path: str) -> tuple[Layer, list[Any]]:
        """Reads one of the user's files alone.

        Returns its layer, from the config's root, and its `defaults`.
        """
        for folder in self.folders[::-1]:
            if (source := UserFiles("user", f"user://{folder}")).is_config(path):
                file = source.load_config(path)
                values: Any = OmegaConf.to_container(file.config)
                return _layer(path, "", file), values.get("defaults") or []
        if path.endswith(REPLACED):
            raise UserError(
                f"{path.removesuffix(REPLACED)} inherits from itself in a circle, through `defaults`."
            )
        raise UserError(f"There is no {path}.yaml in {' or '.join(map(str, self.folders))}.")

    def load(self, overrides: Sequence[str]) -> DictConfig:
        with self.explained():
            return self.loader.load_configuration(
                self.config_name, list(overrides), RunMode.RUN, from_shell=False
            )

    def draft(self, asked: Asked) -> Draft:
        choices, for_hydra, given = dict[str, Any](), [], []
        for each in read(asked):
            each.refuse_several()
            group = each.key.partition("@")[0]
            if group in GROUPS and not isinstance(each.value, dict):
                choices[group] = name = None if each.value is DELETED else each.value
                if name is not None or group not in ("preset", "schedule"):
                    self.require(group, name, each.origin)
                if group == "preset":
                    given += layers_of({group: name and str(name)}, each.origin)
            elif group == "hydra.searchpath" or (group not in GROUPS and self._is_group(group)):
                for_hydra.append(each.word)
            # Hydra's "+" makes no difference, since it would let a typo through: the schemas check every key.
            else:
                given += layers_of({each.key: each.value}, each.origin)
        chosen = [
            f"{group}={name}" for group, name in choices.items() if group != "preset" and name is not None
        ]
        files, names, overridden = self._files(self.config_name, words := (*chosen, *for_hydra))
        labels = {f"{group}.name": names[group] for group in SECTIONS if names.get(group)}
        labels["preset"] = names.get("preset@_global_") or BY_NAME
        files = [layer for layer in files if layer.group != "preset"]  # it is read again with the tuning
        return Draft([*layers_of(labels, Origin(Rank.GROUP, "its file")), *files, *given], overridden, words)

    def choice(self, group: str, name: str) -> list[Layer]:
        """The layers of one choice from a group: its file, and those that the file builds on."""
        return self._files(f"{group}/{name}", ())[0]

    def built_in(self, group: str, name: str) -> list[Layer]:
        """The layers of a built-in choice, ignoring the user's files."""
        return (_ours() if self.folders else self).choice(group, name)

    def resolved(self, merged: Merged) -> dict[str, Any]:
        """The merged values, with each `${...}` resolved."""
        values: Any = {key: value for key, value in merged.values.items() if key != "hydra"}
        if any("${" in text or text == MISSING for text in texts_in(values).values()):
            with merged.naming_files(), self.explained():
                check_interpolations(values)
                config, reads = OmegaConf.create(values), len(self.variables_read)
                values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
                if len(self.variables_read) > reads:
                    values = with_references_kept(config, values)
        for group in SECTIONS:
            if not (isinstance(values.get(group), dict) and "name" in values[group]):
                raise UserError(
                    f"{group}: the config has no such section. Choose one with {group}=NAME, "
                    f"or in a file with `defaults: [{{override /{group}: NAME}}]`."
                )
        self.guard(values)
        return values

    def values(self, asked: Asked) -> dict[str, Any]:
        """The config that these overrides give, without tuning or checks."""
        return self.resolved(merge(self.draft(asked).layers))

    def unresolved(self, choices: Sequence[str]) -> dict[str, Any]:
        """The values in the files of these choices, with interpolations unresolved."""
        values = merge(self._files(self.config_name, tuple(choices))[0]).values
        return {key: value for key, value in values.items() if key != "hydra"}

    def _is_group(self, key: str) -> bool:
        return self.loader.repository.group_exists(key)

    def _read_files(
        self, name: str, choices: tuple[str, ...]
    ) -> tuple[list[Layer], dict[str, Any], set[str]]:
        with self.explained():
            files, names, overridden = config_files(
                self.loader, name, choices, is_main=name == self.config_name
            )
        # Presets and kinds hold keys from the config's root.
        layers = [
            _layer(path, re.sub(r"^(preset|kind)\b\.?", "", package), file) for path, package, file in files
        ]
        layers = [_inherited(layer, layers[place + 1 :]) for place, layer in enumerate(layers)]
        return layers, names, overridden

    def _read_variable(self, name: str) -> None:
        if not self.may_read_variables:
            raise UserError(
                f"This sweep reads your environment variable {name}. If you trust it, add --allow-import"
            )
        self.variables_read.append(name)

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            with watching_variables(self._read_variable):
                yield
        except MissingMandatoryValue as error:
            raise UserError(f"{error.full_key} has no value. Add {error.full_key}=VALUE.") from None
        except UserError:
            raise
        except RecursionError:
            raise UserError(
                "Some config files inherit from each other in a circle, through `defaults`."
            ) from None
        except InterpolationResolutionError as error:
            raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}.") from None
        except (HydraException, OmegaConfBaseException, ValueError, OSError) as error:
            message = str(error).partition("\nConfig search path")[0].partition("\n    full_key")[0].strip()
            cause = str(error.__cause__ or "").partition("\n")[0]
            if isinstance(error.__cause__, UserError):
                raise error.__cause__ from None
            message = f"{message}. {cause}".strip() if cause not in message else message
            raise UserError(self._with_place(message)) from None

    def _with_place(self, message: str) -> str:
        """Adds the file and the line to Hydra's error about a `defaults` list.

        The error begins with the file's name.
        """
        with contextlib.suppress(UserError, IndexError):
            return self.file(re.findall(r"^In '(.+?)'", message)[0])[0].origin_of("defaults").blame(message)
        return message


@functools.cache
def _ours() -> Library:
    return Library()


def _layer(name: str, package: str, file: ConfigResult) -> Layer:
    header: Any = file.header
    values: Any = OmegaConf.to_container(file.config)
    if not isinstance(values, dict):
        raise UserError(f"{name}.yaml should hold lines of `key: value`.")
    values.pop("defaults", None)
    name = name.removesuffix(".yaml").removesuffix(REPLACED)
    ours, theirs = RANKS.get(name.rpartition("/")[0].partition("/")[0], (Rank.GROUP, Rank.OWN_FILE))
    is_users = "path" in header and not header["path"].is_relative_to(BUILT_IN)
    origin = Origin(theirs, str(header["path"]), 1) if is_users else Origin(ours, f"{name}.yaml")
    prefix = f"{package}." * bool(package)
    lines = (
        {prefix * (key != "defaults") + key: line for key, line in header["lines"].items()}
        if is_users
        else {}
    )
    return Layer(layers_of({package: values}, origin)[0].values if package else values, origin, lines, name)


def _inherited(layer: Layer, later: list[Layer]) -> Layer:
    """Drops a layer's keys that are set by a file which builds on it.

    So rainbow stays Rainbow, whatever the user's dqn.yaml says.
    """
    heirs = [
        each for each in later if layer.group == each.group != "" and each.origin.rank < layer.origin.rank
    ]
    return layer.without([key for each in heirs for key in flattened(each.values)]) if heirs else layer
