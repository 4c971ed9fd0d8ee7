"""A sweep's trials and jobs, and which job comes next. The plan is all that a resume needs.

A trial is one setting, and a job is a trial on one seed. There are up to three stages. In "search" every
trial is run. In "confirm" the leaders run on fresh seeds, and the best of them there wins. In "score" the
winner runs again on fresh seeds and fresh episodes, which gives a score free of selection bias.
"""

import statistics
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any

from rlrun.config.as_typed import words_for
from rlrun.config.layers import is_within
from rlrun.config.overrides import as_changes, key_of
from rlrun.config.parsing import plain
from rlrun.redaction import passwords_in, redacted
from rlrun.runs.folder import RunFolder, write_json
from rlrun.sweeps import pruning
from rlrun.sweeps.space import Space
from rlrun.training.building.tasks import Task, distinct_names, is_task_key, number_of, task_values

STAGES = ("search", "confirm", "score")


@dataclass
class Job:
    number: int
    trial: int
    stage: str
    overrides: list[str]  # added to the sweep's fixed overrides
    status: str = "waiting"  # then running; then finished, failed or pruned; in a population, also paused
    value: float | None = None  # the objective's final value
    curve: list[list[float]] = field(default_factory=list)
    error: str | None = None
    label: str | None = None  # a name to show in place of the overrides

    @property
    def open(self) -> bool:
        return self.status in ("waiting", "running", "paused")


def status_of(jobs: list[Job]) -> str:
    """A setting has finished only when each of its seeds has."""
    return next((job.status for job in jobs if job.status != "finished"), "finished")


@dataclass
class Plan:
    words: list[str]  # the command line
    config_dirs: list[str]
    config_name: str
    space: Space
    seeds: list[int]
    eval_seed: int
    trials: list[dict[str, Any]] = field(default_factory=list)  # each trial's value on every axis
    jobs: list[Job] = field(default_factory=list)
    stage: str = "search"
    tasks: list[Task] = field(default_factory=list)  # the distinct tasks of the trials
    task_of: dict[int, int] = field(default_factory=dict)  # each trial's index in `tasks`
    passwords: list[dict[str, str]] = field(default_factory=list)  # left out of the jobs' own files
    left_out: dict[int, list[str]] = field(default_factory=dict)  # the keys that each trial does not use

    def save(self, folder: RunFolder) -> None:
        write_json(folder.plan, plain(self), private=bool(self.passwords or passwords_in(self.words)))

    def setting(self, trial: int) -> list[str]:
        return self._used(trial, [f"{key}={value}" for key, value in self.trials[trial].items()])

    def leave_out(self, job: Job, keys: Collection[str]) -> None:
        """Drops the keys that a job does not use, so that its name and its command leave them out."""
        if keys:
            self.left_out[job.trial] = sorted({*self.left_out.get(job.trial, ()), *keys})
            job.overrides = self._used(job.trial, job.overrides)

    def _used(self, trial: int, words: list[str]) -> list[str]:
        unused, parts = self.left_out.get(trial, ()), list[str]()
        for word in words:  # a dict may hold some keys that are used, and some that are not
            holds_unused = any(key.startswith(f"{key_of(word)}.") for key in unused)
            parts += words_for(as_changes([word])) if holds_unused else [word]
        return [word for word in parts if not any(is_within(key_of(word), key) for key in unused)]

    def note(self, job: Job, values: dict[str, Any], info: dict[str, Any]) -> None:
        """Records a job's task and passwords, from its config and what its run.json says or will say."""
        if job.trial not in self.task_of:
            drawn = {axis.key.lstrip("+") for axis in self.space.axes if not axis.choices}
            # An interval is searched only for an objective that the user says holds over all of it.
            task = {key: value for key, value in task_values(values, info).items() if key not in drawn}
            self.task_of[job.trial] = number_of(task, self.tasks)
        if (passwords := passwords_in(values)) and passwords not in self.passwords:
            self.passwords.append(passwords)

    def task(self, trial: int) -> Hashable:
        """A trial's task. Only trials that share a task compete.

        Until one of the trial's jobs has a config, the typed values stand in for the task.
        """
        typed = tuple(value for key, value in self.trials[trial].items() if is_task_key(key))
        return self.task_of.get(trial, typed)

    def environments(self) -> dict[int, str]:
        """The name of each trial's task, which is empty if the sweep has only one."""
        firsts = {task: trial for trial, task in sorted(self.task_of.items(), reverse=True)}
        keys = [
            axis.key
            for axis in self.space.axes
            if axis.choices
            and is_task_key(axis.key)
            and len(firsts) != 1
            and not self._is_only_a_setting(axis.key)
        ]

        def typed(trial: int) -> str:
            named = redacted({key.lstrip("+"): self.trials[trial][key] for key in keys})
            return " ".join(
                value if key in ("env", "env.id") else f"{key}={value}" for key, value in named.items()
            )

        names = distinct_names(
            [typed(trial) for trial in firsts.values()], [self.tasks[task] for task in firsts]
        )
        by_task: dict[Hashable, str] = dict(zip(firsts, names, strict=True))
        return {trial: by_task.get(self.task(trial), typed(trial)) for trial in range(len(self.trials))}

    def _is_only_a_setting(self, key: str) -> bool:
        """Whether some values of a key give the same task.

        Wrappers that only change the observation do, and so do lists of levels that end in the same level.
        """
        pairs = {(task, self.trials[trial][key]) for trial, task in self.task_of.items()}
        return len(pairs) > len(set(self.task_of.values()))

    def overrides(self, job: Job) -> list[str]:
        """All of a job's overrides: the sweep's fixed ones, and then its own."""
        keys = {word.partition("=")[0] for word in job.overrides}
        fixed = [word for word in self.space.fixed if word.partition("=")[0] not in keys]
        return self._used(job.trial, fixed) + job.overrides

    def add_trial(self, params: dict[str, Any]) -> None:
        self.trials.append(params)
        # With pruning, the other seeds are added only once the first has survived.
        for seed in self.seeds[:1] if self.space.settings.prune else self.seeds:
            self._add_job(len(self.trials) - 1, seed)

    def next_job(self) -> Job | None:
        """The next job to start. None if a running job must end first, or if the sweep is done."""
        if not any(job.status == "waiting" for job in self.jobs):
            if len(self.trials) < (self.space.settings.trials or 0):
                self._ask()
            elif not any(job.open for job in self.jobs):
                self._next_stage()
        waiting = [job for job in self.jobs if job.status == "waiting"]
        return min(waiting, key=lambda job: (job.trial, job.number), default=None)

    def ended(self, job: Job) -> None:
        if job.stage == "search" and job.status == "finished":
            for seed in self.seeds[len(self.by_trial("search")[job.trial]) :]:
                self._add_job(job.trial, seed)

    def pause_at(self, job: Job) -> int | None:
        """The step at which a job pauses to wait for the others, if there is one."""
        return None

    def paused(self, job: Job, fitness: float | None) -> None:
        raise NotImplementedError

    def parent_of(self, job: Job) -> int | None:
        """The number of the job that this job starts as a copy of, if there is one."""
        return None

    def may_retry(self, job: Job) -> bool:
        """Whether a job that has failed can run again, since no later choice rests on its failure."""
        return job.stage == self.stage

    def by_trial(self, stage: str) -> dict[int, list[Job]]:
        groups: dict[int, list[Job]] = {}
        for job in self.jobs:
            if job.stage == stage:
                groups.setdefault(job.trial, []).append(job)
        return groups

    def means(self, stage: str) -> dict[int, float]:
        """The objective of each trial that finished on every seed, best first."""
        values = {
            trial: [job.value for job in jobs if job.value is not None]
            for trial, jobs in self.by_trial(stage).items()
        }
        means = {
            trial: statistics.fmean(found) for trial, found in values.items() if len(found) == len(self.seeds)
        }
        return dict(sorted(means.items(), key=lambda item: -self.space.settings.sign * item[1]))

    def winner(self) -> int | None:
        return next(iter(self.means("confirm") or self.means("search")), None)

    def winners(self) -> dict[str, int]:
        """The winning trial in each environment, in the order that the environments were typed."""
        best, names = dict[str, int](), self.environments()
        for trial in [*self.means("confirm"), *self.means("search")]:
            best.setdefault(names[trial], trial)
        return {name: best[name] for name in names.values() if name in best}

    def bar(self, job: Job) -> list[list[float]]:
        settings, groups = self.space.settings, self.by_trial("search")
        if not settings.prune or job.stage != "search" or job is not groups[job.trial][0]:
            return []
        task = self.task(job.trial)
        rivals = {trial: mean for trial, mean in self.means("search").items() if self.task(trial) == task}
        if len(rivals) < settings.prune_warmup:
            return []
        best = next(iter(rivals.values()))
        tied = [groups[trial][0].curve for trial, mean in rivals.items() if mean == best]
        is_ceiling = len(tied) >= max(settings.prune_warmup, settings.leaders, 3)
        finished = [groups[trial][0].curve for trial in rivals]
        return pruning.pruning_thresholds(
            finished, tied if is_ceiling else [], settings.prune_after, settings.prune_below
        )

    def _add_job(self, trial: int, seed: int) -> None:
        says_seed = self.space.seeds or self.space.settings.seeds or self.stage != "search"
        overrides = self.setting(trial) + [f"seed={seed}"] * bool(says_seed)
        if self.stage == "score":
            overrides.append(f"eval.seed={self.eval_seed + 1}")
        self.jobs.append(Job(len(self.jobs), trial, self.stage, overrides))

    def _ask(self) -> None:
        from rlrun.sweeps.search import Tried, next_params

        merits, groups = self._merits(), self.by_trial("search")
        history = [
            Tried(params, any(job.open for job in groups[trial]), merits.get(trial))
            for trial, params in enumerate(self.trials)
        ]
        self.add_trial(next_params(self.space, history))

    def _merits(self) -> dict[int, float]:
        """The value of each trial that a search maximises.

        On several tasks, this is the share of the trials on the same task that the trial has beaten.
        """
        merits = {trial: self.space.settings.sign * mean for trial, mean in self.means("search").items()}
        by_task: dict[Hashable, list[float]] = {}
        for trial, merit in merits.items():
            by_task.setdefault(self.task(trial), []).append(merit)
        if len(by_task) < 2:
            return merits
        return {
            trial: statistics.fmean(
                (merit > other) + (merit == other) / 2 for other in by_task[self.task(trial)]
            )
            for trial, merit in merits.items()
        }

    def _next_stage(self) -> None:
        if self.stage == "score" or not self.space.settings.leaders or not (ranked := self.means(self.stage)):
            return
        # A search over choices may try one setting twice, and it needs only one place among the leaders.
        distinct: dict[Hashable, dict[str, int]] = {}
        for trial in ranked:
            distinct.setdefault(self.task(trial), {}).setdefault(str(self.setting(trial)), trial)
        places = self.space.settings.leaders if self.stage == "search" else 1
        chosen = [trial for trials in distinct.values() for trial in list(trials.values())[:places]]
        self.stage = STAGES[STAGES.index(self.stage) + 1]
        first = self._first_fresh_seed() + (STAGES.index(self.stage) - 1) * len(self.seeds)
        for trial in chosen:
            for seed in range(first, first + len(self.seeds)):
                self._add_job(trial, seed)

    def _first_fresh_seed(self) -> int:
        return max(self.seeds) + 1
