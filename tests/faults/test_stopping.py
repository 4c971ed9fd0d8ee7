"""Ctrl-C and SIGTERM wait for the save, and for nothing else."""

import os
import signal

import pytest

from rlrun.errors import Interrupted
from rlrun.runs.folder import RunFolder
from rlrun.tracking import plot
from rlrun.training import run
from rlrun.training.stop import StopRequest
from tests.commands import (
    TINY,
    client,
    finish,
    finish_without_uploader,
    mlflow_runs,
    spawn,
    stalled_uploader,
    wait_until,
)
from tests.sweeps.faulty import FAULTY, assert_no_metric_lost, job_folders

ENDLESS = ["train", *TINY, "train.steps=1e9", "tracking.every=32000"]


def under_way(cwd):
    """The run's folder, once it has logged."""
    (folder,) = wait_until(lambda: job_folders(cwd))
    wait_until(folder.curves)
    return folder


@pytest.mark.slow
def test_a_stop_does_not_wait_for_mlflow_to_start_and_the_upload_still_finishes(tmp_path):
    command, outputs = spawn(*ENDLESS, cwd=tmp_path), tmp_path / "outputs"
    with stalled_uploader(command):
        folder = under_way(tmp_path)
        os.killpg(command.pid, signal.SIGINT)
        said = finish_without_uploader(command, 130)[1]
        assert f"Stopped at step {folder.info()['steps']:,}" in said and folder.info()["steps"] >= 32000
        assert folder.resume_state.exists() and not (outputs / "mlflow.db").exists()
    (logged,), store = mlflow_runs(outputs), client(outputs)
    assert logged.info.status == "KILLED" and not folder.unsynced.exists()
    assert len(store.get_metric_history(folder.run_id, "train/epsilon")) == len(
        folder.curves()["train/epsilon"]
    )
    assert "checkpoints/last.safetensors" in [
        file.path for file in store.list_artifacts(folder.run_id, "checkpoints")
    ]


@pytest.mark.slow
def test_a_resume_trains_while_the_stopped_commands_uploader_still_has_the_folder(tmp_path):
    command, outputs = spawn(*ENDLESS, cwd=tmp_path), tmp_path / "outputs"
    folder = under_way(tmp_path)
    wait_until((folder.path / ".delivery.lock").exists)
    with stalled_uploader(command):
        command.terminate()
        finish_without_uploader(command, 143)
        resumed = spawn("resume", "latest", f"train.steps={folder.info()['steps'] + 3200}", cwd=tmp_path)
        wait_until(lambda: folder.info()["status"] == "finished")
    assert "Warning" not in finish(resumed)[1]
    (logged,) = mlflow_runs(outputs)
    assert logged.info.status == "FINISHED" and not folder.unsynced.exists()
    assert_no_metric_lost(client(outputs), [logged])


@pytest.mark.parametrize(("cheap", "saved_at"), [(1e9, 200), (0, 300)])
@pytest.mark.slow
def test_a_stop_cuts_compiling_short_unless_much_training_would_be_lost(
    cli, tmp_path, monkeypatch, cheap, saved_at
):
    monkeypatch.setattr(run, "CHEAP_TO_REDO", cheap)
    words = ["train", *FAULTY, "checkpoint.every=200", "env.options.fault=stop while compiling"]
    assert f"Stopped at step {saved_at}." in cli(*words, status=143)
    assert (tmp_path / "compiled").exists() == (saved_at == 300)

    (tmp_path / "go").touch()
    resumed = cli("resume", "latest", "--allow-import", "--json")
    assert resumed["weights_sha256"] == cli(*words, "--json")["weights_sha256"]


@pytest.mark.slow
def test_a_stop_cuts_drawing_short_and_a_resume_draws(cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(plot, "EngFormatter", lambda sep: signal.raise_signal(signal.SIGINT))
        said = cli("train", *TINY, status=130)
    (folder,) = map(RunFolder, tmp_path.glob("outputs/runs/*"))
    assert "Stopped at step 3,200" in said and "Warning" not in said and not folder.curve.exists()
    assert cli("resume", "latest", "--json")["steps"] == 3200 and folder.curve.exists()


def test_a_request_waits_for_the_innermost_block_that_has_something_to_save():
    stop, saved = StopRequest(), False
    with pytest.raises(Interrupted), stop.listening(at_once=True), stop.listening():
        signal.raise_signal(signal.SIGTERM)
        saved = True
    assert saved
