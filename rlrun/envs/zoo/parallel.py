"""A parallel PettingZoo environment as one Gymnasium environment, whose observation has a row per player."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.envs.convert.converter import Converter
from rlrun.envs.convert.masks import mask_of, refuse_late_mask
from rlrun.envs.convert.observations import in_episode
from rlrun.envs.gym.recorded import RecordedEnv
from rlrun.envs.gym.sync import FORBIDDEN_ACTION, SyncEnvs
from rlrun.envs.multiagent import ABSENT, PLAYS_ON, TERMINATED, TRUNCATED, returns_by_player
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec
from rlrun.errors import RunError


def still_playing(env: Any, terminated: dict[Any, bool], truncated: dict[Any, bool]) -> list[Any]:
    """The players who are still in play. Some environments keep the others in `agents` until the end."""
    return [name for name in env.agents if not (terminated.get(name) or truncated.get(name))]


class MultiAgentEnv(gymnasium.Env[Any, Any]):
    def __init__(self, env: Any, converter: Converter, rewinds: bool = False) -> None:
        self.rewinds = rewinds
        self.env, self.converter, self.metadata = env, converter, getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)
        self.observation_space, self.action_space = converter.team, converter.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.returns, self.steps = np.zeros(len(self.converter.players)), 0
        # Every episode is seeded, so that resuming can play one again, unless each seed `rewinds` its data.
        is_seeded = seed is not None or not self.rewinds
        obs, infos = self.env.reset(seed=int(self.np_random.integers(2**31)) if is_seeded else None)
        self.playing, self.fates = list(self.env.agents), [ABSENT] * len(self.converter.players)
        return self._rows(obs, infos, self.playing), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self.allows(action):
            raise RunError(FORBIDDEN_ACTION)
        chosen, acted = self.converter.team_actions(action), self.playing
        obs, rewards, terminated, truncated, infos = self.env.step(
            {name: chosen[name] for name in self.env.agents}
        )
        shares = np.array([rewards.get(name, 0) for name in self.converter.players], np.float64)
        self.returns, self.steps = self.returns + shares, self.steps + 1
        self.playing = still_playing(self.env, terminated, truncated)
        cut = [name for name in acted if truncated.get(name) and not terminated.get(name)]
        fates = dict.fromkeys(acted, TERMINATED) | {name: TRUNCATED for name in cut if name in obs}
        self.fates = [
            PLAYS_ON if name in fates and name in self.playing else fates.get(name, ABSENT)
            for name in self.converter.players
        ]
        self.same_players, over = set(acted) == set(self.playing), not self.playing
        rows = self._rows(obs, infos, self.playing + cut)
        return rows, float(shares.mean()), over and not cut, over and bool(cut), infos

    def allows(self, action: Array) -> bool:
        """Whether every player who has a move to make is given one that its mask allows."""
        if not (flags := self.converter.team.mask):
            return True
        masks = self.rows[:, -flags:]
        return bool((masks[np.arange(len(masks)), action] == masks.max(axis=1)).all())

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _rows(self, obs: dict[Any, Any], infos: dict[Any, Any], shown: list[Any]) -> Array:
        converter, infos = self.converter, {name: infos.get(name) for name in shown}
        if not (converter.team.mask or converter.ignores_masks):
            for info in infos.values():
                refuse_late_mask(info)
        masks = {name: mask_of(None, None, info, "info") for name, info in infos.items() if info}
        seen = {name: obs[name] for name in shown if name in obs}
        state = self.env.state() if converter.state and seen else None
        try:
            self.rows = converter.team_rows(seen, masks, state)
        except ValueError as error:
            raise RunError(f"the environment gave{in_episode(self.steps)} {error}") from None
        return self.rows


class MultiAgentEnvs(SyncEnvs):
    """A batch of parallel PettingZoo environments. An environment's reward is the mean of its players'."""

    def __init__(
        self, envs: Sequence[Any], converter: Converter, spec: EnvSpec, rewinds: bool = False
    ) -> None:
        self.games = [MultiAgentEnv(env, converter, rewinds) for env in envs]
        super().__init__(self.games, spec)  # each game converts for itself, so the batch need not
        self.spaces, self.players = Spaces.through(converter), converter.team.players

    def step(self, actions: Array, active: Array) -> Step:
        before = np.array([game.returns for game in self.games])
        step = super().step(actions, active)
        shares = np.array([game.returns for game in self.games]) - before
        return step._replace(shares=shares, fates=np.array([game.fates for game in self.games]))

    def _may_repeat(self, single: RecordedEnv, action: Any) -> bool:
        game = single.env
        assert isinstance(game, MultiAgentEnv)
        return game.same_players and game.allows(action)

    def outward(self, actions: Array) -> Array:
        return actions.copy()

    def metrics(self, index: int) -> dict[str, float]:
        returns = returns_by_player(self.players, self.games[index].returns)
        return super().metrics(index) | returns
