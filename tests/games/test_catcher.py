import pytest

from rlrun.games.catcher import Catcher
from tests.games.table import Table
from tests.games.traces import needs_traces, replay


def load(s, state):
    s["x"], s["vel"], s["lives"] = state["x"], state["vel"], state["lives"]
    s["fruit_x"], s["fruit_y"] = state["fruit"]


def dump(s):
    return {"x": s["x"], "vel": s["vel"], "fruit": [s["fruit_x"], s["fruit_y"]], "lives": s["lives"]}


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("catcher", Catcher, load, dump) == 1615 + 450 + 1738


@pytest.mark.parametrize(
    ("offset", "y", "caught"), [(-8, 58, 0), (-7, 56, 1), (8, 61, 1), (9, 58, 0), (0, 55, 0), (0, 62, 0)]
)
def test_the_catch_is_centred_on_the_paddles_left_edge(offset, y, caught):
    table = Table(Catcher()).place(x=25, fruit_x=25 + offset, fruit_y=y)
    assert table.press() == table.state["caught"] == caught


def test_the_last_miss_also_pays_the_loss():
    table = Table(Catcher(init_lives=2), rewards={"negative": -2})
    assert (table.place(fruit_y=64).press(), table.state["over"]) == (-2, False)
    assert (table.place(fruit_y=64).press(), table.state["over"]) == (-7, True)


def test_a_miss_after_the_end_does_not_revive_the_game():
    table = Table(Catcher(init_lives=1)).place(x=0, fruit_y=64)
    table.press(frames=500)
    assert table.state["lives"] < 0
    assert table.state["over"]


@pytest.mark.parametrize(("key", "rest"), [("left", 0), ("right", 27)])
def test_lost_fractions_pull_the_paddle_left(key, rest):
    table = Table(Catcher())
    table.press(key, frames=30)
    assert table.state["x"] == rest


@pytest.mark.parametrize(("fps", "y", "then"), [(30, -8, -5), (30, 10, 12), (60, 10, 11), (15, 10, 14)])
def test_the_fruit_falls_whole_pixels(fps, y, then):
    table = Table(Catcher(), fps=fps).place(fruit_y=y)
    table.press()
    assert table.state["fruit_y"] == then


def test_the_observations():
    table = Table(Catcher()).place(x=17, vel=1, fruit_x=30, fruit_y=58)
    assert table.observe().tolist() == [17, 1, 30, 58]
    assert table.observe("features") == pytest.approx([-1 / 3, 1 / 6.048, 13 / 32, -1, 2 / 3, 4 / 17])


def test_the_picture_puts_corners_on_the_positions():
    picture = Table(Catcher()).place(x=10, fruit_x=40, fruit_y=20).render()
    assert (picture[58:61, 10:23] == 255).all()
    assert (picture[20:24, 40:44] == (255, 120, 120)).all()
    assert picture.any(axis=2).sum() == 13 * 3 + 4 * 4


@pytest.mark.parametrize(
    ("options", "runner", "advice"), [({"width": 16}, {}, "at least 17"), ({}, {"fps": 61}, "below 60.8")]
)
def test_settings_that_cannot_be_run_are_refused(options, runner, advice):
    with pytest.raises(ValueError, match=advice):
        Table(Catcher(**options), **runner)
