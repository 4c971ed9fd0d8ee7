import pytest

from rlrun.games.flappybird import FlappyBird
from tests.games.table import Table
from tests.games.traces import needs_traces, replay

SAME_NAME = ("y", "vel", "boosted", "opening_flap")


def load(s, state):
    for name in SAME_NAME:
        s[name] = state[name]
    s["pipe_x"], s["gap_top"] = zip(*state["pipes"], strict=True)


def dump(s):
    pipes = list(zip(s["pipe_x"], s["gap_top"], strict=True))
    return {name: s[name] for name in SAME_NAME} | {"pipes": pipes, "dead": s["over"]}


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("flappybird", FlappyBird, load, dump) == 1160 + 1041


def velocities(table, actions):
    return [(table.press(action), table.state["vel"])[1] for action in actions]


def test_the_bird_opens_with_a_flap_and_then_falls_to_a_top_speed():
    assert velocities(Table(FlappyBird()), ["noop"] * 22) == [-8, -8, *range(-7, 11), 10, 10]


def test_holding_the_key_cancels_every_other_flap():
    assert velocities(Table(FlappyBird()), ["up"] * 4) == [-8, 0, -8, 0]


@pytest.mark.parametrize(("legacy", "opening_velocity"), [(False, -8), (True, 1)])
def test_velocity_leaks_across_a_reset_only_under_legacy(legacy, opening_velocity):
    table = Table(FlappyBird(), legacy=legacy).place(vel=10)
    table.restart()
    assert velocities(table, ["noop"]) == [opening_velocity]


@pytest.mark.parametrize(("y", "reward"), [(100, 1 - 5), (101, 1), (176, 1), (177, 1 - 5)])
def test_a_pipe_pays_when_reached_and_kills_outside_its_gap(y, reward):
    table = Table(FlappyBird()).place(y=y, pipe_x=[83, 227, 371], gap_top=100)
    assert table.press() == reward
    assert table.state["over"] == (reward < 0)
    assert table.state["pipes_reached"] == 1


def test_a_crash_early_in_a_repeated_press_ends_it():
    table = Table(FlappyBird(), rewards={"tick": 0.1}).place(y=381)
    assert table.press(presses=4) == pytest.approx(0.1 - 5)


def test_the_observation_skips_a_pipe_that_is_passed():
    table = Table(FlappyBird()).place(y=200, vel=3, pipe_x=[319, 31, 175], gap_top=[50, 60, 70])
    assert table.observe().tolist() == [200, 3, 144, 70, 170, 288, 50, 150]
    assert table.observe("features")[1:5] == pytest.approx([0.3, 1, 1.3, -0.54])


def test_the_picture_shows_the_gap_where_the_rules_have_it():
    table = Table(FlappyBird()).place(pipe_x=[200, 500, 600], gap_top=120)
    with_pipe = table.render()
    without = table.place(pipe_x=700).render()
    covered = (with_pipe != without).any(axis=2)[:404, 200]
    assert covered.tolist() == [True] * 120 + [False] * 100 + [True] * 184


@pytest.mark.parametrize(("options", "runner"), [({"pipe_gap": 400}, {}), ({}, {"fps": 60})])
def test_settings_that_cannot_be_run_are_refused(options, runner):
    with pytest.raises(ValueError, match=r"at most 323|fps=30"):
        Table(FlappyBird(**options), **runner)
