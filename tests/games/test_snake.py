import numpy as np
import pytest

from rlrun.games.snake import DOWN, DX, DY, LEFT, LONGEST, OBSERVED, RIGHT, UP, Snake
from tests.games.table import Table
from tests.games.traces import needs_traces, replay


def load(s, state):
    length = s["length"] = len(state["body"])
    s["x"][:length], s["y"][:length] = zip(*state["body"], strict=True)
    s["heading"] = list(zip(DX, DY, strict=True)).index(tuple(state["dir"]))
    s["food_x"], s["food_y"] = state["food"]
    s["fresh"] = state["fresh"]


def dump(s):
    return {
        "body": list(zip(s["x"], s["y"], strict=True))[: s["length"]],
        "dir": [DX[s["heading"]], DY[s["heading"]]],
        "food": [s["food_x"], s["food_y"]],
        "fresh": s["fresh"],
        "dead": s["over"],
    }


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("snake", Snake, load, dump) == 1414 + 1030


NECK = [(30, 30), (29, 30), (28, 30)]


def snake(body, heading=RIGHT, food=(48, 48), game=None, **runner):
    table = Table(game or Snake(), **runner)
    load(table.state, {"body": body, "dir": (DX[heading], DY[heading]), "food": food, "fresh": False})
    return table


@pytest.mark.parametrize(
    ("fps", "key", "dx", "dy"),
    [(29, "up", 0, -1), (29, "noop", 1, 0), (29, "left", 1, 0), (58, "down", 0, 0.5)],
)
def test_the_snake_turns_but_never_back_and_its_body_trails(fps, key, dx, dy):
    table = snake(NECK, fps=fps)
    table.press(key)
    assert table.observe()[5:11] == pytest.approx([30 + dx, 30 + dy, 29.9, 30, 28.9, 30])


@pytest.mark.parametrize(
    ("heading", "food_x", "eaten"), [(RIGHT, 36, 1), (RIGHT, 37, 0), (LEFT, 27, 1), (LEFT, 26, 0)]
)
def test_the_bar_reaches_further_going_right(heading, food_x, eaten):
    table = snake(NECK, heading, (food_x, 30))
    assert table.press() == table.state["eaten"] == eaten
    assert table.state["length"] == 3 + eaten


@pytest.mark.parametrize(("x", "y", "reward"), [(0, 0, 0), (-0.1, 9, -5), (62.5, 62.5, 0), (9, 62.6, -5)])
def test_the_walls_kill(x, y, reward):
    table = snake([(x, y)] * 3)
    assert table.press() == reward
    assert table.state["over"] == (reward < 0)


@pytest.mark.parametrize(("init_length", "reward"), [(3, -5), (4, 0)])
def test_only_grown_segments_can_be_bitten(init_length, reward):
    assert snake([*NECK, (33, 31)], game=Snake(init_length=init_length)).press() == reward


def test_the_longest_snake_is_paid_but_grows_no_more():
    table = snake(NECK + [(10, 20)] * (LONGEST - 3), food=(36, 30))
    assert table.press() == 1
    assert table.state["length"] == table.observe()[4] == LONGEST


def test_food_is_placed_even_when_the_snake_lies_on_every_spot():
    spots = [(x, y) for x in range(12, 52, 6) for y in range(12, 52, 6)]
    table = snake([(3, 3)] * 3 + spots, food=(6, 3))
    assert table.press() == 1
    assert table.state[["food_x", "food_y"]].item() in spots


@pytest.mark.parametrize("length", [3, OBSERVED + 1])
def test_the_raw_numbers_are_padded_or_cut_as_for_the_original(length):
    body = [[i + 1, i + 2] for i in range(length)]
    state = {"snake_head_x": 1, "snake_head_y": 2, "food_x": 48, "food_y": 48, "snake_body_pos": body}
    raw = snake(body).observe().tolist()
    assert raw == Snake().raw_from_ple(state)
    assert raw[:9] == [1, 2, 48, 48, length, 1, 2, 2, 3]
    assert raw[-2:] == ([0, 0] if length == 3 else [128, 129])


def test_the_features_find_the_heading_from_the_body():
    table = Table(Snake())
    for key in np.random.default_rng(0).choice(Snake.actions, 100):
        table.press(key)
        assert table.observe("features")[:4].tolist() == np.eye(4)[table.state["heading"]].tolist()


@pytest.mark.parametrize(
    ("way", "segment", "room"),
    [(UP, (31, 28), 0), (UP, (29, 19), 9), (LEFT, (25, 31), 3), (RIGHT, (37, 29), 3), (DOWN, (30, 43), 9)],
)
def test_the_features_measure_the_room_before_a_bite(way, segment, room):
    features = snake([*NECK, segment], fps=29).observe("features")
    expected = [64] * 4
    expected[way] = room
    assert features[8:12] == pytest.approx([9 / (9 + pixels) for pixels in expected])
    assert features[12 + way] == pytest.approx(2 / (2 + room))


def test_the_features_place_the_walls_and_the_food():
    features = snake([(16, 0.5), (15, 0.5), (14, 0.5)], food=(19, 24)).observe("features")
    assert features[4:8] == pytest.approx([-63 / 64, -0.5, 29 / 64, 60 / 64])
    assert features[12 + UP] == 1
    assert features[16:20] == pytest.approx([3 / 32, 23.5 / 32, 0.5, 23.5 / 26.5])


def test_the_picture_shows_the_head_as_its_bar_and_stripes_the_grown_body():
    picture = snake([*NECK, (10, 10), (20, 10)]).render()
    assert (picture[30:33, 33] == (255, 0, 0)).all()
    assert (picture[30:33, 28:32] == (100, 255, 100)).all()
    assert picture[10, [10, 20, 30]].tolist() == [[200, 255, 200], [0, 255, 0], [25, 25, 25]]
    assert (picture[48:54, 48:54] == (255, 100, 100)).all()


def test_a_screen_with_no_room_for_food_is_refused():
    with pytest.raises(ValueError, match="at least 25"):
        Table(Snake(height=24))
