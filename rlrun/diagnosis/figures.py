"""Gathers a run's config, curves and scores in the form that the checks for findings read."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from rlrun.agents.base import Fixed
from rlrun.agents.deep_settings import DeepSettings
from rlrun.compiler.jit import Array
from rlrun.config.layers import flattened
from rlrun.config.parsing import adapter
from rlrun.config.types import PositiveCount
from rlrun.diagnosis.behaviour import Behaviour
from rlrun.diagnosis.recall import Recall
from rlrun.errors import UserError
from rlrun.importing import import_class
from rlrun.runs.folder import RunFolder

CURVES = ("train/", "eval/return_mean", "selfplay/elo")
DEEP_SETTINGS = {each.name for each in fields(DeepSettings)}
CLEAR = 1.5  # the standard errors by which a score must beat random play to be clearly better
FAR_ABOVE = 5  # a lead of this many standard deviations of random play's returns counts as success


@dataclass(frozen=True)
class Floor:
    """The score and the behaviour of random play on a run's task."""

    return_mean: float
    return_std: float
    episodes: PositiveCount
    seed: int  # the `eval.seed` whose first episodes it played
    behaviour: Behaviour


@dataclass(frozen=True)
class Examination:
    """The measurements that a finished run takes for its findings. They are stored in run.json."""

    learns: bool = True
    trades_return: bool = False  # see `Agent.trades_return`
    trains_as_scored: bool = True  # whether training's episodes are like evaluation's
    floor: Floor | None = None
    behaviour: Behaviour | None = None  # of the best checkpoint, in the final evaluation
    recall: Recall | None = None
    weights_moved: float | None = None  # the distance from the initial weights, divided by their norm
    reward_unit: float = 1.0  # converts logged values to the environment's reward units
    obs_numbers: int = 1  # the number of entries in one observation
    has_states: bool = False  # whether the task has finitely many states
    action_size: float | None = None  # the largest magnitude of a bound, as the agent sees it
    takes_memory: bool = False  # whether the agent could have a recurrent network
    is_offline: bool = False  # whether the agent learns from recorded episodes alone


