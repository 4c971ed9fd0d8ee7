"""A sweep's progress on stderr: one live table on a terminal, and a line for each job elsewhere."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.sweeps.job_spec import JobSpec
from rlrun.sweeps.plan import Job, Plan
from rlrun.sweeps.population import Population
from rlrun.tracking.progress import Progress
from rlrun.wording import formatted

STYLES = {
    "running": "cyan",
    "finished": "green",
    "failed": "red",
    "pruned": "yellow",
    "waiting": "dim",
    "paused": "dim",
}


def label(job: Job) -> str:
    return job.label or " ".join(redacted(job.overrides)) or "the only job"


class Display(Progress):
    def __init__(self, folder: RunFolder, plan: Plan) -> None:
        super().__init__()
        self.folder, self.plan, self.warned = folder, plan, set[str]()
        self.budgets: dict[int, int] = {}
        self.live = Live(console=self.console, auto_refresh=False, transient=True)

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        with self.live if self.console.is_interactive else contextlib.nullcontext():
            yield

    def warn(self, text: str) -> None:
        if text not in self.warned:  # every job would repeat the warning
            self.warned.add(text)
            super().warn(text)

    def ended(self, job: Job) -> None:
        if job.status == "failed":
            self.console.print(f"Job {job.number} ({label(job)}) failed: {job.error}", style="red")
        elif not self.console.is_interactive:
            value = "" if job.value is None else f": {formatted(job.value)}"
            self.note(f"Job {job.number} ({label(job)}) {job.status}{value}")

    def refresh(self) -> None:
        if not self.console.is_interactive:
            return
        plan, settings = self.plan, self.plan.space.settings
        # Where not all fit, the running jobs stay, and then the newest that have ended.
        by_interest = sorted(
            plan.jobs,
            key=lambda job: (job.status != "running", job.open, job.number if job.open else -job.number),
        )
        table = Table(box=None, pad_edge=False, expand=True)
        table.add_column("job", justify="right")
        table.add_column("setting", ratio=1, no_wrap=True)
        table.add_column("status", width=12)
        table.add_column(Text(settings.objective), justify="right")
        for job in sorted(by_interest[: max(self.console.height - 4, 1)], key=lambda job: job.number):
            status, value = self._running(job) if job.status == "running" else (Text(job.status), job.value)
            table.add_row(
                str(job.number), Text(label(job)), status, formatted(value), style=STYLES[job.status]
            )
        counts = ", ".join(
            f"{count} {status}" for status, count in Counter(job.status for job in plan.jobs).items()
        )
        trials = (
            f"trial {len(plan.trials)} of {settings.trials}, "
            if settings.trials and plan.stage == "search"
            else ""
        )
        stage = plan.stage
        if isinstance(plan, Population) and stage == "search":
            stage = f"generation {plan.generation} of {settings.generations}"
        self.live.update(Group(table, Text(f"{stage}: {trials}{counts}")), refresh=True)

    def _running(self, job: Job) -> tuple[Text | ProgressBar, float | None]:
        spec = JobSpec(self.folder.path, job.number)
        try:
            curves = spec.run.curves()
        except OSError:
            return Text("starting" if spec.begun.exists() else "queued"), None
        steps = max((curve[-1][0] for curve in curves.values()), default=0)
        latest = curves.get(self.plan.space.settings.curve_key)
        return ProgressBar(self.budgets[job.number], steps), latest[-1][1] if latest else None
