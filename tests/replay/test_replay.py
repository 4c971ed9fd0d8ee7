"""Uniform and prioritised replay, against a model that keeps every step in a list."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.replay.prioritised import PrioritisedReplay
from rlrun.replay.uniform import Column, Replay
from rlrun.runs import archive
from tests.agents.rig import step

Move = collections.namedtuple("Move", "obs reward next_obs ending")
NUMBER = Column((), np.int64)


class Model:
    """Plays made-up episodes into a replay. Every frame is a new number, and an action names its move."""

    def __init__(self, replay, envs, stack):
        self.replay, self.stack, self.frames = replay, stack, itertools.count(1)
        self.moves = [[] for _ in range(envs)]
        self.obs = [self.first_obs() for _ in range(envs)]

    def first_obs(self):
        return [next(self.frames)] * self.stack

    def play(self, endings):
        """An ending is "none", "terminal", "truncated", or "invalid" for a row that took no step."""
        following = [[*obs[1:], next(self.frames)] for obs in self.obs]
        rewards = [obs[-1] % 7 - 3 for obs in following]
        flags = np.array(endings)
        outcome = step(following, rewards, flags == "terminal", flags == "truncated", flags != "invalid")
        self.replay.add(np.float32(self.obs), np.array([len(moves) for moves in self.moves]), outcome)
        for env, ending in enumerate(endings):
            if ending != "invalid":
                self.moves[env].append(Move(self.obs[env], rewards[env], following[env], ending))
                self.obs[env] = following[env] if ending == "none" else self.first_obs()

    def cut(self):
        self.replay.cut()
        for env, moves in enumerate(self.moves):
            if moves and moves[-1].ending == "none":
                moves[-1] = moves[-1]._replace(ending="truncated")
            self.obs[env] = self.first_obs()

    def check(self, batch, n_step, gamma):
        for i, (env, first) in enumerate(zip(batch.slots[:, 0], batch.action, strict=True)):
            moves = []
            for move in self.moves[env][first : first + n_step]:
                moves.append(move)
                if move.ending != "none":
                    break
            done = moves[-1].ending == "terminal"
            assert batch.obs[i].tolist() == moves[0].obs
            assert batch.reward[i] == sum(gamma**k * move.reward for k, move in enumerate(moves))
            assert batch.discount[i] == (0 if done else gamma ** len(moves))
            assert done or batch.next_obs[i].tolist() == moves[-1].next_obs


def modelled(capacity, envs=1, stack=1, alpha=None, seed=0):
    layout = capacity, envs, Column((stack,)), NUMBER, seed, stack
    return Model(Replay(*layout) if alpha is None else PrioritisedReplay(*layout, alpha=alpha), envs, stack)


def shares(replay, draws=40_000):
    """How often each move is drawn, by (environment, number)."""
    batch = replay.sample(draws, 1, 1.0)
    counts = collections.Counter(zip(batch.slots[:, 0].tolist(), batch.action.tolist(), strict=True))
    return {move: count / draws for move, count in counts.items()}


def slot_of(replay, number):
    batch = replay.sample(2000, 1, 1.0)
    return batch.slots[batch.action == number][:1]


@pytest.mark.parametrize("alpha", [None, 0.6])
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    capacity=st.integers(1, 30),
    envs=st.integers(1, 3),
    stack=st.integers(1, 4),
    n_step=st.integers(1, 6),
    seed=st.integers(0, 1000),
)
def test_samples_match_the_model(alpha, capacity, envs, stack, n_step, seed):
    model, rng = modelled(capacity, envs, stack, alpha), np.random.default_rng(seed)
    for _ in range(40):
        if rng.random() < 0.05:
            model.cut()
        endings = rng.choice(["none", "terminal", "truncated", "invalid"], envs, p=[0.7, 0.1, 0.1, 0.1])
        model.play(endings)
        if (endings != "invalid").any():
            model.check(model.replay.sample(12, n_step, 0.5), n_step, 0.5)


def test_n_step_returns_by_hand():
    replay = Replay(10, 1, Column((1,)), NUMBER, 0)
    flags = [{}, {}, {}, {"truncated": True}, {}, {"terminated": True}, {}]
    for number, flag in enumerate(flags):
        obs = number + 100 * (number > 3)
        replay.add(np.float32([[obs]]), np.array([number]), step([[obs + 1]], [2**number], **flag))
    batch = replay.sample(200, 3, 0.5)
    first = np.unique(batch.action, return_index=True)[1]
    assert batch.reward[first].tolist() == [3, 6, 8, 8, 32, 32, 64]
    assert batch.discount[first].tolist() == [0.125, 0.125, 0.25, 0.5, 0, 0, 0.5]
    assert batch.next_obs[first[[0, 1, 2, 3, 6]], 0].tolist() == [3, 4, 4, 4, 107]


@pytest.mark.parametrize("alpha", [None, 0.6])
@pytest.mark.parametrize("stack", [1, 4])
def test_exactly_the_newest_steps_are_drawn_and_evenly(alpha, stack):
    model = modelled(10, envs=2, stack=stack, alpha=alpha)
    for time in range(23):
        model.play(["terminal" if time % 3 else "none", "none" if time < 3 else "invalid"])
    kept = [(0, number) for number in range(18, 23)] + [(1, number) for number in range(3)]
    assert shares(model.replay) == pytest.approx(dict.fromkeys(kept, 1 / 8), abs=0.01)


@pytest.mark.parametrize("kind", [Replay, lambda *args, **more: PrioritisedReplay(*args, **more, alpha=1)])
def test_observations_actions_and_rewards_have_any_shape(kind):
    rng = np.random.default_rng(0)
    replay = kind(20, 2, Column((84, 84, 4), np.uint8), Column((8, 10)), 0, reward_shape=(5,))
    obs, following = rng.integers(256, size=(2, 2, 84, 84, 4), dtype=np.uint8)
    action, reward = rng.random((2, 8, 10), np.float32), rng.random((2, 5), np.float32)
    replay.add(obs, action, step(following, reward, terminated=[False, True]))
    batch = replay.sample(32, 1, 0.9)
    envs = batch.slots[:, 0]
    for drawn, stored in zip(batch[:4], (obs, action, reward, following), strict=True):
        np.testing.assert_array_equal(drawn, stored[envs], strict=True)
    np.testing.assert_array_equal(batch.discount == 0, envs == 1, strict=True)


def test_each_frame_of_a_stack_is_stored_once_as_bytes():
    replay = Replay(1000, 4, Column((4, 40, 40), np.uint8), NUMBER, 0, stack=4)
    held = sum(value.nbytes for value in vars(replay).values() if isinstance(value, np.ndarray))
    assert 1000 * 40 * 40 < held < 1.05 * 1000 * 40 * 40


def test_a_young_replay_saves_only_what_it_has_used():
    model = modelled(100_000)
    model.play(["none"])
    assert sum(np.asarray(value).nbytes for value in model.replay.state_dict().values()) < 200


@pytest.mark.parametrize("alpha", [None, 0.6])
@pytest.mark.parametrize("steps", [3, 25])
def test_a_restored_replay_draws_what_the_original_does(alpha, steps, tmp_path):
    model, restored = modelled(16, 2, 3, alpha), modelled(16, 2, 3, alpha, seed=1).replay
    for time in range(steps):
        model.play(["none", "truncated" if time % 4 == 1 else "none"])
    if alpha:
        model.replay.prioritise(model.replay.sample(3, 1, 1.0).slots, np.float32([5, 0.1, 2]))
    archive.write(tmp_path / "state", {}, model.replay.state_dict())
    restored.load_state_dict(archive.read(tmp_path / "state")[1])
    np.testing.assert_equal(restored.sample(50, 3, 0.9), model.replay.sample(50, 3, 0.9))


def prioritised(errors, alpha):
    model = modelled(len(errors), alpha=alpha)
    for _ in errors:
        model.play(["none"])
    slots = np.concatenate([slot_of(model.replay, number) for number in range(len(errors))])
    model.replay.prioritise(slots, np.float32(errors))
    return model


def in_proportion(priorities, first=0):
    total = sum(priorities)
    return pytest.approx({(0, first + i): each / total for i, each in enumerate(priorities)}, abs=0.008)


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_draws_follow_the_size_of_the_errors_also_after_wrapping_around(alpha):
    model = prioritised([1, -9, 4, -2, 0.25], alpha)
    assert shares(model.replay) == in_proportion([each**alpha for each in (1, 9, 4, 2, 0.25)])
    for _ in range(3):
        model.play(["none"])
    # The survivors keep their priorities, and new steps get the highest so far, though its step is gone.
    assert shares(model.replay) == in_proportion([each**alpha for each in (2, 0.25, 9, 9, 9)], first=3)


@pytest.mark.parametrize(
    ("beta", "weights"), [(0, [1, 1, 1]), (0.5, [1, 1 / 2, 1 / 4]), (1, [1, 1 / 4, 1 / 16])]
)
def test_importance_weights_by_hand(beta, weights):
    replay = prioritised([1, 4, 16], alpha=1).replay
    replay.beta = beta
    batch = replay.sample(500, 1, 1.0)
    np.testing.assert_allclose(batch.weight, np.float32(weights)[batch.action], rtol=1e-6)


def test_errors_of_zero_or_nan_leave_every_step_drawable():
    replay = prioritised([0, 0, 0], alpha=1).replay
    replay.prioritise(slot_of(replay, 1), np.float32([np.nan]))
    assert shares(replay) == in_proportion([1, 1, 1])
