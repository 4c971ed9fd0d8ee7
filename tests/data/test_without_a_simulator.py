"""env=none: its estimates against known values, and every command on such a run."""

import json
import re
from pathlib import Path

import numpy as np
import pandas
import pytest

import rlrun
from benchmarks.house import House, write_log
from rlrun.config.library import Library
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.commands import mlflow_runs

pytestmark = pytest.mark.slow


def steer_home(obs):
    return np.clip(-obs, -0.99, 0.99)


def stay(obs):
    return [0.0]


def go_on(obs):
    return 1


def judged(path, function):
    words = f"agent=controller agent.function={__name__}:{function} env=none data.path={path}"
    config = compose(words.split(), Library())
    return evaluate(config.new_policy(), config)


def write_drift(path, spread=1.0):
    """A point moves by its action, and costs its distance from 0. Every episode starts at 0.5."""
    action = np.random.default_rng(0).uniform(-spread, spread, (300, 5))
    obs = 0.5 + action.cumsum(1) - action
    columns = {"obs": obs.ravel(), "action": action.ravel(), "reward": -np.abs(obs.ravel())}
    pandas.DataFrame({"episode": np.arange(1500) // 5, **columns}).to_csv(path, index=False)
    return -np.abs(obs[9::10]).sum(1).mean(), np.abs(action[9::10]).mean()


@pytest.mark.parametrize(("function", "value"), [("steer_home", -0.5), ("stay", -2.5)])
def test_the_fitted_model_finds_a_known_value(tmp_path, function, value):
    logged, size = write_drift(path := tmp_path / "log.csv")
    score = judged(path, function)
    assert (score["estimated_by"], score["episodes"], score["steps"]) == ("model", 30, 150)
    assert score["estimated_value"] == pytest.approx(value, abs=0.1)
    assert score["logged_value"] == pytest.approx(logged, rel=1e-5) and score["stray"] < 0.2
    if function == "stay":
        assert score["action_errors"] == {"action": pytest.approx(size, rel=1e-3)}
        assert score["action_error"] == pytest.approx(size / 2, rel=1e-2)


def test_fitted_q_finds_a_known_value(tmp_path):
    """Going on pays 1, up to four times, and stopping pays nothing. The log tosses a coin."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(400):
        for place in range(4):
            action = int(rng.random() < 0.5)
            rows.append((place, action, action, int(place == 3 or not action)))
            if not action:
                break
    pandas.DataFrame(rows, columns=["obs", "action", "reward", "terminated"]).to_csv(tmp_path / "log.csv")
    score = judged(tmp_path / "log.csv", "go_on")
    assert score["estimated_by"] == "fitted_q" and score["estimated_value"] == pytest.approx(4, abs=0.1)
    assert score["logged_value"] < 1.5 and score["stray"] == 0


def test_a_policy_strays_where_the_log_always_did_otherwise(tmp_path):
    obs = np.random.default_rng(0).uniform(-1, 3, 2000)
    columns = {"episode": np.arange(2000) // 10, "obs": obs, "action": (obs < 0).astype(int)}
    pandas.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    score = judged(tmp_path / "log.csv", "go_on")
    assert [score["stray"], score["action_error"]] == pytest.approx([0.75, 0.75], abs=0.08)
    assert "estimated_value" not in score


def test_from_a_csv_to_a_deployed_policy(cli):
    import onnxruntime

    words = ["agent=iql", "env=none", *write_log(Path("house.csv"), 120), "eval.every=4000"]
    text = cli("train", *words, "train.steps=8000")
    assert "Read 120 episodes and 11,520 steps" in cli.stderr
    assert "Estimate" in text and not re.search("return", text, re.I)
    (result,) = [json.loads(path.read_text())["result"] for path in Path("outputs").glob("runs/*/run.json")]
    (run,) = mlflow_runs(Path("outputs").resolve())
    assert run.data.metrics["final/estimated_value"] == result["eval"]["estimated_value"]
    assert not [key for key in run.data.metrics if "return" in key]
    assert cli("eval", "latest", "--json") == result["eval"]
    assert "Estimate" in cli("check", "latest") and "estimate" in cli("list", "runs")
    assert "needs a simulator" in cli("eval", "latest", "--video", "day.gif", status=2)

    true = rlrun.evaluate("latest", env=House)["return_mean"]
    assert true > -145_000 and result["eval"]["estimated_value"] > result["eval"]["logged_value"]

    write_log(Path("house.csv"), 121)
    assert "house.csv" in cli("resume", "latest", "train.steps=9000", status=2)
    Path("house.csv").unlink()
    cli("export", "latest", "--onnx", "house.onnx")
    obs = np.float32([[18, 0, 60, 0, 0, 5], [23, 8, 180, 0, 0, 18]])
    (exported,) = onnxruntime.InferenceSession("house.onnx").run(["action"], {"obs": obs})
    assert exported == pytest.approx(rlrun.load_policy("latest")(obs), abs=1e-3)
    assert 30 >= exported[0, 0] > 18 and 23 > exported[1, 0] >= 15


def test_a_sweep_and_its_report_go_by_the_error_if_there_are_no_rewards(cli):
    obs = np.random.default_rng(0).random(500)
    pandas.DataFrame({"episode": np.arange(500) // 10, "obs": obs, "action": obs}).to_csv("log.csv")
    words = [
        "agent=bc",
        "env=none",
        "data.path=log.csv",
        "train.steps=500",
        "agent.lr=1e-6,1e-2",
        "sweep.jobs=1",
    ]
    result = cli("train", "-m", *words, "--json")
    assert result["objective"] == "final/action_error" and result["best"]["setting"] == ["agent.lr=0.01"]
    report = cli("report", *(run["run_dir"] for run in result["runs"]), "--json")
    assert (report["objective"], report["direction"]) == ("final/action_error", "minimise")
    assert "no returns" in cli("train", "-m", *words, "sweep.objective=final/return_mean", status=2)


def test_a_stored_policy_meets_a_later_log(cli):
    def write(name, widest, order="ab"):
        rng = np.random.default_rng(0)
        columns = {f"obs_{each}": rng.random(200) for each in order} | {"episode": np.arange(200) // 10}
        columns |= {"action_valve": np.linspace(0, widest, 200), "action_fixed": 1.5}
        pandas.DataFrame(columns).to_csv(name)
        return f"data.path={name}"

    words = ["train", "agent=bc", "env=none", "train.steps=10", "eval.every=0"]
    first = cli(*words, write("first.csv", 1), "--json")
    own, run = first["eval"], first["run_dir"]
    # A column that never changes has no error, whatever the network gives for it.
    assert own["action_error"] == pytest.approx(own["action_errors"]["action_valve"] / 2, rel=1e-4)
    later = cli("eval", run, write("later.csv", 1.02), "--json")
    assert [(each["episodes"], each["unseen"]) for each in (own, later)] == [(2, True), (20, False)]
    assert cli(*words, "data.path=later.csv", f"train.init_from={run}", "--json")["steps"] == 10
    assert "wider env.action_bounds" in cli("eval", run, write("wide.csv", 1.2), status=2)
    assert "in that order" in cli("eval", run, write("swapped.csv", 0.9, "ba"), status=2)
    assert "cannot be set" in cli("eval", run, "data.held_out=0.9", status=2)
