"""Trajectories are written in the environment's own spaces, and read back as the agent saw them."""

import json

import numpy as np
import pytest

from rlrun.data.dataset import Dataset
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from rlrun.training.trajectories import Recorder
from tests.data.files import log_in, refusal, settings
from tests.envs.units import EPOCH

OUTSIDE = "env.id=tests.outside:{}-v0"
PLANT = "env.id=null env.factory=tests.envs.units:Plant env.scale_actions=true env.options.keyed=true"
TASKS = {
    "plain": "env.id=Pendulum-v1 env.max_episode_steps=4",
    "discrete": "env.options.obs=index env.frame_stack=2",
    "dict": "env.options.obs=dict",
    "tuple": "env.id=Blackjack-v1",
    "image": "env.options.obs=pixels env.frame_stack=3",
    "in physical units, masked and stacked": f"{PLANT} env.frame_stack=2",
    **{name: OUTSIDE.format(name) for name in ("OffsetChoice", "Mixed", "MaskInInfo", "MaskInObservation")},
}


class Seen(Recorder):
    """Keeps what the agent itself saw and did."""

    def add(self, obs, actions, step):
        super().add(obs, actions, step)
        for i in np.flatnonzero(step.valid):
            self.seen.append((self.episodes[i], obs[i], actions[i].copy(), step.obs[i], step.reward[i]))

    def clear(self):
        super().clear()
        self.seen = []


def recorded(overrides, env="gym"):
    toy = "env.id=tests.toys:Match-v0" * ("env.id" not in overrides)
    config = compose(f"agent=random env={env} {toy} {overrides} eval.episodes=3".split())
    evaluate(config.new_policy(), config, recorder=(recorder := Seen(config.spaces, config.env)))
    return recorder


def written(recorder, path):
    recorder.require_writable(path)
    recorder.save(path, pytest.fail)
    return path


def assert_reads_back(recorder, path):
    data = Dataset(settings(path), recorder.spaces, recorder.env.frame_stack)
    filled, layout = data.filled(data.for_learning), recorder.layout
    (sample,) = filled.blocks()
    _, obs, actions, led_to, rewards = map(
        np.array, zip(*sorted(recorder.seen, key=lambda x: x[0]), strict=True)
    )
    goes_on = sample.discount != 0
    np.testing.assert_array_equal(layout.flat(sample.obs), layout.flat(obs))
    np.testing.assert_array_equal(layout.masks(sample.obs), layout.masks(obs))
    np.testing.assert_array_equal(layout.flat(sample.next_obs)[goes_on], layout.flat(led_to)[goes_on])
    np.testing.assert_allclose(sample.action, actions, atol=2e-6)  # a whole number of a million is rounded
    np.testing.assert_array_equal(data.log.reward, rewards)
    assert len(filled.lengths) == 3 and (~goes_on).sum() == recorder.rows["terminated"][: len(obs)].sum()


@pytest.mark.parametrize("task", TASKS)
def test_every_kind_of_file_reads_back(task, tmp_path):
    recorder = recorded(TASKS[task])
    for name in "steps.npz", "steps.csv", "steps.parquet":
        assert_reads_back(recorder, written(recorder, tmp_path / name))


def test_the_arrays_are_the_environments_own(tmp_path):
    steps = np.load(written(recorded(f"{PLANT} env.frame_stack=2"), tmp_path / "steps.npz"))
    assert steps["obs.clock"][:2].tolist() == [[EPOCH], [EPOCH + 0.25]] and set(steps["obs.phase"]) == {1}
    assert steps["mask"][0].tolist() == [False, True] and steps["action.valve"].dtype == np.int64
    np.testing.assert_allclose(steps["reward"], -abs(steps["action.heat"][:, 0] / 4096 - 0.75), atol=1e-6)


@pytest.mark.parametrize("task", ["dict", "MaskInInfo"])
def test_arrays_that_were_saved_again_without_their_spaces_read_back(task, tmp_path):
    steps = dict(np.load(written(recorder := recorded(TASKS[task]), tmp_path / "steps.npz")))
    del steps["recorded"]
    np.savez(tmp_path / "again.npz", **steps)
    assert_reads_back(recorder, tmp_path / "again.npz")


