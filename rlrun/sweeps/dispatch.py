"""Keeps the workers busy with a plan's jobs, and notes how each ends."""

import math
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from rlrun.config.library import Library
from rlrun.errors import RunError, UserError, suggest
from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder, remove, write_json
from rlrun.sweeps import heartbeat
from rlrun.sweeps.display import Display, label
from rlrun.sweeps.job import merit_curve
from rlrun.sweeps.job_spec import JobSpec, job_folder
from rlrun.sweeps.launchers import Launch, run_here
from rlrun.sweeps.plan import Job, Plan
from rlrun.sweeps.population import Population
from rlrun.sweeps.resumed import Composed, Composer
from rlrun.sweeps.workers import Workers
from rlrun.tracking import uploader
from rlrun.training.building.engines import cores
from rlrun.training.stop import StopRequest


class Dispatcher:
    def __init__(
        self,
        folder: RunFolder,
        plan: Plan,
        library: Library,
        display: Display,
        configs: dict[int, Composed],
        uri: str | None,
    ) -> None:
        """`configs` holds those jobs' configs that have been composed already. `uri` is MLflow's address."""
        self.uri, self.info = uri, folder.info()
        self.folder, self.plan, self.library = folder, plan, library
        self.display, self.configs = display, configs
        self.composer = Composer(folder, plan, library, display.warn)
        self.unsaved = False
        # Random play on a task is measured with the budget and the episodes of that task's first job.
        self.floors: dict[Hashable, dict[str, int]] = {}  # by task
        # The latest generation whose copies were made. A resume makes them again, in case that was cut short.
        self.generation = 0
        self.suspects: set[int] = set()  # jobs that were running when a launcher gave up
        settings = plan.space.settings
        if plan.space.launcher:  # one worker runs the launcher, which takes jobs by the batch
            launch = Launch(plan.space.launcher, plan.config_dirs)
            self.workers, self.batch_size = Workers(folder.path, launch, 1), launch.batch_size(settings)
        else:
            count = settings.jobs or max(cores() // folder.config()["threads"], 1)
            self.workers, self.batch_size = Workers(folder.path, run_here, count), 1

    def run(self, stop: StopRequest) -> None:
        for job in self.plan.jobs:  # what MLflow missed of the jobs that a resume skips
            if not job.open and (run := JobSpec(self.folder.path, job.number).run).unsynced.exists():
                uploader.finish(run, self.uri, self.display.warn)
        try:
            with heartbeat.beating(self.folder.path) as pulse, self.display.showing():
                while self._hand_out(stop):
                    self.display.refresh()
                    done = self.workers.wait(0.25)
                    stop.check()
                    pulse.touch()
                    self._read_outcomes()
                    for batch, reason in done:
                        self._account_for(batch, reason)
        finally:
            self.workers.close()
            for job in self.plan.jobs:
                if job.status in ("running", "paused") or (self.plan.parent_of(job) is not None and job.open):
                    uploader.finish(JobSpec(self.folder.path, job.number).run, self.uri, self.display.warn)
            self._save()

    def _hand_out(self, stop: StopRequest) -> bool:
        """Gives each idle worker a batch of jobs, and returns whether any job is running."""
        while len(self.workers.busy) < self.workers.count and (batch := self._next_batch(stop)):
            self._save()  # a search's new trial is on disk before its run is
            self.workers.give(batch)
        if self.unsaved:
            self._save()
        return bool(self.workers.busy)

    def _next_batch(self, stop: StopRequest) -> list[JobSpec]:
        if self.suspects:
            return [self._issue(self.plan.jobs[self.suspects.pop()])]
        batch: list[JobSpec] = []
        while len(batch) < self.batch_size and (job := self.plan.next_job()):
            stop.check()  # composing a launcher's thousand jobs takes a while
            self._turn_generation()
            try:
                batch += [self._issue(job)] if job.open else []
            except UserError as error:  # the values are each valid, but not together
                self._end(job, "failed", str(error))
        return batch

    def _turn_generation(self) -> None:
        """Ends the replaced members, and makes the folders of the new copies before any parent goes on."""
        if not isinstance(self.plan, Population) or self.generation == self.plan.generation:
            return
        self.generation = self.plan.generation
        for job in self.plan.jobs:
            run, parent = job_folder(self.folder, job.number), self.plan.parent_of(job)
            if job.status == "pruned" and run.exists and run.info()["status"] == "paused":
                self._save()  # first, or a resume would need the state that is removed below
                run.update_info(status="pruned")
                remove(run.resume_state)
                self._end(job, "pruned", None)
            elif job.status == "waiting" and parent is not None and not run.exists:
                try:
                    orders = self._orders(job)
                except UserError as error:
                    self._end(job, "failed", str(error))
                    continue
                run.start_as_copy(job_folder(self.folder, parent), orders["config"], **orders["info"])

    def _issue(self, job: Job) -> JobSpec:
        spec = JobSpec(self.folder.path, job.number)
        remove(spec.outcome)
        remove(spec.begun)
        # A job that is resumed keeps its config and its pruning thresholds.
        orders = spec.read_orders() if spec.orders.exists() else self._orders(job)
        spec.orders.parent.mkdir(exist_ok=True)
        config = orders["config"]
        terms = {"steps": config["train"]["steps"], "episodes": config["eval"]["episodes"]}
        terms = self.floors.setdefault(self.plan.task(job.trial), terms | {"seed": self.plan.eval_seed})
        now = {"cwd": str(Path.cwd()), "pause_at": self.plan.pause_at(job), "floor": terms}
        write_json(spec.orders, redacted(orders) | now)
        job.status, self.display.budgets[job.number] = "running", config["train"]["steps"]
        uploader.follow(spec.run, self.uri, self.display.warn)
        return spec

    def _orders(self, job: Job) -> dict[str, Any]:
        plan, settings = self.plan, self.plan.space.settings
        is_composed = job.number in self.configs
        config, task, left_out = (
            self.configs.pop(job.number) if is_composed else self.composer.config(plan.overrides(job))
        )
        plan.leave_out(job, left_out)
        plan.note(job, config, {"task": task, "kept": self.info.get("kept", {})})
        if job.overrides:
            named = any(word.startswith("name=") for word in plan.space.fixed)
            config["name"] = f"{config['name'] if named else ''} {label(job)}".strip()[:250]
        typed = any("tracking.video_frames=" in word for word in plan.overrides(job))
        # A video can take as long as a short job's training. So only a setting's first seed is filmed, and in
        # a search only the winner's, on its held-out run.
        is_first = job is plan.by_trial(job.stage)[job.trial][0]
        if not (typed or (is_first and (settings.method == "grid" or job.stage == "score"))):
            config["tracking"]["video_frames"] = 0
        parent = plan.parent_of(job)
        info = {
            "sweep": self.folder.path.name,
            "tags": {"sweep.trial": str(job.trial), "sweep.stage": job.stage}
            | ({} if parent is None else {"sweep.parent": str(parent)}),
            "overrides": plan.overrides(job),
            "command": ["rlrun", "train", *plan.overrides(job), *self.library.flags],
            "tracking_uri": self.info["tracking_uri"],
        }
        pruning = {"bar": plan.bar(job), "key": settings.curve_key, "sign": settings.sign}
        return {"config": config, "info": info, **pruning}

    def _read_outcomes(self) -> None:
        for job in [job for job in self.plan.jobs if job.status == "running"]:
            if (spec := JobSpec(self.folder.path, job.number)).outcome.exists():
                outcome = spec.read_outcome()
                for warning in outcome["warnings"]:
                    self.display.warn(warning)
                if outcome["status"] == "paused":
                    self.plan.paused(job, self._fitness(spec.run))
                    job.status, self.unsaved = "paused", True
                    continue
                if outcome["status"] == "finished":
                    self._read_score(job, spec.run)
                self._end(job, outcome["status"], outcome["error"])

    def _account_for(self, batch: list[JobSpec], reason: str) -> None:
        """Deals with the jobs of a batch that has come back without their outcomes.

        One dead process makes a launcher drop a whole batch, and the launcher does not say which job died. So
        the jobs that were running go on one at a time, and a job fails only if it dies alone.
        """
        # A member's outcome can be read, and it can go out for its next generation, before its batch is back.
        running = [spec for spec in batch if self.plan.jobs[spec.number].status == "running"]
        lost = [spec for spec in running if not any(spec in worker.specs for worker in self.workers.busy)]
        try_again = len(batch) > 1 and any(spec.begun.exists() for spec in batch)
        if lost and try_again:
            self.display.warn(f"The launcher dropped its jobs, which are launched again. {reason}")
        for spec in lost:
            job = self.plan.jobs[spec.number]
            if not try_again:
                self._end(job, "failed", reason)
                continue
            job.status = "waiting"
            if spec.begun.exists():
                self.suspects.add(job.number)

    def _last_value(self, run: RunFolder, key: str) -> float | None:
        curves, objective = run.curves(), self.plan.space.settings.objective
        if key in curves and math.isfinite(last := curves[key][-1][1]):
            return last
        all_alike = not any(axis.key in ("agent", "env", "env.id") for axis in self.plan.space.axes)
        if key not in curves and all_alike and all(each.value is None for each in self.plan.jobs):
            hint = suggest(key, curves)  # a typo, which is better found now than after every job
            raise RunError(f"sweep.objective={objective} is not a metric that these runs log. {hint}")
        self.display.warn(f"Some jobs logged no number for {objective}, so their settings are not ranked.")
        return None

    def _fitness(self, run: RunFolder) -> float | None:
        """A member's objective at the end of a generation, or None if it has no value yet.

        A generation ends with an evaluation, but any other metric may not have been logged.
        """
        key = self.plan.space.settings.curve_key
        return self._last_value(run, key) if key.startswith("eval/") or key in run.curves() else None

    def _read_score(self, job: Job, run: RunFolder) -> None:
        settings = self.plan.space.settings
        job.value = self._last_value(run, settings.objective)
        if settings.prune:
            job.curve = merit_curve(run, settings.curve_key, settings.sign, self.display.budgets[job.number])

    def _end(self, job: Job, status: str, error: str | None) -> None:
        job.status, job.error, self.unsaved = status, error, True
        self.plan.ended(job)
        run = JobSpec(self.folder.path, job.number).run
        if status == "failed" and run.exists and run.info()["status"] in ("running", "killed"):
            run.update_info(status="failed", error=error)  # a job that was killed could not say so
        uploader.finish(run, self.uri, self.display.warn)
        self.display.ended(job)

    def _save(self) -> None:
        self.plan.save(self.folder)
        self.unsaved = False
