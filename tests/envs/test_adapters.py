"""Outside environments, as the training loop sees them."""

import copy

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from gymnasium.vector import AutoresetMode

from rlrun.envs.base import StateLost
from rlrun.envs.builtin.game import GameSpec
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.spec import EnvSpec
from rlrun.envs.stack import Stacked
from rlrun.errors import RunError, UserError
from tests.envs.counter import Counter, Echo, Walk
from tests.envs.specs import spec_from

KINDS = [None, *AutoresetMode]  # single environments, then an own vector version in each of its modes
ONE = np.ones(1, bool)


def counter(mode=None, ends_at=3, **settings):
    options = {"ends_at": ends_at} | ({"mode": mode} if mode else {})
    spec = spec_from("gym", id="adapters/Counter-v0", vectorised=bool(mode), options=options, **settings)
    return spec.filled_in().build(1, "train")


def transitions(envs, count):
    """(obs, next obs, reward, terminated, truncated) of the first real steps, driven as the loop does."""
    obs, found = envs.reset([0]), []
    while len(found) < count:
        step = envs.step(np.zeros(1, np.int64), ONE)
        if step.valid[0]:
            assert step.ended[0] == (step.terminated[0] or step.truncated[0])
            found.append(
                (obs[0].tolist(), step.obs[0].tolist(), step.reward[0], step.terminated[0], step.truncated[0])
            )
        obs = envs.restart(step) if step.ended[0] else step.obs
    return found


@pytest.mark.parametrize("mode", KINDS)
def test_an_episode_ends_on_its_true_last_observation_and_no_step_spans_a_reset(mode):
    assert transitions(counter(mode, ends_at=2), 4) == [
        ([1, 0], [1, 1], 1, False, False),
        ([1, 1], [1, 2], 2, True, False),
        ([2, 0], [2, 1], 1, False, False),
        ([2, 1], [2, 2], 2, True, False),
    ]


@pytest.mark.parametrize("mode", KINDS)
@pytest.mark.parametrize(("ends_at", "last"), [(3, (True, False)), (4, (False, True))])
def test_a_true_end_on_the_last_allowed_step_is_no_time_out(mode, ends_at, last):
    ends = [row[3:] for row in transitions(counter(mode, ends_at, max_episode_steps=3), 6)]
    assert ends == [(False, False), (False, False), last] * 2


def test_a_game_that_ends_on_its_last_allowed_step_is_not_timed_out():
    def idle(limit):
        spec = GameSpec(num_envs=1, game="rlrun.games.flappybird.FlappyBird", max_episode_steps=limit)
        return [row[3:] for row in transitions(spec.build(1, "train"), 100)]

    length = idle(None).index((True, False)) + 1
    assert idle(length)[length - 1] == (True, False)
    assert idle(length - 1)[length - 2] == (False, True)


@pytest.mark.parametrize("mode", KINDS)
def test_a_frame_stack_holds_nothing_of_the_episode_before(mode):
    rows = transitions(counter(mode, ends_at=2, frame_stack=3), 3)
    assert rows[1][1] == [[1, 0], [1, 1], [1, 2]]
    assert rows[2][:2] == ([[2, 0], [2, 0], [2, 0]], [[2, 0], [2, 0], [2, 1]])


def test_a_restart_leaves_the_other_stacks_and_the_last_step_alone():

    envs = Stacked(SyncEnvs([Counter(1), Counter(5)], EnvSpec(num_envs=1)), 2)
    envs.reset([0, 1])
    step = envs.step(np.zeros(2, np.int64), np.ones(2, bool))
    assert envs.restart(step).tolist() == [[[2, 0], [2, 0]], [[1, 0], [1, 1]]]
    assert step.obs[0].tolist() == [[1, 0], [1, 1]]


def test_frame_skip_sums_rewards_and_stops_at_the_end():
    assert transitions(counter(ends_at=5, frame_skip=3), 3) == [
        ([1, 0], [1, 3], 1 + 2 + 3, False, False),
        ([1, 3], [1, 5], 4 + 5, True, False),
        ([2, 0], [2, 3], 1 + 2 + 3, False, False),
    ]


def test_frame_skip_keeps_the_time_limit_in_frames():
    rows = transitions(counter(ends_at=999, frame_skip=4), 25)
    assert [row[4] for row in rows] == [False] * 24 + [True]
    assert rows[-1][1] == [1, 100]


def test_figures_are_the_numbers_in_info():
    envs = counter()
    transitions(envs, 2)
    assert envs.metrics(0) == {"steps": 2, "steps_sum": 1 + 2}


