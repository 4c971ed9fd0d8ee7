"""The YAML files that configs are made from: ours, and the user's, which win."""

import contextlib
import copy
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hydra import version
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError, MissingMandatoryValue, OmegaConfBaseException

from rlrun.config.bounds import check_interpolations
from rlrun.config.hydra_internals import Hydra, apply_overrides, config_loader
from rlrun.config.overrides import flattened, key_of
from rlrun.config.user_files import BUILT_IN, REPLACED, UserFiles, place_of
from rlrun.config.variables import watching_variables, with_references_kept
from rlrun.errors import UserError, suggest

BY_NAME = ""  # the preset of a config that names none, and does not turn it off with null
GROUPS = ("env", "agent", "network", "schedule", "explore", "preset", "sweep")
SWEEP_KEYS = r"sweep(\.|$)|hydra[./]launcher"


def _is_setting(override: str) -> bool:
    """As opposed to one that changes which files are read."""
    return override.startswith("++") and not override.startswith("++hydra")


class Library:
    def __init__(self, config_dirs: Sequence[str | Path] = (), config_name: str = "config") -> None:
        version.setbase("1.3")
        self.folders = [Path(folder).expanduser().resolve() for folder in config_dirs]
        for folder in self.folders:
            if not folder.is_dir():
                raise UserError(f"--config-dir {folder} is not a folder.")
        self.config_name, self.loader = config_name, config_loader(BUILT_IN, self.folders, UserFiles)
        self.hydra = Hydra("rlrun", self.loader)
        self.guard: Callable[[dict[str, Any]], None] = lambda values: None  # sees each config before its use
        self.variables_read: list[str] = []
        self.may_read_variables = True  # not so for the words and files of a stored sweep, unless allowed
        self.untyped: set[str] = set()  # keys whose overrides stand for lines of an experiment's file
        # A sweep composes hundreds of configs from the same few files.
        self._from_files = functools.cache(self._compose_files)
        self._options = functools.cache(self.loader.get_group_options)
        self._files = functools.cache(self._list_files)

    @property
    def flags(self) -> list[str]:
        """Those that give a command these files."""
        flags = [word for folder in self.folders for word in ("--config-dir", str(folder))]
        return flags + ["--config-name", self.config_name] * (self.config_name != "config")

    def options(self, group: str) -> list[str]:
        """A file whose name starts with "_" is a part of others, and no choice by itself."""
        return [name for name in self._options(group) if not name.startswith("_")]

    def is_group(self, key: str) -> bool:
        return self.loader.repository.group_exists(key)

    def is_one_file(self) -> bool:
        """Whether the main file is a whole config, and chooses from no group."""
        main = self.loader.repository.load_config(self.config_name)
        return main is not None and not main.defaults_list

    def extends_search_path(self) -> bool:
        """Whether the main file sets `hydra.searchpath`, by which Hydra imports the packages named there."""
        main = self.loader.repository.load_config(self.config_name)
        values: Any = OmegaConf.to_container(main.config) if main else {}
        return not isinstance(section := values.get("hydra", {}), dict) or "searchpath" in section

    def require(self, group: str, name: Any) -> None:
        if str(name) not in (options := self.options(group)):
            raise UserError(f"{group}={name} is not a choice. {suggest(str(name), options)}")

    def description(self, group: str, name: str) -> str:
        """The comment on a file's first line."""
        for folder in [*self.folders, BUILT_IN]:
            for path in filter(Path.is_file, [folder / group / f"{name}{end}" for end in (".yaml", ".yml")]):
                first = path.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
                return first.lstrip("# ").strip() if first.startswith("#") and "@package" not in first else ""
        return ""

    def file(self, path: str) -> tuple[dict[str, Any], list[Any]]:
        """One of the user's files by itself: its values, and its `defaults`."""
        for folder in self.folders[::-1]:
            if (source := UserFiles("user", f"user://{folder}")).is_config(path):
                values: Any = OmegaConf.to_container(source.load_config(path).config)
                return values, values.pop("defaults", None) or []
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

    def values(self, overrides: Sequence[str]) -> dict[str, Any]:
        """The composed config as plain values, with each group's choice as its section's `name`."""
        settings = list(filter(_is_setting, overrides))
        job, choices = self._from_files(tuple(line for line in overrides if line not in settings))
        with self.explained():
            job = copy.deepcopy(job)
            apply_overrides(settings, job)
            check_interpolations(OmegaConf.to_container(job))
            reads = len(self.variables_read)
            values: Any = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
            if len(self.variables_read) > reads:
                values = with_references_kept(job, values)
        for group in "env", "agent", "network", "explore":
            if not isinstance(values.get(group), dict):
                raise UserError(
                    f"{group}: the config has no such section. Choose one with {group}=NAME, "
                    f"or in a file with `defaults: [{{override /{group}: NAME}}]`."
                )
            values[group] = {"name": choices.get(group)} | values[group]
        self.guard(values)
        return values | {"preset": choices.get("preset@_global_") or values.get("preset", BY_NAME)}

    def lineage(self, group: str, name: str) -> list[tuple[str, list[str] | None]]:
        """A choice and those that it builds on, nearest first. For a user's file, the keys that it sets."""
        return [
            (path.rpartition("/")[2].removesuffix(REPLACED), keys if is_users else None)
            for path, keys, is_users in reversed(self._files((f"{group}={name}",)))
            if path.rpartition("/")[0] == group
        ]

    def keys_chosen(self, overrides: Sequence[str]) -> set[str]:
        """Those that the user's files set, or a schedule does."""
        files = self._files(tuple(line for line in overrides if not _is_setting(line)))
        return {
            key for path, keys, is_users in files if is_users or path.startswith("schedule/") for key in keys
        }

    def flat_file(self, path: str, package: str = "") -> dict[str, Any]:
        """One file's own values, by dotted key."""
        file = self.loader.repository.load_config(path)
        values: Any = OmegaConf.to_container(file.config) if file else {}
        return flattened(values, f"{package}." if package else "")

    def _list_files(self, overrides: tuple[str, ...]) -> list[tuple[str, list[str], bool]]:
        """Those that a config is made of: each one's path, its keys, and whether it is the user's."""
        files = []
        for default in self.loader.compute_defaults_list(
            self.config_name, list(overrides), RunMode.RUN
        ).defaults:
            path = str(default.config_path)
            if not path.startswith("hydra/") and (file := self.loader.repository.load_config(path)):
                is_users = file.provider == "user" and not path.endswith(REPLACED)
                files.append((path, list(self.flat_file(path, default.package or "")), is_users))
        return files

    def unresolved(self, choices: Sequence[str]) -> Any:
        return OmegaConf.to_container(self._from_files(tuple(choices))[0])

    @contextlib.contextmanager
    def naming_files(self, typed: Sequence[str]) -> Iterator[None]:
        """Says where in the user's files the values stand that are refused. `typed` are the overrides."""
        try:
            yield
        except UserError as error:
            keys = set(map(key_of, typed)) - self.untyped
            lines = []
            for line in str(error).splitlines():
                was_typed = re.split("[=:]", line)[0] in keys - set(GROUPS)
                place = not was_typed and place_of(line, self.folders)
                lines.append(f"{place}: {line}" if place else line)
            raise UserError("\n".join(lines)) from None

    def place_outside_presets(self, key: str) -> str | None:
        """Where a file of the user's sets this key, unless a preset of theirs does too."""
        place = place_of(f"{key}=", self.folders)
        return None if not place or key == "preset" or Path(place).parent.name == "preset" else place

    def _compose_files(self, overrides: tuple[str, ...]) -> tuple[DictConfig, dict[str, Any]]:
        composed = self.load(overrides)
        job = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        return job, dict(composed.hydra.runtime.choices)

    def _read_variable(self, name: str) -> None:
        if not self.may_read_variables:
            raise UserError(f"This sweep reads your variable {name}. If you trust it, add --allow-import")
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
            raise UserError(f"{message}. {cause}".strip() if cause not in message else message) from None
