import pytest

from rlrun.games.pong import Pong
from tests.games.table import Table
from tests.games.traces import needs_traces, replay

SAME_NAME = ("player_y", "player_vel", "cpu_y")
PAIRS = {
    "ball": ("x", "y"),
    "ball_vel": ("vx", "vy"),
    "ball_prev": ("last_x", "last_y"),
    "points": ("player_points", "cpu_points"),
}


def load(s, state):
    for name in SAME_NAME:
        s[name] = state[name]
    for name, (first, second) in PAIRS.items():
        s[first], s[second] = state[name]


def dump(s):
    return {name: s[name] for name in SAME_NAME} | {name: [s[a], s[b]] for name, (a, b) in PAIRS.items()}


@needs_traces
def test_replays_every_line_of_the_trace():
    assert replay("pong", Pong, load, dump) == 2499 + 1280 + 702 + 438


def ball_at(x, y, vx, vy, **runner):
    return Table(Pong(), **runner).place(x=x, y=y, last_x=x, last_y=y, vx=vx, vy=vy)


@pytest.mark.parametrize("legacy", [False, True])
def test_the_first_serve_is_fixed_only_under_legacy(legacy):
    serves = {Table(Pong(), seed, legacy=legacy).state[["vx", "vy"]].item() for seed in range(20)}
    if legacy:
        assert serves == {(36, -36)}
    else:
        assert {vx for vx, _ in serves} == {-36, 36}
        assert all(abs(vy) <= 18 for _, vy in serves)


@pytest.mark.parametrize(
    ("x", "y", "vx", "then"), [(5, 27.5, -36, 34.2), (5, 27.6, -36, -36), (59, 20.5, 36, -37.8)]
)
def test_the_player_slows_the_ball_and_the_cpu_speeds_it_up(x, y, vx, then):
    table = ball_at(x, y, vx, 0)
    table.press()
    assert table.state["vx"] == pytest.approx(then)


def test_a_moving_paddle_puts_spin_on_the_ball():
    table = ball_at(5, 24, -36, 10).place(player_vel=3)
    table.press()
    assert table.state["vy"] == pytest.approx(16, abs=0.0005)


@pytest.mark.parametrize(("fps", "y"), [(30, 1.5), (20, 1.25)])
def test_a_wall_turns_the_ball_and_puts_it_back_a_pixel(fps, y):
    table = ball_at(30, 1, 36, -15, fps=fps)
    table.press()
    assert (table.state["y"], table.state["vy"]) == pytest.approx((y, 14.85))


@pytest.mark.parametrize(("x", "vx", "sign"), [(1, -36, -1), (63, 36, 1)])
@pytest.mark.parametrize(("points", "reward"), [(9, 1), (10, 6)])
def test_a_point_serves_towards_its_loser_and_the_eleventh_ends_the_game(x, vx, sign, points, reward):
    table = ball_at(x, 10, vx, 0).place(player_points=points, cpu_points=points)
    assert table.press("up") == sign * reward
    assert table.state[["x", "y", "vx", "player_y", "lead"]].item() == (32, 10, vx, 24, sign)
    assert table.state["over"] == (points == 10)


@pytest.mark.parametrize(("x", "vx", "then"), [(40, 36, 10 - 0.96), (20, 36, 10.24), (40, -36, 10.24)])
def test_the_cpu_chases_only_a_ball_coming_through_its_half(x, vx, then):
    table = ball_at(x, 5, vx, 0).place(cpu_y=10)
    table.press()
    assert table.state["cpu_y"] == pytest.approx(then)


def test_the_raw_numbers():
    table = ball_at(4, 5, 6, 7).place(player_y=1, player_vel=2, cpu_y=3)
    assert table.observe().tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(("vx", "vy"), [(-36, 5), (-36, -30), (-36, 40), (36, 10), (36, -15)])
def test_the_features_foresee_where_the_ball_meets_the_players_line(vx, vy):
    table = ball_at(40, 24, vx, vy)
    features = table.observe("features")
    while table.state["x"] + table.state["vx"] / 30 > 4.5:
        table.press()
    x, y, last_vx, last_vy = table.state[["x", "y", "vx", "vy"]].item()
    meeting_y = y + last_vy * (4.5 - x) / last_vx
    # The cpu's hit moves and hastens the ball a little, which the forecast leaves out.
    assert 24 + 24 * features[8] == pytest.approx(meeting_y, abs=0.001 if vx < 0 else 1.5)
    assert features[11] * table.state["vy"] > 0


def test_the_picture():
    white = ball_at(30.5, 10.5, 36, 0).place(cpu_y=40).render().all(axis=2)
    assert white[21:28, 4].all()
    assert white[37:44, 60].all()
    assert white[9:11, 29:31].all()
    assert white.sum() == 7 + 7 + 4
