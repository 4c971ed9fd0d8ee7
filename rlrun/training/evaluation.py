"""Evaluates a policy on a set of episodes that depends only on `eval.seed`."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise, derive_seeds
from rlrun.diagnosis.sample import Sample
from rlrun.envs.base import Act, Envs, Step
from rlrun.envs.gym import probe
from rlrun.envs.spec import FALLBACK_CAP, Purpose
from rlrun.envs.statistics import Episode, EpisodeStatistics, breakdown, mean_metrics
from rlrun.envs.turns import Opponents
from rlrun.estimation.judge import judge_of
from rlrun.networks.lazy import torch
from rlrun.runs.schema import SELECTION_EPISODES
from rlrun.training.building.check import Config
from rlrun.training.building.levels import described
from rlrun.training.global_random import GlobalRandom
from rlrun.training.opponents import build_envs
from rlrun.training.stop import StopRequest
from rlrun.training.stretch import Evaluation, can_compile_evaluation, compiled_evaluation
from rlrun.training.trajectories import Recorder

# The episodes that choose the best checkpoint are not those that score it.
SELECTION, FINAL = "selection", "final"
SMALLEST_SHARE = 8  # the fewest episodes that are worth a thread of their own
COMPILED_WAVE = 2048  # episodes at once, since setting up a wave costs as much as 20,000 steps
COMPILED_SAMPLE, SAMPLED_WAVES = 2000, 5  # limits on the steps and waves that `_sample_again` replays

Seeds = tuple[list[int], list[int]]  # each episode's seeds, for the environment and for the policy


class Match(NamedTuple):
    """A set of episodes, and how they are played."""

    name: str  # the episodes' seeds are derived from it
    episodes: int
    deterministic: bool
    random_moves: float = 0.0
    opponents: Opponents | None = None  # in a turn-based game, in place of `eval.opponent`


def capped_envs(
    config: Config, count: int, purpose: Purpose, opponents: Opponents | None = None, cap: int = FALLBACK_CAP
) -> Envs:
    """Builds environments with a time limit, which is `cap` if neither the task nor the config has one."""
    spec = (
        config.env if config.env.max_episode_steps else config.env.capped(config.run.eval.fallback_cap or cap)
    )
    return build_envs(config, spec, count, purpose, opponents)


def episode_seeds(config: Config, episode_set: str, count: int) -> Seeds:
    """Each episode's seeds for the environment and the policy. They depend on its index, not on `count`."""
    seed, seats = config.run.eval.seed, config.setup.seats
    # In a turn-based game, the seed modulo `seats` is the policy's seat, which changes with each episode.
    for_envs = [
        each - each % seats + i % seats for i, each in enumerate(derive_seeds(seed, episode_set, count))
    ]
    return for_envs, derive_seeds(seed, f"{episode_set} actions", count)


def greedy(policy: Policy) -> Act:
    return lambda obs: np.asarray(policy.act(obs, Noise(range(len(obs))), True))


def evaluate(
    policy: Policy,
    config: Config,
    episode_set: str = FINAL,
    stop: StopRequest | None = None,
    recorder: Recorder | None = None,
    sample: Sample | None = None,
) -> dict[str, Any]:
    settings, stop = config.run.eval, stop or StopRequest()
    if not config.env.simulates:
        return judge_of(config.setup.data, settings.seed)(policy, settings.deterministic, stop.check)
    count = settings.episodes if episode_set == FINAL else settings.selection_episodes or SELECTION_EPISODES
    match = Match(episode_set, count, settings.deterministic)
    episodes, (exact, more) = play_episodes(policy, config, match, stop, recorder, sample)
    steps = sum(episode.length for episode in episodes)
    if (
        episode_set == SELECTION
        and not settings.selection_episodes
        and steps < (settings.selection_steps or 0)
    ):
        # A few short episodes would miss a rare loss, and so would favour a policy that risks it.
        count = math.ceil(count * (settings.selection_steps or 0) / max(steps, count))
        episodes = play_episodes(policy, config, match._replace(episodes=count), stop)[0]
    returns = np.array([episode.episode_return for episode in episodes])
    metrics, takes_turns = mean_metrics([episode.metrics for episode in episodes]), config.setup.seats > 1
    return {
        "episodes": count,
        "returns": returns.tolist(),
        "return_mean": float(returns.mean()),
        "return_std": float(returns.std()),
        "length_mean": float(np.mean([episode.length for episode in episodes])),
        "capped": sum(episode.truncated for episode in episodes),
        "win_rate": metrics["wins"] if takes_turns else float((returns > 0).mean()),
        "metrics": metrics | exact,
        **more,
        **({"opponent": settings.opponent} if takes_turns else {}),
        **({"breakdown": breakdown(episodes, *config.env.breakdown)} if config.env.breakdown else {}),
    }


