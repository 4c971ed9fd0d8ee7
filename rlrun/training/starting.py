"""Gives a new run's agent the policy of `train.init_from`."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Discrete

from rlrun.agents import handover
from rlrun.envs.spaces import Spaces, described
from rlrun.errors import UserError
from rlrun.runs.checkpoint import Checkpoint
from rlrun.training.building.start import is_offline
from rlrun.training.loop import Loop


def start_from(parent: Checkpoint, loop: Loop) -> None:
    agent, config, state = loop.agent, loop.config, parent.policy
    if is_offline(parent):
        require_same_actions(parent, config.spaces)
        takes_it = agent.offline or "anchor" in agent.curves
        if not (takes_it and (state := handover.translated(parent.policy, agent) or {})):
            raise UserError(
                f"train.init_from: agent={config.run.agent['name']} cannot start from an offline policy. "
                "These can: td3, ddpg, sac, ppo, a2c, and dqn without agent.distributional or agent.noisy."
            )
    replace(parent, policy=state).load_into(agent.policy, as_start=True)
    if is_offline(parent):
        handover.carry_critics(parent.policy, agent)
    if anchor := getattr(agent, "anchor", None):
        anchor.start.load_state_dict(agent.policy.state_dict())


def require_same_actions(stored: Checkpoint, spaces: Spaces) -> None:
    """Raises if a policy that learned from data would mean other actions in these spaces."""
    theirs, space = stored.spaces, spaces.actions
    if described(theirs.obs, theirs.actions) != described(spaces.obs, space):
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
            f"{is_now}. Leave env.action_bounds as the policy has it, or learn again with this environment."
        )
