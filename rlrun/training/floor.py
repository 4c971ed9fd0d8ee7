"""Measures the floor: the score of random play on a run's task, which is shown beside its own score."""

import contextlib
import math
import time
from dataclasses import replace

import numpy as np

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.agents.independent import IndependentPolicy
from rlrun.agents.random import Random, RandomPolicy
from rlrun.diagnosis.behaviour import behaviour_of
from rlrun.diagnosis.figures import Floor
from rlrun.diagnosis.sample import Sample
from rlrun.envs.base import Envs
from rlrun.envs.spec import FALLBACK_CAP
from rlrun.envs.statistics import Episode
from rlrun.training.building.check import Config
from rlrun.training.evaluation import FINAL, capped_envs, episode_seeds, play_wave
from rlrun.training.global_random import GlobalRandom
from rlrun.training.stop import StopRequest

SHARE = 0.02  # the share of a run's steps that random play may take
LEAST_EPISODES, USUAL_EPISODES, MOST_EPISODES = 3, 100, 1000


def random_policy(config: Config) -> Policy:
    setup = replace(config.setup, memory=None)
    return (
        IndependentPolicy(replace(setup, player_agent=Random))
        if setup.layout.players
        else RandomPolicy(setup)
    )


def measure_floor(
    config: Config,
    most_steps: float,
    stop: StopRequest,
    cap: int = FALLBACK_CAP,
    seconds: float = math.inf,
    actions: str = FINAL,
) -> tuple[Floor | None, Sample]:
    """Plays the final evaluation's first three episodes at random, and as many more as `most_steps` allow.

    It gives up after `seconds`, and the floor is None if no episode has ended by then. `actions` is the name
    from which the random actions' seeds are derived.
    """
    asked, width = config.run.eval.episodes, config.env.eval_width
    least, most = min(asked, LEAST_EPISODES), min(max(asked, USUAL_EPISODES), MOST_EPISODES)
    env_seeds, action_seeds = (
        episode_seeds(config, FINAL, most + width)[0],
        episode_seeds(config, actions, most + width)[1],
    )
    policy, sample, episodes = random_policy(config), Sample(config.spaces.layout), list[Episode]()
    envs: Envs | None = None
    deadline, spent, last_step = time.monotonic() + seconds, 0, None
    with GlobalRandom().fork_rng(config.run.eval.seed, FINAL), contextlib.ExitStack() as stack:
        while count := min(_next_wave(episodes, least, most_steps - spent), most - len(episodes), width):
            if envs is None or envs.count < count:
                stack.close()
                envs = stack.enter_context(contextlib.closing(capped_envs(config, count, "eval", cap=cap)))
            seeds = slice(len(episodes), len(episodes) + envs.count)
            in_sequence = last_step and not config.env.follows_seed
            obs = envs.restart(last_step) if last_step and in_sequence else envs.reset(env_seeds[seeds])
            room = most_steps - spent if len(episodes) >= least else math.inf
            actor, active = Actor(policy, action_seeds[seeds], False), np.arange(envs.count) < count
            ended, last_step = play_wave(actor, envs, obs, active, stop, [sample], room, deadline)
            if len(ended) < count:  # the episodes that did end are the short ones, which would bias the mean
                break
            episodes += ended
            spent += sum(episode.length for episode in ended)
    if not episodes:
        return None, sample
    returns = np.array([episode.episode_return for episode in episodes])
    behaviour = behaviour_of(sample, returns.tolist(), config.spaces)
    floor = Floor(float(returns.mean()), float(returns.std()), len(returns), config.run.eval.seed, behaviour)
    return floor, sample


def _next_wave(episodes: list[Episode], least: int, steps_left: float) -> int:
    """The number of episodes to play next, leaving room for them to be longer than the earlier ones."""
    if len(episodes) < least:
        return least - len(episodes)
    return max(int(steps_left / (1.5 * np.mean([episode.length for episode in episodes]))), 0)
