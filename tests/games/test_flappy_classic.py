import numpy as np
import pytest

from rlrun.envs.builtin.batch import Batch
from rlrun.games.flappy_classic import FlappyClassic
from rlrun.games.game import Runner
from rlrun.games.screen import Screen

ONE, FLAP, FALL = np.ones(1, bool), 0, 1


def bird(options=(), **state):
    games = Batch(FlappyClassic(**dict(options)), Runner(), 1)
    games.seed([0])
    games.states["tops"] = [350, *[150] * 15]
    for name, value in state.items():
        games.states[name] = value
    return games


def step(games, action):
    reward, over = games.press(ONE, np.array([action]))
    games.observer("state", Screen())(ONE, seen := np.zeros((1, 20), np.float32))
    return reward[0], over[0], seen.reshape(4, 5) * (880, 20, 590, 880, 880)


def test_a_step_is_four_ticks_and_shows_each():
    reward, over, seen = step(bird(), FALL)
    assert (reward, over) == (0.1, False)
    expected = [(440 + t * (t + 1), 2 * t, 590 - 3 * t, 350, 570) for t in (1, 2, 3, 4)]
    np.testing.assert_allclose(seen, expected, atol=1e-3)


def test_the_ceiling_holds_the_bird_and_its_speed_is_capped_after_it_moves():
    seen = step(bird(y=50, speed=-20), FLAP)[2]
    np.testing.assert_allclose(seen[:, :2], [(28, -20), (6, -20), (0, -20), (0, -20)], atol=1e-3)


@pytest.mark.parametrize(
    ("state", "reward", "over"),
    [
        ({"y": 861}, -1, True),
        ({"y": 860}, 0.1, False),
        ({"y": 300, "ticks": 192}, 0.1, False),
        ({"y": 300, "ticks": 193}, -1, True),
        ({"y": 400, "ticks": 210}, 0.1, False),
        ({"y": 400, "ticks": 211}, 1, False),
    ],
    ids=["ground", "not quite", "before a pipe", "into it on the last tick", "in the gap", "cleared"],
)
def test_rewards(state, reward, over):
    assert step(bird(**state), FALL)[:2] == (reward, over)


@pytest.mark.parametrize(("this_pipe", "distance", "top"), [(True, -22, 350), (False, 128, 150)])
def test_which_pipe_is_described(this_pipe, distance, top):
    seen = step(bird({"obs_this_pipe": this_pipe}, ticks=200), FALL)[2]
    assert seen[-1, 2:4] == pytest.approx([distance, top], abs=1e-3)
