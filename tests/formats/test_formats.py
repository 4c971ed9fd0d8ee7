"""What each released format has stored still opens, whole."""

import functools
import json
import math
import tarfile
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.agents.explore.strategy import Strategy
from rlrun.envs.spec import EnvSpec
from rlrun.importing import import_class
from rlrun.runs import archive, checkpoint, folder, migrations
from rlrun.training.building.check import check
from tests.agents.rig import play, start
from tests.commands import client
from tests.formats.make import RUNS, SMALL
from tests.snapshots.test_snapshots import assert_same_policy

RELEASED = 3  # the latest format that a release has written
PLACES = {path.parent.name: path.parent for path in Path(__file__).parent.glob("*/expected.json")}
EXPECTED = {format: json.loads((place / "expected.json").read_text()) for format, place in PLACES.items()}
WHOLE = [format for format in PLACES if "checkpoint" in EXPECTED[format]]  # the others hold runs alone
SEARCHES = sorted(Path(__file__).parent.glob("*-searches/*.tar.xz"))
RELEASED_TARGETS = """
    agents.a2c.A2C agents.baselines.Greedy agents.baselines.RoundRobin agents.baselines.Scripted
    agents.ddpg.DDPG agents.dqn.DQN agents.maddpg.MADDPG agents.neat.NEAT agents.ppo.PPO agents.qmix.QMix
    agents.random.Random agents.reinforce.Reinforce agents.sac.SAC agents.tabular.QLearning
    agents.tabular.Sarsa agents.tabular.ValueIteration agents.explore.counts.CountBonus
    agents.explore.counts.UCB1 agents.explore.counts.UCB2 agents.explore.evalues.EValues
    agents.explore.rule.Rule agents.explore.rule.Softmax envs.atari.AtariSpec envs.console.ConsoleSpec
    envs.game.GameSpec envs.gym.GymSpec envs.ple.PleSpec envs.rideshare.RideshareSpec envs.rps.RPSSpec
    envs.tennis.TennisSpec envs.world.WorldSpec envs.zoo.PettingZooSpec
""".split()  # noqa: SIM905


def unpack(format, into):
    with tarfile.open(PLACES[format] / "outputs.tar.xz") as stored:
        stored.extractall(into, filter="data")
    return into / "outputs"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return functools.cache(lambda format: unpack(format, tmp_path_factory.mktemp("outputs")))


def test_every_released_format_has_its_fixtures():
    assert folder.FORMAT - RELEASED in (0, 1)  # at most one is still being worked on
    assert sorted({int(name.partition("-")[0]) for name in PLACES}) == list(range(1, RELEASED + 1))


@pytest.mark.parametrize("format", WHOLE)
def test_a_checkpoint_on_its_own(format):
    path, expected = PLACES[format] / "checkpoint.safetensors", EXPECTED[format]
    assert set(expected["checkpoint"]["actions"]) == {0, 1}
    assert (
        rlrun.load_policy(path)(expected["checkpoint"]["obs"]).tolist() == expected["checkpoint"]["actions"]
    )
    assert rlrun.evaluate(path)["returns"] == expected["runs"]["dqn"]["returns"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "name"), [(each, name) for each in PLACES for name in EXPECTED[each]["runs"]]
)
def test_a_run_scores_as_it_did_and_goes_on(format, name, unpacked):
    expected = EXPECTED[format]["runs"][name]
    path = unpacked(format) / "runs" / expected["folder"]
    returns = rlrun.evaluate(path, allow_import=True)["returns"]
    assert returns == pytest.approx(expected["returns"], rel=1e-3, abs=1e-3)

    as_written = archive.read(path / "resume.safetensors")[1]
    assert archive.sha256(as_written["policy"]) == expected["weights_sha256"]
    saved = checkpoint.load(path / "resume.safetensors")
    assert saved.config == folder.RunFolder(path).config()
    resumed = start(check(saved.config))
    assert resumed.resume(saved.training["loop"])  # which is strict: no entry is missing, and none left over
    assert_same_policy(resumed.policy_state(), saved.policy, tolerance=0)
    assert all(map(math.isfinite, play(resumed, 2 * saved.steps).agent.metrics().values()))


