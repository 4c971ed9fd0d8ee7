"""Progress on stderr: a live bar on a terminal, and an occasional plain line elsewhere."""

import contextlib
import time
from collections.abc import Iterator
from datetime import timedelta

from rich import progress
from rich.console import Console
from rich.table import Column

from rlrun.redaction import scrubbed, without_password
from rlrun.wording import formatted

SECONDS_BETWEEN_LINES = 10
ONLY_ONCE = "Compiling. Only the first run of an agent or a game has to."


class Progress:
    """A display that prints only notes. Subclasses add the progress."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def note(self, text: str) -> None:
        self.console.print(without_password(text))

    def warn(self, text: str) -> None:
        self.console.print(f"Warning: {scrubbed(text)}", style="yellow")

    def finding(self, text: str) -> None:
        self.console.print(without_password(text), style="yellow")

    def advance(self, steps: int, budget: int, recent_return: float | None, speed: float) -> None:
        pass

    def compiling(self, kernel: str) -> None:
        pass

    @contextlib.contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        yield


def _status(steps: int, budget: int, recent_return: float | None, speed: float) -> str:
    left = timedelta(seconds=round(max(budget - steps, 0) / speed)) if speed else "-"
    mean = "-" if recent_return is None else formatted(recent_return)
    return f"return {mean}  {speed:,.0f} steps/s  {left} left"


class Lines(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.last_line, self.kernels = time.monotonic() - SECONDS_BETWEEN_LINES + 2, 0

    def compiling(self, kernel: str) -> None:
        self.kernels += 1
        if self.kernels == 1 or time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES / 2:
            self.last_line = time.monotonic()
            self.note(ONLY_ONCE if self.kernels == 1 else f"compiling kernel {self.kernels}: {kernel}")

    def advance(self, steps: int, budget: int, recent_return: float | None, speed: float) -> None:
        if time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            self.note(f"{steps:,} of {budget:,} steps  {_status(steps, budget, recent_return, speed)}")


class Bar(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description:<10}", markup=False),
            progress.BarColumn(bar_width=None, table_column=Column(ratio=1)),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=self.console,
            refresh_per_second=5,
            transient=True,
            expand=True,
        )
        self.task = self.bar.add_task("", total=None, status="")
        self.activities: list[str] = []
        self.kernels = 0

    def compiling(self, kernel: str) -> None:
        self.kernels += 1
        if self.kernels == 1:
            self.note(ONLY_ONCE)
        self.bar.update(self.task, status=f"kernel {self.kernels}: {kernel}")

    def advance(self, steps: int, budget: int, recent_return: float | None, speed: float) -> None:
        # The total is never quite reached, since a finished bar would stop its spinner while work goes on.
        status = _status(steps, budget, recent_return, speed)
        self.bar.update(self.task, completed=min(steps, budget), total=budget + 1e-3, status=status)

    @contextlib.contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        self.activities.append(activity)
        self.bar.update(self.task, description=activity)
        self.bar.start()
        try:
            yield
        finally:
            self.activities.pop()
            if self.activities:
                self.bar.update(self.task, description=self.activities[-1])
            else:
                self.bar.stop()


def for_stderr() -> Progress:
    return Bar() if Console(stderr=True).is_interactive else Lines()
