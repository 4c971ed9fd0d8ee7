"""The commands, as every system must run them. `make test-windows` runs these under Wine."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import rlrun
from rlrun.platforms import WINDOWS, command_line, split_words
from rlrun.runs.folder import RunFolder, remove, write_json
from tests.commands import (
    RLRUN,
    TINY,
    all_gone,
    client,
    finish,
    mlflow_runs,
    press_ctrl_c,
    record,
    run_json,
    spawn,
    uploaders,
    wait_until,
)
from tests.sweeps.faulty import FAULTY, family, statuses

pytestmark = pytest.mark.slow
ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
WAITING = [*FAULTY, "env.options.fault=wait"]


def in_a_shell(line, cwd):
    """With `rlrun` as this Python has it."""
    line = command_line(RLRUN) + line.strip().removeprefix("rlrun")
    done = subprocess.run(line, shell=True, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_run_is_trained_filmed_reported_and_exported(tmp_path):
    result = run_json("train", *TINY, "tracking.video_frames=5", cwd=tmp_path)
    assert Path(result["run_dir"], "video.mp4").stat().st_size > 1000
    assert [run.info.status for run in mlflow_runs(tmp_path / "outputs")] == ["FINISHED"]
    assert run_json("eval", "latest", cwd=tmp_path) == result["eval"]
    run_json("report", "--out", "a.html", "--out", "a.pdf", cwd=tmp_path)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert run_json("export", "latest", "--onnx", "a.onnx", cwd=tmp_path)["agreement"] == 1
    assert run_json("clean", "--yes", cwd=tmp_path)["bytes"] > 0


@pytest.mark.parametrize(
    "more",
    [pytest.param("agent.engine=compiled", marks=pytest.mark.long), "agent.engine=torch", "env.workers=1"],
)
def test_ctrl_c_saves_and_lets_the_upload_finish(tmp_path, more):
    command = spawn("train", *WAITING, "train.steps=1200", more, cwd=tmp_path)
    wait_until(lambda: list(tmp_path.glob("outputs/runs/*/checkpoints/step-*240.safetensors")))
    helpers = psutil.Process(command.pid).children(recursive=True)
    assert uploaders(command)
    press_ctrl_c(command)
    (tmp_path / "go").touch()
    assert "To go on" in finish(command, 130)[1]
    wait_until(lambda: all_gone(helpers))
    assert [run.info.status for run in mlflow_runs(tmp_path / "outputs")] == ["KILLED"]

    resumed = run_json("resume", "latest", "--allow-import", cwd=tmp_path)
    unbroken = run_json("train", *WAITING, "train.steps=1200", more, cwd=tmp_path)
    assert resumed["weights_sha256"] == unbroken["weights_sha256"] and record(resumed) == record(unbroken)


def test_four_jobs_that_save_often_all_finish(tmp_path):
    words = [*TINY, "train.steps=200000", "checkpoint.every=2000", "seed=0,1,2,3", "sweep.jobs=4"]
    out, said = finish(spawn("train", "-m", *words, cwd=tmp_path))
    assert statuses(tmp_path) == ["finished"] * 4 and "Warning" not in said and "rlrun train" in out
    parent, children = family(tmp_path / "outputs")
    assert {run.info.status for run in [parent, *children]} == {"FINISHED"}
    assert [path.name for path in tmp_path.glob("outputs/sweeps/*/report.html")] == ["report.html"]


def test_a_sweep_is_stopped_and_resumed(tmp_path):
    command = spawn("train", "-m", *WAITING, "seed=0,1,2", "sweep.jobs=2", cwd=tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("outputs/runs/*/checkpoints/step-*240.safetensors"))) == 2)
    helpers = psutil.Process(command.pid).children(recursive=True)
    press_ctrl_c(command)
    time.sleep(1)
    (tmp_path / "go").touch()
    assert "Traceback" not in finish(command, 130)[1]
    wait_until(lambda: all_gone(helpers))
    runs = run_json("resume", "latest", "--allow-import", cwd=tmp_path)["runs"]
    assert [run["status"] for run in runs] == ["finished"] * 3


def test_a_file_that_is_open_is_replaced_and_removed_once_it_is_closed(tmp_path):
    write_json(path := tmp_path / "a.json", {"a": 1})
    threading.Timer(0.5, path.open().close).start()
    write_json(path, {"a": 2})
    assert RunFolder(tmp_path).read("a.json") == {"a": 2}
    threading.Timer(0.5, path.open().close).start()
    remove(path)
    assert not list(tmp_path.iterdir())


def test_piped_output_needs_no_locale(tmp_path):
    words = ["agent=q_learning", "env=gridworld", *TINY]
    assert "→" in finish(spawn("train", *words, cwd=tmp_path, env=ASCII))[0]
    finish(spawn("report", "--out", "a.html", "--out", "a.md", cwd=tmp_path, env=ASCII))
    assert "±" in finish(spawn("eval", "latest", cwd=tmp_path, env=ASCII))[0]


def test_printed_commands_can_be_pasted(tmp_path):
    words = [*TINY, "output_dir=my runs", "network.hidden=[8],[8,8]", "tracking.note=a & b", "sweep.jobs=1"]
    best = run_json("train", "-m", *words, cwd=tmp_path)["best"]
    out = in_a_shell(best["command"], tmp_path)
    assert "Folder" in in_a_shell(next(line for line in out.splitlines() if "rlrun resume" in line), tmp_path)
    table = rlrun.results(tmp_path / "my runs")
    assert table["steps"].tolist() == [3200, 3200, 6400] and set(table["tracking.note"]) == {"a & b"}


def test_any_word_survives_the_shell():
    words = ["plain", "", "a b", "a,b=[1]", "it's", "C:\\my runs\\", 'say "hi"', "a|b>c", "~preset"]
    line = command_line([sys.executable, "-c", "import sys; print(sys.argv[1:])", *words])
    assert subprocess.check_output(line, shell=True, text=True).strip() == repr(words)


def test_paths_keep_their_backslashes(tmp_path):
    outputs = tmp_path / "new" / "table"
    for overrides in (f"{' '.join(TINY)} output_dir={outputs}", [*TINY, f"output_dir={outputs}"]):
        assert Path(rlrun.train(overrides)["run_dir"]).parents[1] == outputs
    assert split_words('a="b c" d=e\\f') == ["a=b c", "d=e\\f" if WINDOWS else "d=ef"]
    with pytest.raises(rlrun.UserError, match="no closing quotation"):
        rlrun.train("name='open")


@pytest.mark.parametrize("name", ["a%20b #1", "é 100%" if WINDOWS else "why?é=100%"])
def test_any_outputs_path_is_tracked_even_after_a_move(cli, tmp_path, name):
    first = cli("train", *TINY, f"output_dir={tmp_path / name}", "--json")
    assert "Warning" not in cli.stderr and [path.name for path in tmp_path.iterdir()] == [name]
    moved = Path(shutil.copytree(tmp_path / name, tmp_path / f"{name} too"))
    cli("resume", "latest", "train.steps=6400", f"output_dir={moved}")
    run = (store := client(moved)).get_run(first["run_id"])
    assert "Warning" not in cli.stderr and run.info.artifact_uri.startswith(moved.as_uri())
    assert Path(run.data.tags["run_dir"]).parents[1] == moved
    assert "config.yaml" in [file.path for file in store.list_artifacts(first["run_id"])]


def test_a_folder_is_a_file_store(cli, tmp_path):
    words = "agent=maddpg env=tennis agent.warmup_steps=100 train.steps=400"
    result = cli("train", *TINY, *words.split(), f"tracking.uri={tmp_path / 'store'}", "--json")
    assert "Warning" not in cli.stderr
    written = RunFolder(Path(result["run_dir"])).curves()
    logged = client((tmp_path / "store").as_uri()).get_run(result["run_id"]).data.metrics
    assert any(key.startswith("train/loss/") for key in written) and "train/loss" in written
    assert sorted(logged.values()) == sorted(curve[-1][1] for curve in written.values())


@pytest.mark.skipif(WINDOWS and "WINEPREFIX" in os.environ, reason="ViZDoom, even alone, fails under Wine 8")
def test_doom_starts_and_leaves_no_process(tmp_path):
    words = "agent=random env=doom env.num_envs=2 train.steps=40 eval.every=0 env.max_episode_steps=10"
    command, seen = spawn("train", *TINY, *words.split(), cwd=tmp_path), set()
    process = psutil.Process(command.pid)
    with contextlib.suppress(psutil.NoSuchProcess):
        wait_until(lambda: command.poll() is not None or seen.update(process.children(recursive=True)))
    assert "Return" in finish(command)[0] and len(seen) >= 5
    wait_until(lambda: all_gone(seen), 30)
