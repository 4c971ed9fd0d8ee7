"""The files through which a sweep and one of its jobs talk. They share nothing else."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from rlrun.redaction import lacks_passwords, scrubbed, with_passwords
from rlrun.runs.folder import RunFolder, write_json
from rlrun.runs.migrations import config_in


@dataclass(frozen=True)
class JobSpec:
    sweep: Path
    number: int

    @property
    def orders(self) -> Path:
        """The file that holds the job's config and its pruning thresholds."""
        return self.file("json")

    @property
    def begun(self) -> Path:
        """A file that exists once a process has taken the job up."""
        return self.file("begun")

    @property
    def outcome(self) -> Path:
        """The file that says how the job ended. A job that was killed leaves none."""
        return self.file("outcome.json")

    @property
    def run(self) -> RunFolder:
        return job_folder(RunFolder(self.sweep), self.number)

    def file(self, suffix: str) -> Path:
        return self.sweep / "jobs" / f"{self.number:04}.{suffix}"

    def lock(self) -> FileLock:
        """The lock that is held by the process that runs the job."""
        return FileLock(self.file("lock"))

    def read_orders(self) -> dict[str, Any]:
        orders = RunFolder(self.orders.parent).read(self.orders.name)
        run = self.run
        return orders | {"config": config_in(orders["config"], [run.last, run.best, run.resume_state])}

    def read_config(self) -> dict[str, Any]:
        """The job's config, with the passwords that only the sweep's plan holds."""
        config = self.read_orders()["config"]
        return (
            with_passwords(config, RunFolder(self.sweep).passwords()) if lacks_passwords(config) else config
        )

    def read_outcome(self) -> dict[str, Any]:
        return RunFolder(self.outcome.parent).read(self.outcome.name)

    def end(self, status: str, error: str | None, warnings: list[str]) -> None:
        write_json(
            self.outcome,
            {"status": status, "error": error and scrubbed(error), "warnings": list(map(scrubbed, warnings))},
        )


def job_folder(sweep: RunFolder, number: int) -> RunFolder:
    return sweep.run_named(f"{sweep.path.name}-{number:04}")
