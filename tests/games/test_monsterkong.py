import numpy as np
import pytest

from rlrun.config.parsing import parse
from rlrun.errors import UserError
from rlrun.games.monsterkong import MonsterKong
from rlrun.games.monsterkong_board import COIN_MARK, EMPTY, LADDER
from rlrun.games.screen import Screen
from tests.games.table import Table
from tests.games.traces import needs_traces, replay

SAME_NAME = ("on_ladder", "airborne", "rise", "lives", "timer")
LISTS = {"monster": ("dir", "pause"), "fireball": ("dir", "speed", "falling", "tag")}
STANDING = 441.5  # the player's y on the bottom floor

pytestmark = pytest.mark.slow  # the game takes long to compile


def load_list(s, kind, items):
    s[f"{kind}s"] = len(items)
    for i, item in enumerate(items):
        s[f"{kind}_x"][i], s[f"{kind}_y"][i] = item["pos"]
        for name in LISTS[kind]:
            s[f"{kind}_{name}"][i] = item[name]


def dump_list(s, kind):
    return [
        {"pos": [s[f"{kind}_x"][i], s[f"{kind}_y"][i]]} | {n: s[f"{kind}_{n}"][i] for n in LISTS[kind]}
        for i in range(s[f"{kind}s"])
    ]


def load(s, state):
    s["grid"] = np.frombuffer("".join(state["grid"]).encode(), np.uint8).reshape(32, 33) - ord("0")
    s["x"], s["y"] = state["pos"]
    s["coins"] = len(state["coins"])
    s["coin_cell"][: s["coins"]] = np.reshape(state["coins"], (-1, 2))
    for name in SAME_NAME:
        s[name] = state[name]
    for kind in LISTS:
        load_list(s, kind, state[f"{kind}s"])


def dump(s):
    return {
        "grid": [row.tobytes().decode() for row in s["grid"] + ord("0")],
        "pos": [s["x"], s["y"]],
        "coins": s["coin_cell"][: s["coins"]].tolist(),
        **{name: s[name] for name in SAME_NAME},
        **{f"{kind}s": dump_list(s, kind) for kind in LISTS},
    }


@needs_traces
def test_replays_every_line_of_the_trace_to_the_last_bit():
    assert replay("monsterkong", MonsterKong, load, dump, tolerance=0) == 2853 + 2713


def quiet(x=400, y=STANDING, fireballs=(), **options):
    """A board with no monster and no coins."""
    table = Table(MonsterKong(**options)).place(x=x, y=y, monsters=0, coins=0)
    load_list(table.state, "fireball", fireballs)
    return table


def fireball(x, y=442, heading=-1, tag=0):
    return {"pos": [x, y], "dir": heading, "speed": 2.5, "falling": False, "tag": tag}


def heights(table, actions):
    return [(table.press(action), table.state["y"])[1] for action in actions]


def ladder_x(table, row):
    """The middle of the ladder that crosses this row."""
    return 15 * (table.state["grid"][row].tolist().index(LADDER) + 1)


def test_a_jump_slows_sinks_into_the_floor_and_lands():
    path = heights(quiet(), ["jump"] * 19)
    assert path[:3] == pytest.approx([434.5, 428.35, 423.05])
    assert min(path) == pytest.approx(STANDING - 32.4)
    assert path[-2] > STANDING + 1 and path[-1] == STANDING


def test_a_head_bump_puts_the_player_below_the_ceiling():
    table = quiet(x=30, y=396).place(airborne=True, rise=5)
    assert heights(table, ["noop"]) == [15 * 25 + 7.5 + 16]
    assert table.state["rise"] == -0.85


def test_a_wall_stops_a_walk():
    table = quiet(x=460)
    table.press("right", presses=5)
    assert table.state["x"] == 470


def test_a_coin_pays_once_and_takes_its_mark_with_it():
    table = quiet(x=380).place(coins=1, coin_cell=(29, 26))
    table.state["grid"][29, 26] = COIN_MARK
    assert [table.press(action) for action in ("noop", "right", "right")] == [0, 5, 0]
    assert (table.state["grid"][29, 26], table.state["coins_collected"]) == (EMPTY, 1)


@pytest.mark.parametrize(("lives", "over"), [(3, False), (2, True)])
def test_two_fireballs_take_two_lives_at_once(lives, over):
    table = quiet(fireballs=[fireball(416), fireball(384, heading=1, tag=1)]).place(lives=lives)
    assert table.press() == -50
    s = table.state
    assert (s["x"], s["y"], s["lives"], s["fireballs"], s["over"]) == (50, 440, lives - 2, 0, over)


