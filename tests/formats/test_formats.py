"""What each released format has stored still opens, whole."""

import json
import math
import tarfile
from pathlib import Path

import pytest

import rlrun
from rlrun.config.check import check
from rlrun.config.overrides import flattened
from rlrun.tracking import folder
from rlrun.training import archive, checkpoint
from tests.agents.rig import play, start
from tests.commands import client

PLACES = {path.parent.name: path.parent for path in Path(__file__).parent.glob("*/expected.json")}
EXPECTED = {format: json.loads((place / "expected.json").read_text()) for format, place in PLACES.items()}
WHOLE = [format for format in PLACES if "checkpoint" in EXPECTED[format]]  # the others hold runs alone


def unpack(format, into):
    with tarfile.open(PLACES[format] / "outputs.tar.xz") as stored:
        stored.extractall(into, filter="data")
    return into / "outputs"


def test_every_format_so_far_has_its_fixtures():
    assert archive.FORMAT == folder.FORMAT
    assert sorted({int(name.partition("-")[0]) for name in PLACES}) == list(range(1, archive.FORMAT + 1))


@pytest.mark.parametrize("format", WHOLE)
def test_a_checkpoint_on_its_own(format):
    path, expected = PLACES[format] / "checkpoint.safetensors", EXPECTED[format]
    assert set(expected["checkpoint"]["actions"]) == {0, 1}
    assert (
        rlrun.load_policy(path)(expected["checkpoint"]["obs"]).tolist() == expected["checkpoint"]["actions"]
    )
    assert rlrun.evaluate(path)["returns"] == expected["runs"]["dqn"]["returns"]


def names(state):
    """PyTorch's generator is saved whenever anything in the process has imported it."""
    return set(flattened(state, lists=True)) - {"global_random.torch"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "name"), [(each, name) for each in PLACES for name in EXPECTED[each]["runs"]]
)
def test_a_run_scores_as_it_did_and_all_its_state_is_taken_up(format, name, tmp_path):
    expected = EXPECTED[format]["runs"][name]
    path = unpack(format, tmp_path) / "runs" / expected["folder"]
    assert rlrun.evaluate(path)["returns"] == pytest.approx(expected["returns"], rel=1e-3, abs=1e-3)

    saved = checkpoint.load(path / "resume.safetensors")
    config = check(saved.config)
    resumed = start(config)
    assert resumed.resume(saved.training["loop"])
    assert archive.sha256(resumed.policy_state()) == expected["weights_sha256"]
    fresh = play(start(config))
    fresh.agent.metrics()  # as a run does before its last save
    # A renamed attribute would come back under a name that nothing uses.
    assert names(saved.training["loop"]) == names(fresh.state_dict())
    assert play(resumed, 2 * saved.steps).clock.steps >= 2 * saved.steps
    assert all(map(math.isfinite, resumed.agent.metrics().values()))


@pytest.mark.slow
@pytest.mark.parametrize("format", WHOLE)
def test_the_folder_its_sweep_and_its_store(cli, format, tmp_path):
    outputs, runs = unpack(format, tmp_path), EXPECTED[format]["runs"]
    listed = cli("list", "runs", "--json")["runs"]
    assert len(listed) == len(runs) + 3 and {run["status"] for run in listed} == {"finished"}

    run_id = runs["dqn"]["run_id"]
    assert cli("resume", run_id, "train.steps=192", "--json")["run_id"] == run_id
    assert "resuming at step 96" in cli.stderr and "Warning" not in cli.stderr
    store = client(outputs)
    assert [point.step for point in store.get_metric_history(run_id, "train/epsilon")] == [48, 96, 144, 192]
    assert "config.yaml" in [file.path for file in store.list_artifacts(runs["ppo"]["run_id"])]

    sweep = cli("resume", "latest", "--json")
    assert [run["status"] for run in sweep["runs"]] == ["finished"] * 2
    assert len(cli("report", "latest", "--json")["ranking"]) == 2
