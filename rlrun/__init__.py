"""One line to a finished, tracked, repeatable reinforcement-learning experiment.

The names exported here are public, as are the Gymnasium ids that importing rlrun registers. Everything else
is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rlrun.api import check, evaluate, history, load_policy, report, results, sweep, train
from rlrun.envs.ids import register_games as _register_games
from rlrun.errors import RunError, UserError

if TYPE_CHECKING:
    from rlrun.agents.base import Agent, Policy
    from rlrun.agents.dqn import DQN
    from rlrun.agents.ppo import PPO
    from rlrun.agents.sac import SAC
    from rlrun.agents.td3 import TD3
    from rlrun.callbacks import Callback, StopOnNoImprovement
    from rlrun.compiler.jit import kernel
    from rlrun.compiler.streams import integer, uniform
    from rlrun.envs.builtin.tennis_parallel import ParallelTennis as ParallelTennis
    from rlrun.envs.gym.wrappers import HideEntries, OneHotCodes
    from rlrun.games.game import Game, View, state_type
    from rlrun.games.screen import fill_disc, fill_rect

__all__ = [
    "DQN",
    "PPO",
    "SAC",
    "TD3",
    "Agent",
    "Callback",
    "Game",
    "HideEntries",
    "OneHotCodes",
    "Policy",
    "RunError",
    "StopOnNoImprovement",
    "UserError",
    "View",
    "check",
    "evaluate",
    "fill_disc",
    "fill_rect",
    "history",
    "integer",
    "kernel",
    "load_policy",
    "report",
    "results",
    "state_type",
    "sweep",
    "train",
    "uniform",
]

_register_games()

# Most names for writing agents and games need Numba, so all are imported when first used.
_HOMES = {
    "agents.base": ("Agent", "Policy"),
    "agents.dqn": ("DQN",),
    "agents.ppo": ("PPO",),
    "agents.sac": ("SAC",),
    "agents.td3": ("TD3",),
    "callbacks": ("Callback", "StopOnNoImprovement"),
    "envs.builtin.tennis_parallel": ("ParallelTennis",),  # not in __all__, since it needs an extra
    "envs.gym.wrappers": ("HideEntries", "OneHotCodes"),
    "games.game": ("Game", "View", "state_type"),
    "games.screen": ("fill_disc", "fill_rect"),
    "compiler.jit": ("kernel",),
    "compiler.streams": ("integer", "uniform"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"rlrun.{module}"), name)
    raise AttributeError(f"module 'rlrun' has no attribute '{name}'")
