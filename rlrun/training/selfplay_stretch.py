"""Compiled self-play for a stretch of training: envs/turns.py and agents/selfplay.py, as kernels.

The kernels use those modules' arrays and make the same random draws, so a run is bit-identical either way.
"""

from typing import Annotated

import numpy as np
from numba import types

from rlrun.agents.deep_policy import Chooser, DeepPolicy
from rlrun.agents.explore.strategy import epsilon_greedy
from rlrun.agents.selfplay import LATEST, Pool, SelfPlay
from rlrun.compiler.jit import Array, copy_into, kernel
from rlrun.compiler.streams import Noise, Streams, uniform
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct, method
from rlrun.envs.base import Envs, Simulator
from rlrun.envs.spec import NO_LIMIT
from rlrun.envs.turns import OVER, GameKernels, SeatedEnvs

Table = Annotated[Array, types.float64[:, ::1]]


class CompiledSelfPlay(Struct):
    games: GameKernels
    to_move: Indices
    returns: Table
    width: int  # the length of an observation, which ends with its mask
    actions: int
    # The agent's seat, as in SeatedEnvs.
    streams: Streams
    own: Indices
    moves: Indices
    counted: Indices
    paid: Doubles
    took: Indices  # moves in the last step
    results: Table  # the agent's seat, and then each seat's return
    # The opponents.
    pool: Pool
    choosers: list[Chooser]  # the latest policy, and then the pool's
    latest_share: float
    random_moves: float
    draws: Streams
    playing: Indices
    noise: Noise  # a stream for each seat of each game; `rows` is set for each batch

    def __init__(
        self, envs: SeatedEnvs, games: GameKernels, opponents: SelfPlay, choosers: list[Chooser]
    ) -> None:
        super().__init__(
            games=games, **{name: getattr(envs, name) for name in ("own", "moves", "counted", "paid")}
        )
        self.to_move, self.returns, self.streams = envs.games.to_move, envs.games.returns, envs.noise.streams
        self.width, self.actions = envs.layout.dtype.itemsize // 4, envs.layout.mask
        self.took, self.results = np.zeros(envs.count, np.int64), np.zeros((envs.count, 1 + len(envs.turns)))
        self.pool, self.latest_share, self.random_moves = (
            opponents.pool,
            opponents.latest_share,
            opponents.random_moves,
        )
        self.choosers = choosers
        self.draws, self.playing, self.noise = (
            opponents.noise.streams,
            opponents.playing,
            Noise(range(envs.count)),
        )
        self.noise.streams = opponents.actor.streams

    @method
    def start(self, chosen: Flags) -> None:
        games, members = _where(chosen), min(self.pool.added, len(self.choosers) - 1)
        seeds = np.empty(len(games), np.int64)
        for k, game in enumerate(games):
            self.own[game] = (self.own[game] + 1) % self.returns.shape[1]
            seeds[k] = uniform(self.streams[game], 0.0, 2.0**31)
            self.moves[game] = self.counted[game] = 0
            self.paid[game] = 0
            member = int(uniform(self.draws[game], 0.0, 1.0) * members)
            self.playing[game] = LATEST if uniform(self.draws[game], 0.0, 1.0) < self.latest_share else member
        self.games.start(games, seeds)
        self.reply(games)

    @method
    def move(self, chosen: Flags, actions: Indices, rewards: Doubles, over: Flags) -> None:
        """Plays the agent's move and the replies.

        Assumes that all games are chosen and none has ended yet.
        """
        games = _where(chosen)
        self.games.move(games, actions)
        for game in games:
            self.moves[game] += 1
        self.reply(games)
        for game in games:
            own_return = self.returns[game, self.own[game]]
            rewards[game], self.paid[game] = own_return - self.paid[game], own_return
            self.took[game], self.counted[game] = self.moves[game] - self.counted[game], self.moves[game]
            over[game], self.results[game, 0] = self.to_move[game] == OVER, self.own[game]
            copy_into(self.results[game, 1:], self.returns[game])

    @method
    def observe(self, chosen: Flags, out: Matrix) -> None:
        games = _where(chosen)
        obs = self.seen(games, self.own)
        for k, game in enumerate(games):
            copy_into(out[game], obs[k])

    @method
    def seen(self, games: Indices, seat_in: Indices) -> Matrix:
        seats, obs = np.empty(len(games), np.int64), np.empty((len(games), self.width), np.float32)
        for k, game in enumerate(games):
            seats[k] = seat_in[game]
        self.games.observe(games, seats, obs)
        return obs

    @method
    def reply(self, games: Indices) -> None:
        """Plays the opponents' moves until it is the agent's turn. Each moves in all its games at once."""
        theirs = np.empty(len(games), np.int64)
        for policy in range(LATEST, len(self.choosers) - 1):
            while True:
                count = 0
                for game in games:
                    theirs[count], seat = game, self.to_move[game]
                    count += (self.playing[game] == policy) & (seat != OVER) & (seat != self.own[game])
                if not count:
                    break
                self.games.move(theirs[:count], self.act(policy, theirs[:count]))

    @method
    def act(self, policy: int, games: Indices) -> Indices:
        obs, noise, actions = self.seen(games, self.to_move), self.noise, np.empty(len(games), np.int64)
        for k, game in enumerate(games):
            noise.rows[k] = game * self.returns.shape[1] + self.to_move[game]
            self.moves[game] += 1
        chosen = self.choosers[policy - LATEST].choose(obs, noise, False)
        scores = np.empty((1, self.actions), np.float32)
        for k in range(len(games)):
            actions[k], noise.rows[0] = chosen[k, 0], noise.rows[k]
            if self.random_moves and uniform(noise.streams[noise.rows[0]], 0.0, 1.0) < self.random_moves:
                for action in range(self.actions):
                    scores[0, action] = 0 if obs[k, self.width - self.actions + action] else -np.inf
                actions[k] = epsilon_greedy(scores, noise, 1.0)[0]
        return actions


@kernel
def _where(flags: Flags) -> Indices:
    indices, count = np.empty(len(flags), np.int64), 0
    for i in range(len(flags)):
        indices[count] = i
        count += flags[i]
    return indices[:count]


def selfplay_simulator(envs: Envs) -> Simulator | None:
    """A compiled simulator, or None unless `envs` are self-play in compiled games with no move limit."""
    if not (isinstance(envs, SeatedEnvs) and isinstance(envs.opponents, SelfPlay) and envs.limit == NO_LIMIT):
        return None
    policies = [envs.opponents.latest, *envs.opponents.pool.places]
    choosers = [chooser for each in policies if isinstance(each, DeepPolicy) and (chooser := each.chooser())]
    if len(choosers) < len(policies) or (games := envs.games.kernels()) is None:
        return None
    play = CompiledSelfPlay(envs, games, envs.opponents, choosers)
    kernels = {"start": play.start, "move": play.move, "observe": play.observe}
    return Simulator.of(play.results, moves=play.took, lengths=play.took.copy(), limit=NO_LIMIT, **kernels)
