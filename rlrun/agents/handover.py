"""Carries an offline agent's stored policy into an agent of another kind, which then acts just as it did.

Every offline actor gives logits for a choice, and values before tanh for numbers. So its weights are already
those of TD3's actor, of the means of SAC's and PPO's, and of a Q-network with the same best actions.
"""

from typing import Any

import numpy as np

from rlrun.agents.base import Agent
from rlrun.agents.critics import Critics
from rlrun.agents.dqn import QPolicy
from rlrun.agents.sac import SquashedGaussian
from rlrun.compiler.jit import Array
from rlrun.state import Misfit

Weights = dict[str, Array]
FIRST_LOG_STD = -2.5  # SAC starts with about as much noise as TD3 explores with
Q_PER_LOGIT = 0.1  # so that the first Q-values are about as large as scaled returns


def translated(offline: dict[str, Any], agent: Agent) -> dict[str, Any] | None:
    """The state of `agent.policy` that acts as the `offline` state does, or None if there is none."""
    policy, actor = agent.policy, offline["actor"]
    state = policy.state_dict()
    if isinstance(policy, QPolicy) and not (policy.settings.distributional or policy.settings.noisy):
        scaled = {
            name: Q_PER_LOGIT * each if name.startswith("out.") else each for name, each in actor.items()
        }
        state["net"] = _padded(scaled, state["net"], before=True)  # with dueling, V is the first output
    elif isinstance(policy, SquashedGaussian):
        state["actor"] = _padded(actor, state["actor"], bias=FIRST_LOG_STD)
    elif "actor" in state:
        state["actor"] = actor
    else:
        return None
    state["obs_scale"] = offline["obs_scale"]
    for name in "reward_scale", "critic", "critics":
        if _fits(offline.get(name), state.get(name)):
            state[name] = offline[name]
    return state


def carry_critics(offline: dict[str, Any], agent: Agent) -> bool:
    """Gives the agent's critics, and their targets, the stored weights. Returns whether they fit."""
    critics, stored = getattr(agent, "critics", None), offline.get("critics")
    if not (isinstance(critics, Critics) and stored and offline["reward_scale"]):
        return False
    nets = [stored[i % len(stored)] for i in range(len(critics.online))]
    try:
        critics.load_state_dict({"online": nets, "targets": nets})
    except Misfit:
        return False
    return True


def _fits(theirs: Any, ours: Any) -> bool:
    return bool(theirs and ours) and len(theirs) == len(ours)


def _padded(weights: Weights, wanted: Weights, before: bool = False, bias: float = 0.0) -> Weights:
    """Adds the outputs that `wanted` has and `weights` lacks. Each of them is the constant `bias`."""
    padded = dict(weights)
    for name in [name for name in wanted if name in weights][-2:]:
        have, want = weights[name], wanted[name]
        if have.ndim and have.shape[1:] == want.shape[1:] and len(have) < len(want):
            more = np.full((len(want) - len(have), *have.shape[1:]), bias * (have.ndim == 1), have.dtype)
            padded[name] = np.concatenate([more, have] if before else [have, more])
    return padded
