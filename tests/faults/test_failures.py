"""Numbers that are not finite, and environments that break."""

import re

import psutil
import pytest

import rlrun
from rlrun.runs import checkpoint
from tests.commands import TINY, all_gone, finish, mlflow_runs, spawn, wait_until
from tests.sweeps.faulty import FAULTY

pytestmark = pytest.mark.slow
SOUR = ["train", *FAULTY, "env.id=tests.faults.sour:Sour-v0", "checkpoint.every=100"]


def kept_steps(tmp_path):
    (last,) = tmp_path.glob("outputs/runs/*/checkpoints/last.safetensors")
    return checkpoint.load(last).steps


def assert_failed(cli, tmp_path):
    assert [run["status"] for run in cli("list", "runs", "--json")["runs"]] == ["failed"]
    assert [run.info.status for run in mlflow_runs(tmp_path / "outputs")] == ["FAILED"]


@pytest.mark.parametrize("source", ["observation", "reward"])
def test_an_environments_nan(cli, tmp_path, source):
    said = cli(*SOUR, f"env.options.fault={source}", status=1)
    what = {"observation": ", at step 5 of an episode, an observation", "reward": " a reward"}[source]
    assert f"At step 299 the environment gave{what} that is not a finite number" in said
    assert kept_steps(tmp_path) == 200
    assert cli("eval", "latest", "--checkpoint", "last", "--allow-import", "--json")["return_mean"] == 5
    assert_failed(cli, tmp_path)


def test_a_compiled_games_nan(cli, tmp_path):
    said = cli(
        "train", *TINY, "env=catcher", "env.game=tests.faults.sour.UnlitCatcher", "env.obs=state", status=1
    )
    assert "At step 0 the environment gave an observation that is not a finite number" in said
    assert_failed(cli, tmp_path)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_loss_that_diverges_is_caught_at_its_update(cli, tmp_path, engine):
    rarely_logged = ["tracking.every=3200", f"agent.engine={engine}"]
    said = cli(
        "train", *TINY, "agent.lr=1e20", "eval.every=0", *rarely_logged, "checkpoint.every=960", status=1
    )
    assert re.search(r"At step 1,056 training diverged: its q is -?(inf|nan)", said)  # the second update
    assert kept_steps(tmp_path) == 960
    assert_failed(cli, tmp_path)


@pytest.mark.parametrize(
    ("id", "fault"), [("Sour", "raise"), ("SourWorkers", "raise"), ("SourWorkers", "kill")]
)
def test_a_broken_environment_leaves_no_process(cli, tmp_path, id, fault):
    words = [
        f"env.id=tests.faults.sour:{id}-v0",
        f"env.options.fault={fault}",
        "env.num_envs=2",
        "train.steps=2000",
    ]
    command, seen = spawn(*SOUR, *words, cwd=tmp_path), set()
    process = psutil.Process(command.pid)
    wait_until(lambda: seen.update(process.children(recursive=True)) or all_gone([process]), pause=0.01)
    _, said = finish(command, 1)
    assert "This happened at step" in said and ("the floor gave way" in said or fault == "kill")
    assert len(seen) >= (1 if id == "Sour" else 3) and all_gone(seen)
    assert kept_steps(tmp_path) >= 400
    assert_failed(cli, tmp_path)


def test_a_dead_emulator_leaves_no_process(cli, tmp_path):
    pytest.importorskip("vizdoom")
    command = spawn("train", "agent=random", "env=doom", "env.num_envs=2", "train.steps=1e6", cwd=tmp_path)
    try:
        wait_until(lambda: list(tmp_path.glob("outputs/runs/*/run.json")))
        helpers = psutil.Process(command.pid).children(recursive=True)
        next(each for each in helpers if "rlrun.envs.emulators.worker" in each.cmdline()).kill()
    finally:
        _, said = finish(command, 1)
    assert "an emulator's process died" in said and "Traceback" not in said
    wait_until(lambda: all_gone(helpers), seconds=10)
    assert_failed(cli, tmp_path)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_environment_that_exits_fails_the_run(cli, tmp_path, workers):
    said = finish(spawn(*SOUR, "env.options.fault=exit", f"env.workers={workers}", cwd=tmp_path), 1)[1]
    assert re.search(r"At step 299 .*[eE]xit\(0\).*faulty.py, line \d+", said)
    assert_failed(cli, tmp_path)


def test_an_exit_is_a_failure_at_the_start_in_a_sweep_and_in_python(cli):
    assert "sys.exit(0)" in cli(*SOUR, "env.options.fault=exit at once", status=1)
    jobs = cli(*SOUR, "-m", "env.options.fault=none,exit", "sweep.jobs=1", "--json", status=1)["runs"]
    assert [job["status"] for job in jobs] == ["finished", "failed"] and "sys.exit(0)" in jobs[1]["error"]
    with pytest.raises(rlrun.RunError, match="exit"):
        rlrun.train([*FAULTY, "env.options.fault=exit at once"])


@pytest.mark.parametrize(
    ("fault", "more"),
    [pytest.param("sleep", "seed=0", marks=pytest.mark.long), ("spin", "env.workers=1"), ("sleep", "-m")],
)
def test_one_sigterm_stops_an_environment_that_hangs(cli, tmp_path, fault, more):
    command = spawn(*SOUR, f"env.options.fault={fault}", more, cwd=tmp_path)
    wait_until((tmp_path / "hung").exists)
    helpers = psutil.Process(command.pid).children(recursive=True)
    command.terminate()
    said = finish(command, 143, patience=120)[1]
    assert "To go on" in said and ("did not answer for 10 s" in said or more == "-m")
    wait_until(lambda: all_gone(helpers), 60)
    assert {run["status"] for run in cli("list", "runs", "--json")["runs"]} == {"killed"}
    (tmp_path / "go").touch()
    finish(spawn("resume", "latest", "--allow-import", cwd=tmp_path))
    assert kept_steps(tmp_path) == 600
