"""Checkpoints and folders that are damaged, foreign, too new, or up to no good."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

import rlrun
from rlrun.config.layers import changed
from rlrun.runs import archive
from rlrun.runs.folder import FORMAT
from tests.commands import TINY
from tests.formats.test_formats import unpack


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return rlrun.train([*TINY, f"output_dir={tmp_path_factory.mktemp('stored')}"])


@pytest.fixture
def folder(trained, tmp_path):
    return Path(shutil.copytree(trained["run_dir"], tmp_path / "outputs" / "runs" / "copy"))


def one_line(said):
    (line,) = said.splitlines()
    return line


DAMAGE = {
    "empty": (lambda data: b"", "damaged"),
    "cut off": (lambda data: data[:-10], "damaged"),
    "one bit": (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "checksum"),
    "its config": (lambda data: data.replace(b'gamma\\": 0.97', b'gamma\\": 0.99'), "checksum"),
    "foreign": (lambda data: save({"weight": np.zeros(3)}), "not an rlrun checkpoint"),
    "a pickle": (lambda data: b"cos\nmkdir\n(S'ran'\ntR.", "not an rlrun checkpoint"),
    "newer": (lambda data: data.replace(b'format\\": %d' % FORMAT, b'format\\": 9'), "from a newer rlrun"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_checkpoint_gets_one_line(cli, folder, kind):
    damage, complaint = DAMAGE[kind]
    for name, command in ("checkpoints/best", ["eval"]), ("resume", ["resume", "train.steps=6400"]):
        path = folder / f"{name}.safetensors"
        path.write_bytes(damage(path.read_bytes()))
        said = one_line(cli(command[0], "latest", *command[1:], status=2))
        assert complaint in said and path.name in said
    assert not Path("ran").exists()
    assert json.loads((folder / "run.json").read_text())["status"] == "finished"


def test_a_folder_of_a_newer_format(cli, folder):
    (folder / "run.json").write_text(
        (folder / "run.json").read_text().replace(f'"format": {FORMAT}', '"format": 9')
    )
    for command in "eval", "resume", "report":
        assert "from a newer rlrun" in one_line(cli(command, "latest", status=2))


def test_a_resume_never_starts_over_or_takes_a_state_that_is_not_the_runs(cli, folder):
    longer = "resume", "latest", "train.steps=6400"
    config = (folder / "config.yaml").read_text()
    (folder / "config.yaml").write_text(config.replace("n_step: 3", "n_step: 2"))
    assert "saved with agent.n_step=3, and config.yaml has 2" in one_line(cli(*longer, status=2))
    shutil.copy(folder / "checkpoints" / "last.safetensors", folder / "resume.safetensors")
    assert "only a policy" in one_line(cli(*longer, status=2))
    (folder / "resume.safetensors").unlink()
    assert "train.init_from=" in one_line(cli(*longer, status=2))


def gym(id, **options):
    return {"name": "gym", "_target_": "rlrun.envs.gym.spec.GymSpec", "id": id, "options": options}


TRAPS = {
    "agent": {"agent._target_": "trap.Thing"},
    "network": {"network._target_": "trap.Thing"},
    "explore": {"explore._target_": "trap.Thing"},
    "spec": {"env._target_": "trap.Thing"},
    "game": {"env.game": "trap.Thing"},
    "like ours": {"env.game": "rlrun_trap.Thing"},
    "gym id": {"env": gym("trap:CartPole-v1")},
    "an option": {"env": gym("rlrun/Chain-v0", game="trap.Thing")},
    "a level's option": {"env": gym("rlrun/Chain-v0"), "train.levels": [{"options.game": "trap.Thing"}]},
    "a level's id": {"env": gym("CartPole-v1"), "eval.held_out": [{"id": "trap:CartPole-v1"}]},
    "a level's game": {"train.levels": [{"env": {"game": "trap.Thing"}}]},
    "a program": {
        "env": gym("VizdoomBasic-v1", vizdoom_path="sh")
        | {"_target_": "rlrun.envs.emulators.console.ConsoleSpec", "console": "doom"}
    },
    "a function of ours": {"env": gym("rlrun:train") | {"_target_": "rlrun.envs.zoo.spec.PettingZooSpec"}},
    "an interpolation": {"agent.lr": "${hydra:runtime.cwd}"},
}


@pytest.mark.parametrize("trap", TRAPS)
def test_a_stored_config_runs_no_outside_code(cli, folder, trap):
    for name in "trap", "rlrun_trap":
        Path(f"{name}.py").write_text("open('ran', 'w').close()")
    header, tree = archive.read(best := folder / "checkpoints" / "best.safetensors")
    config = changed({**header["config"], **({"env": {}} if "env" in TRAPS[trap] else {})}, TRAPS[trap])
    archive.write(best, header | {"config": config}, tree)
    (folder / "config.yaml").write_text(json.dumps(config))
    for path in folder / "resume.safetensors", folder / "checkpoints" / "last.safetensors":
        path.unlink()  # so that a resume has only config.yaml to go by
    harmless = {"a level's id": "cannot change", "a level's game": "cannot change"}
    harmless |= {"a function of ours": "not a PettingZoo id", "an interpolation": "${hydra:"}
    for words in (
        ["eval", best],
        ["play", best],
        ["export", best, "--onnx", "x.onnx"],
        ["resume", folder, "agent.lr=1"],
    ):
        if words[0] != "resume" or trap != "an interpolation":
            assert harmless.get(trap, "--allow-import") in cli(*words, status=2)
    assert not Path("ran").exists()


def test_code_that_the_user_allows_is_imported(cli, trained, folder):
    Path("surprise.py").write_text("open('imported', 'w').close()\nfrom rlrun.agents.dqn import DQN\n")
    header, tree = archive.read(best := folder / "checkpoints" / "best.safetensors")
    header["config"]["agent"]["_target_"] = "surprise.DQN"
    archive.write(best, header, tree)
    with pytest.raises(rlrun.UserError, match="allow_import"):
        rlrun.load_policy(best)
    assert not Path("imported").exists()
    assert cli("eval", best, "--allow-import", "--json") == trained["eval"]
    assert Path("imported").exists()


def test_a_stored_sweep_runs_no_outside_code(cli, tmp_path):
    outputs = unpack("1", tmp_path)
    (sweep,) = outputs.glob("sweeps/*")
    plan = json.loads((sweep / "plan.json").read_text())
    for word in "hydra.launcher.setup=[reboot]", "+hydra.launcher.x._target_=trap.Thing":
        launched = changed(plan, {"space.launcher": ["hydra/launcher=submitit_local", word]})
        (sweep / "plan.json").write_text(json.dumps(launched))
        assert f"through {word}" in cli("resume", sweep, status=2)
    (sweep / "plan.json").write_text(json.dumps(plan))
    job = outputs / "runs" / f"{sweep.name}-0000" / "config.yaml"
    job.write_text(job.read_text().replace("rlrun.agents.dqn.DQN", "trap.Thing"))
    assert "trap.Thing" in cli("resume", sweep, status=2)
    (sweep / "plan.json").write_text("{")
    assert "plan.json cannot be read" in one_line(cli("resume", sweep, status=2))


@pytest.mark.parametrize("place", ["file", "job"])
def test_a_stored_sweep_imports_no_package_through_the_search_path(cli, tmp_path, place):
    (sweep,) = unpack("1", tmp_path).glob("sweeps/*")
    Path("trap.py").write_text("open('ran', 'w').close()")
    Path("theirs").mkdir()
    Path("theirs/config.yaml").write_text("defaults: [config, _self_]\nhydra: {searchpath: ['pkg://trap']}\n")
    plan = json.loads((sweep / "plan.json").read_text())
    if place == "file":
        plan["config_dirs"] = ["theirs"]
    else:
        plan["jobs"][0]["overrides"].append("hydra.searchpath=[pkg://trap]")
    (sweep / "plan.json").write_text(json.dumps(plan))
    said = cli("resume", sweep, status=2)
    assert "hydra.searchpath" in said and "--allow-import" in said
    assert not Path("ran").exists()


def test_a_folder_that_lacks_what_can_be_made_again(cli, folder):
    (folder / "mlflow.json").write_text("")
    (folder / "episodes.csv").unlink()
    assert [run["run_id"] for run in cli("list", "runs", "--json")["runs"]] == ["copy"]
    assert cli("resume", "latest", "train.steps=6400", "--json")["steps"] == 6400
    assert (folder / "episodes.csv").read_text().startswith("step,return")
