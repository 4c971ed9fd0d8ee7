"""Runs on several environments: a ranking for each, and each method's normalised scores across them.

An environment is a task, and a method is a setting apart from its task. Two runs are of one method though
their environments' presets differ.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.reports import stats
from rlrun.reports.ranking import Ranking, Setting, rank
from rlrun.training.building.tasks import as_typed, distinct_names


@dataclass(eq=False)
class Method:
    name: str
    settings: dict[str, Setting] = field(default_factory=dict)  # by environment
    normalised: list[np.ndarray] = field(default_factory=list)  # each seed's score, for each environment
    place: int = 0  # among all methods, from 1

    @property
    def is_reference(self) -> bool:
        return all(setting.is_reference for setting in self.settings.values())

    @cached_property
    def iqm(self) -> stats.Estimate:
        return stats.pooled_iqm(self.normalised)

    def improvement_on(self, other: "Method") -> stats.Estimate:
        return stats.improvement(self.resampled, other.resampled)

    @property
    def resampled(self) -> list[np.ndarray]:
        """A reference's one run stands for any number, so that it leaves a learner its interval."""
        return [
            np.repeat(scores, 2 if self.is_reference and len(scores) == 1 else 1)
            for scores in self.normalised
        ]


@dataclass
class Study:
    environments: dict[str, Ranking]
    methods: list[Method]  # those that are aggregated first, best first
    ranges: dict[str, tuple[float, float]]  # the scores that count as 0 and as 1

    @property
    def aggregated(self) -> list[Method]:
        return [method for method in self.methods if method.normalised]

    def method_of(self, setting: Setting) -> Method:
        return next(method for method in self.methods if setting in method.settings.values())


def study_of(ranking: Ranking) -> Study:
    environments = _by_environment(ranking)
    methods, ranges = _methods(environments), {}
    complete = [method for method in methods if len(method.settings) == len(environments)]
    if len(environments) > 1 and len(complete) > 1:
        for name in environments:
            scores = [score for method in complete for score in method.settings[name].scores]
            scores.sort(reverse=ranking.records.objective.sign < 0)
            ranges[name] = worst, best = scores[0], scores[-1]
            for method in complete:
                method.normalised.append(stats.normalised(method.settings[name].scores, worst, best))
    methods.sort(key=lambda method: -method.iqm.value if method.normalised else np.inf)
    for place, method in enumerate(methods, 1):
        method.place = place
        for setting in method.settings.values():
            setting.place = place  # so that a method has one colour everywhere
    return Study(environments, methods, ranges)


def _by_environment(ranking: Ranking) -> dict[str, Ranking]:
    firsts = [settings[0] for settings in ranking.by_task]
    names = distinct_names([first.environment for first in firsts], [first.task for first in firsts])
    if len(names) == 1:
        return {names[0]: ranking}
    return {
        name: rank(
            replace(
                ranking.records,
                runs=[run for run in ranking.records.runs if ranking.setting_of.get(run.folder) in settings],
            )
        )
        for name, settings in zip(names, map(set, ranking.by_task), strict=True)
    }


def _methods(environments: dict[str, Ranking]) -> list[Method]:
    keys: dict[Any, list[str]] = {}  # for each agent, those that tell its settings apart anywhere
    for setting in (setting for ranking in environments.values() for setting in ranking.settings):
        if setting.member is None:
            keys.setdefault(setting.config.get("agent.name"), []).extend(setting.label_keys)
    methods: dict[str, Method] = {}
    for environment, ranking in environments.items():
        names = Counter(_name(setting, keys, typed_only=True) for setting in ranking.settings)
        for setting in ranking.settings:
            name = _name(setting, keys, typed_only=True)
            if names[name] > 1:  # they differ in their files, or in their version's defaults
                name = _name(setting, keys, typed_only=False)
            while environment in methods.setdefault(name, Method(name)).settings:
                name += "'"
            methods[name].settings[environment] = setting
    return list(methods.values())


def _name(setting: Setting, keys: dict[Any, list[str]], typed_only: bool) -> str:
    if setting.member is not None:
        return setting.label
    agent = setting.config.get("agent.name")
    words = [
        f"{key.removesuffix('.name')}={as_typed(setting.config[key])}"
        for key in dict.fromkeys(keys[agent])
        if key in setting.config and key != "agent.name" and (not typed_only or setting.was_typed(key))
    ]
    return " ".join([str(agent)] * (len(keys) > 1 or not words) + words)
