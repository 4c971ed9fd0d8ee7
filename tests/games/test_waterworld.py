import math

import numpy as np
import pytest

from rlrun.envs.builtin.batch import Batch
from rlrun.games.game import Runner
from rlrun.games.waterworld import MAX_CREEPS, WaterWorld
from tests.games.table import Table
from tests.games.traces import needs_traces, replay

GOOD, BAD = True, False


def load(s, state):
    s["pos"], s["vel"] = state["pos"], state["vel"]
    for i, creep in enumerate(state["creeps"]):
        s["creeps"][i] = (*creep["pos"], *creep["dir"], creep["speed"], creep["jitter"], creep["good"])


def dump(s):
    creeps = [
        {"good": good, "pos": [x, y], "dir": [dx, dy], "speed": speed, "jitter": jitter}
        for x, y, dx, dy, speed, jitter, good in s["creeps"].tolist()
        if dx or dy  # a slot that is out of play has no direction
    ]
    return {"pos": s["pos"], "vel": s["vel"], "creeps": creeps}


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("waterworld", WaterWorld, load, dump) == 951 + 354


def scene(*creeps, puck=(24, 24), side=48, **runner):
    """A table with creeps, each (x, y, good), that stand still."""
    table = Table(WaterWorld(side, side, len(creeps)), **runner).place(pos=puck, over=False)
    for i, (x, y, good) in enumerate(creeps):
        table.state["creeps"][i] = (x, y, 1, 0, 0, 0, good)
    return table


@pytest.mark.parametrize(("x", "reward"), [(20.9, 0), (21, -1), (27.9, -1), (28, 0)])
def test_a_creep_is_eaten_when_the_boxes_share_a_pixel(x, reward):
    assert scene((x, 24, BAD), (5, 5, GOOD)).press() == reward


@pytest.mark.parametrize(("legacy", "reward"), [(False, 10 + 10 - 11), (True, 1 + 1 - 1)])
def test_the_worth_of_creeps_is_fixed_only_under_legacy(legacy, reward):
    creeps = (24, 24, GOOD), (5, 5, GOOD), (25, 24, BAD), (24, 25, GOOD)
    table = scene(*creeps, legacy=legacy, rewards={"positive": 10, "negative": -11})
    assert table.press() == reward
    figures = {name: table.state[field] for name, field in WaterWorld.figures.items()}
    assert figures == {"score": 1, "good_catches": 2, "bad_catches": 1}
    assert table.state["creeps"][0]["x"] == 5  # the survivor is now the oldest


def test_eating_the_last_good_creep_wins_unless_another_hatches():
    outcomes = set()
    for seed in range(20):
        table = scene((24, 24, GOOD), seed=seed)
        outcomes.add((table.press(), table.state["over"], table.state["creeps"][0]["good"]))
    assert outcomes == {(1 + 5, True, BAD), (1, False, GOOD)}


@pytest.mark.parametrize(("legacy", "share"), [(False, 0), (True, pytest.approx(1 / 8, abs=0.03))])
def test_an_episode_can_be_over_at_its_start_only_under_legacy(legacy, share):
    games = Batch(WaterWorld(), Runner(legacy=legacy), 1000)
    games.seed(range(1000))
    assert games.states["over"].mean() == share
    assert (games.states["over"] != games.states["creeps"]["good"].any(axis=1)).all()


def test_a_bounce_bends_a_creep_away_from_the_wall():
    table = scene((0, 0, GOOD))
    table.state["creeps"][0] = (45.9, 10, 0.6, 0.8, 6, 2 / 3, GOOD)
    table.press()
    assert table.state["creeps"][0].tolist()[:4] == pytest.approx([46, 10.16, -(0.5**0.5), 0.5**0.5])


def test_the_raw_numbers_list_good_creeps_first_and_oldest_first():
    table = scene((1, 2, BAD), (3, 4, GOOD), (5, 6, BAD), (7, 8, GOOD))
    assert table.observe().tolist() == [24, 24, 0, 0, 3, 4, 1, 7, 8, 1, 1, 2, -1, 5, 6, -1]


def test_the_features_show_the_three_nearest_of_each_kind():
    good = (44, 44, GOOD), (22, 10, GOOD), (40, 22, GOOD), (22, 26, GOOD)
    features = scene(*good, (10, 22, BAD), puck=(22, 22)).observe("features")
    assert features[:4].tolist() == [0, 0, 0, 0]
    assert features[4:13] == pytest.approx([0, 1, 0.75, 0, -1, 0.5, 1, 0, 0.4])
    assert features[13:].tolist() == [-1, 0, 0.5, 0, 0, 0, 0, 0, 0]


def test_a_creep_right_on_the_puck_is_as_near_as_can_be():
    assert scene((24, 24, GOOD)).observe("features")[4:7] == pytest.approx([0, 0, 1])


def lit(*creeps, puck=(200, 260)):
    """The rays that see something, in pixels, with creeps placed relative to a puck of radius 23."""
    placed = [(puck[0] + dx, puck[1] + dy, good) for dx, dy, good in creeps]
    sensors = scene(*placed, puck=puck, side=480).observe("sensors") * math.hypot(480, 480)
    return {ray: round(float(sensors[ray])) for ray in np.flatnonzero(sensors)}


HALF_TURN = [(160, 0), (160, 40), (120, 120), (40, 160), (0, 160), (-40, 160), (-120, 120), (-160, 40)]


@pytest.mark.parametrize(("ray", "offset"), list(enumerate(HALF_TURN)))
def test_each_line_through_the_puck_is_two_rays(ray, offset):
    dx, dy = offset
    distance = round(math.hypot(dx, dy))
    assert lit((dx, dy, GOOD)) == {ray: distance}
    assert lit((-dx, -dy, BAD)) == {ray + 8: -distance}


def test_a_ray_sees_one_radius_to_each_side():
    assert lit((250, 23, GOOD)) == lit((250, -23, GOOD)) == {0: 251}
    assert lit((250, 24, GOOD)) == {}


@pytest.mark.parametrize(("near", "reading"), [(GOOD, 120), (BAD, -120)])
def test_a_ray_reports_the_nearest_creep_whatever_its_kind(near, reading):
    assert lit((200, 0, not near), (120, 0, near), (160, 0, near)) == {0: reading}


def test_shifting_the_whole_scene_changes_no_sensor():
    creeps = (120, 5, GOOD), (-90, -100, BAD), (30, 140, GOOD)
    assert lit(*creeps) == lit(*creeps, puck=(333, 127)) == {0: 120, 3: 143, 10: -135}


def test_the_puck_is_drawn_offset_and_creeps_on_their_boxes():
    picture = scene((10, 10, GOOD), (40, 10, BAD)).render()
    assert picture[9, 9].tolist() == [40, 140, 40]
    assert picture[9, 39].tolist() == [150, 95, 95]
    assert picture[26, 26].tolist() == [60, 60, 140]
    assert picture[23, 23].tolist() == [255, 255, 255]


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"width": 480, "height": 48}, "at least 73"), ({"num_creeps": MAX_CREEPS + 1}, "1 to 64")],
)
def test_options_that_cannot_be_run_are_refused(options, advice):
    with pytest.raises(ValueError, match=advice):
        Table(WaterWorld(**options))