def echo(observation_space=None, obs=0, action_space=None):
    observation_space = Discrete(2) if observation_space is None else observation_space
    env = Echo(observation_space, obs, Discrete(2) if action_space is None else action_space)
    return env, SyncEnvs([env], EnvSpec(num_envs=1))


@pytest.mark.parametrize(
    ("space", "obs", "seen"),
    [
        (Discrete(3), 1, [0, 1, 0]),
        (Discrete(3, start=-1), 1, [0, 0, 1]),
        (MultiBinary(3), np.array([1, 0, 1], np.int8), [1, 0, 1]),
        (Dict(a=Discrete(2), b=Box(-9, 9, (2,))), {"b": np.array([5, 6]), "a": 1}, [0, 1, 5, 6]),
        (Tuple([Discrete(2), Discrete(2)]), (1, 0), [0, 1, 1, 0]),
        (Box(0, 9, (), np.int64), np.array(7), [7]),
    ],
)
def test_observations_become_float_vectors(space, obs, seen):
    envs = echo(space, obs)[1]
    batch = envs.reset([0])
    assert batch.dtype == np.float32 and batch.tolist() == [seen]
    assert batch[0] in envs.obs_space


def test_pictures_stay_bytes():
    picture = np.full((4, 5, 3), 200, np.uint8)
    batch = echo(Box(0, 255, picture.shape, np.uint8), picture)[1].reset([0])
    assert batch.dtype == np.uint8 and np.array_equal(batch[0], picture)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (Discrete(3, start=-1), [-1, 0, 1]),
        (MultiDiscrete([2, 3]), [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]),
        (MultiDiscrete([2, 2], start=[5, -1]), [[5, -1], [5, 0], [6, -1], [6, 0]]),
        (MultiBinary(2), [[0, 0], [0, 1], [1, 0], [1, 1]]),
    ],
)
def test_each_outside_action_has_one_index(space, expected):
    env, envs = echo(action_space=space)
    envs.reset([0])
    for action in range(envs.action_space.n):
        envs.step(np.array([action]), ONE)
    assert np.array(env.taken).tolist() == expected
    assert all(action in space for action in env.taken)


@pytest.mark.parametrize(
    ("spaces", "complaint"),
    [
        ({"observation_space": Sequence(Discrete(2))}, "no fixed size"),
        ({"action_space": Dict(a=Sequence(Discrete(2)))}, "no agent takes"),
    ],
)
def test_spaces_that_no_agent_takes_are_refused(spaces, complaint):
    with pytest.raises(UserError, match=complaint):
        echo(**spaces)


def test_a_first_observation_that_is_not_a_number_is_refused():
    with pytest.raises(RunError, match="not a finite number"):
        echo(Box(-1, 1, (1,)), np.array([np.nan]))[1].reset([0])


def wander(envs, steps):
    seen = []
    envs.action_space.seed(steps)
    for _ in range(steps):
        step = envs.step(
            np.array([envs.action_space.sample() for _ in range(envs.count)]), np.ones(envs.count, bool)
        )
        seen.append((step.obs.tolist(), step.truncated.tolist(), envs.restart(step).tolist()))
    return seen


def walks(action_space, **options):
    return Stacked(
        SyncEnvs([Walk(action_space, **options) for _ in range(3)], EnvSpec(num_envs=3, max_episode_steps=9)),
        2,
    )


@pytest.mark.parametrize("space", [Discrete(3, start=-1), MultiDiscrete([2, 3]), Box(-1, 1, (2, 2))])
@pytest.mark.parametrize("steps", [0, 2, 9, 40])
def test_resuming_replays_each_episode_to_where_it_was(space, steps):
    envs, resumed = walks(space), walks(space)
    envs.reset([1, 2, 3])
    wander(envs, steps)
    resumed.load_state_dict(copy.deepcopy(envs.state_dict()))
    assert wander(resumed, 30) == wander(envs, 30)


def test_an_environment_that_does_not_repeat_itself_has_lost_its_state():
    envs = walks(Discrete(2), wayward=True)
    envs.reset([1, 2, 3])
    wander(envs, 4)
    with pytest.raises(StateLost):
        walks(Discrete(2), wayward=True).load_state_dict(envs.state_dict())


def test_an_outside_vector_environment_has_lost_its_state():
    envs = counter(AutoresetMode.NEXT_STEP)
    envs.reset([0])
    with pytest.raises(StateLost):
        counter(AutoresetMode.NEXT_STEP).load_state_dict(envs.state_dict())
