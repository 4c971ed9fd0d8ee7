"""Loads frozen policies of earlier runs as an environment's opponents.

Each of a run's checkpoints has a copy of its opponents, so that it can be evaluated anywhere.
"""

from dataclasses import replace
from typing import Any

from rlrun.agents.base import Policy
from rlrun.agents.random import RandomPolicy
from rlrun.agents.selfplay import PolicyOpponents
from rlrun.envs.base import Envs, ExactEvaluator
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.envs.turns import Opponents, SeatedEnvs
from rlrun.errors import UserError
from rlrun.redaction import redacted
from rlrun.runs import checkpoint, trust
from rlrun.runs.schema import RANDOM
from rlrun.training.building.check import Config
from rlrun.training.building.sections import env_label
from rlrun.training.loaded import LoadedPolicy, policy_in


def check_opponents(config: Config) -> None:
    for opponent in config.opponents.values():
        if not _code(opponent["config"]) <= _code(config.values):
            names = " and ".join(sorted(_code(opponent["config"])))
            raise UserError(f"An opponent would import {names}. It may import only what the run itself does.")
    if config.run.eval.opponent != RANDOM:
        _eval_opponent(config)  # so that one that does not fit is refused before any training


def _eval_opponent(config: Config) -> Policy:
    run, setup = config.run.eval.opponent, config.setup
    if run == RANDOM:
        return RandomPolicy(replace(setup, memory=None))
    stored = checkpoint.from_opponent(run, config.opponents[run])
    ours, theirs = (
        (each.obs.shape, each.actions, each.unscaled_actions, each.layout.parts)
        for each in (config.spaces, stored.spaces)
    )
    if ours != theirs:
        then, now = stored.config["env"], config.run.env
        keys = [key for key in ("scale_actions", "precision") if key in then and key in now]
        hint = "".join(
            f" It had env.{key}={str(then[key]).lower()}." for key in keys if then[key] != now[key]
        )
        raise UserError(
            f"eval.opponent={run} learned in {env_label(stored.config['env'])}, and its observations or its "
            f"actions differ from this game's.{hint}"
        )
    return policy_in(stored, setup.layout)


def build_envs(
    config: Config, spec: EnvSpec, count: int, purpose: Purpose, opponents: Opponents | None = None
) -> Envs:
    """Builds environments.

    In a turn-based game, `opponents`, or else `eval.opponent`, take the other seats.
    """
    envs, settings = spec.build(count, purpose), config.run.eval
    if isinstance(envs, SeatedEnvs):
        envs.opponents = opponents or PolicyOpponents(
            [_eval_opponent(config)], len(envs.turns), settings.deterministic, opening=settings.random_opening
        )
    if config.setup.memory:  # exact values exist only for a policy that depends on the state alone
        envs.evaluator = ExactEvaluator()
    for key, run in spec.opponent_runs().items():
        policy = LoadedPolicy(checkpoint.from_opponent(run, config.opponents[run]), seed=0)
        if policy.has_memory:
            raise UserError(f"{key}={run} has memory, which this environment's opponents cannot have.")
        single = replace(spec, frame_stack=1).build(1, purpose)
        if (policy.observation_space, policy.action_space) != (single.obs_space, single.action_space):
            raise UserError(f"{key}={run} did not learn in this environment, with env.frame_stack=1.")
        envs.seat(key, policy.act)
    return envs


def _code(config: dict[str, Any]) -> set[str]:
    return set(trust.outside_code(redacted(config)).values())
