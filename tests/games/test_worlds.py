"""The small worlds' rules and exact values, against hand-worked answers."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.utils.env_checker import check_env

import rlrun  # noqa: F401  (registers the ids)
from rlrun.envs.convert.observations import Observations
from rlrun.envs.exact import model_of, optimal_q, policy_values
from rlrun.envs.onehot import OneHotSpace
from rlrun.games.corridors import Bridge, Chain, FlippingChain
from rlrun.games.gridworld import GridWorld

LEFT, RIGHT, UP, DOWN = range(4)


def played(name, actions, **options):
    """The rewards of these actions, and whether the last one ended the task or hit the limit."""
    env = gymnasium.make(f"rlrun/{name}-v0", **options)
    env.reset(seed=0)
    steps = [env.step(action) for action in actions]
    assert not any(any(step[2:4]) for step in steps[:-1])
    return [step[1] for step in steps], *steps[-1][2:4]


@pytest.mark.parametrize(
    ("name", "sure", "slippery"),
    [("small", 0.7738, 0.5363), ("detour", 0.6983, 0.6166), ("pits", 0.6634, 0.2735)],
)
def test_value_iteration_gives_the_known_values(name, sure, slippery):
    for slip, value in (0, sure), (0.2, slippery):
        world = GridWorld(name, slip)
        q = optimal_q(model_of(world), 0.95)
        assert q[world.start].max() == pytest.approx(value, abs=5e-5)
        assert policy_values(model_of(world), q.argmax(axis=1), 0.95) == pytest.approx(q.max(axis=1))


def test_a_policy_is_valued_as_it_is_and_not_as_it_could_be():
    assert policy_values(model_of(Chain(3)), np.array([LEFT, RIGHT, RIGHT]), 0.5) == pytest.approx(
        [0.002, 1, 2]
    )


def test_walls_and_edges_hold_and_only_moving_pays_the_step_cost():
    costs = {"map": ["so", ".f"], "step_cost": 0.25, "living_cost": 0.125}
    assert played("GridWorld", [LEFT, RIGHT, UP, DOWN, RIGHT], **costs) == (
        [-0.125, -0.125, -0.125, -0.375, 0.625],
        True,
        False,
    )
    assert played("GridWorld", [RIGHT], map=["sx"]) == ([-1], True, False)
    assert played("GridWorld", [LEFT] * 100) == ([0] * 100, False, True)


def test_a_slip_goes_sideways_and_never_back():
    env = gymnasium.make("rlrun/GridWorld-v0", map=["...", ".s.", "..."], slip=0.2)
    env.reset(seed=0)
    landed = sum((env.reset(), env.step(RIGHT)[0])[1] for _ in range(4000)) / 4000
    assert landed == pytest.approx([0, 0.1, 0, 0, 0, 0.8, 0, 0.1, 0], abs=0.02)
    assert landed[3] == 0


@pytest.mark.parametrize("length", [5, 30])
def test_the_chain_pays_exactly_ten_and_ends_by_its_time_limit(length):
    assert played("Chain", [RIGHT] * (length + 9), length=length) == (
        [0] * (length - 1) + [1] * 10,
        False,
        True,
    )
    assert played("Chain", [LEFT, RIGHT, LEFT, LEFT], length=length)[0] == [0.001, 0, 0, 0.001]


def test_the_flipping_chain():
    assert played("FlippingChain", [RIGHT] * 6 + [LEFT, RIGHT], flip=0)[0] == [0, 0, 0, 0, 10, 10, 2, 0]
    rewards, *ending = played("FlippingChain", [RIGHT] * 1000)
    assert ending == [False, True]
    assert rewards.count(2) / 1000 == pytest.approx(0.2, abs=0.04)
    assert optimal_q(model_of(FlippingChain()), 0.99).argmax(axis=1).tolist() == [RIGHT] * 5


def test_the_bridge():
    assert played("Bridge", [LEFT]) == ([1], True, False)
    assert played("Bridge", [RIGHT] * 15, length=15) == ([0] * 14 + [10], True, False)
    assert played("Bridge", [RIGHT, UP]) == played("Bridge", [RIGHT, DOWN]) == ([0, -100], True, False)
    assert played("Bridge", [RIGHT, LEFT] * 50) == ([0] * 100, False, True)
    assert optimal_q(model_of(Bridge(15)), 0.99)[0] == pytest.approx([1, 10 * 0.99**14, -100, -100])


def test_sparse_mountaincar_moves_as_the_usual_one_and_pays_only_at_the_flag():
    sparse, usual = gymnasium.make("rlrun/MountainCarSparse-v0"), gymnasium.make("MountainCar-v0")
    obs, _ = sparse.reset(seed=3)
    usual.reset(seed=3)
    rewards, reached = [], False
    while not reached:
        action = 2 if obs[1] >= 0 else 0
        obs, reward, reached, _, _ = sparse.step(action)
        np.testing.assert_array_equal(obs, usual.step(action)[0])
        rewards.append(reward)
    assert rewards == [0] * (len(rewards) - 1) + [1]


def test_the_encodings():
    assert Chain(3).encoding("thermometer").observations.tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    np.testing.assert_allclose(Chain(3).encoding("centred").observations, [[-0.01] * 3, [0] * 3, [0.01] * 3])
    corners = GridWorld(("s..", "..f")).encoding("coordinates").observations[[0, 1, 5]]
    assert corners.tolist() == [[-1, -1], [0, -1], [1, 1]]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[("GridWorld", {"obs": obs, "map": "pits"}) for obs in GridWorld.encodings],
        ("GridWorld", {"obs": "coordinates", "map": ["s", ".", "f"]}),
        *[("Chain", {"obs": obs, "length": 30}) for obs in Chain.encodings],
        ("FlippingChain", {}),
        ("Bridge", {}),
    ],
)
def test_each_is_a_gymnasium_environment_whose_observations_tell_the_state(name, options):
    env = gymnasium.make(f"rlrun/{name}-v0", render_mode="rgb_array", **options).unwrapped
    check_env(env)
    every = env.envs.observations
    assert env.observation_space.states(every).tolist() == list(range(len(every)))
    assert len({env.envs.world.image(state).tobytes() for state in range(len(every))}) == len(every)


def test_arrows_stand_on_the_start_and_the_floor_alone():
    world = GridWorld(("s.o", "x.f"))
    assert world.with_arrows(optimal_q(model_of(world), 0.9).argmax(axis=1)) == ["→↓o", "x→f"]


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (Discrete(4, start=2), 4),
        (MultiBinary(3), 8),
        (MultiDiscrete([2, 3]), 6),
        (Tuple([Discrete(3), Dict(a=Discrete(2), b=MultiBinary(2))]), 24),
    ],
)
def test_a_finite_gymnasium_space_gives_each_observation_its_own_state(space, count):
    space.seed(0)
    observations = Observations(space)
    rows = np.unique(observations.batch([space.sample() for _ in range(400)]), axis=0)
    assert observations.space.count == count
    assert sorted(observations.space.states(rows)) == list(range(count))


def test_too_many_states_are_not_numbered():
    assert not isinstance(Observations(MultiBinary(40)).space, OneHotSpace)
