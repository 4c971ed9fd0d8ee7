"""Random play on a run's task: the floor that stands beside its score."""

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

SHARE = 0.02  # of a run's steps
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
    """Plays the final evaluation's first three episodes, and as many more as `most_steps` allow.

    After `seconds` it gives up, and has no floor if no episode has ended. `actions` names the seeds of those.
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
            if len(ended) < count:  # those that did end are the short ones, so none of them counts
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
    """How many episodes to play at once, with room for them to be longer than those so far."""
    if len(episodes) < least:
        return least - len(episodes)
    return max(int(steps_left / (1.5 * np.mean([episode.length for episode in episodes]))), 0)
