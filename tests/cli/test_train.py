"""One run, as a user makes it, and what it leaves behind."""

import csv
import shlex
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import yaml

import rlrun
from rlrun.config.layers import flattened
from rlrun.runs import archive
from tests.commands import TINY, client, finish, free_port, run_json, spawn

WORDS = ["train.steps=9600", "eval.episodes=7", "env.max_episode_steps=150", "checkpoint.keep=2"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("a folder, é=1")
    return run_json("train", *WORDS, cwd=home)


def outputs(result):
    return Path(result["run_dir"]).parents[1]


def rows(result, table):
    return list(csv.DictReader((Path(result["run_dir"]) / table).read_text().splitlines()))


def test_the_result(trained):
    assert (trained["steps"], trained["updates"], trained["engine"]) == (9600, (9600 - 992) // 32, "compiled")
    assert trained["steps_per_second"] == pytest.approx(9600 / trained["train_seconds"])
    seconds = trained["seconds"]
    assert min(seconds.values()) > 0 and seconds["evaluating"] == trained["eval_seconds"]
    assert sum(seconds[part] for part in ("environment", "acting", "learning", "logging")) == pytest.approx(
        trained["train_seconds"]
    )
    score = trained["eval"]
    assert score["episodes"] == len(score["returns"]) == 7
    assert score["return_mean"] == pytest.approx(np.mean(score["returns"]))
    assert score["return_mean"] == pytest.approx(score["metrics"]["score"] - 5 * (7 - score["capped"]) / 7)
    header, _ = archive.read(Path(trained["checkpoints"]["last"]))
    assert header["weights_sha256"] == trained["weights_sha256"]


def test_the_folder_is_the_record_and_nothing_else_is_littered(trained):
    assert [path.name for path in outputs(trained).parent.iterdir()] == ["outputs"]
    names = sorted(path.stem for path in (Path(trained["run_dir"]) / "checkpoints").iterdir())
    assert names == ["best", "last", "step-000000008640", "step-000000009600"]
    played = sum(int(row["length"]) for row in rows(trained, "episodes.csv"))
    assert 9600 - 32 * 150 < played <= 9600
    with av.open(str(Path(trained["run_dir"]) / "video.mp4")) as video:
        assert next(video.decode()).to_ndarray(format="rgb24").shape == (512, 288, 3)


def test_mlflow_has_it_all_but_the_state_for_resuming(trained):
    store = client(outputs(trained))
    run = store.get_run(trained["run_id"])
    assert (run.info.status, run.info.run_name) == ("FINISHED", "dqn-flappybird-seed0")
    config = yaml.safe_load((Path(trained["run_dir"]) / "config.yaml").read_text(encoding="utf-8"))
    assert run.data.params == {key: str(value) for key, value in flattened(config).items()}
    assert {"version.rlrun", "version.torch", "version.python"} <= run.data.tags.keys()
    wanted = "return", "length", "loss", "q", "epsilon", "lr", "steps_per_second"
    assert {f"train/{name}" for name in wanted} | {"eval/return_mean"} <= run.data.metrics.keys()
    points = [
        (m.key, m.step, m.value)
        for key in run.data.metrics
        for m in store.get_metric_history(run.info.run_id, key)
    ]
    assert sorted(points) == sorted(
        (row["key"], int(row["step"]), float(row["value"])) for row in rows(trained, "metrics.csv")
    )
    files = {
        item.path for place in (None, "checkpoints") for item in store.list_artifacts(run.info.run_id, place)
    }
    assert {
        "config.yaml",
        "curve.png",
        "video.mp4",
        "episodes.csv",
        "checkpoints/best.safetensors",
        "checkpoints/last.safetensors",
    } <= files
    assert "resume.safetensors" not in files


def test_the_best_checkpoint_is_the_one_that_evaluated_best(trained):
    curve = [
        (float(row["value"]), int(row["step"]))
        for row in rows(trained, "metrics.csv")
        if row["key"] == "eval/return_mean"
    ]
    assert len(curve) == 10
    assert archive.read(Path(trained["checkpoints"]["best"]))[0]["steps"] == max(curve)[1]


def test_every_way_to_name_a_run_gives_the_final_score(cli, trained, tmp_path):
    alone = shutil.copy(trained["checkpoints"]["best"], tmp_path / "alone.safetensors")
    for name in "latest", trained["run_id"], trained["run_id"][:5], trained["run_dir"], alone:
        assert cli("eval", name, f"output_dir={outputs(trained)}", "--json") == trained["eval"]
    assert cli("eval", trained["run_dir"], "--checkpoint", "last", "--json") == trained["eval_last"]
    assert rlrun.evaluate(trained["run_dir"]) == trained["eval"]
    typo = trained["run_id"][:-1] + "x"
    assert trained["run_id"] in cli("eval", typo, f"output_dir={outputs(trained)}", status=2)
    listed = cli("list", "runs", f"output_dir={outputs(trained)}", "--json")["runs"]
    assert [(run["run_id"], run["status"]) for run in listed] == [(trained["run_id"], "finished")]


def test_an_episode_depends_on_its_index_and_the_seed_alone(cli):
    folder = cli("train", "agent=random", "env=puckworld", *TINY, "--json")["run_dir"]
    few, many = (rlrun.evaluate(folder, [f"eval.episodes={count}"]) for count in (3, 200))
    assert many["returns"][:3] == few["returns"]
    assert len(set(many["returns"])) == many["capped"] == 200
    assert not set(rlrun.evaluate(folder, ["eval.seed=1"])["returns"]) & set(many["returns"])
    choosing = [row for row in rows({"run_dir": folder}, "metrics.csv") if row["key"] == "eval/return_mean"]
    assert float(choosing[-1]["value"]) != pytest.approx(few["return_mean"])  # other episodes choose the best


def test_eval_refuses_what_does_not_fit(cli, trained):
    assert "eval.episodes" in cli("eval", trained["run_dir"], "episodes=3", status=2)
    assert "cannot be set" in cli("eval", trained["run_dir"], "agent.lr=1", status=2)
    assert "shape (8,)" in cli("eval", trained["run_dir"], "env=cartpole", status=2)


def test_the_seed_alone_decides_the_weights(cli, trained):
    quieter = [
        "eval.every=0",
        "eval.episodes=1",
        "checkpoint.every=0",
        "checkpoint.keep=0",
        "tracking.every=5000",
        "tracking.video_frames=0",
    ]
    assert rlrun.train([*WORDS, *quieter])["weights_sha256"] == trained["weights_sha256"]
    assert rlrun.train([*WORDS, *quieter, "seed=1"])["weights_sha256"] != trained["weights_sha256"]


def test_a_loaded_policy_takes_one_observation_or_many(trained):
    policy = rlrun.load_policy(trained["run_dir"])
    batch = np.random.default_rng(0).normal(size=(50, 8)) * 3
    assert policy(batch).tolist() == [policy(obs) for obs in batch]
    assert set(policy(batch).tolist()) == {0, 1}
    with pytest.raises(ValueError, match=r"shape \(8,\)"):
        policy(np.zeros(3))


def test_a_warm_start_begins_from_its_parent(cli, trained):
    parent = f"train.init_from={trained['checkpoints']['last']}"
    assert (
        cli("train", *TINY, parent, "train.steps=0", "seed=5", "--json")["weights_sha256"]
        == trained["weights_sha256"]
    )
    assert "dense0" in cli("train", *TINY, parent, "network.hidden=[8,8]", status=2)


def test_a_run_stops_at_its_goal(cli):
    assert cli("train", *TINY, "train.stop_at_return=-10", "--json")["steps"] == 320


@pytest.mark.slow
def test_the_commands_suggested_at_the_end_can_be_pasted(cli):
    text = cli("train", *TINY, "output_dir=my runs, 1=2")
    _, evaluate, resume = text.partition("Next:\n")[2].splitlines()
    assert "Return" in cli(*shlex.split(evaluate)[1:])
    assert cli(*shlex.split(resume)[1:], "--json")["steps"] == 6400


def test_a_tracking_failure_costs_nothing(cli, tmp_path):
    result = cli("train", *TINY, f"tracking.uri=http://me:secret@127.0.0.1:{free_port()}", "--json")
    assert "MLflow" in cli.stderr and "secret" not in cli.stderr
    assert b"secret" not in Path(result["checkpoints"]["best"]).read_bytes()
    assert cli("eval", result["run_id"], "--json") == result["eval"]


@pytest.mark.slow
def test_the_environments_tracking_uri_is_honoured(tmp_path):
    finish(spawn("train", *TINY, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": "sqlite:///shared/mlflow.db"}))
    assert client(tmp_path / "shared").get_experiment_by_name("rlrun")
    assert not (tmp_path / "outputs" / "mlflow.db").exists()
