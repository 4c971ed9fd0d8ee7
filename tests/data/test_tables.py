"""Tables as people save them give the clean table's episodes, or one line that names the cell."""

import datetime
import re

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from rlrun.data import tables
from tests.data.files import CLEAN, NAMED, log_in, refusal, saved


def with_rows(text, order):
    return "".join(text.splitlines(keepends=True)[i] for i in order)


def with_days(text, first, second):
    return re.sub("(?m)^2,", f"{second},", re.sub("(?m)^1,", f"{first},", text))


def in_header(text, change):
    header, rest = text.split("\n", 1)
    return f"{change(header)}\n{rest}"


HABITS = {  # in an order in which they can all be applied
    "interleaved": lambda text: with_rows(text, [0, 1, 4, 2, 5, 3]),
    "dates": lambda text: with_days(text, "31/12/2024", "01/01/2025"),
    "other case": lambda text: in_header(text, str.upper),
    "other column": lambda text: text.replace("\n", ",né\n"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "empty rows": lambda text: text.replace("\n", "\n\n  \n", 3) + "\n",
    "title": lambda text: f"Heating by day, in 2024; reward\n\n{text}",
    "windows": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: f"\ufeff{text}",
}
RARER_HABITS = {
    "texts": lambda text: with_days(text, '"Monday, wet"', "Friday"),
    "names as words": lambda text: text.replace("set_point", " Set Point "),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", ", "),
    "quotes": lambda text: re.sub("[^,\n]+", r'"\g<0>"', text),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "rows of commas": lambda text: text.replace("\n", "\n,,,,\n"),
    "title of two lines": lambda text: f'"Heating\nlog",,,,\n{text}',
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.strip,
    "minus signs": lambda text: text.replace(",-", ",\N{MINUS SIGN}"),
    "unsigned zero": lambda text: text.replace("-0.0", "0"),
}


@pytest.fixture
def clean(tmp_path):
    return log_in(saved(tmp_path, CLEAN), **NAMED)


@pytest.fixture(params=[tables.BLOCK_BYTES, 96], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_BYTES", request.param)


def test_the_clean_table(clean):
    assert clean.obs[""].tolist() == [[18.5, 60], [19.25, 1500], [20, 60], [-3.5, 80], [17, 0.001]]
    assert clean.action[""].ravel().tolist() == [21, 22.5, 15, 30, 18]
    assert (clean.lengths.tolist(), clean.returns.tolist()) == ([3, 2], [-3.5, 4.5])
    assert not clean.terminated.any() and not clean.has_final.any()


@pytest.mark.parametrize("habit", HABITS | RARER_HABITS)
def test_a_habit_changes_nothing(habit, clean, tmp_path):
    assert (text := (HABITS | RARER_HABITS)[habit](CLEAN)) != CLEAN
    assert log_in(saved(tmp_path, text), **NAMED).sha256 == clean.sha256


def with_all_habits(text):
    for habit in HABITS.values():
        text = habit(text)
    return text


def test_all_habits_together_change_nothing(clean, tmp_path, blocks):
    assert log_in(saved(tmp_path, with_all_habits(CLEAN)), **NAMED).sha256 == clean.sha256


@pytest.mark.parametrize(
    ("old", "new"), [("19.25", "19.26"), ("22.5", "22"), (",4\n", ",5\n"), ("1,20", "2,20")]
)
def test_other_episodes_have_another_hash(old, new, clean, tmp_path):
    assert log_in(saved(tmp_path, CLEAN.replace(old, new)), **NAMED).sha256 != clean.sha256


@pytest.mark.parametrize(
    ("old", "new", "place", "said"),
    [
        ("19.25", "", "row 3, column indoors", "the cell is empty"),
        ("22.5", "off", "row 3, column set_point", "'off' is not a finite number"),
        ("-1.5", "NaN", "row 3, column reward", "'NaN' is not"),
        ("1500", "1e39", "row 3, column price", "'1e39' is not"),
        ("2,17", ",17", "row 6, column day", "Name the episode in every row"),
        (",15,-2", "", "row 4, column set_point", "the row has 3 cells, and the header has 5"),
        ("1500", "1,500", "row 3, column 6", "needs quotes"),
        ("1500", '"1,500"', "row 3, column price", "another decimal mark than '18.5' in row 2"),
        ("1500", '"1,500.5"', "row 3, column price", "separates its thousands"),
        ("1500", "1 500", "row 3, column price", "separates its thousands"),
        ("price", "prize", "row 1, column price", "Did you mean prize?"),
        ("reward", "price", "row 1, column price", "2 columns have this name"),
    ],
)
def test_a_fault_gets_its_file_row_and_column(old, new, place, said, tmp_path):
    line = refusal(log_in, path := saved(tmp_path, CLEAN.replace(old, new)), **NAMED)
    assert line.startswith(f"{path}, {place}: ") and said in line


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path, blocks):
    text = with_all_habits(CLEAN.replace("1,20,", "1,warm,"))
    row = next(i for i, line in enumerate(text.splitlines(), 1) if "warm" in line)
    assert f"row {row}, column INDOORS" in refusal(log_in, saved(tmp_path, text), **NAMED) and row == 14
    text = text.replace("Heating by day,", '"Heating\nby day";').replace("21;-0,0;né", '21;0;"two\nlines"')
    assert "row 14, column INDOORS" in refusal(log_in, saved(tmp_path, text), **NAMED)
    assert "row 14, column 7" in refusal(log_in, saved(tmp_path, text.replace("warm", "1;2")), **NAMED)


@pytest.mark.parametrize(
    ("rows", "prices"),
    [
        ("1,234;1\n1;7;2", None),
        ("1.234;1\n1;7;2", None),
        ("1,234;1\n1;7;2,5", [1.234, 7]),
        ("1.234;1\n1;0.125;2", [1.234, 0.125]),
    ],
)
def test_a_mark_that_may_separate_thousands_needs_another_number_to_settle_it(rows, prices, tmp_path):
    path = saved(tmp_path, f"episode;obs;action\n1;{rows}\n")
    if prices:
        assert log_in(path, reward=None).obs[""].ravel().tolist() == prices
    else:
        assert re.search("row 2, column obs: .* may separate thousands", refusal(log_in, path, reward=None))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"Café\n{CLEAN}".encode("cp1252"), "is not UTF-8"),
        ((CLEAN + "2,1,1,20,1\n" * 2000 + "é,1,1,20,1\n").encode("cp1252"), "is not UTF-8"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (CLEAN.encode("utf-16-le"), "is not UTF-8"),
        ("\n", "is empty"),
        (CLEAN.splitlines()[0], "has no rows below its header"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_table_of_steps(text, said, tmp_path):
    assert refusal(log_in, path := saved(tmp_path, text), **NAMED).startswith(f"{path} {said}")


def test_columns_that_were_not_named_are_asked_for(tmp_path):
    line = refusal(log_in, saved(tmp_path, f"Log\n{CLEAN}"))
    assert "row 2: there is no column obs or action or episode" in line and "day, indoors, price" in line


def test_columns_are_found_by_their_keys(tmp_path):
    text = "Episode,obs_b,obs_a,Action,action_mask_0,action_mask_1,Reward,observer\n7,1,2,0,yes,no,3,me\n"
    log = log_in(saved(tmp_path, text))
    assert log.names == {"obs": ["obs_b", "obs_a"], "action": ["Action"]}
    assert [each.tolist() for each in log.obs.values()] == [[[1, 2]], [[True, False]]]


def test_a_note_on_the_action_is_not_taken_for_a_part_of_it(tmp_path):
    path = saved(tmp_path, "episode,obs,action,action_prob,reward\n1,1,0,0.5,1\n")
    assert "column action_prob: it may or may not be" in refusal(log_in, path)
    assert log_in(path, action=("action",)).action[""].tolist() == [[0]]


def test_flags_end_episodes(tmp_path):
    path = saved(
        tmp_path, "obs,action,reward,done,truncated\n1,0,1,,0\n2,0,1,TRUE,0\n3,0,1,no,1\n4,0,1,0,0\n"
    )
    assert "column done: it may mark the task's end, or a time limit" in refusal(log_in, path)
    log = log_in(path, terminated="done")
    assert (log.lengths.tolist(), log.terminated.tolist()) == ([2, 1, 1], [True, False, False])
    assert "row 3, column obs: 2 should be 0 or 1" in refusal(log_in, path, terminated="obs")


def test_an_episode_cannot_go_on_after_its_end(tmp_path):
    path = saved(tmp_path, "episode,obs,action,reward,terminated\na,1,0,1,1\nb,1,0,1,0\na,1,0,1,0\n")
    assert "row 2, column terminated: the episode ends here, but row 4" in refusal(log_in, path)


def test_next_observations_must_agree_with_the_order_of_the_rows(tmp_path):
    text = "episode,obs,action,reward,next_obs\n1,1,0,0,2.0000001\n1,2,0,0,3\n1,3,0,0,4\n"
    assert log_in(saved(tmp_path, text)).final[""].tolist() == [[4]]
    shuffled = saved(tmp_path, with_rows(text, [0, 2, 3, 1]))
    assert "row 3, column next_obs: it is not the obs of row 4" in refusal(log_in, shuffled)
    assert log_in(shuffled, episode=None).lengths.tolist() == [2, 1]


def parquet(tmp_path, **changes):
    table = pa.csv.read_csv(saved(tmp_path, CLEAN)).to_pydict() | changes
    pa.parquet.write_table(pa.table(table), path := saved(tmp_path, "", "log.parquet"), row_group_size=2)
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"day": [datetime.date(2025, 1, day) for day in (9, 9, 9, 2, 2)]},
        {"day": pa.array(["b", "b", "b", "a", "a"]).dictionary_encode()},
        {"set_point": pa.array([21, 22.5, 15, 30, 18], pa.float32())},
        {"set_point": ["21", "22,5", "15", "30", "18"]},
        {"terminated": [False, None, False, None, None]},
    ],
)
def test_parquet_gives_what_csv_gives(changes, clean, tmp_path):
    assert log_in(parquet(tmp_path, **changes), **NAMED).sha256 == clean.sha256


def test_a_parquet_column_may_hold_lists(clean, tmp_path):
    log = log_in(parquet(tmp_path, state=clean.obs[""].tolist()), **NAMED | {"obs": ("state",)})
    assert log.sha256 == clean.sha256 and log.names["obs"] == ["state.0", "state.1"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"price": [1, 2, None, 4, 5]}, "row 3, column price: the cell is empty"),
        ({"day": [1, 1, 1, float("nan"), 2]}, "row 4, column day: the cell is empty"),
        ({"price": [[1], [1], [1], [1, 2], [1]]}, "row 4, column price: the list has 2 numbers"),
        ({"reward": [[1, 2]] * 5}, "row 1, column reward: it should hold one number"),
        ({"price": [datetime.date(2025, 1, 1)] * 5}, "row 1, column price: it holds date32"),
    ],
)
def test_a_fault_in_parquet(changes, said, tmp_path):
    assert said in refusal(log_in, parquet(tmp_path, **changes), **NAMED)
