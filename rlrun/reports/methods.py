"""Methods: the settings that are alike apart from their environments, and so are compared across them.

Two runs are of one method though their environments' presets differ.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.reports import stats
from rlrun.reports.ranking import Ranking, Setting, differing

LEARNING = ("agent.", "network.", "schedule.", "explore.")


@dataclass(eq=False)
class Method:
    name: str
    settings: dict[str, Setting] = field(default_factory=dict)  # by environment
    normalised: list[np.ndarray] = field(default_factory=list)  # each seed's score, for each environment
    rank: int = 0  # among all methods, from 1
    place: int = 0  # in legends, from 1. It gives the method's colour.
    line: int = 0  # its line in --labels, which orders the tables

    @property
    def is_reference(self) -> bool:
        return all(setting.is_reference for setting in self.settings.values())

    @property
    def merit(self) -> float:
        """The aggregate IQM without its interval, which is slow to work out."""
        return float(stats.iqm(np.concatenate(self.normalised))) if self.normalised else -np.inf

    @cached_property
    def iqm(self) -> stats.Estimate:
        return stats.pooled_iqm(self.normalised)

    @property
    def tuned_keys(self) -> list[str]:
        """The keys of learning that were typed, and whose values differ from one environment to another."""
        settings = list(self.settings.values())
        typed = {key for setting in settings for run in setting.runs for key in run.typed or ()}
        return [key for key in differing(settings) if key in typed and key.startswith(LEARNING)]

    def improvement_on(self, other: "Method") -> stats.Estimate:
        return stats.improvement(self._samples(other), other._samples(self))

    def difference_from(self, other: "Method") -> stats.Estimate:
        return stats.difference(self._samples(other), other._samples(self))

    def _samples(self, other: "Method") -> list[np.ndarray]:
        pairs = zip(self.normalised, self.settings.values(), other.settings.values(), strict=True)
        return [np.repeat(scores, own.repeats_beside(theirs)) for scores, own, theirs in pairs]


def methods_of(environments: dict[str, Ranking]) -> list[Method]:
    keys: dict[Any, list[str]] = {}  # for each agent, the keys that tell its settings apart anywhere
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
        setting.word(key)
        for key in dict.fromkeys(keys[agent])
        if key in setting.config and key != "agent.name" and (not typed_only or setting.was_typed(key))
    ]
    return " ".join([str(agent)] * (len(keys) > 1 or not words) + words)
