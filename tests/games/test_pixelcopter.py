import pytest

from rlrun.games.pixelcopter import FEWEST_COLUMNS, MOST_COLUMNS, Pixelcopter
from tests.games.table import Table
from tests.games.traces import needs_traces, replay


def load(s, state):
    blocks, columns = len(state["blocks"]), len(state["column_x"])
    s["y"], s["vel"], s["blocks"], s["columns"] = state["y"], state["vel"], blocks, columns
    s["block_x"][:blocks], s["block_y"][:blocks] = zip(*state["blocks"], strict=True)
    s["column_x"][:columns], s["column_y"][:columns] = state["column_x"], state["column_y"]


def dump(s):
    return {
        "y": s["y"],
        "vel": s["vel"],
        "blocks": list(zip(s["block_x"], s["block_y"], strict=True))[: s["blocks"]],
        "column_x": s["column_x"][: s["columns"]],
        "column_y": s["column_y"][: s["columns"]],
        "dead": s["over"],
    }


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("pixelcopter", Pixelcopter, load, dump) == 854 + 634


def level_cave(**runner):
    return Table(Pixelcopter(), **runner).place(column_y=24)


@pytest.mark.parametrize(
    ("fps", "key", "acceleration"), [(30, "up", -0.56), (30, "noop", 0.0576), (60, "up", -0.28)]
)
def test_the_key_lifts_and_gravity_pulls(fps, key, acceleration):
    table = level_cave(fps=fps)
    table.press(key)
    assert table.state["y"] == pytest.approx(24 + 0.99 * acceleration)


@pytest.mark.parametrize(("y", "reward"), [(14.3, -5), (14.4, 0), (35.9, 0), (36, -5)])
def test_the_ceiling_kills_early_and_the_floor_on_time(y, reward):
    table = level_cave().place(y=y)
    assert table.press() == reward
    assert table.state["over"] == (reward < 0)


@pytest.mark.parametrize(("y", "reward"), [(19, 1), (20, 1 - 5), (29, 1 - 5), (30, 1)])
def test_a_block_pays_when_passed_and_kills_about_its_centre(y, reward):
    table = level_cave().place(y=y, block_x=16.5, block_y=24)
    assert table.press() == reward
    assert table.state[["passed", "blocks_passed", "blocks"]].item() == (1, 1, 2)
    assert table.observe()[4] >= 48 - 16


def test_a_column_pays_as_it_leaves_and_the_cave_is_extended():
    table = level_cave().place(columns=14)
    table.state["column_x"][0] = -3.5
    assert table.press() == table.state["passed"] == 1
    assert table.state["columns"] == 13 + 48
    assert table.state["column_x"][13] == 50


def test_the_state_has_room_for_the_cave_at_every_width():
    longest = max(len(range(0, 4 * width, int(0.1 * width))) for width in range(20, 2049))
    assert FEWEST_COLUMNS + longest == MOST_COLUMNS


def test_a_gap_in_the_cave_reports_the_nearest_column():
    table = level_cave().place(columns=3)
    table.state["column_x"][:3], table.state["column_y"][:3] = [2, 24, 40], [18, 20, 29]
    assert table.observe()[2:4].tolist() == [16, 8]


def test_the_observations():
    table = level_cave().place(y=19.2, vel=0.5, block_x=28, block_y=30)
    assert table.observe() == pytest.approx([19.2, 0.5, 7.2, 16.8, 12, 30, 39])
    cave, block = [-0.4, 0.3007, -0.5, 0, 0.5556], [-0.5, 0, 0.5, 11.8 / 16.3, 4.3 / 8.8, 5.8 / 10.3]
    assert table.observe("features") == pytest.approx(cave + block, abs=1e-4)


def test_the_picture_shows_the_opening_and_the_player():
    green = level_cave().render()[:, 16, 1]
    assert green.tolist() == [240] * 12 + [0] * 11 + [255] * 2 + [0] * 13 + [240] * 10
