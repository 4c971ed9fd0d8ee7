"""Plays MinAtar's package and our games side by side, on the same random draws."""

import functools

import numpy as np

from rlrun.compiler.jit import specialise
from rlrun.compiler.streams import integer, make_streams, uniform
from rlrun.envs.builtin.minatar import MinAtarEnvs
from rlrun.envs.spaces import Spaces
from rlrun.games.minatar.game import chance
from rlrun.games.minatar.ids import IDS, STICKINESS
from tests.envs.specs import spec_from

ONE = np.ones(1, bool)
HORIZON = 24
rule = worth = (
    None  # `_plan` is compiled with a game's step, and a kernel that says what its states are worth
)


class Generator:
    """Stands in for the package's RandomState, and draws what it is asked for from one of our streams."""

    def __init__(self, seed):
        self.streams = make_streams([seed])

    def rand(self, size=None):
        return np.array([self.rand() for _ in range(size)]) if size else uniform(self.streams[0], 0.0, 1.0)

    def randint(self, low, high=None, size=None):
        low, high = (0, low) if high is None else (low, high)
        if size:
            return np.array([self.randint(low, high) for _ in range(size)])
        return integer(self.streams[0], low, high - 1)


def _plan(states, streams, held, meanings, plans, dice, spare_states, spare_streams, taste):
    """Varies the plan in `plans[0]` at random, and keeps the best. It foresees the game's draws."""
    best, rng = -np.inf, dice[0]
    for attempt in range(1000):
        if attempt > 20 and best > -500:  # it looks further only while every plan loses
            break
        keep, action = HORIZON if attempt == 0 else integer(rng, 0, HORIZON - 1) * integer(rng, 0, 1), 0
        spare_states[0], spare_streams[0] = states[0], streams[0]
        s, taken, value = spare_states[0], held, 0.0
        for t in range(HORIZON):
            if t == keep or chance(rng, 0.4):
                action = integer(rng, 0, len(meanings) - 1)
            plans[1, t] = plans[0, t] if t < keep else action
            if s.over:
                value -= 1000
                continue
            if not chance(spare_streams[0], STICKINESS):
                taken = meanings[plans[1, t]]
            value += rule(s, spare_streams[0], taken) * 0.95**t + worth(s, taste)
        if value > best:
            best = value
            for t in range(HORIZON):
                plans[0, t] = plans[1, t]


_planner = functools.cache(specialise)


def replay(env_id, seed, steps, worth, taste=0, lapses=0.0, skilled_for=10**9):
    """Yields our state before each step, the reward and the state after, once the package has agreed.

    The player acts at random in a share `lapses` of its steps, and after `skilled_for` steps of an episode.
    """
    spec = spec_from("gym", id=env_id)
    ours, theirs = MinAtarEnvs(env_id, 1, None, Spaces.through(spec.converter)), spec.maker.copy()
    game = theirs.unwrapped.game
    game.random = game.env.random = generator = Generator(seed)
    plan, rng = _planner(_plan, rule=IDS[env_id][0].step, worth=worth), np.random.default_rng(seed)
    plans = np.zeros((2, HORIZON), np.int64)
    room = make_streams([seed + 1]), ours.states.copy(), ours.streams.copy()
    assert np.array_equal(ours.reset([seed])[0], theirs.reset()[0])
    for t in range(steps):
        if rng.random() < lapses or ours.lengths[0] >= skilled_for:
            action = rng.integers(len(ours.meanings))
        else:
            plan(ours.states, ours.streams, ours.held[0], ours.meanings, plans, *room, taste)
            action = plans[0, 0]
        plans[0, :-1] = plans[0, 1:]
        before, step = ours.states.copy()[0], ours.step(np.array([action]), ONE)
        obs, *outcome, _ = theirs.step(action)
        assert [step.reward[0], step.terminated[0], step.truncated[0]] == outcome, f"step {t}"
        assert np.array_equal(step.obs[0], obs), f"step {t}: {np.argwhere(step.obs[0] != obs).tolist()}"
        assert ours.streams.tobytes() == generator.streams.tobytes(), f"step {t}: one drew more"
        yield before, step.reward[0], ours.states.copy()[0]
        if step.ended[0]:
            assert np.array_equal(ours.restart(step)[0], theirs.reset()[0])
