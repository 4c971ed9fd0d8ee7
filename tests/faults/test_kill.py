"""SIGKILL at any moment costs nothing but time."""

import random
import shutil
import signal
import time

import psutil
import pytest

from tests.commands import TINY, all_gone, client, finish, mlflow_runs, record, spawn, wait_until

pytestmark = pytest.mark.slow
STEPS = 192_000
WORDS = ["train", *TINY, f"train.steps={STEPS}", "checkpoint.every=3200", "tracking.every=3200"]


def last_step(folder):
    rows = (folder / "metrics.csv").read_text().split("\n")[1:-1]
    return int(rows[-1].partition(",")[0]) if rows else 0


def saving(folder):
    return [*folder.glob(".partial-*.safetensors"), *folder.glob("checkpoints/.partial-*")]


def halt_within_a_save(process, folder):
    while True:
        assert process.status() != psutil.STATUS_ZOMBIE, "the run ended first"
        if saving(folder):
            process.suspend()
            wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
            if saving(folder):
                return
            process.resume()


def assert_no_step_twice(outputs, run_id):
    store = client(outputs)
    for key in store.get_run(run_id).data.metrics:
        steps = [point.step for point in store.get_metric_history(run_id, key)]
        assert len(steps) == len(set(steps)), key
    assert len(store.get_metric_history(run_id, "train/epsilon")) == STEPS // 3200


@pytest.mark.parametrize(
    ("seed", "kills"), [(0, 4), *(pytest.param(seed, 10, marks=pytest.mark.long) for seed in (0, 1))]
)
def test_kills_at_random_moments(cli, tmp_path, seed, kills):
    """One run is killed again and again. After each kill, a copy of it is also resumed to its end."""
    unbroken, rng, outputs = (
        cli(*WORDS, "output_dir=unbroken", "--json"),
        random.Random(seed),
        tmp_path / "outputs",
    )
    # The last is in the final scoring.
    moments = [*sorted(rng.sample(range(STEPS * 2 // 3), kills - 1)), STEPS]
    for number, moment in enumerate(moments):
        command = spawn(*(["resume", "latest"] if number else WORDS), cwd=tmp_path)
        wait_until(lambda command=command: "preset dqn_flappybird" in command.stderr.readline())
        (folder,), process = outputs.glob("runs/*"), psutil.Process(command.pid)
        wait_until(lambda folder=folder, moment=moment: last_step(folder) >= moment, pause=0.001)
        if number % 2 == 0:
            halt_within_a_save(process, folder)
        else:
            time.sleep(rng.uniform(0, 0.02))
        helpers = process.children(recursive=True)
        command.kill()
        finish(command, -signal.SIGKILL)
        wait_until(lambda helpers=helpers: all_gone(helpers))

        copy = shutil.copytree(outputs, tmp_path / f"copy-{number}") if moment < STEPS else outputs
        resumed = cli("resume", "latest", f"output_dir={copy}", "--json")
        for field in "weights_sha256", "steps", "updates", "eval", "eval_last":
            assert resumed[field] == unbroken[field]
        assert record(resumed) == record(unbroken)
        assert not saving(copy / "runs" / folder.name)
        assert [run.info.status for run in mlflow_runs(copy)] == ["FINISHED"]
        assert_no_step_twice(copy, resumed["run_id"])


def test_of_two_resumes_the_second_is_refused(cli, tmp_path):
    cli("train", *TINY)
    first = spawn("resume", "latest", "train.steps=1e9", "agent.lr=0.005", cwd=tmp_path)
    try:
        wait_until(lambda: "resuming at step 3,200" in first.stderr.readline())
        assert [first.stderr.readline().strip() for _ in range(2)] == [
            "train.steps: 3200 -> 1000000000",
            "agent.lr: 0.002 -> 0.005",
        ]
        assert "still being trained by another process" in cli("resume", "latest", status=2)
    finally:
        first.terminate()
        finish(first, 143)