def test_the_agents_form_of_earlier_releases_reads_back(tmp_path):
    recorder = recorded("env.options.obs=dict env.frame_stack=2")
    columns = recorder.state_dict()["rows"]
    columns = {name: each[np.argsort(columns["episode"], kind="stable")] for name, each in columns.items()}
    assert columns["obs"].shape[1:] == (2, 4)
    np.savez(tmp_path / "old.npz", **columns, next_action=columns["action"])
    assert_reads_back(recorder, tmp_path / "old.npz")


@pytest.mark.parametrize("name", ["steps.npz", pytest.param("mine-v0", marks=pytest.mark.slow)])
def test_another_frame_skip_is_refused(name, tmp_path):
    recorder = recorded("env.frame_skip=2")
    data = Dataset(settings(written(recorder, tmp_path / name)), recorder.spaces, frame_skip=1)
    assert "Add env.frame_skip=2" in refusal(lambda: data.fitted)


def test_what_cannot_be_written_is_refused_and_leaves_nothing(tmp_path):
    recorder = recorded("env.options.obs=pixels env.options.picture=[40,40]")
    (tmp_path / "taken.npz").mkdir()
    (tmp_path / "file").touch()
    for name, said in {
        "steps.json": "should end in .npz",
        "steps.csv": "1,600 numbers",
        "taken.npz": "exists already",
        "file/steps.npz": "cannot be written",
        "x" * 250 + ".npz": "cannot be written",
    }.items():
        assert said in refusal(recorder.require_writable, tmp_path / name)
    recorder.require_writable(tmp_path / "new" / "steps.npz")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["file", "taken.npz"]
    assert "only as .npz" in refusal(
        recorded("env.id=tests.envs.units:Plants", "pettingzoo").require_writable, tmp_path / "team.csv"
    )


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_minari_opens_a_dataset_and_it_has_the_hash_of_the_npz(task, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    (store := (tmp_path / "store").relative_to(tmp_path)).mkdir()
    recorder = recorded(TASKS[task].replace("obs=pixels", "obs=pixels env.options.picture=[36,36,3]"))
    assert_reads_back(recorder, written(recorder, store / "mine-v0"))
    assert log_in("mine-v0").sha256 == log_in(written(recorder, tmp_path / "steps.npz")).sha256
    theirs, converter = minari.load_dataset("mine-v0"), recorder.spaces.converter
    assert (theirs.total_episodes, theirs.total_steps) == (3, recorder.count)
    assert theirs.observation_space == converter.env_obs_space
    assert theirs.action_space == converter.env_action_space
    assert "exists already" in refusal(recorder.require_writable, store / "mine-v0")


@pytest.mark.slow
def test_a_minari_dataset_cannot_name_code_to_run(tmp_path):
    pytest.importorskip("minari")
    metadata = written(recorded(""), tmp_path / "mine-v0") / "data" / "metadata.json"
    about = json.loads(metadata.read_text())
    del about["action_space"]
    metadata.write_text(json.dumps(about))
    assert "does not store its spaces" in refusal(log_in, tmp_path / "mine-v0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("teacher", "env", "name"),
    [
        (
            "agent=controller agent.function=tests.toys:choose",
            f"env=gym {OUTSIDE.format('ArrayReward')}",
            "a.csv",
        ),
        ("agent=random", "env=pettingzoo env.id=tests.turn_games:Nim", "a.parquet"),
    ],
)
def test_what_eval_writes_is_cloned(teacher, env, name, cli):
    brief = f"{env} eval.episodes=20 tracking.video_frames=0 --json".split()
    cli("train", *teacher.split(), "train.steps=16", *brief)
    score = cli("eval", "latest", "--allow-import", "--trajectories", name, "--json")
    clone = cli("train", "agent=bc", f"data.path={name}", "train.steps=200", "agent.engine=torch", *brief)
    assert log_in(name).returns.tolist() == score["returns"]
    assert clone["eval"]["return_mean"] == 10 or "random" in teacher
