"""Tennis for other libraries, as a parallel PettingZoo environment."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from rlrun.compiler.jit import Array
from rlrun.envs.builtin.tennis import TennisEnvs, TennisSpec
from rlrun.envs.layout import number_space
from rlrun.games.tennis import PLAYERS


class ParallelTennis(ParallelEnv[str, Any, Any]):
    metadata: dict[str, Any] = {
        "name": "tennis_v0",
        "render_modes": ["rgb_array"],
        "render_fps": TennisEnvs.fps,
    }

    def __init__(self, max_cycles: int = 1000, render_mode: str | None = None) -> None:
        self.envs = TennisSpec(num_envs=1, max_episode_steps=max_cycles).filled_in().build(1, "train")
        self.possible_agents, self.agents = list(PLAYERS), list[str]()
        self.observation_spaces = {name: number_space(self.envs.obs_space.shape[1]) for name in PLAYERS}
        self.action_spaces = {name: Box(-1, 1, (2,)) for name in PLAYERS}
        self.render_mode, self.rng = render_mode, np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents = list(PLAYERS)
        return _by_player(self.envs.reset([int(self.rng.integers(2**63))])[0]), _by_player([{}, {}])

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        step = self.envs.step(np.array([[actions[name] for name in PLAYERS]]), np.ones(1, np.bool_))
        assert step.shares is not None
        self.agents = [] if step.ended[0] else self.agents
        return (
            _by_player(step.obs[0]),
            _by_player(step.shares[0].tolist()),
            dict.fromkeys(PLAYERS, step.terminated.item()),
            dict.fromkeys(PLAYERS, step.truncated.item()),
            _by_player([{}, {}]),
        )

    def render(self) -> Array | None:
        return self.envs.render(0) if self.render_mode else None


def _by_player(values: Any) -> dict[str, Any]:
    return dict(zip(PLAYERS, values, strict=True))