def play_episodes(
    policy: Policy,
    config: Config,
    match: Match,
    stop: StopRequest,
    recorder: Recorder | None = None,
    sample: Sample | None = None,
    cap: int = FALLBACK_CAP,
) -> tuple[list[Episode], tuple[dict[str, float], dict[str, Any]]]:
    """Plays a match. Returns its episodes in order, and the results of the environment's exact evaluator."""
    count, width = match.episodes, 1 if policy.one_at_a_time else min(match.episodes, config.env.eval_width)
    watchers: list[Recorder | Sample] = [each for each in (recorder, sample) if each]
    seeds = episode_seeds(config, match.name, count + width)
    episodes: list[Episode] = []
    may_raise = not (config.env.max_episode_steps or config.run.eval.fallback_cap or cap > FALLBACK_CAP)
    with (
        GlobalRandom().fork_rng(config.run.eval.seed, match.name),
        contextlib.closing(capped_envs(config, width, "eval", match.opponents, cap)) as envs,
    ):
        compiled, last_step = not recorder and can_compile_evaluation(policy, envs), None
        for first in range(0, count, COMPILED_WAVE if compiled else width):
            if compiled:
                wave = range(first, min(first + COMPILED_WAVE, count))
                episodes += _play_compiled(policy, config, seeds, wave, stop)
                continue
            if last_step and not config.env.follows_seed:
                obs = envs.restart(last_step)
            else:
                obs = envs.reset(seeds[0][first : first + width])
            actor = Actor(policy, seeds[1][first : first + width], match.deterministic, match.random_moves)
            active = np.arange(first, first + width) < count
            ended, last_step = play_wave(actor, envs, obs, active, stop, watchers)
            episodes += ended
            if may_raise and (long := [first + each.env for each in ended if each.length >= cap]):
                may_raise, length = False, _uncut_length(policy, config, match, long[0], stop)
                if length > cap:
                    break
        else:
            if compiled and sample:
                _sample_again(policy, envs, seeds, match, stop, sample)
            exact, more = envs.evaluator.evaluation(greedy(policy))
            return episodes, (exact, more | _about_the_cap(config, episodes, cap))
    for each in watchers:
        each.clear()
    return play_episodes(policy, config, match, stop, recorder, sample, 2 * length)


def _sample_again(
    policy: Policy, envs: Envs, seeds: Seeds, match: Match, stop: StopRequest, sample: Sample
) -> None:
    """Replays the first episodes to fill `sample`, since compiled evaluation records no steps."""
    for first in range(0, match.episodes, envs.count)[:SAMPLED_WAVES]:
        if sample.steps < COMPILED_SAMPLE:
            wave, active = slice(first, first + envs.count), np.arange(envs.count) < match.episodes - first
            actor, obs = Actor(policy, seeds[1][wave], match.deterministic), envs.reset(seeds[0][wave])
            play_wave(actor, envs, obs, active, stop, [sample], COMPILED_SAMPLE)


def _about_the_cap(config: Config, episodes: list[Episode], cap: int) -> dict[str, int]:
    """The result's `raised_cap` and `cut`: the cap if it was raised, and the episodes that it cut off.

    The cap applies only to an environment that has no time limit.
    """
    at = math.inf if config.env.max_episode_steps else config.run.eval.fallback_cap or cap
    cut = sum(episode.truncated and episode.length >= at for episode in episodes)
    return ({"raised_cap": cap} if cap > FALLBACK_CAP else {}) | ({"cut": cut} if cut else {})


def _uncut_length(policy: Policy, config: Config, match: Match, index: int, stop: StopRequest) -> int:
    """The uncapped length of an episode like number `index`, which hit the usual cap. 0 if none ends.

    Random play is tried first, since it is faster. If its episodes end before the cap, only the policy can
    show the length, so the final evaluation plays the policy.
    """
    length = config.env.random_length(stop.check) or 0
    if not 0 < length < FALLBACK_CAP or match.name != FINAL:
        return length
    seeds, longest = episode_seeds(config, FINAL, index + 1), probe.LONGEST_EPISODE
    with contextlib.closing(capped_envs(config, 1, "eval", match.opponents, longest)) as envs:
        actor = Actor(policy, seeds[1][-1:], match.deterministic, match.random_moves)
        (episode,), _ = play_wave(actor, envs, envs.reset(seeds[0][-1:]), np.ones(1, np.bool_), stop)
    return episode.length if episode.length < longest else 0


