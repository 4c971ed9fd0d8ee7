"""Everything that rlrun uses from Hydra's private modules. pyproject.toml bounds Hydra's version.

Hydra is driven directly, because `hydra.main` would take over argv, logging and the working folder.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl as ConfigLoader
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext
from omegaconf import DictConfig

__all__ = ["FileConfigSource", "Hydra", "config_files", "config_loader", "launch_context"]


def config_loader(main: Path, folders: Sequence[Path], source: type[FileConfigSource]) -> ConfigLoader:
    """A config loader that searches `folders`, which `source` reads, before `main`."""
    SourcesRegistry.instance().register(source)
    search_path = create_config_search_path(str(main))
    for folder in folders:
        search_path.prepend("user", f"{source.scheme()}://{folder}", anchor=SearchPathQuery(provider="main"))
    return ConfigLoader(search_path)


def config_files(
    loader: ConfigLoader, name: str, choices: Sequence[str], is_main: bool
) -> tuple[list[tuple[str, str, ConfigResult]], dict[str, Any], set[str]]:
    """A config's files in Hydra's order, each group's choice, and the groups that were overridden.

    Each file comes with its name and its package.
    """
    parsed, repository = loader._parse_overrides_and_create_caching_repo(name, list(choices))
    listed = create_defaults_list(repository, name, parsed, prepend_hydra=is_main, skip_missing=False)
    files = [
        (path, default.package or "", file)
        for default in listed.defaults
        if not (path := str(default.config_path)).startswith("hydra/")
        and (file := repository.load_config(path))
    ]
    return files, dict(listed.overrides.known_choices), set(listed.overrides.override_choices)


def launch_context(loader: ConfigLoader, config: DictConfig) -> HydraContext:
    return HydraContext(loader, Callbacks(config))
