"""Text files that a power cut, an editor or a stranger has spoilt."""

import json
import math
import shutil
from pathlib import Path

import pytest

import rlrun
from rlrun.runs import checkpoint
from rlrun.runs.folder import RunFolder
from tests.commands import TINY, client, record
from tests.sweeps.faulty import FAULTY

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("table", ["metrics.csv", "episodes.csv"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[: text.index(b"\n", 200) - 2],
        lambda text: text[:200].ljust(len(text), b"\0"),
        lambda text: text[:3],
    ],
    ids=["half a row", "zeros", "half the header"],
)
def test_a_table_that_lost_rows_that_were_saved(cli, table, spoil):
    path = Path(cli("train", *TINY, "--json")["run_dir"], table)
    whole = path.read_bytes()
    path.write_bytes(spoil(whole))
    result = cli("resume", "latest", "train.steps=6400", "--json")
    assert cli.stderr.count("Warning") == 1 and f"{table} lost some" in cli.stderr
    rows = path.read_bytes().splitlines()
    earlier = [row for row in rows[1:] if int(row.split(b",")[0]) <= 3200]
    assert [rows[0], *earlier] == whole.splitlines()[: len(earlier) + 1]
    assert {row.count(b",") for row in rows} == {3} and len(rows) > len(earlier) + 1
    assert cli("sync", "latest", "--json")["runs"][0]["delivered"] and record(result)


def test_rows_that_are_already_glued_together_stop_nothing(cli, tmp_path):
    result = cli("train", *TINY, "--json")
    with Path(result["run_dir"], "metrics.csv").open("ab") as file:
        file.write(b'3200,train/ep4000,train/loss,0.5,1\n1,"a\xff\n4100,train/loss,0.25,2\n')
    assert cli("sync", "latest", "--json")["runs"][0]["delivered"]
    assert client(tmp_path / "outputs").get_run(result["run_id"]).data.metrics["train/loss"] == 0.25
    assert rlrun.history("latest").index[-2:].tolist() == [3200, 4100]


def test_one_damaged_run_hides_no_other(cli):
    sound = Path(cli("train", *TINY, "--json")["run_dir"])
    path = shutil.copytree(sound, sound.with_name("spoilt")) / "run.json"
    info = json.loads(path.read_text())
    wrong = {"started": "today", "steps": "many", "name": None, "result": {"eval": 3}, "format": 99}
    for text in ["", "[]", "{", "[" * 10**5, *(json.dumps(info | {key: wrong[key]}) for key in wrong)]:
        path.write_text(text)
        assert [run["run_dir"] for run in cli("list", "runs", "--json")["runs"]] == [str(sound)]
        assert cli.stderr.count("Warning") == 1 and "spoilt" in cli.stderr
        assert "spoilt" in cli("eval", path.parent, status=2)
    path.write_text(json.dumps(info | {"steps": "many"}))
    with pytest.warns(UserWarning, match="steps should be a valid integer"):
        assert len(rlrun.results()) == 1


def test_infinity_and_nan_are_stored_as_given(cli):
    words = [*FAULTY, "env.options.spare=[inf,-inf,nan]", "env.options.other=nan"]
    result = cli("train", *words, "--json")
    assert cli("resume", "latest", "train.steps=700", "--allow-import", "--json")["steps"] == 700
    again = cli("rerun", "latest", "--allow-import", "--json")
    jobs = cli("train", "-m", *words, "seed=0,1", "sweep.jobs=1", "--json")["runs"]
    for run in result, again, *jobs:
        folder = RunFolder(Path(run["run_dir"]))
        for options in (
            each["env"]["options"] for each in (folder.config(), checkpoint.load(folder.best).config)
        ):
            assert repr(options["spare"]) == "[inf, -inf, nan]" and math.isnan(options["other"])
    assert len(cli("report", "latest", "--json")["ranking"]) == 1
