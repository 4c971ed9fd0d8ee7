"""Takes the measurements that a run's findings use, and shows serious findings during training."""

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.agents.base import Fixed, Policy
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.independent import IndependentPolicy
from rlrun.config.layers import flattened
from rlrun.diagnosis.behaviour import behaviour_of
from rlrun.diagnosis.figures import CURVES, Examination, Figures, Floor
from rlrun.diagnosis.kinds import EARLY, findings_in
from rlrun.diagnosis.recall import recall_in
from rlrun.diagnosis.sample import Sample
from rlrun.envs.layout import choices_of
from rlrun.envs.onehot import OneHotSpace
from rlrun.runs import archive
from rlrun.runs.folder import RunFolder
from rlrun.tracking.progress import Progress
from rlrun.training.building.check import Config
from rlrun.training.loop import Loop

FIRST_LOOK, LONGEST_WAIT = 15, 600  # seconds of training
LEAST_SHARE = 0.05  # the share of the budget that must pass before any finding is shown


def before_training(config: Config) -> Examination:
    """The part of the examination that follows from the agent and the spaces alone."""
    agent, setup = config.setup.player_agent or config.agent, config.setup
    bounds = (
        np.abs(setup.bounds)[:, len(choices_of(setup.action_space)) :] if not setup.discrete else np.zeros(0)
    )
    # Agents that learn from replay scale their own actions to the bounds.
    has_size = np.isfinite(bounds).any() and "agent.log_std" in flattened(config.values)
    return Examination(
        learns=not issubclass(agent, Fixed),
        trades_return=agent.trades_return,
        trains_as_scored=config.env.follows_seed and setup.seats == 1,
        obs_numbers=math.prod(setup.obs_space.shape) // setup.frame_stack,
        has_states=isinstance(setup.obs_space, OneHotSpace),
        action_size=float(bounds[np.isfinite(bounds)].max()) if has_size else None,
        takes_memory=agent.supports_memory and not (setup.memory or setup.layout.players or setup.data),
        is_offline=agent.offline,
    )


def so_far(loop: Loop) -> Examination:
    """The examination during training, which adds measurements of the current policy."""
    config, policy = loop.config, _network_policy(loop.agent.policy)
    found = before_training(config)
    if policy is None:
        return replace(found, learns=found.learns and bool(_own_policy(loop.agent.policy).state_dict()))
    first = None if config.run.train.init_from else _network_policy(loop.spare_policy())
    return replace(
        found, reward_unit=policy.reward_unit, weights_moved=_moved(first, policy) if first else None
    )


def is_a_script(loop: Loop) -> bool:
    """Whether a user's agent is only a script: it has counted no update, and its policy has not changed."""
    if not loop.config.has_own_agent or loop.clock.updates or _network_policy(loop.agent.policy):
        return False
    return archive.sha256(loop.agent.policy.state_dict()) == archive.sha256(loop.spare_policy().state_dict())


def after_training(
    loop: Loop, folder: RunFolder, result: dict[str, Any], sample: Sample, floor: Floor | None
) -> Figures:
    """Examines a finished run. `sample` holds steps from the final evaluation."""
    config, found = loop.config, replace(so_far(loop), floor=floor)
    found = replace(found, learns=found.learns and not is_a_script(loop))
    if found.learns and sample.steps:
        found = replace(found, behaviour=behaviour_of(sample, result["eval"]["returns"], config.spaces))
    figures = replace(_figures(loop, folder, found), result=result)
    if found.behaviour and not figures.is_perfect and may_need_memory(config):
        return replace(figures, found=replace(found, recall=recall_in(sample, config.spaces)))
    return figures


def _figures(loop: Loop, folder: RunFolder, found: Examination) -> Figures:
    curves, data = folder.curves(CURVES), folder.info().get("data", {})
    return Figures(flattened(loop.config.values), loop.clock.steps, found, curves, data=data)


def may_need_memory(config: Config) -> bool:
    """Whether to test if the task needs memory. In a turn-based game, the opponent would confuse the test."""
    return not config.setup.memory and config.setup.seats == 1


def _own_policy(policy: Policy) -> Policy:
    return policy.player_policy if isinstance(policy, IndependentPolicy) else policy


def _network_policy(policy: Policy) -> DeepPolicy | None:
    return own if isinstance(own := _own_policy(policy), DeepPolicy) else None


def _moved(first: DeepPolicy, now: DeepPolicy) -> float | None:
    pairs = [(old.detach(), new.detach()) for old, new in zip(first.weights(), now.weights(), strict=False)]
    pairs = [(old.double().cpu(), new.double().cpu()) for old, new in pairs if old.shape == new.shape]
    length = sum(float(old.square().sum()) for old, _ in pairs)
    return (sum(float((new - old).square().sum()) for old, new in pairs) / length) ** 0.5 if length else None


class EarlyFindings:
    """Checks a long run's curves now and then, and shows each serious finding once."""

    def __init__(self, loop: Loop, folder: RunFolder, progress: Progress) -> None:
        self.loop, self.folder, self.progress = loop, folder, progress
        self.due, self.shown = float(FIRST_LOOK), set[str]()

    def look(self, seconds: float) -> None:
        clock = self.loop.clock
        if seconds < self.due or not (LEAST_SHARE * clock.budget <= clock.steps < clock.budget):
            return
        self.due = seconds + min(seconds / 2, LONGEST_WAIT)
        with contextlib.suppress(Exception):  # not worth stopping a run; a failure is reported at its end
            self._show_new()

    def _show_new(self) -> None:
        clock, found = self.loop.clock, so_far(self.loop)
        found = found if clock.updates >= 100 else replace(found, weights_moved=None)
        for each in findings_in(_figures(self.loop, self.folder, found), EARLY):
            if each["kind"] not in self.shown:
                self.shown.add(each["kind"])
                self.progress.finding(f"At step {clock.steps:,}: {each['message']}\n{each['advice']}")