@dataclass(frozen=True)
class Figures:
    config: Mapping[str, Any]  # by dotted key
    steps: int  # the steps taken or, before training, the budget
    found: Examination
    curves: Mapping[str, Any] = field(default_factory=dict)
    result: Mapping[str, Any] = field(default_factory=dict)  # empty unless the run has finished
    data: Mapping[str, Any] = field(default_factory=dict)  # what was read from data.path

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The agent's settings whose meaning is known. A user's own agent may mean anything by a name."""
        given = {
            key.removeprefix("agent."): self.config[key] for key in self.config if key.startswith("agent.")
        }
        if given["_target_"].startswith("rlrun.") or given.keys() >= DEEP_SETTINGS:
            return given
        return {name: given[name] for name in ("lr", "gamma") if isinstance(given.get(name), float)}

    @property
    def is_known_to_learn(self) -> bool:
        """Whether the run is unfinished, and its preset or hindsight is trusted to find a rare reward."""
        is_tuned = self.config["preset"] and not self.config.get("env.wrappers")
        return not self.result and bool(is_tuned or self.config.get("agent.replay.hindsight"))

    def curve(self, key: str) -> Array:
        """A metric's values on the run's last level, in order."""
        levels = self.curves.get("train/level", ())
        start = max((step for step, level in levels if level < levels[-1][1]), default=0)
        return np.array([value for step, value in self.curves.get(key, ()) if step > start])

    @property
    def training_returns(self) -> Array:
        """The training returns, or an empty array where they say little about the score.

        They say little in self-play, where episodes come in a fixed order, or if the agent `trades_return`.
        """
        is_telling = self.found.trains_as_scored and "selfplay/elo" not in self.curves
        return self.curve("train/return") if is_telling and not self.found.trades_return else np.zeros(0)

    @property
    def behaviours(self) -> list[Behaviour]:
        """The behaviour of random play and of the policy, as far as they are known."""
        floor = self.found.floor
        return [each for each in (floor and floor.behaviour, self.found.behaviour) if each]

    @property
    def score(self) -> float:
        return float(self.result["eval"]["return_mean"])

    @cached_property
    def lead(self) -> tuple[float, float] | None:
        """The score's lead over random play, and the standard error of that."""
        if not ((floor := self.found.floor) and self.result) or self.found.trades_return:
            return None
        score, theirs = self.result["eval"], floor.behaviour.returns
        # A few episodes can tie by chance, so random play is taken to vary at least as much as the policy.
        spread = max(floor.return_std, score["return_std"])
        error = math.hypot(spread / floor.episodes**0.5, score["return_std"] / score["episodes"] ** 0.5)
        if floor.seed == self.config["eval.seed"] and (count := min(len(theirs), score["episodes"])) > 2:
            # On the same episodes, a paired comparison cancels each episode's luck.
            differences = np.subtract(score["returns"][:count], theirs[:count])
            paired = differences.std(ddof=1) / count**0.5
            if 0 < paired < error / 2:
                return float(differences.mean()), float(paired)
        return self.score - floor.return_mean, error

    @cached_property
    def is_perfect(self) -> bool:
        """Whether the score is as high as the run's data shows to be possible."""
        if not self.result:
            return False
        score, metrics = self.result["eval"], self.result["eval"]["metrics"]
        if "best_value" in metrics:
            return bool(metrics["exact_value"] >= metrics["best_value"] - 0.02 * abs(metrics["best_value"]))
        if self.result.get("solved") and self.result["best_step"] >= self.result["solved"]["step"]:
            return True
        if not (self.behaviours and self.lead and self.lead[0] > 0):
            return False
        highest = max(each.highest_reward for each in self.behaviours)
        # Where steps give a positive reward, an episode that terminated early could have earned more.
        lasts = score["capped"] == score["episodes"] or not np.ptp(
            [score["length_mean"], *self.curve("train/length")]
        )
        shortfall = highest * score["length_mean"] - self.score
        return bool((highest == 0 or (highest > 0 and lasts)) and abs(shortfall) <= 0.03 * self.lead[0])

    @property
    def is_at_the_floor(self) -> bool:
        return self.lead is not None and self.lead[0] <= CLEAR * self.lead[1] + 1e-9 * abs(self.score)

    @cached_property
    def struggles(self) -> bool:
        """Whether the run did poorly enough to need explaining. A run without a score yet counts too."""
        if not (self.lead and self.found.floor):
            return not (self.is_perfect or (self.result and self.found.trades_return))
        return not self.is_perfect and self.lead[0] <= FAR_ABOVE * self.found.floor.return_std


def figures_of(folder: RunFolder) -> Figures:
    info, config = folder.info(), folder.config()
    result = (info["status"] == "finished" and info.get("result")) or {}
    curves = folder.curves(CURVES)
    steps = max([info.get("steps", 0), *(curve[-1][0] for curve in curves.values())])
    found = examination_in(folder, info, config)
    return Figures(flattened(config), steps, found, curves, result, info.get("data", {}))


def examination_in(folder: RunFolder, info: dict[str, Any], config: dict[str, Any]) -> Examination:
    """The run's stored examination. An unfinished run, or one from before format 3, gets the defaults."""
    if info["status"] == "finished" and info.get("examination"):
        try:
            return adapter(Examination).validate_python(info["examination"])
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise UserError(f"{folder.path / 'run.json'} cannot be read: examination.{place}.") from None
    return Examination(learns=learns(info, config))


def learns(info: Mapping[str, Any], config: Mapping[str, Any]) -> bool:
    """Whether the run's agent learns, according to run.json or else to the agent's class.

    Only rlrun's own classes are safe to import, so a user's agent is assumed to learn.
    """
    if "learns" in info.get("examination", ()):
        return bool(info["examination"]["learns"])
    target = str(config.get("agent", {}).get("_target_"))
    with contextlib.suppress(UserError):
        return not (
            target.startswith("rlrun.agents.") and issubclass(import_class(target, "", object), Fixed)
        )
    return True
