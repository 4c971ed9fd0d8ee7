"""MLflow's server comes and goes, and no run notices."""

import json
import socket

import pytest

from rlrun.runs.folder import RunFolder
from tests.commands import TINY, client, finish, free_port, mlflow_server, spawn, wait_until
from tests.sweeps.faulty import FAULTY

pytestmark = pytest.mark.slow


def steps_in_mlflow(uri, run_id):
    return sorted(point.step for point in client(uri).get_metric_history(run_id, "train/epsilon"))


def test_a_server_that_stops_mid_run(cli, tmp_path):
    port, homes = free_port(), [tmp_path / "sees it return", tmp_path / "ends first"]
    words = [
        "train",
        *FAULTY,
        "env.options.fault=wait",
        f"tracking.uri=http://me:secret@127.0.0.1:{port}",
        "--json",
    ]
    with mlflow_server(tmp_path, port) as uri:
        commands = [home.mkdir() or spawn(*words, cwd=home) for home in homes]  # both wait at step 300
        folders = [
            RunFolder(wait_until(lambda home=home: [*home.glob("outputs/runs/*")])[0]) for home in homes
        ]
        for folder in folders:
            wait_until(lambda folder=folder: folder.link() and 200 in steps_in_mlflow(uri, folder.run_id))
    try:
        (homes[1] / "go").touch()
        out, said = finish(commands[1])
        assert json.loads(out)["steps"] == 600
        assert said.count("Warning") == 1 and "rlrun sync" in said and "secret" not in said
        assert cli("sync", folders[1].path, "--json", status=1)["runs"][0]["delivered"] is False

        folders[0].log(300, {"probe": 1.0})  # something to deliver while the server is down
        wait_until(lambda: "Warning" in commands[0].stderr.readline())
        with mlflow_server(tmp_path, port):
            wait_until(lambda: "probe" in client(uri).get_run(folders[0].run_id).data.metrics)
            (homes[0] / "go").touch()
            assert "Warning" not in finish(commands[0])[1]
            assert "delivered" in cli("sync", f"output_dir={homes[1] / 'outputs'}")
            assert "No run" in cli("sync", f"output_dir={homes[1] / 'outputs'}")
            for folder in folders:
                assert steps_in_mlflow(uri, folder.run_id) == list(range(100, 601, 100))
                run = client(uri).get_run(folder.run_id)
                assert (run.info.status, run.data.metrics["final/return_mean"]) == ("FINISHED", 5)
    finally:
        for command in commands:
            command.kill()
    artifacts = [*tmp_path.glob("server-artifacts/**/*.*")]
    assert {"config.yaml", "run.json", "best.safetensors"} <= {path.name for path in artifacts}
    assert [path for path in artifacts if b"secret" in path.read_bytes()] == []
    assert not [*tmp_path.glob("*/outputs/mlflow.db")]


def test_a_server_that_never_answers_is_reported_while_training_goes_on(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        command = spawn("train", *TINY, "train.steps=1e9", f"tracking.uri={uri}", cwd=tmp_path)
        try:
            warning = wait_until(lambda: (line := command.stderr.readline()).startswith("Warning") and line)
            assert f"{uri} does not answer" in warning
            assert command.poll() is None
        finally:
            command.terminate()
    assert "Warning" not in finish(command, 143)[1]


def test_a_run_that_no_store_has_is_delivered_to_another(cli, tmp_path):
    said = cli("train", *TINY, f"tracking.uri=http://127.0.0.1:{free_port()}")
    assert cli.stderr.count("Warning") == 1 and "rlrun sync outputs/runs/" in said
    assert "rlrun sync --all tracking.uri=null" in cli("ui", status=2)
    (run,) = cli("sync", "--all", "tracking.uri=null", "--json")["runs"]
    assert len(steps_in_mlflow(tmp_path / "outputs", run["run_id"])) == 100


def test_mlflow_gets_the_score_of_a_resume_on_other_episodes(cli, tmp_path):
    first = cli("train", *TINY, "agent=random", "env=puckworld", "--json")
    again = cli("resume", "latest", "eval.episodes=5", "--json")["eval"]["return_mean"]
    assert again != first["eval"]["return_mean"]
    assert client(tmp_path / "outputs").get_run(first["run_id"]).data.metrics["final/return_mean"] == again