@pytest.mark.slow
@pytest.mark.parametrize("format", [name for name in PLACES if name < "3"])  # since then they are PyTorch's
def test_the_compiled_engines_own_averages_are_all_kept(format, unpacked):
    def optimisers(tree, key):
        for value in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
            yield from [value] if isinstance(value, dict) and key in value else optimisers(value, key)

    compared = 0
    for path in unpacked(format).glob("runs/*/resume.safetensors"):
        as_written = list(optimisers(archive.read(path)[1]["training"], "squares"))
        converted = optimisers(checkpoint.load(path).training, "param_groups") if as_written else ()
        found = [
            np.concatenate(
                [each[name].ravel() for each in new["state"].values() for name in each if "step" not in name]
            )
            for new in converted
        ]
        for old in as_written:
            kept = np.concatenate([*old["means"], *old["squares"]])
            compared += 1
            assert any(np.array_equal(np.sort(kept[kept != 0]), np.sort(new[new != 0])) for new in found)
    assert compared


def test_an_altered_file_is_refused_before_it_is_migrated(tmp_path, monkeypatch):
    content = (PLACES["1"] / "checkpoint.safetensors").read_bytes()
    (tmp_path / "altered").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    monkeypatch.delattr(migrations, "migrated")
    with pytest.raises(rlrun.UserError, match="does not match its checksum"):
        checkpoint.load(tmp_path / "altered")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["own_agent", "multidiscrete", "dict", "board", "masked", "torch_ppo"])
def test_a_run_of_format_1_is_resumed_by_the_command_and_then_has_this_format(cli, name, tmp_path):
    path = unpack("1-more", tmp_path) / "runs" / EXPECTED["1-more"]["runs"][name]["folder"]
    for steps in 144, 192:
        assert cli("resume", path, f"train.steps={steps}", "--allow-import", "--json")["steps"] == steps
        assert "Warning" not in cli.stderr
    assert folder.RunFolder(path).read("run.json")["format"] == folder.FORMAT
    if name != "own_agent":
        assert cli("export", path, "--onnx", "a.onnx", "--allow-import", "--json")["agreement"] > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED["2-masks"]["runs"])
def test_a_run_that_ignored_its_mask_goes_on_so_and_says_it(cli, name, tmp_path):
    path = unpack("2-masks", tmp_path) / "runs" / EXPECTED["2-masks"]["runs"][name]["folder"]
    for words in ["eval", path], ["resume", path, "train.steps=144"], ["eval", path]:
        cli(*words, "--allow-import")
        assert "learned without the environment's action mask" in cli.stderr
    assert rlrun.load_policy(path, allow_import=True)(np.eye(3)[0]) in range(3)


@pytest.mark.parametrize("target", RELEASED_TARGETS)
def test_a_released_target_resolves_in_a_stored_config(target):
    base = EnvSpec if target.startswith("envs.") else Strategy if ".explore." in target else rlrun.Agent
    section = migrations.migrated_config({"any": {"_target_": f"rlrun.{target}"}})["any"]
    assert issubclass(import_class(section["_target_"], "_target_", base), base)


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


@pytest.mark.slow
@pytest.mark.parametrize("format", WHOLE)
def test_a_stored_run_is_exported_and_acts_as_it_did(cli, format, tmp_path):
    import onnxruntime

    unpack(format, tmp_path)
    cli("export", EXPECTED[format]["runs"]["dqn"]["run_id"], "--onnx", "stored.onnx")
    expected = EXPECTED[format]["checkpoint"]
    model = onnxruntime.InferenceSession("stored.onnx")
    assert model.run(["action"], {"obs": np.float32(expected["obs"])})[0].tolist() == expected["actions"]


