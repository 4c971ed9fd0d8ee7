import math

import numpy as np
import pytest

from rlrun.compiler.streams import make_streams
from rlrun.config.parsing import parse
from rlrun.errors import UserError
from rlrun.games.raycastmaze import OPEN, TARGET, WALL, RaycastMaze, _depths, _pick_target
from tests.games.table import Table
from tests.games.traces import needs_traces, replay

SAME_NAME = ("target", "pos", "dir", "plane", "won")

pytestmark = pytest.mark.slow  # the game takes long to compile


def cells(rows):
    return np.array([[int(cell) for cell in row] for row in rows], np.uint8)


def maze(s):
    side = np.count_nonzero(s["grid"][0])  # the first row is all border
    return s["grid"][:side, :side]


def load(s, state):
    maze(s)[:] = cells(state["grid"])
    for name in SAME_NAME:
        s[name] = state[name]


def dump(s):
    return {name: s[name] for name in SAME_NAME} | {"grid": ["".join(map(str, row)) for row in maze(s)]}


@needs_traces
def test_replays_every_line_of_the_trace_to_the_last_bit():
    assert replay("raycastmaze", RaycastMaze, load, dump, tolerance=0) == 1327 + 562


def hall(pos, target=(10, 5), **options):
    """A maze with no inner walls, and the player looking along the first axis."""
    table = Table(RaycastMaze(**options)).place(pos=pos, dir=(1, 0), plane=(0, 0.66), target=target)
    grid = maze(table.state)
    grid[:] = WALL
    grid[1:-1, 1:-1] = OPEN
    grid[target] = TARGET
    return table


@pytest.mark.parametrize(
    ("action", "start", "end"),
    [("forward", 3, 3 + 2 / 3), ("backward", 3, 3 - 2 / 3), ("forward", 9.5, 9.5), ("backward", 1.5, 1.5)],
)
def test_a_step_is_made_whole_or_not_at_all(action, start, end):
    table = hall((start, 2.5))
    table.press(action)
    assert table.state["pos"] == pytest.approx([end, 2.5])


@pytest.mark.parametrize(("action", "start", "end"), [("forward", 2.5, 5.5), ("backward", 1.5, 1.5)])
def test_a_long_step_can_cross_a_wall_but_not_leave_the_maze(action, start, end):
    table = hall((start, 2.5), move_speed=90)
    table.state["grid"][4] = WALL
    table.press(action)
    assert table.state["pos"] == pytest.approx([end, 2.5])


def test_a_step_over_the_far_border_is_refused():
    table = hall((9.5, 2.5), move_speed=90)
    table.press("forward")
    assert table.state["pos"].tolist() == [9.5, 2.5]


@pytest.mark.parametrize(("action", "sign"), [("right", 1), ("left", -1)])
def test_a_turn_rotates_the_view(action, sign):
    table = hall((5, 5), turn_speed=15 * math.pi)  # a quarter turn a frame
    table.press(action)
    assert table.state["dir"] == pytest.approx([0, sign], abs=1e-6)
    assert table.state["plane"] == pytest.approx([-0.66 * sign, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("distance", "bearing", "won"), [(1.09, 0.79, True), (1.11, 0.1, False), (1, 0.81, False)]
)
def test_winning_takes_being_near_the_target_and_facing_it(distance, bearing, won):
    table = hall((10.5 - distance, 5.5)).place(dir=(math.cos(bearing), math.sin(bearing)))
    assert table.press() == 5 * won
    assert table.state["over"] == table.state["won"] == won


def test_the_picture_shows_the_target_ahead_at_its_depth():
    column = hall((6, 5.5)).render()[:, 24].tolist()
    red = [255 - 90, 100 - 90, 100 - 90]  # four cells away, and so just under 48 / 4 rows tall
    assert column == [[0, 0, 0]] * 18 + [red] * 13 + [[92, 92, 92]] * 17


def test_walls_across_the_second_axis_are_darker():
    table = hall((5.5, 8)).place(dir=(0, 1), plane=(-0.66, 0))
    assert table.render()[24, 24].tolist() == [int((255 - 45) * 0.65)] * 3


def test_the_search_stops_at_a_cell_that_it_reaches_two_ways():
    depths = _depths(cells(["11111", "10001", "10101", "10001", "11111"]), 1, 1)
    assert (depths[3, 3], depths[3, 4], depths[2, 4], depths[2, 2]) == (4, -1, 4, 2)


@pytest.mark.parametrize("map_size", [6, 7, 21, 64])
def test_every_start_has_a_border_open_rooms_and_one_target_that_is_not_ahead(map_size):
    for seed in range(5):
        s = Table(RaycastMaze(map_size=map_size), seed).state
        grid = maze(s)
        assert len(grid) == map_size | 1
        assert grid[[0, -1]].all() and grid[:, [0, -1]].all() and not grid[1::2, 1::2].any()
        assert np.argwhere(grid == TARGET).tolist() == [s["target"].tolist()]
        way = s["target"] + 0.5 - s["pos"]
        assert way @ s["dir"] / np.linalg.norm(way) <= math.cos(1.5)


def test_the_nearest_walls_stand_in_when_none_is_within_the_limit():
    grid = cells(["11111", "10001", "10001", "10001", "11111"])
    picks = {_pick_target(grid, 2, 2, 1, rng) for rng in make_streams(range(40))}
    assert picks == {(0, 2), (2, 0), (2, 4), (4, 2)}


@pytest.mark.parametrize("init_pos", [(2, 1), (1, 11), (1.999999999, 1)])
def test_a_start_that_can_be_in_a_wall_is_refused(init_pos):
    with pytest.raises(ValueError, match="odd and at most 9"):
        Table(RaycastMaze(init_pos=init_pos))


@pytest.mark.parametrize(
    "options", [{"map_size": 5}, {"map_size": 65}, {"resolution": 0}, {"init_pos_distance_to_target": 0}]
)
def test_options_out_of_range_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))):
        parse(RaycastMaze, options)
