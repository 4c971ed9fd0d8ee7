"""Turn-based PettingZoo games, which have its AEC interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlrun.compiler.jit import Array
from rlrun.envs.base import StateLost
from rlrun.envs.convert.converter import Converter
from rlrun.envs.convert.masks import mask_of, refuse_late_mask
from rlrun.envs.convert.members import refuse_nan
from rlrun.envs.convert.observations import in_episode
from rlrun.envs.gym.frames import frame_of
from rlrun.envs.turns import OVER, Games
from rlrun.errors import RunError
from rlrun.state import require_names


class AECGames(Games):
    """A batch of AEC games. They cannot be saved without pickle, so a resume replays their seeded moves."""

    def __init__(self, envs: Sequence[Any], converter: Converter) -> None:
        self.envs, self.names = envs, list(envs[0].possible_agents)
        super().__init__(list(map(str, self.names)), converter, len(envs))
        self.fps = getattr(envs[0], "metadata", {}).get("render_fps") or self.fps
        self.seeds, self.history = np.zeros(self.count, np.int64), [list[Any]() for _ in envs]
        # The last observation of each seat that is out.
        self.last_seen: list[dict[int, Any]] = [{} for _ in envs]

    def start(self, games: Array, seeds: Array) -> None:
        self.seeds[games], self.returns[games], self.terminated[games] = seeds, 0, False
        for game, seed in zip(games.tolist(), seeds.tolist(), strict=True):
            self.history[game], self.last_seen[game] = [], {}
            self.envs[game].reset(seed=seed)
            self._find_turn(game)

    def move(self, games: Array, actions: Array) -> None:
        if not len(games):
            return
        is_choice = isinstance(self.converter.actions.outside, Discrete)
        for game, action, own in zip(
            games.tolist(), actions, self.converter.actions.outward(actions), strict=True
        ):
            env = self.envs[game]
            self.history[game].append(action.copy())
            env.step(own.item() if is_choice else own)
            if any((rewards := env.rewards).values()):
                self.returns[game] += [rewards.get(name, 0) for name in self.names]
            self._find_turn(game)

    def _find_turn(self, game: int) -> None:
        """Finds whose turn it is.

        While others play on, PettingZoo has a player who is out take an empty step.
        """
        env, out = self.envs[game], self.last_seen[game]
        for _ in range(len(self.names) + 1):
            # Each is read once, since PettingZoo's wrappers make that slow.
            agents, terminations, truncations = env.agents, env.terminations, env.truncations
            done = {name for name in agents if terminations[name] or truncations[name]}
            for seat, name in enumerate(self.names):
                if name in done and seat not in out:
                    out[seat], self.terminated[game, seat] = env.observe(name), terminations[name]
            if len(done) == len(agents):
                self.to_move[game] = OVER
                self.terminated[game, [seat for seat in range(len(self.names)) if seat not in out]] = True
                return
            if (mover := env.agent_selection) not in done:
                self.to_move[game] = self.names.index(mover)
                return
            env.step(None)
        raise RunError(
            f"{env.agent_selection} has left the game but still has the turn. "
            "In the environment's step, call _was_dead_step for such a player"
        )

    def observe(self, games: Array, seats: Array) -> Array:
        actions, source, seen = self.converter.actions, self.converter.mask_source, []
        flags = np.ones((len(games), sum(actions.choices)), np.bool_)
        for row, (game, seat) in enumerate(zip(games.tolist(), seats.tolist(), strict=True)):
            env, name, out = self.envs[game], self.names[seat], self.last_seen[game]
            seen.append(out[seat] if seat in out else env.observe(name))
            if source and self.to_move[game] == seat:
                flags[row] = actions.flags_from_env(mask_of(env, seen[-1], env.infos[name], source))
            elif self.to_move[game] == seat and not self.converter.ignores_masks:
                refuse_late_mask(env.infos[name])
        if source and not actions.allows_something(flags).all():
            raise RunError(
                "the game's action mask allows nothing to the player whose turn it is. "
                "End the game there, or allow an action that does nothing"
            )
        refuse_nan(self.returns)
        return self.converter.observations.batch_from_envs(
            seen,
            actions.masks(flags) if source else None,
            terminated=lambda row: self.terminated[games[row], seats[row]],
            place=lambda row: in_episode(len(self.history[games[row]])),
        )

    def render(self, game: int) -> Array | None:
        return frame_of(self.envs[game]) if hasattr(self.envs[game], "render_mode") else None

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def state_dict(self) -> dict[str, Any]:
        moves = [np.array(moves) for moves in self.history]
        return {"seeds": self.seeds, "moves": moves, "position": self._position()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("seeds", "moves", "position"), state)
        self.start(np.arange(self.count), state["seeds"])
        for game, moves in enumerate(state["moves"]):
            for action in moves:
                mask = self.converter.layout.masks(self._seen_by_movers(np.array([game])))
                if self.to_move[game] == OVER or (
                    mask is not None and not np.ndim(action) and not mask[0, action]
                ):
                    raise StateLost
                self.move(np.array([game]), action[None])
        if not np.array_equal(self._position(), state["position"]):
            raise StateLost

    def _seen_by_movers(self, games: Array) -> Array:
        return self.observe(games, self.to_move[games].clip(0))

    def _position(self) -> Array:
        """A summary of the games, to check that replaying their moves has restored them."""
        seen = self.converter.layout.flat(self._seen_by_movers(np.arange(self.count)))
        return np.column_stack([self.to_move, self.returns, seen.reshape(self.count, -1)])