@pytest.mark.slow
@pytest.mark.parametrize("stored", SEARCHES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stopped_search_goes_on_to_its_end(cli, stored, tmp_path):
    with tarfile.open(stored) as files:
        files.extractall(tmp_path, filter="data")
    expected = json.loads(stored.with_name("rankings.json").read_text())[stored.name.partition(".")[0]]
    (plan,) = (json.loads(path.read_text()) for path in tmp_path.glob("outputs/sweeps/*/plan.json"))
    sweep = cli("resume", "latest", "--json")
    assert "Warning" not in cli.stderr and "finished" in cli.stderr
    scores = {row["trial"]: row["search"] for row in sweep["ranking"]}
    assert len(scores) == len(expected) and any(scores.values())
    ended = {job["trial"]: job["value"] for job in plan["jobs"] if job["status"] in ("finished", "pruned")}
    assert ended and {trial: scores[trial] for trial in ended} == ended
    assert cli("report", "latest", "--json")["ranking"]
    assert client(tmp_path / "outputs").get_run(sweep["sweep_id"]).info.status == "FINISHED"


@pytest.mark.slow
def test_the_later_jobs_of_a_stopped_search_treat_its_keys_as_its_first_did(cli, tmp_path):
    with tarfile.open(Path(__file__).with_name("2-unused") / "tpe-unused.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    jobs = cli("resume", "latest", "--json")["runs"]
    assert [job["status"] for job in jobs] == ["finished"] * 5
    for job in jobs:
        config = folder.RunFolder(Path(job["run_dir"])).config()
        assert config["schedule"]["lr"]["shape"] == "constant"
        assert f"agent.tau={config['agent']['tau']}" in job["overrides"]


def test_a_policy_of_format_1_gives_the_environments_action_where_that_can_be_known(unpacked):
    path = unpacked("1-more") / "runs" / EXPECTED["1-more"]["runs"]["multidiscrete"]["folder"]
    obs, combinations = np.eye(3), [[first, second] for first in (-1, 0, 1) for second in (0, 1)]
    indices = rlrun.load_policy(path)(obs)  # its environment is the user's code, which may not be imported
    assert rlrun.load_policy(path, allow_import=True)(obs).tolist() == [combinations[i] for i in indices]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["multidiscrete", "board", "dict"])
def test_a_new_run_can_start_from_a_policy_of_format_1(cli, name, unpacked):
    path = unpacked("1-more") / "runs" / EXPECTED["1-more"]["runs"][name]["folder"]
    words = [*SMALL.split(), *RUNS[name].split(), "train.steps=0", f"train.init_from={path}"]
    assert cli("train", *words, "--json")["eval"]["returns"] == EXPECTED["1-more"]["runs"][name]["returns"]


@pytest.mark.slow
def test_an_ignored_mask_is_written_as_off_and_a_kept_one_stays(unpacked):
    def mask_of(format, name):
        run = folder.RunFolder(unpacked(format) / "runs" / EXPECTED[format]["runs"][name]["folder"])
        assert run.read("config.yaml")["env"]["mask"] == "auto"
        return {run.config()["env"]["mask"], checkpoint.load(run.best).config["env"]["mask"]}

    assert mask_of("2", "masked") == {"auto"} and mask_of("2-masks", "masked_skipping") == {"off"}


@pytest.mark.slow
def test_an_old_run_is_a_seed_of_the_same_setting_as_a_new_one(cli, tmp_path):
    path = unpack("2", tmp_path) / "runs" / EXPECTED["2"]["runs"]["wrapped"]["folder"]
    new = cli("rerun", path, "seed=1", "env.mask=auto", "--allow-import", "--json")["run_dir"]
    assert [row["seeds"] for row in cli("report", path, new, "--json")["ranking"]] == [2]


@pytest.mark.slow
def test_a_migration_is_not_shown_in_mlflow_as_a_change_on_resume(cli, tmp_path):
    outputs, run_id = unpack("1", tmp_path), EXPECTED["1"]["runs"]["dqn"]["run_id"]
    cli("resume", run_id, "train.steps=192")
    tags = client(outputs).get_run(run_id).data.tags
    assert [name for name in tags if name.startswith("resumed.")] == ["resumed.train.steps"]
