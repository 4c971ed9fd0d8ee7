"""What `data.path` may be, how it meets an environment's spaces, and what a run says of it."""

import io
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from rlrun.data import log as logs
from rlrun.data import reading
from rlrun.data.summary import facts_of, lines_of
from rlrun.replay.uniform import NO_STEP, STEP, TERMINAL_STEP
from tests.commands import ROOT
from tests.data.files import CLEAN, NAMED, dataset, log_in, refusal, saved

SEEN, SET_POINT = Box(-np.inf, np.inf, (2,)), Box(15, 30, (1,))
ARRAYS = {"episode": [4, 4, 2], "obs": [[1.0], [2], [3]], "action": [0, 1, 0], "reward": [1.0, 2, 4]}


def npz(tmp_path, **changes):
    np.savez(file := io.BytesIO(), **{k: v for k, v in (ARRAYS | changes).items() if v is not None})
    return saved(tmp_path, file.getvalue(), "log.npz")


def test_a_folder_is_its_files_in_order_and_their_episodes_are_their_own(tmp_path):
    header, *rows = CLEAN.splitlines(keepends=True)
    folder = saved(tmp_path, "".join([header, *rows[:3]]), "a.csv").parent
    (folder / "b.TSV").write_text("".join([header, *rows[3:]]).replace("\n2,", "\n1,").replace(",", "\t"))
    for other in "notes.txt", "~$a.csv", "._a.csv":
        (folder / other).write_text("not data")
    assert log_in(folder, **NAMED).sha256 == log_in(saved(tmp_path, CLEAN), **NAMED).sha256
    narrow = dataset(folder, SEEN, Box(15, 25, (1,)), **NAMED)
    assert refusal(lambda: narrow.fitted).startswith(f"{folder / 'b.TSV'}, row 2, column set_point: ")


def test_a_folder_must_be_alike_and_flat(tmp_path):
    folder = npz(tmp_path).parent
    npz(tmp_path, obs=np.ones((3, 2))).rename(folder / "wider.npz")
    assert "wider.npz has obs of shape (2,)" in refusal(log_in, folder)
    (folder / "old").mkdir()
    (folder / "wider.npz").rename(folder / "old" / "wider.npz")
    assert "is in a folder of its own" in refusal(log_in, folder)


def test_what_is_no_data(tmp_path):
    assert "Did you mean log.csv?" in refusal(log_in, saved(tmp_path, CLEAN).with_name("logs.csv"))
    assert "should be a .csv" in refusal(log_in, saved(tmp_path, CLEAN, "log.xlsx"))
    assert "is not an .npz file" in refusal(log_in, saved(tmp_path, CLEAN, "log.npz"))
    assert "cannot be read as Parquet" in refusal(log_in, saved(tmp_path, CLEAN, "log.parquet"))


def test_a_stored_hash_refuses_other_episodes(tmp_path):
    stored = log_in(npz(tmp_path)).sha256
    assert log_in(npz(tmp_path, episode=["x", "x", "y"]), sha256=stored).returns.tolist() == [3, 4]
    assert "holds other episodes" in refusal(log_in, npz(tmp_path, reward=[1.0, 2, 5]), sha256=stored)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"action": None}, "needs the arrays obs, action and episode"),
        ({"reward": [1, 2]}, "reward has shape (2,), and there are 3 steps"),
        ({"obs": [[1], [np.nan], [3]]}, "row 1, column obs.0: the value is not a finite number"),
        ({"action": ["a", "b", "c"]}, "and not numbers"),
        ({"action": np.array([{}, {}, {}])}, "cannot be read"),  # loading it would run stored code
        ({"shares": np.ones((3, 2))}, "is a team's"),
    ],
)
def test_a_fault_in_an_npz(changes, said, tmp_path):
    assert said in refusal(log_in, npz(tmp_path, **changes))


