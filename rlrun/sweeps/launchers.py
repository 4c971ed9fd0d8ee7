"""Hands jobs to one of Hydra's launchers: joblib, submitit (Slurm) or Ray."""

import contextlib
import functools
import importlib.util
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from omegaconf import DictConfig

from rlrun.config.hydra_internals import launch_context
from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.platforms import with_arguments
from rlrun.sweeps import heartbeat
from rlrun.sweeps.job import run_job
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.settings import SweepSettings
from rlrun.sweeps.submitit_internals import following_jobs
from rlrun.training.building.engines import cores

# A launcher's name -> the plugin that provides it, and our extra that installs that.
PLUGINS = {
    "joblib": ("hydra_joblib_launcher", "joblib"),
    "submitit_slurm": ("hydra_submitit_launcher", "slurm"),
    "submitit_local": ("hydra_submitit_launcher", "slurm"),
    "ray": ("hydra_ray_launcher", "ray"),
}
LARGEST_BATCH = 1000  # Slurm's usual limit on a job array
SEARCH_BATCH = 8  # a search learns only between batches, so it hands over few jobs at once

# Each variable takes this value unless the user has set it.
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "PYTHONWARNINGS": "ignore:resource_tracker",  # joblib's tracker tidies up, and need not say so
}


def run_here(specs: list[JobSpec]) -> None:
    for spec in specs:
        run_job(spec)


def _run_launched(arguments: list[str], pool: list[JobSpec], config: DictConfig) -> None:
    watcher = heartbeat.watch(sweep := Path(config.folder))
    watcher.pool = pool
    try:
        with with_arguments(arguments):  # the job sees the sweep's command line, and not the launcher's
            run_job(JobSpec(sweep, config.number))
    finally:
        if not watcher.sweep_is_alive():  # an error, too, would make the launcher kill the pool
            watcher.leave()


def _override(key: str, path: Path) -> str:
    return f"{key}={QuotedString(str(path), Quote.single).with_quotes()}"


@dataclass
class Launch:
    """The task of a sweep's one worker, when a launcher runs the jobs."""

    overrides: list[str]
    config_dirs: list[str]
    launched: int = 0
    batch: list[JobSpec] = field(default_factory=list)
    slurm_arrays: set[str] = field(default_factory=set)  # the ids of the arrays queued or running

    @property
    def name(self) -> str | None:
        names = [word.partition("=")[2] for word in self.overrides if word.startswith("hydra/launcher=")]
        return names[-1] if names else None

    def check(self) -> None:
        if self.name is None:
            raise UserError(
                f"{self.overrides[0]} needs a launcher. Add hydra/launcher=NAME, one of: "
                f"{', '.join(PLUGINS)}."
            )
        if self.name in PLUGINS:
            plugin, extra = PLUGINS[self.name]
            if not all(map(importlib.util.find_spec, ["hydra_plugins", f"hydra_plugins.{plugin}"])):
                raise UserError(
                    f"hydra/launcher={self.name} needs rlrun's {extra} extra. "
                    f"In rlrun's checkout, run: pip install '.[{extra}]'."
                )
        if self.name == "submitit_slurm" and not shutil.which("sbatch"):
            raise UserError(
                "hydra/launcher=submitit_slurm needs Slurm's sbatch, which is not on the PATH. "
                "To try it without a cluster, use hydra/launcher=submitit_local."
            )
        library = Library(self.config_dirs, "_launch")
        library.require("hydra/launcher", self.name)
        library.load(self.overrides)

    def batch_size(self, settings: SweepSettings) -> int:
        if settings.jobs:
            return settings.jobs
        if self.name == "submitit_local":  # this launcher has no queue, and starts every job at once
            return cores()
        return SEARCH_BATCH if settings.trials or settings.prune else LARGEST_BATCH

    def __call__(self, specs: list[JobSpec]) -> None:
        sweep, self.batch = specs[0].sweep, specs
        heartbeat.watch(sweep).before_leaving = self._end_jobs
        os.environ.update(ENVIRONMENT | dict(os.environ))
        library = Library(self.config_dirs, "_launch")
        config: Any = library.load([*self.overrides, _override("hydra.sweep.dir", sweep / "launcher")])
        HydraConfig.instance().set_config(config)
        context = launch_context(library.loader, config)
        task = functools.partial(_run_launched, sys.argv[1:], specs if self.name == "joblib" else [])
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        jobs = [[_override("folder", sweep), f"number={spec.number}"] for spec in specs]
        first, self.launched = self.launched, self.launched + len(specs)
        with (
            following_jobs(self._submitted, self._ended)
            if "submitit" in str(self.name)
            else contextlib.nullcontext()
        ):
            for job in launcher.launch(jobs, first):
                job.return_value  # noqa: B018  (raises what the job raised)

    def _submitted(self, running_ids: list[str]) -> None:
        if self.name == "submitit_slurm":
            self.slurm_arrays = {job_id.partition("_")[0] for job_id in running_ids}

    def _ended(self, index: int, log: Path) -> None:
        spec = self.batch[index]
        if not spec.outcome.exists() and heartbeat.watch(spec.sweep).sweep_is_alive():
            spec.end("failed", f"its process ended without a result (see {log})", [])

    def _end_jobs(self) -> None:
        """After the sweep has gone, lets running jobs save, and ends the launcher's other jobs."""
        if self.slurm_arrays:  # Slurm sends SIGTERM first, on which a job saves
            subprocess.run(["scancel", *self.slurm_arrays], capture_output=True, check=False)
        started = psutil.Process().children(recursive=True)
        heartbeat.let_save(self.batch)
        for process in {*started, *psutil.Process().children(recursive=True)}:
            with contextlib.suppress(psutil.Error):
                process.terminate()
