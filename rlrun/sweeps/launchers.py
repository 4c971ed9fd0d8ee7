"""Hands jobs to one of Hydra's launchers: joblib, submitit (Slurm) or Ray."""

import contextlib
import importlib.util
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from filelock import Timeout
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from rlrun.config.check import cores
from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.sweeps import heartbeat
from rlrun.sweeps.job import run_job
from rlrun.sweeps.settings import SweepSettings
from rlrun.sweeps.tickets import Ticket

# A launcher's name -> the plugin that provides it, and our extra that installs that.
PLUGINS = {
    "joblib": ("hydra_joblib_launcher", "joblib"),
    "submitit_slurm": ("hydra_submitit_launcher", "slurm"),
    "submitit_local": ("hydra_submitit_launcher", "slurm"),
    "ray": ("hydra_ray_launcher", "ray"),
}
LARGEST_BATCH = 1000  # Slurm's usual limit on a job array
SEARCH_BATCH = 8  # a search learns only between batches, so it hands over few jobs at once

# Each holds unless the user has set it.
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "PYTHONWARNINGS": "ignore:resource_tracker",  # joblib's tidies up after us, and need not say so
}


def run_here(tickets: list[Ticket]) -> None:
    for ticket in tickets:
        run_job(ticket)


def _run_launched(config: DictConfig) -> None:
    run_job(Ticket(Path(config.folder), config.number))


def _override(key: str, path: Path) -> str:
    return f"{key}={QuotedString(str(path), Quote.single).with_quotes()}"


@dataclass
class Launch:
    """The task of a sweep's one worker, when a launcher runs the jobs."""

    overrides: list[str]
    config_dirs: list[str]
    launched: int = 0
    batch: list[Ticket] = field(default_factory=list)
    slurm_arrays: set[str] = field(default_factory=set)  # the ids of those that are queued or running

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
                    f"In its checkout: pip install '.[{extra}]'."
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
        if self.name == "submitit_local":  # it has no queue: it starts all that it is given
            return cores()
        return SEARCH_BATCH if settings.trials or settings.prune else LARGEST_BATCH

    def __call__(self, tickets: list[Ticket]) -> None:
        sweep, self.batch = tickets[0].sweep, tickets
        heartbeat.watch(sweep).before_leaving = self._end_jobs
        os.environ.update(ENVIRONMENT | dict(os.environ))
        library = Library(self.config_dirs, "_launch")
        config: Any = library.load([*self.overrides, _override("hydra.sweep.dir", sweep / "launcher")])
        HydraConfig.instance().set_config(config)
        context = HydraContext(library.loader, Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, _run_launched, config)
        jobs = [[_override("folder", sweep), f"number={ticket.number}"] for ticket in tickets]
        first, self.launched = self.launched, self.launched + len(tickets)
        with self._following_submitit() if "submitit" in str(self.name) else contextlib.nullcontext():
            for job in launcher.launch(jobs, first):
                job.return_value  # noqa: B018  (raises what the job raised)

    @contextlib.contextmanager
    def _following_submitit(self) -> Iterator[None]:
        """Hydra keeps submitit's jobs to itself, and gives up on all at the first that dies. So we cut in."""
        executor: Any = importlib.import_module("submitit").AutoExecutor
        submit = executor.map_array

        def submit_and_wait(*arguments: Any) -> list[Any]:
            jobs = submit(*arguments)
            if self.name == "submitit_slurm":
                self.slurm_arrays = {job.job_id.partition("_")[0] for job in jobs}
            running = dict(zip(self.batch, jobs, strict=True))
            while running:
                time.sleep(0.25)
                for ticket in [ticket for ticket, job in running.items() if job.done()]:
                    log = running.pop(ticket).paths.stderr
                    if not ticket.outcome.exists() and heartbeat.watch(ticket.sweep).sweep_is_alive():
                        ticket.end("failed", f"its process ended without a result (see {log})", [])
            self.slurm_arrays = set()
            return [job for job in jobs if job.paths.result_pickle.exists()]

        executor.map_array = submit_and_wait
        try:
            yield
        finally:
            executor.map_array = submit

    def _end_jobs(self) -> None:
        """Once the sweep has gone: lets running jobs save, and ends what the launcher has left waiting."""
        if self.slurm_arrays:  # Slurm sends SIGTERM first, on which a job saves
            subprocess.run(["scancel", *self.slurm_arrays], capture_output=True, check=False)
        started, deadline = psutil.Process().children(recursive=True), time.monotonic() + heartbeat.GRACE
        for ticket in self.batch:
            with contextlib.suppress(Timeout), ticket.lock().acquire(max(deadline - time.monotonic(), 0)):
                pass
        for process in {*started, *psutil.Process().children(recursive=True)}:
            with contextlib.suppress(psutil.Error):
                process.terminate()
