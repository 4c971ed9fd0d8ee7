"""A parallel PettingZoo environment as one Gymnasium environment, whose observation has a row per player."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rlrun.envs.base import Step
from rlrun.envs.gym.interface import MASK
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.multiagent import returns_by_player
from rlrun.envs.spec import EnvSpec
from rlrun.envs.zoo.seats import Seats
from rlrun.jit import Array


class MultiAgentEnv(gymnasium.Env[Any, Any]):
    def __init__(self, env: Any, picture_size: int, legacy: bool) -> None:
        self.env, self.metadata = env, getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)
        self.seats = Seats.of(env, picture_size, legacy)
        self.observation_space, self.action_space = self.seats.team, self.seats.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.returns = np.zeros(len(self.seats.each))
        # Every episode is seeded, so that resuming can play one again.
        obs, infos = self.env.reset(seed=int(self.np_random.integers(2**31)))
        return self._rows(obs, infos, {}), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        chosen = self.seats.outward(action)
        obs, rewards, terminated, truncated, infos = self.env.step(
            {name: chosen[name] for name in self.env.agents}
        )
        shares = np.array([rewards.get(name, 0) for name in self.seats.each], np.float64)
        self.returns = self.returns + shares
        over = not self.env.agents
        cut = over and any(truncated[name] and not terminated.get(name) for name in truncated)
        metrics = returns_by_player(self.seats.team.players, self.returns)
        return self._rows(obs, infos, terminated), float(shares.mean()), over and not cut, cut, metrics

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _rows(self, obs: dict[Any, Any], infos: dict[Any, Any], terminated: dict[Any, bool]) -> Array:
        in_play = {name: seen for name, seen in obs.items() if not terminated.get(name)}
        return self.seats.rows(
            in_play, {name: info.get(MASK) for name, info in infos.items() if name in in_play and info}
        )


class MultiAgentEnvs(SyncEnvs):
    """An environment's reward is the mean of its players'."""

    def __init__(self, envs: Sequence[MultiAgentEnv], spec: EnvSpec) -> None:
        super().__init__(envs, spec)
        self.games, self.seats = envs, envs[0].seats

    def step(self, actions: Array, active: Array) -> Step:
        before = np.array([game.returns for game in self.games])
        step = super().step(actions, active)
        return step._replace(shares=np.array([game.returns for game in self.games]) - before)

    def outward(self, actions: Array) -> Array:
        return actions.copy()
