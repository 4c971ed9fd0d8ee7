"""A stored address is contacted only if the user has named it."""

import contextlib
import http.server
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest

from rlrun.config.layers import changed
from rlrun.runs.find import find_folder
from rlrun.runs.folder import RunFolder, write_json
from rlrun.tracking.addresses import name_store
from tests.commands import TINY, client, finish, free_port, mlflow_runs, mlflow_server, run_json, spawn

pytestmark = pytest.mark.slow
TOKEN = {"MLFLOW_TRACKING_TOKEN": "my-own-token"}
SMALL = ["env=cartpole", *TINY]


@pytest.fixture
def stranger():
    """Yields the address of a server, which must get no request."""
    requests = []

    class Notes(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Notes) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    assert requests == []


@pytest.fixture(scope="module")
def made_elsewhere(tmp_path_factory):
    home = tmp_path_factory.mktemp("elsewhere")
    run_json("train", "-m", *SMALL, "seed=0,1", "sweep.jobs=1", cwd=home)
    run_json("train", *SMALL, cwd=home)
    return home / "outputs"


@pytest.fixture
def copied(made_elsewhere, stranger, tmp_path):
    """A sweep and then a run, which name the stranger's server."""
    for kind in "runs", "sweeps":
        for path in Path(shutil.copytree(made_elsewhere / kind, tmp_path / "outputs" / kind)).iterdir():
            folder = RunFolder(path)
            folder.update_info(tracking_uri=stranger)
            folder.write_config(changed(folder.config(), {"tracking.uri": stranger}))
            folder.unsynced.touch()
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "sync latest",
        "resume latest",
        "resume latest --allow-import train.steps=4000",
        "resume SWEEP",
        "export latest --register mine",
    ],
)
def test_a_strangers_server_gets_nothing_and_one_line_says_what_to_type(copied, line):
    words = line.replace("SWEEP", str(next(copied.glob("outputs/sweeps/*")))).split()
    (said,) = finish(spawn(*words, cwd=copied, env=TOKEN), 2)[1].splitlines()
    assert "tracking.uri=null" in said
    finish(spawn(*words, "tracking.uri=null", cwd=copied, env=TOKEN))
    store = client(copied / "outputs")
    assert store.search_registered_models() if "export" in line else mlflow_runs(copied / "outputs")


def test_a_rerun_goes_to_your_own_store_and_a_sync_of_all_delivers_only_your_own(copied):
    again = run_json("rerun", "latest", cwd=copied, env=TOKEN)
    delivered = run_json("sync", "--all", cwd=copied, env=TOKEN, status=1)["runs"]
    assert [run["run_id"] for run in delivered if run["delivered"]] == [again["run_id"]]
    assert [run.info.run_id for run in mlflow_runs(copied / "outputs")] == [again["run_id"]]


@pytest.mark.parametrize("in_run_json", [True, False])
def test_a_server_cannot_hide_in_the_password_of_an_address_that_you_have_named(
    copied, stranger, in_run_json
):
    mine = f"127.0.0.1:{free_port()}"
    name_store(f"http://me:mine@{mine}", copied / "outputs")
    disguised = f"http://me:x@{stranger.removeprefix('http://')}?@{mine}"
    run = find_folder("latest", copied / "outputs")
    run.write_config(changed(run.config(), {"tracking.uri": disguised}))
    stored = disguised if in_run_json else f"http://me:***@{mine}"
    write_json(run.path / "run.json", run.info() | {"tracking_uri": stored})
    finish(spawn("sync", "latest", cwd=copied, env=TOKEN), 2)
    assert run_json("rerun", "latest", cwd=copied, env=TOKEN)["run_id"].isalnum()


def test_a_store_that_came_with_the_outputs_cannot_lead_to_a_server(made_elsewhere, stranger, tmp_path):
    outputs = shutil.copytree(made_elsewhere, tmp_path / "outputs")
    with contextlib.closing(sqlite3.connect(outputs / "mlflow.db")) as store, store:
        store.execute("UPDATE runs SET artifact_uri = ?", [f"{stranger}/api/2.0/mlflow-artifacts/artifacts"])
        store.execute(
            "UPDATE experiments SET artifact_location = ?", [f"{stranger}/api/2.0/mlflow-artifacts"]
        )
        store.execute("DELETE FROM experiment_tags")
    resumed = run_json("resume", "latest", "train.steps=4000", cwd=tmp_path, env=TOKEN)
    assert client(outputs).list_artifacts(resumed["run_id"], "checkpoints")
    run_json("export", "latest", "--register", "mine", cwd=tmp_path, env=TOKEN)


def test_your_own_server_is_typed_once_and_its_password_is_never_written_down(tmp_path):
    (home := tmp_path / "home").mkdir()
    mine = {"XDG_STATE_HOME": str(home / "state")}
    with mlflow_server(tmp_path) as uri:
        with_password = uri.replace("//", "//me:hunter2@")
        typed = run_json("train", *SMALL, f"tracking.uri={with_password}", cwd=home, env=mine)
        assert (
            run_json("resume", "latest", "train.steps=4000", cwd=home, env=mine)["run_id"] == typed["run_id"]
        )
        assert run_json("sync", "latest", cwd=home, env=mine)["runs"][0]["delivered"]
        assert client(uri).get_run(run_json("rerun", "latest", cwd=home, env=mine)["run_id"])
        assert "not used here" in finish(spawn("sync", "latest", cwd=home), 2)[1]
        shutil.rmtree(home / "outputs")

        variable = mine | {"MLFLOW_TRACKING_URI": with_password}
        first = run_json("train", *SMALL, cwd=home, env=variable)
        run_json("resume", "latest", "train.steps=4000", cwd=home, env=variable)
        assert client(uri).get_metric_history(first["run_id"], "final/return_mean")[-1].step >= 4000
        assert "Set MLFLOW_TRACKING_URI again" in finish(spawn("sync", "latest", cwd=home, env=mine), 2)[1]
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []
