"""Population-based training (Jaderberg et al., 2017), as a sweep's plan.

All members pause at the end of each generation. The worst then make way for copies of the best (exploit),
with other values (explore). A copy is a new trial. It has its first ancestor's setting and seed, and lists
each later change of a value in `train.changes`. So a copy's command, run alone from the start, gives the same
weights.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlrun.compiler.streams import derive_seeds
from rlrun.config.as_typed import text_of
from rlrun.config.overrides import as_changes, key_of
from rlrun.config.parsing import parse
from rlrun.runs.folder import RunFolder
from rlrun.sweeps.plan import Job, Plan
from rlrun.sweeps.space import Axis


@dataclass
class Member:
    """One member of a population. Its index in `members` is also the number of its trial and of its job."""

    values: dict[str, Any]  # the member's value on each axis, from its birth on
    seed: int
    parent: int | None = None
    born: int = 0  # the step at which it was copied from its parent
    left: int | None = None  # the step at which it was replaced
    fitness: dict[int, float | None] = field(default_factory=dict)  # the objective, at each generation's end


@dataclass
class Population(Plan):
    budget: int = 0
    changing: list[str] = field(default_factory=list)  # the axes that a copy perturbs; it inherits the rest
    members: list[Member] = field(default_factory=list)
    generation: int = 1

    @property
    def interval(self) -> int:
        return self.budget // self.space.settings.generations

    def add_founders(self) -> None:
        from rlrun.sweeps.search import Tried, next_params

        for number in range(self.space.settings.population):
            drawn = next_params(self.space, [Tried({}, False, None)] * number)
            self._add(Member(drawn, self.seeds[0] + number))

    def lineage(self, number: int) -> list[int]:
        """The numbers of a member's ancestors, oldest first, and then its own number."""
        parent = self.members[number].parent
        return [number] if parent is None else [*self.lineage(parent), number]

    def pause_at(self, job: Job) -> int | None:
        goes_on = job.stage == "search" and self.generation < self.space.settings.generations
        return self.generation * self.interval if goes_on else None

    def paused(self, job: Job, fitness: float | None) -> None:
        self.members[job.trial].fitness[self.generation * self.interval] = fitness

    def parent_of(self, job: Job) -> int | None:
        return self.members[job.trial].parent if job.stage == "search" else None

    def may_retry(self, job: Job) -> bool:
        return super().may_retry(job) and self.members[job.trial].left is None

    def next_job(self) -> Job | None:
        if {job.status for job in self.jobs if job.open} == {"paused"}:
            self._evolve()
        return super().next_job()

    def _evolve(self) -> None:
        settings, step = self.space.settings, self.generation * self.interval
        random = np.random.default_rng(derive_seeds(settings.seed, f"generation {self.generation}")[0])

        def merit(job: Job) -> float:
            fitness = self.members[job.trial].fitness[step]
            return -math.inf if fitness is None else settings.sign * fitness

        ranked = sorted((job for job in self.jobs if job.status == "paused"), key=merit, reverse=True)
        count = max(round(settings.replace * len(ranked)), 1)
        best = ranked[:count]
        # A tie is no reason to lose a member, and with it some of the population's variety.
        worst = [job for job in ranked[-count:] if merit(job) < merit(best[-1])]
        failed = [job for job in self.jobs if job.status == "failed" and self.members[job.trial].left is None]
        for job in ranked:
            job.status = "pruned" if job in worst else "waiting"
        for job in worst + failed:
            self.members[job.trial].left = step
            number = best[random.integers(len(best))].trial
            parent = self.members[number]
            self._add(Member(self._explored(parent.values, random), parent.seed, number, step))
        self.generation += 1

    def _explored(self, values: dict[str, Any], random: np.random.Generator) -> dict[str, Any]:
        from rlrun.sweeps.search import rounded

        settings, values = self.space.settings, dict(values)
        for axis in (axis for axis in self.space.axes if axis.key in self.changing):
            place, direction = _place_of(values[axis.key], axis), random.choice([-1, 1])
            stride = 1 / len(axis.choices) if axis.choices else settings.perturb
            place = random.random() if random.random() < settings.resample else place + direction * stride
            values[axis.key] = rounded(_value_at(float(np.clip(place, 0, 1)), axis), axis)
        return values

    def _add(self, member: Member) -> None:
        self.members.append(member)
        number = len(self.members) - 1
        founder, *heirs = (self.members[each] for each in self.lineage(number))
        if unused := self.left_out.get(self.lineage(number)[0], []):
            self.left_out[number] = unused
        keys = [key for key in self.changing if key_of(key) not in unused]
        changes = [
            {"step": heir.born} | as_changes([f"{key}={heir.values[key]}" for key in keys]) for heir in heirs
        ]
        schedule = {"train.changes": text_of(changes)} if heirs else {}
        self.trials.append(founder.values | schedule)
        label = f"member {number}" + ("" if member.parent is None else f", from {member.parent}")
        overrides = [*self.setting(number), f"seed={member.seed}"]
        self.jobs.append(Job(number, number, "search", overrides, label=label))

    def _first_fresh_seed(self) -> int:
        return self.seeds[0] + self.space.settings.population


def _place_of(value: Any, axis: Axis) -> float:
    """Where a value lies on its axis, from 0 to 1."""
    if axis.choices:
        return (axis.choices.index(value) + 0.5) / len(axis.choices)
    low, high, value = np.log([axis.low, axis.high, value]) if axis.log else (axis.low, axis.high, value)
    return float((value - low) / (high - low))


def _value_at(place: float, axis: Axis) -> Any:
    if axis.choices:
        return axis.choices[min(int(place * len(axis.choices)), len(axis.choices) - 1)]
    low, high = axis.low, axis.high
    value = low * (high / low) ** place if axis.log else low + (high - low) * place
    return round(value) if isinstance(low, int) and isinstance(high, int) else value


def load_plan(folder: RunFolder) -> Plan:
    stored = folder.stored_plan()
    return parse(Population if "members" in stored else Plan, stored, "plan.json: ")