def test_the_drain_removes_the_first_fireball_with_the_same_tag():
    table = quiet(fireballs=[fireball(200, tag=1), fireball(66, tag=1), fireball(300, tag=2)])
    table.press()
    left = dump_list(table.state, "fireball")
    assert [(ball["pos"][0], ball["tag"]) for ball in left] == [(63.5, 1), (297.5, 1)]


@pytest.mark.parametrize(("python2_movement", "speeds"), [(False, [2.5, 3, 3.5]), (True, [2, 3, 3])])
def test_wins_add_up_to_two_monsters_and_speed_up_the_fireballs(python2_movement, speeds):
    table = Table(MonsterKong(python2_movement=python2_movement))
    for monsters, speed in zip([1, 2, 3, 3], [*speeds, speeds[-1]], strict=True):
        table.place(timer=0).press()
        assert (table.state["monsters"], table.state["fireball_speed"][0]) == (monsters, speed)
        assert table.place(x=50, y=50).press() == 50
        assert (table.state["y"], table.state["fireballs"], table.state["over"]) == (440, 0, False)


def test_wins_go_on_after_their_marks_have_filled_the_board():
    table = Table(MonsterKong())
    assert [table.place(x=50, y=50).press() for _ in range(40)] == [50] * 40
    assert table.state["coins"] == 0


@pytest.mark.parametrize(("python2_movement", "path"), [(False, [417.5, 420]), (True, [417, 419])])
def test_climbing_speeds(python2_movement, path):
    table = quiet(y=420, python2_movement=python2_movement)
    assert heights(table.place(x=ladder_x(table, 27)), ["up", "down"]) == path


def climbers_key(table):
    """Heads up the next ladder, and jumps over the fireballs that roll towards the player."""
    s = table.state
    x = ladder_x(table, max(floor for floor in (25, 20, 15, 10, 4) if 15 * floor <= s["y"] + 7))
    for ball in dump_list(s, "fireball"):
        gap = (s["x"] - ball["pos"][0]) * ball["dir"]
        if 0 < gap < (24 if s["x"] == x else 45) and abs(ball["pos"][1] - s["y"]) < 5 and not s["on_ladder"]:
            return "jump"
    return "up" if s["x"] == x else "left" if s["x"] > x else "right"


def test_python2_movement_lets_the_player_win_by_key_presses():
    table, reward = Table(MonsterKong(python2_movement=True), seed=5), 0
    for _ in range(MonsterKong.max_frames):
        reward = table.press(climbers_key(table))
        if table.state["wins"] or table.state["over"]:
            break
    assert (reward, table.state["wins"], table.state["over"]) == (50, 1, False)


@pytest.mark.parametrize(
    ("python2_movement", "path", "walked"), [(False, [369, 369, 369], 5), (True, [369, 368, 367], 50)]
)
def test_only_python2_movement_gets_the_player_off_the_top_of_a_ladder(python2_movement, path, walked):
    table = quiet(y=370 if python2_movement else 369, python2_movement=python2_movement)
    x = ladder_x(table, 25)
    assert heights(table.place(x=x), ["up"] * 3) == path  # each climb is refused; at 367 the box is clear
    table.press("right", presses=10)
    assert table.state["x"] == x + walked


def test_the_picture_is_taken_before_a_hit_and_afresh_at_a_start():
    def player_centre():
        rows, columns = np.nonzero((table.render()[200:] == 255).all(axis=2))
        return columns.min() + 7, rows.min() + 207

    table = quiet(fireballs=[fireball(416)])
    assert table.press() == -25
    assert player_centre() == (400, 441)
    table.restart()
    assert player_centre() == (250, 435)


@pytest.mark.parametrize("x", [330, 332, 335])
def test_figures_differ_in_brightness_on_a_small_grey_screen(x):
    table = quiet(x=x, fireballs=[fireball(x + 45)]).place(coins=1, coin_cell=(29, 29))
    table.press()
    out = np.zeros((1, 84, 84), np.uint8)
    table.batch.observer("pixels", Screen(size=84))(table.chosen, out)
    player, ball, coin, nothing = (
        int(out[0, 77:81, at * 84 // 500 - 1 : at * 84 // 500 + 2].max()) for at in (x, x + 45, 442, 465)
    )
    assert player > ball + 25 and ball > coin + 25 and coin > nothing + 50


def test_the_frame_rate_and_the_screen_size_are_fixed():
    with pytest.raises(ValueError, match="fps=30"):
        Table(MonsterKong(), fps=60)
    with pytest.raises(UserError, match="width=100 is not a setting"):
        parse(MonsterKong, {"width": 100})