@pytest.mark.parametrize("kind", ["on disk", "csv", "lists", "npz", "folder"])
def test_too_much_is_refused_before_any_is_read(kind, tmp_path, monkeypatch):
    rows = {"on disk": 20_000, "csv": 4000}.get(kind, 2000)
    path = saved(tmp_path, "episode,obs,action,reward\n" + "1,0,0,0\n" * rows)
    if kind == "lists":
        table = {"episode": [0] * 20, "obs": [[0] * 1000] * 20, "action": [0] * 20, "reward": [0] * 20}
        pa.parquet.write_table(pa.table(table), path := path.with_suffix(".parquet"))
    elif kind == "npz":
        np.savez_compressed(path := path.with_suffix(".npz"), obs=np.zeros(20_000))
    monkeypatch.setattr(logs, "MOST_BYTES", 100_000)
    if kind == "folder":
        assert log_in(path).steps == rows
        path.with_name("more.csv").write_bytes(path.read_bytes())
        path = path.parent
    monkeypatch.setattr(reading, "_read_file", None)
    assert "the limit for data is" in refusal(log_in, path)


@pytest.mark.parametrize(
    ("seen", "actions", "said"),
    [
        (SEEN, Box(16, 30, (1,)), "row 4, column set_point: the action 15 is outside its bounds, 16 to 30"),
        (SEEN, Discrete(31), "row 3, column set_point: the action 22.5 is not a whole number"),
        (Box(0, 1, (3,)), SET_POINT, "has the 2 columns indoors and price for an observation"),
        (
            Dict(a=Box(0, 1), price=Box(0, 1)),
            SET_POINT,
            "has the part a, which needs 1 column named after it",
        ),
    ],
)
def test_data_must_fit_the_spaces(seen, actions, said, tmp_path):
    assert said in refusal(lambda: dataset(saved(tmp_path, CLEAN), seen, actions, **NAMED).fitted)


def test_columns_find_the_parts_of_a_dict_by_name(tmp_path):
    space = Dict(indoors=Box(0, 1), price=Box(0, 1))
    data = dataset(saved(tmp_path, CLEAN), space, SET_POINT, **NAMED | {"obs": ("price", "indoors")})
    assert data.filled(data.for_learning).replay.frames[0, 0].tolist() == [18.5, 60]


@pytest.mark.parametrize(
    ("more", "last"),
    [({}, NO_STEP), ({"terminated": [0, 1, 0]}, TERMINAL_STEP), ({"next_obs": [[2.0], [9], [4]]}, STEP)],
)
def test_a_last_row_is_a_step_only_if_its_outcome_is_known(more, last, tmp_path):
    filled = dataset(npz(tmp_path, **more), Box(0, 9), Discrete(2)).filled(np.arange(2))
    frames, _, _, kinds, _ = (ring[0] for ring in filled.replay.rings)
    assert kinds[:2].tolist() == [STEP, last]
    assert frames[:3].ravel().tolist() == [1, 2, 9 if last == STEP else 2]


def test_the_summary(tmp_path):
    path = saved(tmp_path, CLEAN.replace(",0.5\n", ",-0.5\n").replace(",4\n", ",-4\n"))
    assert lines_of(facts_of(dataset(path, SEEN, SET_POINT, **NAMED))) == [
        f"Read 2 episodes and 5 steps from {path}.",
        "  Every episode ends by a time limit.",
        "  Returns average -4, and run from -4.5 to -3.5.",
        "  indoors    -3.5 to 20",
        "  price      0.001 to 1,500",
        "  set_point  15 to 30",
        "  reward     -4 to 0",
    ]
    data = dataset(npz(tmp_path, reward=[-0.0, -0.0, -1], terminated=[0, 1, 0]), Box(0, 9), Discrete(2))
    lines = lines_of(facts_of(data))
    assert lines[1] == "  The task's end stops 1 episode, and a time limit stops 1."
    assert lines[2].endswith("from -1 to 0.") and lines[-1].endswith("-1 to 0")


@pytest.mark.parametrize("format", ["1-more", "2"])
def test_a_released_formats_trajectories_are_read(format, tmp_path):
    with tarfile.open(ROOT / "tests" / "formats" / format / "outputs.tar.xz") as archive:
        name = next(name for name in archive.getnames() if name.endswith("trajectories.npz"))
        path = saved(tmp_path, archive.extractfile(name).read(), "old.npz")
    data, old = dataset(path, Box(-8, 8, (3,)), Box(-2, 2, (1,))), np.load(path)
    filled = data.filled(data.for_learning)
    frames, actions = (ring[0] for ring in filled.replay.rings[:2])
    assert data.log.in_agents_form
    np.testing.assert_array_equal(frames[filled.places + 1], old["next_obs"])
    np.testing.assert_array_equal(actions[filled.places], old["action"])
