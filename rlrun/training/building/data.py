"""Decides how a run uses its data, and refuses what does not go with it."""

from dataclasses import replace
from typing import Any

from rlrun.agents.base import Agent, Fixed
from rlrun.agents.off_policy import OffPolicySettings
from rlrun.config.parsing import parse
from rlrun.config.switches import UnusedKeys
from rlrun.data.dataset import Dataset
from rlrun.data.reading import located, read
from rlrun.data.settings import OFFLINE, DataSettings
from rlrun.envs.spec import EnvSpec
from rlrun.errors import UserError
from rlrun.runs.schema import RunSettings
from rlrun.training.building.fit import Task

USUAL_SHARE = 0.5  # as in RLPD (Ball et al., 2023)


def data_in(values: dict[str, Any]) -> DataSettings:
    return parse(DataSettings, values["data"], "data.")


def settled_data(run: RunSettings, agent: type[Agent], env: EnvSpec) -> DataSettings:
    """The data settings with the full path, the share and the hash, if the run uses data.

    A stored run has its hash, and so its files are not read here.
    """
    data, name = run.data, f"agent={run.agent['name']}"
    if not (env.simulates or agent.offline or issubclass(agent, Fixed) or env_is_given(env)):
        raise UserError(
            f"env=none has no simulator, and {name} learns by playing. Use agent=iql, td3_bc or bc, "
            "or name an environment."
        )
    if agent.offline and not data.path:
        raise UserError(f"{name} learns from recorded episodes. Add data.path=FILE.")
    mixes = env.simulates and not agent.offline and issubclass(agent.Settings, OffPolicySettings)
    if not (data.path and (agent.offline or mixes or not env.simulates)):
        return data
    if mixes and data.share == OFFLINE:
        raise UserError(f"data.share=1 leaves {name} none of its own steps. Lower it, or use agent=iql.")
    data = replace(data, path=str(located(data.path)))
    share = OFFLINE if agent.offline else (data.share or USUAL_SHARE) if mixes else data.share
    return replace(data, share=share, sha256=data.sha256 or read(data).sha256)


def env_is_given(env: EnvSpec) -> bool:
    """Whether this is `env=none` for a stored policy, which any agent may have learned."""
    return getattr(env, "stored", None) is not None


def dataset_for(
    run: RunSettings, agent: type[Agent], env: EnvSpec, task: Task, has_memory: bool
) -> Dataset | None:
    if not (run.data.path and run.data.sha256):
        return None
    if not (agent.offline or not env.simulates or issubclass(agent.Settings, OffPolicySettings)):
        return None
    obstacles = {
        "several players who move at once": task.layout.players,
        "observations that hold sets": task.layout.sets,
        f"network={run.network['name']}, which has memory. Use network=mlp with env.frame_stack": has_memory,
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise UserError(f"data.path does not work with {obstacle}.")
    if agent.offline or not env.simulates:
        _refuse_what_needs_playing(run, agent, env)
    frame_skip = env.frame_skip if env.simulates else None
    has_policy = env_is_given(env) or bool(run.train.init_from)
    return Dataset(run.data, task.spaces, env.frame_stack or 1, frame_skip, not env.simulates, has_policy)


def _refuse_what_needs_playing(run: RunSettings, agent: type[Agent], env: EnvSpec) -> None:
    if env_is_given(env):
        return
    in_training = {
        "train.episodes": run.train.episodes,
        "train.levels": run.train.levels,
        "train.stop_when_solved": run.train.stop_when_solved,
        "checkpoint.best_by": run.checkpoint.best_by == "training",
        "tracking.trajectories": run.tracking.trajectories,
    }
    in_scoring = {
        "train.stop_at_return": run.train.stop_at_return is not None,
        "eval.held_out": run.eval.held_out,
    }
    why = (
        f"agent={run.agent['name']} plays no episodes in training"
        if agent.offline
        else "env=none plays no episodes"
    )
    unused = {key: f"{key} has no effect, since {why}." for key in in_training if in_training[key]}
    if not env.simulates:
        unused |= {
            key: f"{key} has no effect, since env=none has no returns."
            for key in in_scoring
            if in_scoring[key]
        }
    if unused:
        raise UnusedKeys(unused)
