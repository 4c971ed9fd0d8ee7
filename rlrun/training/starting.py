"""Gives a new run's agent the policy of `train.init_from`."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Discrete

from rlrun.agents import handover
from rlrun.data.columns import folded
from rlrun.data.dataset import Dataset
from rlrun.data.summary import facts_of
from rlrun.envs.spaces import Spaces, described
from rlrun.errors import UserError
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.find import folder_of
from rlrun.training.building.start import is_offline
from rlrun.training.loop import Loop
from rlrun.wording import some


def start_from(parent: Checkpoint, loop: Loop) -> None:
    agent, config, state = loop.agent, loop.config, parent.policy
    if config.setup.data:
        require_same_columns(parent, config.setup.data)
    if is_offline(parent):
        require_same_actions(parent, config.spaces)
        takes_it = agent.offline or "anchor" in agent.curves
        if not (takes_it and (state := handover.translated(parent.policy, agent) or {})):
            raise UserError(
                f"train.init_from: agent={config.run.agent['name']} cannot start from an offline policy. "
                "These can: td3, ddpg, sac, ppo, a2c, and dqn without agent.distributional or agent.noisy."
            )
    try:
        replace(parent, policy=state).load_into(agent.policy, as_start=True)
    except UserError as error:
        raise UserError(f"{error}{_way_out(parent, loop)}") from None
    if is_offline(parent):
        handover.carry_critics(parent.policy, agent)
    if anchor := getattr(agent, "anchor", None):
        anchor.start.load_state_dict(agent.policy.state_dict())


def _way_out(parent: Checkpoint, loop: Loop) -> str:
    """Advice for weights that do not fit, where one of the two agents is offline."""
    if not (is_offline(parent) or loop.agent.offline):
        return ""
    if described(parent.spaces.layout, parent.spaces.actions) != described(
        loop.setup.layout, loop.setup.action_space
    ):
        return " With env=none the spaces come from the data. Learn again with this environment."
    if not is_offline(parent):
        return " An offline agent starts from another offline agent's policy."
    if (name := parent.config["network"]["name"]) != loop.config.run.network["name"]:
        return f" Add network={name}."
    return " An offline policy needs the layers that it learned with, and no more."


def require_same_columns(stored: Checkpoint, data: Dataset) -> None:
    """Raises if the data has the columns that a policy learned from, in another order."""
    named = [stored.config["data"]["columns"][key] for key in ("obs", "action")]
    folder = folder_of(stored.path)
    theirs = list(folder.info().get("data", {}).get("ranges", ())) if folder else []
    theirs = [
        folded(name) for name in theirs or (n for each in named if isinstance(each, list) for n in each)
    ]
    ours = [folded(name) for name in facts_of(data)["ranges"]]
    if (wanted := [name for name in theirs if name in ours]) != [name for name in ours if name in theirs]:
        raise UserError(
            f"The policy in {stored.path} learned from the columns {some(wanted, 30)}, in that order. "
            "List them so in data.columns.obs and data.columns.action."
        )


def require_same_actions(stored: Checkpoint, spaces: Spaces) -> None:
    """Raises if a policy that learned from data would mean other actions in these spaces."""
    theirs, space = stored.spaces, spaces.actions
    if described(theirs.layout, theirs.actions) != described(spaces.layout, space):
        return  # loading the weights will say so
    if isinstance(space, Discrete):
        trials = np.arange(space.n)
    else:
        ends = np.nan_to_num(np.array([space.low, space.high]), posinf=1, neginf=-1)
        trials = np.array([[0.5, 0.5], [0.75, 0.25]], np.float32) @ ends
    then, now = (
        np.column_stack([values.reshape(len(trials), -1) for values in each.by_leaf(trials).values()])
        for each in (theirs, spaces)
    )
    if not np.allclose(then, now, rtol=1e-5, atol=1e-4 * np.ptp(then)):
        was, is_now = (
            each.converter.env_action_space if each.converter else each.actions for each in (theirs, spaces)
        )
        raise UserError(
            f"The policy in {stored.path} learned the actions {was}, and here they would be stretched to "
            f"{is_now}. Leave env.action_bounds and env.scale_actions as the policy has them, or learn "
            "again with this environment."
        )
