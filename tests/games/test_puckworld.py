import numpy as np
import pytest

from rlrun.games.puckworld import PuckWorld
from tests.games.table import Table
from tests.games.traces import needs_traces, replay

FIELDS = {"pos": "pos", "vel": "vel", "good": "target", "bad": "pursuer", "ticks": "ticks"}


def load(s, state):
    for theirs, ours in FIELDS.items():
        s[ours] = state[theirs]


def dump(s):
    return {theirs: s[ours] for theirs, ours in FIELDS.items()}


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("puckworld", PuckWorld, load, dump) == 2439 + 713


@pytest.mark.parametrize("fps", [30, 60])
@pytest.mark.parametrize(
    ("action", "way"), [("up", (0, -1)), ("left", (-1, 0)), ("right", (1, 0)), ("down", (0, 1))]
)
def test_a_push_moves_the_puck_before_friction_slows_it(action, way, fps):
    table = Table(PuckWorld(), fps=fps).place(pos=30)
    table.press(action)
    assert table.state["pos"] == pytest.approx(30 + np.array(way) * 12.8 / fps)
    assert table.state["vel"] == pytest.approx(np.array(way) * 12.48)


def test_a_wall_stops_the_puck_on_one_axis_only():
    table = Table(PuckWorld()).place(pos=[57, 30], vel=[60, 30])
    table.press()
    assert table.observe()[:4] == pytest.approx([58, 31, 0, 29.25])


@pytest.mark.parametrize(("lead", "penalty"), [(20, 0), (17, 0), (8.5, 1), (0, 2)])
def test_a_frame_costs_the_distance_to_the_target_and_up_to_two_near_the_pursuer(lead, penalty):
    table = Table(PuckWorld(), rewards={"tick": 0.25})
    table.place(pos=[20, 20], target=[23, 24], pursuer=[20 + lead, 20])
    assert table.press() == pytest.approx(0.25 - 5 - penalty)
    assert table.state["pursuer"] == pytest.approx([20 + max(lead - 3.2 / 30, 0), 20])


def test_the_target_moves_every_500_frames_and_the_game_goes_on():
    table = Table(PuckWorld()).place(target=[7.5, 8.5])
    table.press(presses=499)
    assert table.state["target"].tolist() == [7.5, 8.5]
    table.press()
    assert table.state["target"].min() >= 9
    assert table.state["mean_distance"] == pytest.approx(5)
    assert not table.state["over"]


def test_the_features_are_relative_to_the_puck():
    table = Table(PuckWorld()).place(pos=[29, 58], vel=[25.6, 0], target=[32, 54], pursuer=[20.5, 58])
    puck, target = [0, 1, 25.6 / 116, 0, 0.5, 0], [3 / 64, -4 / 64, 0.5, -4 / 7]
    assert table.observe("features") == pytest.approx([*puck, *target, -0.5, 0, 5 / 64, 0.5])


def test_the_floor_and_the_target_show_through_the_pursuer():
    picture = Table(PuckWorld()).place(target=[40, 30], pursuer=[30, 30]).render()
    assert picture[30, 12].tolist() == [255, 255, 255]
    assert picture[30, 13].tolist() == [177, 136, 136]
    assert picture[30, 30].tolist() == [147, 98, 98]
    assert picture[30, 40].tolist() == [122, 107, 81]


def test_a_screen_too_flat_for_the_target_is_refused():
    with pytest.raises(ValueError, match=r"height=32 .* at least 66"):
        Table(PuckWorld(width=256, height=32))
