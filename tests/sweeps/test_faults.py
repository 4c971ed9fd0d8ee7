"""Jobs that fail, and sweeps that are stopped: in our own workers, and under Hydra's launchers."""

import os
import signal
import time

import pytest

import rlrun
from tests.commands import (
    TINY,
    client,
    finish,
    finish_without_uploader,
    mlflow_runs,
    mlflow_server,
    run_json,
    spawn,
    stalled_uploader,
    uploaders,
    wait_until,
)
from tests.sweeps.faulty import (
    FAULTY,
    assert_no_metric_lost,
    family,
    job_folders,
    processes_in,
    statuses,
    wait_for_all_to_leave,
)

pytestmark = pytest.mark.slow

JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
SUBMITIT = ["hydra/launcher=submitit_local"]
LONG = 500_000  # steps, which leave time to stop a job midway
CATCHER = ["env=catcher", *TINY, "tracking.every=50000", f"train.steps=100,{LONG},200"]


def need(launcher):
    if SUBMITIT[0] in launcher:
        pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    if JOBLIB[0] in launcher:
        pytest.importorskip("hydra_plugins.hydra_joblib_launcher")


@pytest.fixture(autouse=True)
def nothing_left_running(tmp_path):
    yield
    for process in processes_in(tmp_path):  # only after a test that has failed
        process.kill()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The weights of the long job, run alone."""
    folder = tmp_path_factory.mktemp("alone")
    return rlrun.train([*CATCHER[:-1], f"train.steps={LONG}", f"output_dir={folder}"])["weights_sha256"]


def test_failures_are_shown_at_once_and_the_rest_go_on(tmp_path):
    faults, log = "+env.options.fault=raise,diverge,kill,wait", tmp_path / "log.txt"
    with log.open("w") as stderr:
        sweep = spawn("train", "-m", *FAULTY, faults, "sweep.jobs=1", cwd=tmp_path, stderr=stderr)
    wait_until(lambda: statuses(tmp_path) == ["failed"] * 3 + ["running"])
    for reason in "the floor gave way", "training diverged", "killed by SIGKILL":
        assert reason in log.read_text()
    assert [folder.status() for folder in job_folders(tmp_path)[:3]] == ["failed"] * 3
    wait_until(lambda: [run.info.status for run in mlflow_runs(tmp_path / "outputs")].count("FAILED") == 3)
    assert len(uploaders(sweep)) == 1

    (tmp_path / "go").touch()
    assert "3 failed, 1 finished" in finish(sweep, 1)[0]
    parent, children = family(tmp_path / "outputs")
    assert [run.info.status for run in [parent, *children]] == ["FAILED"] * 4 + ["FINISHED"]
    wait_for_all_to_leave(tmp_path)


def rows_to_keep(folder):
    """All of them, but that a job that was stopped while drawing is given its final score again."""
    rows = (folder.path / "metrics.csv").read_text()
    return rows if folder.status() == "finished" else rows.partition(",final/")[0]


def wait_for_the_long_job(cwd):
    """Until it has saved once."""
    wait_until(lambda: len(job_folders(cwd)) > 1 and job_folders(cwd)[1].resume_state.exists())
    return job_folders(cwd)[1]


@pytest.mark.parametrize(
    ("launcher", "stop", "status"),
    [
        (["sweep.jobs=1"], signal.SIGINT, 130),
        (["sweep.jobs=1"], signal.SIGKILL, -9),
        pytest.param(JOBLIB, signal.SIGKILL, -9, marks=pytest.mark.long),
        pytest.param([*SUBMITIT, "sweep.jobs=1"], signal.SIGTERM, 143, marks=pytest.mark.long),
    ],
    ids=["ctrl-c", "kill", "joblib-kill", "submitit-term"],
)
def test_a_stopped_sweep_leaves_no_worker_and_resumes(tmp_path, unbroken, launcher, stop, status):
    need(launcher)
    sweep = spawn("train", "-m", *CATCHER, *launcher, cwd=tmp_path)
    long = wait_for_the_long_job(tmp_path)
    with stalled_uploader(sweep):
        (os.killpg if stop == signal.SIGINT else os.kill)(sweep.pid, stop)  # a terminal signals the group
        stderr = finish_without_uploader(sweep, status)[1]
    assert "Traceback" not in stderr and (stop == signal.SIGKILL or "rlrun resume" in stderr)
    wait_for_all_to_leave(tmp_path)
    assert long.status() == "killed" and 0 < long.info()["steps"] < LONG
    assert "RUNNING" not in [run.info.status for run in mlflow_runs(tmp_path / "outputs")]
    before = {folder.path: rows_to_keep(folder) for folder in job_folders(tmp_path)}

    result = run_json("resume", "latest", cwd=tmp_path)
    assert result["runs"][1]["weights_sha256"] == unbroken
    for path, rows in before.items():  # each row holds its time, so none was made again
        assert (path / "metrics.csv").read_text().startswith(rows)
    parent, children = family(tmp_path / "outputs")
    assert [run.info.status for run in [parent, *children]] == ["FINISHED"] * 4
    assert_no_metric_lost(client(tmp_path / "outputs"), children)
    wait_for_all_to_leave(tmp_path)


def test_a_joblib_worker_that_leaves_first_does_not_cost_another_its_save(tmp_path):
    need(JOBLIB)
    words = [*FAULTY, "checkpoint.every=0", "+env.options.fault=wait,none", *JOBLIB]
    sweep = spawn("train", "-m", *words, cwd=tmp_path)
    wait_until(lambda: statuses(tmp_path) == ["running", "finished"] and len(job_folders(tmp_path)) == 2)
    waiting = job_folders(tmp_path)[0]
    wait_until(lambda: "eval/return_mean" in waiting.curves())
    sweep.kill()
    time.sleep(1.5)  # in which the idle worker finds the sweep gone
    (tmp_path / "go").touch()
    finish(sweep, -9)
    wait_for_all_to_leave(tmp_path)
    assert waiting.resume_state.exists() and waiting.info()["steps"] >= 200


def test_a_dead_joblib_worker_costs_only_its_own_job(tmp_path):
    need(JOBLIB)
    words = [*FAULTY, "checkpoint.every=0", "+env.options.fault=kill,none,idle", *JOBLIB]
    sweep = run_json("train", "-m", *words, cwd=tmp_path, status=1)
    assert [run["status"] for run in sweep["runs"]] == ["failed", "finished", "finished"]
    assert [run.info.status for run in family(tmp_path / "outputs")[1]] == ["FAILED", "FINISHED", "FINISHED"]
    wait_for_all_to_leave(tmp_path)


def test_a_search_through_submitit_into_a_server(tmp_path, tmp_path_factory):
    need(SUBMITIT)
    search = ["sweep=random", "sweep.trials=3", "sweep.leaders=0", "sweep.jobs=3"]
    with mlflow_server(tmp_path_factory.mktemp("server")) as uri:
        words = [*FAULTY, "+env.options.fault=kill,none", *search, *SUBMITIT, f"tracking.uri={uri}"]
        sweep = run_json("train", "-m", *words, cwd=tmp_path, status=1)
        parent, children = family(uri)
        killed = ["+env.options.fault=kill" in run["overrides"] for run in sweep["runs"]]
        assert set(killed) == {True, False}
        assert [run.info.status for run in children] == ["FAILED" if dead else "FINISHED" for dead in killed]
        assert_no_metric_lost(client(uri), [run for run in children if run.info.status == "FINISHED"])
        assert "ranking.csv" in [file.path for file in client(uri).list_artifacts(parent.info.run_id)]
    assert not (tmp_path / "outputs" / "mlflow.db").exists()
    wait_for_all_to_leave(tmp_path)


def test_a_resumed_sweep_keeps_the_preset_that_it_began_with(tmp_path):
    (preset := tmp_path / "conf" / "preset" / "dqn_catcher.yaml").parent.mkdir(parents=True)
    preset.write_text("agent: {lr: 0.003, gamma: 0.9}")
    sweep = spawn("train", "-m", *CATCHER, "sweep.jobs=1", "--config-dir", "conf", cwd=tmp_path)
    wait_for_the_long_job(tmp_path)
    sweep.send_signal(signal.SIGTERM)
    finish(sweep, 143)
    assert len(job_folders(tmp_path)) == 2
    preset.write_text("agent: {lr: 0.004, n_step: 7}")
    run_json("resume", "latest", cwd=tmp_path)
    first, _, last = (folder.config() for folder in job_folders(tmp_path))
    assert (last["agent"], last["train"]["steps"]) == (first["agent"], 200)


def test_a_resumed_sweep_says_which_jobs_cannot_keep_what_it_began_with(cli, tmp_path):
    (agent := tmp_path / "conf" / "agent" / "dqn.yaml").parent.mkdir(parents=True)
    agent.write_text("defaults: [dqn, _self_]\nlr: 0.003")
    words = ["env=catcher,snake", *TINY, "tracking.every=50000", f"train.steps=100,{LONG}", "sweep.jobs=1"]
    sweep = spawn("train", "-m", *words, "--config-dir", "conf", cwd=tmp_path)
    wait_for_the_long_job(tmp_path)
    sweep.send_signal(signal.SIGTERM)
    finish(sweep, 143)
    agent.write_text("defaults: [dqn, _self_]\nlr: 0.004")
    cli("resume", "latest")
    assert "values of agent.lr that the files no longer give. The jobs with env=snake" in " ".join(
        cli.stderr.split()
    )
    assert [folder.config()["agent"]["lr"] for folder in job_folders(tmp_path)] == [0.003] * 2 + [0.004] * 2
