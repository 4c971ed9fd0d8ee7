"""Hands jobs to one of Hydra's launchers: joblib, submitit (Slurm) or Ray."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.sweeps.job import run_job

# A launcher's name -> the plugin that provides it, and our extra that installs that.
PLUGINS = {
    "joblib": ("hydra_joblib_launcher", "joblib"),
    "submitit_slurm": ("hydra_submitit_launcher", "slurm"),
    "submitit_local": ("hydra_submitit_launcher", "slurm"),
    "ray": ("hydra_ray_launcher", "ray"),
}


def run_here(tickets: list[Path]) -> None:
    for ticket in tickets:
        run_job(ticket)


def _run_launched(config: DictConfig) -> None:
    run_job(Path(config.ticket))


def _override(key: str, path: Path) -> str:
    return f"{key}={QuotedString(str(path), Quote.single).with_quotes()}"


@dataclass
class Launch:
    overrides: list[str]
    config_dirs: list[str]
    launched: int = 0

    def check(self) -> None:
        name = next(
            (word.partition("=")[2] for word in self.overrides if word.startswith("hydra/launcher=")), None
        )
        if name is None:
            raise UserError(
                f"{self.overrides[0]} needs a launcher. Add hydra/launcher=NAME, one of: {', '.join(PLUGINS)}."
            )
        if name in PLUGINS:
            plugin, extra = PLUGINS[name]
            if not (
                importlib.util.find_spec("hydra_plugins")
                and importlib.util.find_spec(f"hydra_plugins.{plugin}")
            ):
                raise UserError(
                    f"hydra/launcher={name} needs rlrun's {extra} extra. In its checkout: pip install '.[{extra}]'."
                )
        library = Library(self.config_dirs, "_launch")
        library.require("hydra/launcher", name)
        library.load(self.overrides)

    def __call__(self, tickets: list[Path]) -> None:
        library = Library(self.config_dirs, "_launch")
        config: Any = library.load(
            [*self.overrides, _override("hydra.sweep.dir", tickets[0].parents[1] / "launcher")]
        )
        HydraConfig.instance().set_config(config)
        context = HydraContext(library.loader, Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, _run_launched, config)
        first, self.launched = self.launched, self.launched + len(tickets)
        for job in launcher.launch([[_override("ticket", ticket)] for ticket in tickets], first):
            job.return_value  # noqa: B018  (raises what the job raised)
