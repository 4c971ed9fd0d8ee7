"""All that rlrun takes from Hydra's private parts. pyproject.toml bounds its version.

Hydra is driven directly, because `hydra.main` would take over argv, logging and the working folder.
"""

from collections.abc import Sequence
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl as ConfigLoader
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import HydraContext
from omegaconf import DictConfig

__all__ = ["FileConfigSource", "Hydra", "apply_overrides", "config_loader", "launch_context"]


def config_loader(main: Path, folders: Sequence[Path], source: type[FileConfigSource]) -> ConfigLoader:
    """Looks in `folders`, which `source` reads, before it looks in `main`."""
    SourcesRegistry.instance().register(source)
    search_path = create_config_search_path(str(main))
    for folder in folders:
        search_path.prepend("user", f"{source.scheme()}://{folder}", anchor=SearchPathQuery(provider="main"))
    return ConfigLoader(search_path)


def apply_overrides(overrides: list[str], config: DictConfig) -> None:
    ConfigLoader._apply_overrides_to_config(OverridesParser.create().parse_overrides(overrides), config)


def launch_context(loader: ConfigLoader, config: DictConfig) -> HydraContext:
    return HydraContext(loader, Callbacks(config))
