"""Keeps the workers busy with a plan's jobs, and notes how each ends."""

import json
from pathlib import Path
from typing import Any

from rlrun.config.check import cores
from rlrun.config.compose import compose
from rlrun.config.library import Library
from rlrun.errors import RunError, UserError, suggest
from rlrun.settings import plain
from rlrun.sweeps import heartbeat
from rlrun.sweeps.display import Display, label
from rlrun.sweeps.job import job_folder, merit_curve, outcome_path, ticket_path
from rlrun.sweeps.launchers import Launch, run_here
from rlrun.sweeps.plan import Job, Plan
from rlrun.sweeps.settings import MOST_JOBS
from rlrun.sweeps.workers import Workers
from rlrun.tracking.folder import RunFolder, write_json
from rlrun.training.process import StopRequest

SEARCH_BATCH = 8  # jobs that a search gives a launcher at once, unless sweep.jobs says otherwise


class Dispatcher:
    def __init__(
        self,
        folder: RunFolder,
        plan: Plan,
        library: Library,
        display: Display,
        configs: dict[int, dict[str, Any]],
    ) -> None:
        """`configs` holds those jobs' configs that have been composed already."""
        self.folder, self.plan, self.library, self.display, self.configs = (
            folder,
            plan,
            library,
            display,
            configs,
        )
        self.died: list[RunFolder] = []  # runs that could not record their own failure
        settings = plan.space.settings
        if plan.space.launcher:  # one worker runs the launcher, which takes jobs by the batch
            self.workers = Workers(folder.path, Launch(plan.space.launcher, plan.config_dirs), 1)
            self.batch_size = settings.jobs or (
                SEARCH_BATCH if settings.trials or settings.prune else MOST_JOBS
            )
        else:
            count = settings.jobs or max(cores() // folder.config()["threads"], 1)
            self.workers, self.batch_size = Workers(folder.path, run_here, count), 1

    def run(self, stop: StopRequest) -> None:
        try:
            with heartbeat.beating(self.folder.path) as pulse, self.display.showing():
                while self._hand_out():
                    self.display.refresh()
                    done = self.workers.wait(0.5)
                    stop.check()
                    pulse.touch()
                    self._collect(done)
        finally:
            self.workers.close()

    def _hand_out(self) -> bool:
        """Returns whether any job is running."""
        while self.workers.busy < self.workers.count:
            tickets: dict[int, Path] = {}
            while len(tickets) < self.batch_size and (job := self.plan.next_job()):
                try:
                    tickets[job.number] = self._write_ticket(job)
                    job.status = "running"
                except UserError as error:  # values that are each fine, but not together
                    self._end(job, "failed", str(error))
            if not tickets:
                break
            self._save()
            self.workers.give(tickets)
        return self.workers.busy > 0

    def _write_ticket(self, job: Job) -> Path:
        path, settings = ticket_path(self.folder, job.number), self.plan.space.settings
        outcome_path(path).unlink(missing_ok=True)
        if path.exists():  # a job that is resumed keeps its config and its bar
            ticket = json.loads(path.read_text(encoding="utf-8"))
            self.library.guard(ticket["config"])
        else:
            config = (
                self.configs.pop(job.number, None) or compose(self.plan.overrides(job), self.library).values
            )
            if job.overrides:
                named = any(word.startswith("name=") for word in self.plan.space.fixed)
                config["name"] = f"{config['name'] if named else ''} {label(job)}".strip()[:250]
            tags = {"sweep.trial": str(job.trial), "sweep.stage": job.stage}
            info = {
                "sweep": self.folder.path.name,
                "tags": tags,
                "tracking_uri": self.folder.info()["tracking_uri"],
            }
            ticket = {"number": job.number, "config": config, "info": info, "bar": self.plan.bar(job)}
            ticket |= {"key": settings.curve_key, "sign": settings.sign}
        self.display.budgets[job.number] = ticket["config"]["train"]["steps"]
        path.parent.mkdir(exist_ok=True)
        write_json(path, ticket | {"cwd": str(Path.cwd())})
        return path

    def _collect(self, done: dict[int, str]) -> None:
        for job in [job for job in self.plan.jobs if job.status == "running"]:
            path, run = (
                outcome_path(ticket_path(self.folder, job.number)),
                job_folder(self.folder, job.number),
            )
            if path.exists():
                outcome = json.loads(path.read_text(encoding="utf-8"))
                for warning in outcome["warnings"]:
                    self.display.warn(warning)
                if outcome["status"] == "finished":
                    self._read_score(job, run)
                self._end(job, outcome["status"], outcome["error"])
            elif job.number in done:
                if (run.path / "run.json").exists():
                    run.update_info(status="failed", error=done[job.number])
                    self.died.append(run)
                self._end(job, "failed", done[job.number])

    def _read_score(self, job: Job, run: RunFolder) -> None:
        settings, curves = self.plan.space.settings, run.curves()
        if settings.objective in curves:
            job.value = curves[settings.objective][-1][1]
        elif all(other.value is None for other in self.plan.jobs):
            hint = suggest(settings.objective, curves)
            raise RunError(
                f"sweep.objective={settings.objective} is not among the figures that these runs log. {hint}"
            )
        if settings.prune:
            job.curve = merit_curve(run, settings.curve_key, settings.sign, self.display.budgets[job.number])

    def _end(self, job: Job, status: str, error: str | None) -> None:
        job.status, job.error = status, error
        self.plan.ended(job)
        self._save()
        self.display.ended(job)

    def _save(self) -> None:
        write_json(self.folder.plan, plain(self.plan))
