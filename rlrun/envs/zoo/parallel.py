"""A parallel PettingZoo environment as one Gymnasium environment, whose observation has a row per player."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete
from PIL import Image

from rlrun.envs.base import Step
from rlrun.envs.gym import guess
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import MASK
from rlrun.envs.gym.observations import Observations
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.layout import WHOLE, ActionParts, Layout, is_image
from rlrun.envs.multiagent import MultiAgentSpace, returns_by_player
from rlrun.envs.spec import EnvSpec
from rlrun.errors import UserError
from rlrun.jit import Array


class Seat:
    """Between one player's own spaces and the rows that all share."""

    def __init__(
        self, obs_space: Any, action_space: Any, picture_size: int, legacy: bool, samples: list[Any]
    ) -> None:
        self.has_mask = isinstance(obs_space, spaces.Dict) and MASK in obs_space.spaces
        if self.has_mask:
            obs_space = spaces.Dict({key: part for key, part in obs_space.items() if key != MASK})
        self.observations, self.actions = (
            Observations(obs_space),
            Actions(action_space, "legacy" if legacy else "flat"),
        )
        if isinstance(self.actions.space, ActionParts):
            raise UserError(f"env: with several players, no agent takes actions of the space {action_space}.")
        parts = {} if legacy else guess.read(obs_space, samples, "auto", "auto", ())
        is_pixels = is_image(obs_space) and (legacy or parts[WHOLE].pixels)  # a board of bytes is kept whole
        self.side = picture_size if is_pixels else None
        self.divisors = Layout(parts).divisors()
        self.size = self.side**2 if self.side else spaces.flatdim(self.observations.space)
        self.action_size = spaces.flatdim(self.actions.space)

    def row(self, obs: Any) -> Array:
        if not self.side:
            row = self.observations.batch([obs]).ravel()
            return row if self.divisors is None else row / self.divisors
        grey = np.atleast_3d(obs).mean(axis=2, dtype=np.float32) / 255
        return np.ravel(np.array(Image.fromarray(grey).resize((self.side, self.side), Image.Resampling.BOX)))

    def allowed(self, mask: Any) -> Array:
        if np.size(mask) == self.action_size:
            return np.ravel(mask)
        return self.actions.masks(self.actions.flags(mask)[None])[0]

    def outward(self, action: Array) -> Any:
        space = self.actions.space
        if isinstance(space, Box):
            action = action[: self.action_size].clip(space.low, space.high)
        chosen = self.actions.outward(np.array([action]))[0]
        return chosen.item() if isinstance(self.actions.outside, Discrete) else chosen


class MultiAgentEnv(gymnasium.Env[Any, Any]):
    """Shorter rows are padded with zeros. So is the row of a player who has left, until the episode ends."""

    def __init__(self, env: Any, picture_size: int, legacy: bool) -> None:
        self.env, self.metadata = env, getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)
        if not (names := getattr(env, "possible_agents", None)):
            raise UserError("env: rlrun needs to know the players beforehand, from `possible_agents`.")
        obs, infos = env.reset(seed=0)
        self.seats = {
            name: Seat(
                env.observation_space(name),
                env.action_space(name),
                picture_size,
                legacy,
                [obs[name]] if name in obs else [],
            )
            for name in names
        }
        seats = list(self.seats.values())
        self.action_space = _widest([seat.actions.space for seat in seats])
        masked = isinstance(self.action_space, Discrete) and (
            any(seat.has_mask or seat.actions.space != self.action_space for seat in seats)
            or any(MASK in infos.get(name, ()) for name in names)
        )
        mask = spaces.flatdim(self.action_space) * masked
        self.team = MultiAgentSpace(list(map(str, names)), max(seat.size for seat in seats) + mask, mask=mask)
        self.observation_space = self.team

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.returns = np.zeros(len(self.seats))
        # Every episode is seeded, so that resuming can play one again.
        obs, infos = self.env.reset(seed=int(self.np_random.integers(2**31)))
        return self._rows(obs, infos, {}), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        by_name = dict(zip(self.seats, action, strict=True))
        chosen = {name: self.seats[name].outward(by_name[name]) for name in self.env.agents}
        obs, rewards, terminated, truncated, infos = self.env.step(chosen)
        shares = np.array([rewards.get(name, 0) for name in self.seats], np.float64)
        self.returns = self.returns + shares
        over = not self.env.agents
        cut = over and any(truncated[name] and not terminated.get(name) for name in truncated)
        metrics = returns_by_player(self.team.players, self.returns)
        return self._rows(obs, infos, terminated), float(shares.mean()), over and not cut, cut, metrics

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _rows(self, obs: dict[Any, Any], infos: dict[Any, Any], terminated: dict[Any, bool]) -> Array:
        rows, mask = np.zeros(self.team.shape, np.float32), self.team.mask
        for row, (name, seat) in zip(rows, self.seats.items(), strict=True):
            if name in obs and not terminated.get(name):
                row[: seat.size] = seat.row(obs[name])
                if mask:
                    given = obs[name][MASK] if seat.has_mask else infos.get(name, {}).get(MASK)
                    row[-mask:][: seat.action_size] = 1 if given is None else seat.allowed(given)
        return rows


def _widest(each: list[Any]) -> Box | Discrete:
    """A space that holds every player's."""
    if len({type(space) for space in each}) > 1:
        raise UserError("env: some players' actions are discrete and some continuous, which no agent takes.")
    if isinstance(each[0], Discrete):
        return Discrete(max(space.n for space in each))
    size = max(len(space.low) for space in each)
    low, high = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
    for space in each:
        own = slice(len(space.low))
        low[own], high[own] = np.minimum(low[own], space.low), np.maximum(high[own], space.high)
    return Box(low, high)


class MultiAgentEnvs(SyncEnvs):
    """An environment's reward is the mean of its players'."""

    def __init__(self, envs: Sequence[MultiAgentEnv], spec: EnvSpec) -> None:
        super().__init__(envs, spec)
        self.games = envs

    def step(self, actions: Array, active: Array) -> Step:
        before = np.array([game.returns for game in self.games])
        step = super().step(actions, active)
        return step._replace(shares=np.array([game.returns for game in self.games]) - before)

    def outward(self, actions: Array) -> Array:
        return actions.copy()
