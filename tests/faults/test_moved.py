"""An outputs folder works wherever it is put, and whatever it is called."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.commands import TINY, client, mlflow_runs

pytestmark = pytest.mark.slow
ODD = "my runs, é=1 (it's 50%)"


def pasted(command):
    """The words that a shell makes of a printed command."""
    words = subprocess.run(
        ["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True, text=True, check=True
    )
    return words.stdout.split("\0")[1:-1]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_run_evaluates_and_resumes_with_its_artifacts(cli, tmp_path, carry):
    words = ["train", *TINY, "schedule=constant", "tracking.every=320", "eval.every=0", "--json"]
    first = cli(*words, "tracking.uri=sqlite:///outputs/mlflow.db")
    files = {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}
    new = Path(carry(tmp_path / "outputs", tmp_path / ODD))
    assert cli("eval", first["run_id"], f"output_dir={ODD}", "--json") == first["eval"]
    resumed = cli("resume", "latest", f"output_dir={ODD}", "train.steps=6400", "--json")
    assert resumed["run_id"] == first["run_id"] and "Warning" not in cli.stderr

    (run,) = mlflow_runs(new)
    assert run.data.tags["run_dir"] == resumed["run_dir"]
    delivered = client(new).download_artifacts(run.info.run_id, "checkpoints/last.safetensors")
    assert Path(delivered).read_bytes() == Path(resumed["checkpoints"]["last"]).read_bytes()
    left_behind = {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}
    assert left_behind == (files if carry is shutil.copytree else {})
    assert resumed["weights_sha256"] == cli(*words, "train.steps=6400")["weights_sha256"]


def test_a_run_that_died_before_saving_still_finds_its_parent(cli, tmp_path):
    cli("train", *TINY)
    child = cli("train", *TINY, "train.init_from=latest", "seed=1", "--json")
    Path(child["run_dir"], "resume.safetensors").unlink()
    shutil.rmtree(Path(child["run_dir"], "checkpoints"))
    shutil.move("outputs", "elsewhere")
    resumed = cli("resume", "latest", "output_dir=elsewhere", "eval.episodes=2", "--json")
    assert resumed["weights_sha256"] == child["weights_sha256"]


def test_a_sweeps_printed_commands_can_be_pasted_and_it_resumes_elsewhere(cli, tmp_path):
    Path(ODD, "conf/agent").mkdir(parents=True)
    Path(ODD, "conf/agent/mine.yaml").write_text("defaults: [dqn, _self_]\ngamma: 0.9\n")
    words = *TINY, "agent=mine", "agent.lr=1e-3,2e-3", "sweep.jobs=1", f"output_dir={ODD}"
    said = cli("train", "-m", *words, "--config-dir", f"{ODD}/conf")
    winner = cli("eval", "latest", f"output_dir={ODD}", "--json")
    printed = dict(re.findall(r"^(\w+) +(.*)$", said, re.MULTILINE))
    assert cli(*pasted(printed["Repeat"]), "--json")["eval"] == winner
    assert cli(*pasted(f"rlrun eval {printed['Folder']}"), "--json") == winner
    assert pasted(printed["MLflow"]) == ["ui", f"output_dir={ODD}"]

    new = Path(shutil.move(ODD, "moved"))
    (sweep,) = new.glob("sweeps/*")
    shutil.rmtree(new / "runs" / f"{sweep.name}-0001")  # as if it had stopped before that job
    head, _, tail = (sweep / "plan.json").read_text().rpartition('"finished"')
    (sweep / "plan.json").write_text(f'{head}"waiting"{tail}')
    assert "Pass their new place as --config-dir" in cli("resume", sweep, status=2)
    resumed = cli("resume", sweep, "--config-dir", new / "conf", "--json")
    assert [Path(run["run_dir"]).parents[1] for run in resumed["runs"]] == [new.resolve()] * 2
    assert [run["status"] for run in resumed["runs"]] == ["finished"] * 2
    assert not Path(ODD).exists()
