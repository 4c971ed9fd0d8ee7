"""Stopping and resuming changes nothing."""

import os
import shlex
import signal
from pathlib import Path

import psutil
import pytest

from rlrun.runs import checkpoint
from rlrun.training import trainer
from tests.commands import TINY, all_gone, client, finish, mlflow_runs, record, run_json, spawn, wait_until
from tests.snapshots.test_snapshots import assert_same_policy

pytestmark = pytest.mark.slow
WORDS = ["train", *TINY, "train.steps=160000", "checkpoint.every=20000"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run_json(*WORDS, cwd=tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_run_ends_as_an_unbroken_one(cli, tmp_path, unbroken, number, status):
    process, outputs = spawn(*WORDS, cwd=tmp_path), tmp_path / "outputs"
    wait_until(lambda: list(outputs.glob("runs/*/checkpoints/last.safetensors")))
    helpers = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    _, said = finish(process, status)
    wait_until(lambda: all_gone(helpers))
    (stopped,) = mlflow_runs(outputs)
    assert stopped.info.status == "KILLED"
    assert [run["status"] for run in cli("list", "runs", "--json")["runs"]] == ["killed"]

    resumed = cli(*shlex.split(said.splitlines()[-1])[1:], "--json")
    assert "resuming at step 0" not in cli.stderr
    for field in "weights_sha256", "steps", "updates", "eval", "eval_last":
        assert resumed[field] == unbroken[field]
    assert record(resumed) == record(unbroken)
    (run,) = mlflow_runs(outputs)
    assert (run.info.run_id, run.info.status) == (stopped.info.run_id, "FINISHED")
    steps = [point.step for point in client(outputs).get_metric_history(resumed["run_id"], "train/epsilon")]
    assert len(steps) == len(set(steps)) == 200


@pytest.mark.parametrize("env", ["flappybird", "cartpole", "acrobot"])
def test_a_raised_budget_carries_on_exactly(cli, tmp_path, env):
    words = ["train", f"env={env}", "~preset", "schedule=constant", *TINY, "eval.every=0"]
    whole = cli(*words, "train.steps=4000", "--json")
    half = cli(*words, "train.steps=2000", "--json")
    resumed = cli("resume", half["run_id"], "train.steps=4e3", "--json")
    assert "stretch" in cli.stderr and "restart" not in cli.stderr
    assert (resumed["weights_sha256"], resumed["run_id"]) == (whole["weights_sha256"], half["run_id"])
    assert client(tmp_path / "outputs").get_run(half["run_id"]).data.tags["resumed.train.steps"] == "4000"


def test_a_run_goes_on_with_the_other_engine(cli):
    words = ["train", "env=cartpole", "~preset", "schedule=constant", *TINY, "eval.every=0"]
    whole, part = (cli(*words, f"train.steps={steps}", "--json") for steps in (3000, 2000))
    for engine, steps in ("torch", 2500), ("compiled", 3000):
        resumed = cli("resume", part["run_id"], f"agent.engine={engine}", f"train.steps={steps}", "--json")
        assert resumed["engine"] == engine
    ours, unbroken = (checkpoint.load(Path(run["run_dir"], "resume.safetensors")) for run in (resumed, whole))
    assert resumed["updates"] == whole["updates"] > part["updates"] > 0
    assert_same_policy(ours.policy, unbroken.policy, 1e-3)


def test_what_cannot_change_is_refused_and_a_finished_run_stays_as_it_is(cli):
    first = cli("train", *TINY, "--json")
    assert "network.hidden" in cli("resume", "latest", "network.hidden=[8]", status=2)
    assert "Did you mean train.steps?" in cli("resume", "latest", "train.step=9999", status=2)
    assert "already taken" in cli("resume", "latest", "train.steps=100", status=2)
    assert cli("resume", "latest", "--json") == first


@pytest.mark.parametrize(
    ("words", "wait", "saves"),
    [("", 1e6, 1), ("", 0, 10), ("checkpoint.every=64", 1e6, 10), ("agent.replay.capacity=1000", 1e6, 10)],
)
def test_a_large_replay_is_not_saved_again_and_again(words, wait, saves, cli, monkeypatch):
    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_LARGE_SAVES", wait)
    steps, save = [], trainer.Trainer._save
    monkeypatch.setattr(trainer.Trainer, "_save", lambda self: (steps.append(self.clock.steps), save(self)))
    brief = "train.steps=640 eval.every=0 eval.episodes=1 tracking.video_frames=0"
    result = cli("train", *f"{brief} {words}".split(), "--json")
    assert len(steps) == saves and steps[-1] == 640
    assert len(list(Path(result["run_dir"]).glob("checkpoints/step-*"))) == 3
