"""Examines an environment and a config before a run, and writes no files."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.config.layers import flattened
from rlrun.config.library import Library
from rlrun.config.overrides import Asked
from rlrun.data.summary import facts_of, lines_of
from rlrun.diagnosis.figures import Examination, Figures
from rlrun.diagnosis.kinds import findings_in
from rlrun.diagnosis.recall import recall_in
from rlrun.diagnosis.sample import Sample
from rlrun.envs.gym.guess import described
from rlrun.envs.layout import Layout
from rlrun.errors import RunError
from rlrun.redaction import redacted
from rlrun.tracking.progress import Progress
from rlrun.training import named
from rlrun.training.building.check import Config
from rlrun.training.building.compose import compose
from rlrun.training.examination import may_need_memory, so_far
from rlrun.training.floor import measure_floor
from rlrun.training.loop import Loop
from rlrun.training.probing import probe_finding, probe_results
from rlrun.training.run import built_loop, describe
from rlrun.training.stop import StopRequest
from rlrun.training.stopwatch import Stopwatch

STEPS, SECONDS = 20_000, 5  # of random play, at most
TRIAL_SECONDS, ENOUGH_SECONDS = 2.0, 0.3  # limits on the trial training, which only measures speed


def preview(asked: Asked, library: Library, progress: Progress) -> dict[str, Any]:
    """The result of `rlrun check` for a config. Raises any error that would refuse the run."""
    composed = compose(asked, library)
    config, runs = named.with_runs(composed, composed.runs)
    watch = Stopwatch(progress)
    with watch.listening(), progress.doing("checking"):
        try:
            with built_loop(config, runs.get(str(config.run.train.init_from))) as loop:
                found, heading = replace(so_far(loop), weights_moved=None), describe(loop)
                speed = _speed(loop, watch)
        except RunError as error:
            raise RunError(f"This run would fail: {str(error).rstrip('.')}.") from None
        sample, data = Sample(config.spaces.layout), facts_of(config.setup.data) if config.setup.data else {}
        try:
            found, sample = _with_random_play(found, config) if config.env.simulates else (found, sample)
        except Exception as error:  # a real run also continues when random play fails
            progress.warn(f"Random play failed: {error}")
        findings = findings_in(Figures(flattened(config.values), config.run.train.steps, found, data=data))
        is_probed = config.has_own_agent and found.learns and config.agent.needs not in ("players", "model")
        is_probed &= not data  # the probes are tasks to play, and have no recorded episodes
        probes = list(probe_results(composed, library, watch)) if is_probed else []
    failed = [probe_finding(each, config) for each in probes if each["outcome"] == "failed"]
    floor = found.floor
    return redacted(
        {
            "run": heading,
            "notes": [
                *(lines_of(data) if data else ()),
                *config.notes,
                *config.env.notes(),
                *config.env.warnings(),
            ],
            **({"data": data} if data else {}),
            "simulates": config.env.simulates,
            **_spaces(config),
            "ranges": _ranges(sample),
            "random_return": floor and floor.return_mean,
            "random_std": floor and floor.return_std,
            "random_episodes": floor.episodes if floor else 0,
            "random_length": floor and floor.behaviour.length,
            **speed,
            "probes": probes,
            "findings": failed + findings,
        }
    )


def _with_random_play(found: Examination, config: Config) -> tuple[Examination, Sample]:
    """Adds random play's results. Replaying its episodes with other actions stands in for a policy."""
    config = replace(config, run=replace(config.run, eval=replace(config.run.eval, episodes=100)))
    floor, sample = measure_floor(config, STEPS, StopRequest(), seconds=SECONDS)
    if floor is None:
        return found, sample
    other = measure_floor(config, STEPS / 4, StopRequest(), seconds=SECONDS / 2, actions="other")[0]
    recall = recall_in(sample, config.spaces) if may_need_memory(config) else None
    return replace(found, floor=floor, behaviour=other.behaviour if other else None, recall=recall), sample


def _speed(loop: Loop, watch: Stopwatch) -> dict[str, Any]:
    """Trains briefly to estimate the speed. Only steps after the first update count, if there are enough."""
    clock, stop = loop.clock, StopRequest()
    loop.begin_episodes()
    began, learned_from = watch.now(), None
    while clock.steps < clock.budget and not loop.ended_early and watch.now() < began + TRIAL_SECONDS:
        loop.run(clock.budget, 0.02, stop, watch)
        if clock.updates and not learned_from:
            learned_from = clock.steps, clock.updates, watch.now()
        is_steady = learned_from and clock.updates > 3 * learned_from[1]
        if learned_from and is_steady and watch.now() > learned_from[2] + ENOUGH_SECONDS:
            break
    is_learning = bool(learned_from and clock.updates > learned_from[1])
    steps, _, since = learned_from if learned_from and is_learning else (0, 0, began)
    pace = (watch.now() - since) / max(clock.steps - steps, 1)
    seconds = watch.seconds["environment"] * loop.config.plays
    return {
        "env_steps_per_second": clock.steps / seconds if clock.steps and seconds > 0 else None,
        "likely_seconds": pace * clock.budget,
        "timed_learning": is_learning,
    }


def _spaces(config: Config) -> dict[str, Any]:
    spaces, layout = config.spaces, config.spaces.layout
    edge = spaces.converter
    parts = [f"{name} {described(part)}".strip() for name, part in layout.parts.items()]
    frames = f", in stacks of {layout.frames[0]}" if layout.frames else ""
    return {
        "observation_space": " ".join(str(edge.env_obs_space if edge else spaces.obs).split()),
        "observation_read_as": "; ".join(parts) + frames + ", with an action mask" * bool(layout.mask),
        "action_space": " ".join(str(edge.env_action_space if edge else spaces.actions).split()),
        "action_read_as": _actions_as_read(config),
    }


def _actions_as_read(config: Config) -> str:
    setup = config.setup
    numbers = 0 if setup.discrete else setup.action_size - len(setup.choices)
    is_scaled = config.spaces.actions != config.spaces.unscaled_actions
    kinds = [f"a choice among {count}" for count in setup.choices]
    kinds += [f"{numbers} number{'s' * (numbers > 1)}{', from -1 to 1' * is_scaled}"] * (numbers > 0)
    return "; ".join(kinds) + ", for each player" * setup.layout.players


def _ranges(sample: Sample) -> dict[str, list[float]]:
    """The lowest and the highest value of the reward, and of each number or image of the observation."""
    if not (traces := sample.traces()):
        return {}
    layout: Layout = sample.layout
    rewards = np.concatenate([trace.rewards for trace in traces])
    ranges = {"reward": [float(rewards.min()), float(rewards.max())]}
    data = layout.data(np.concatenate([trace.obs for trace in traces]))
    for name, values in (data if isinstance(data, dict) else {"": data}).items():
        part, label = layout.parts[name], name or "obs"
        whole = part.spatial or math.prod(part.shape) > 64
        columns = values.reshape(-1, 1 if whole else math.prod(part.shape))
        for i, ends in enumerate(zip(columns.min(axis=0), columns.max(axis=0), strict=True)):
            ranges[label if whole else f"{label}[{i}]"] = [float(end) for end in ends]
    return ranges