def held_out_scores(policy: Policy, config: Config, stop: StopRequest | None = None) -> dict[str, Any]:
    """The `held_out` field of a final evaluation, or an empty dict if there are no held-out levels."""
    scores = []
    for level, spec in zip(config.run.eval.held_out, config.held_out, strict=True):
        from scipy.stats import binomtest

        score = evaluate(policy, replace(config, env=spec), FINAL, stop)
        wins = binomtest(round(score["win_rate"] * score["episodes"]), score["episodes"])
        interval = list(map(float, wins.proportion_ci(0.95, "wilson")))
        scores.append({"level": described(level), **score, "win_rate_interval": interval})
    return {"held_out": scores} if scores else {}


def play_wave(
    actor: Actor,
    envs: Envs,
    obs: Array,
    active: Array,
    stop: StopRequest,
    watchers: Sequence[Recorder | Sample] = (),
    most_steps: float = math.inf,
    deadline: float = math.inf,
) -> tuple[list[Episode], Step | None]:
    """Plays one episode in each active environment. Returns the episodes in order, and the last step.

    Episodes are left unfinished at `most_steps`, or at `deadline` on the monotonic clock.
    """
    for each in watchers:
        each.begin(active)
    statistics, episodes = EpisodeStatistics(envs.count), []
    actions = np.zeros((envs.count, *actor.policy.setup.action_shape), envs.action_space.dtype)
    # PyTorch rounds a row differently in a batch of another size. Memory would accumulate that difference,
    # and continuous actions would pass it to the environment.
    rows, one_by_one = np.flatnonzero(active), actor.memory.size and not actor.policy.setup.discrete
    step, taken = None, 0
    while len(rows) and taken + len(rows) * (len(envs.turns) or 1) <= most_steps and monotonic() < deadline:
        stop.check()
        for batch in rows[:, None] if one_by_one else [rows]:
            actions[batch] = actor.act(obs.take(batch, axis=0), batch)
        step = envs.step(actions, active)
        for each in watchers:
            each.add(obs, actions, step)
        steps, ended = statistics.add(step, envs)
        obs, taken = step.obs, taken + steps
        if ended:
            episodes += ended
            active = active.copy()  # the step may hold this array, which must not change
            active[[episode.env for episode in ended]] = False
            rows = np.flatnonzero(active)
    return sorted(episodes, key=lambda episode: episode.env), step


def _play_compiled(
    policy: Policy, config: Config, seeds: Seeds, indices: range, stop: StopRequest
) -> list[Episode]:
    """Plays episodes in compiled kernels. They are split among threads, which does not change the results."""
    threads = max(min(config.run.threads or 1, len(indices) // SMALLEST_SHARE), 1)
    shares = []
    for thread, share in enumerate(np.array_split(indices, threads), 1):
        envs = capped_envs(config, len(share), "eval")
        obs, noise = envs.reset([seeds[0][i] for i in share]), Noise([seeds[1][i] for i in share])
        shares.append(compiled_evaluation(policy, thread, envs, obs, noise, config.run.eval.deterministic))
    ended: list[list[Episode]] = [[] for _ in shares]
    # A thread records tapes as its episodes end. PyTorch would start a team of threads for each new one.
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        while sum(map(len, ended)) < len(indices):
            stop.check()
            for so_far, more in zip(ended, pool.map(Evaluation.advance, shares), strict=True):
                so_far += more
    return [episode for share in ended for episode in sorted(share, key=lambda episode: episode.env)]


def record(policy: Policy, config: Config, path: Path, most_frames: int) -> int:
    """Records a video of the final evaluation's first episode. Returns its frame count, 0 if not drawable."""
    from rlrun.tracking.video import write_video

    with filming(policy, config, most_frames) as (frames, fps):
        return write_video(path, itertools.islice(frames, most_frames), fps)


@contextlib.contextmanager
def filming(
    policy: Policy, config: Config, most_frames: int = FALLBACK_CAP
) -> Iterator[tuple[Iterator[Array], float]]:
    """Yields the frames of the final evaluation's first episode, and the frames per second."""
    for driver in "SDL_VIDEODRIVER", "SDL_AUDIODRIVER":  # environments that draw with pygame need neither
        os.environ.setdefault(driver, "dummy")
    with (
        GlobalRandom().fork_rng(config.run.eval.seed, FINAL),
        contextlib.closing(capped_envs(config, 1, "video", cap=max(most_frames, FALLBACK_CAP))) as envs,
    ):
        yield _frames(policy, config, envs), envs.fps


def _frames(policy: Policy, config: Config, envs: Envs) -> Iterator[Array]:
    env_seeds, action_seeds = episode_seeds(config, FINAL, 1)
    obs, actor, ended = (
        envs.reset(env_seeds),
        Actor(policy, action_seeds, config.run.eval.deterministic),
        False,
    )
    while (frame := envs.render(0)) is not None:
        yield from envs.frames_between()
        yield frame
        if ended:
            return
        step = envs.step(actor.act(obs), np.ones(1, np.bool_))
        obs, ended = step.obs, step.ended[0]
