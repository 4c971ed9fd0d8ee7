"""A user's own function as a baseline."""

from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.diagnosis.cases import BRIEF, Plant, on, operator


def controller(function):
    return ["agent=controller", f"agent.function=tests.diagnosis.cases:{function}"]


def score(function, words):
    config = compose([*controller(function), *words, "eval.episodes=5"])
    return evaluate(config.new_policy(), config)["return_mean"]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("operator", on("Plant")),
        ("operator", on("Plant", "env.scale_actions=true")),
        ("follow", on("Cued")),
        ("follow", on("Cued", "env.frame_stack=2")),
        ("lowest_allowed", ["env=gym", "env.id=tests.outside:BestForbidden-v0"]),
        ("counter.act", on("Counting")),
    ],
)
def test_it_sees_and_gives_the_environments_own_values_one_episode_at_a_time(function, words):
    assert score(function, words) == 10


@pytest.mark.parametrize(
    ("function", "words", "reason"),
    [
        ("too_high", on("Cued"), "gave 3, which is not in Discrete.3.: it lies beyond the bounds"),
        ("in_between", on("Cued"), "not a whole number"),
        ("nothing", on("Cued"), "gave None"),
        ("too_high", ["env=pendulum"], "beyond the bounds"),
        ("always_first", on("Plant"), "lacks the part"),
        ("always_first", ["env=gym", "env.id=tests.outside:MaskInInfo-v0"], "the mask forbids"),
    ],
)
def test_an_action_that_the_environment_does_not_take_stops_the_run(function, words, reason):
    with pytest.raises(rlrun.RunError, match=reason):
        score(function, words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["agent=controller"], "Add agent.function=module:name"),
        (controller("missing"), "cannot be imported"),
        (["-m", *controller("missing"), "seed=0,1"], "cannot be imported"),
        (controller("Counter"), "is a class"),
        (controller("Counter.act"), "should take one observation"),
        ([*controller("follow"), "env=tennis"], "several players"),
    ],
)
def test_refused(cli, words, message):
    assert message in cli("train", *words, status=2) and not list(Path().iterdir())


@pytest.mark.slow
def test_it_is_recorded_resumed_and_loaded_like_any_agent_but_only_with_leave_to_import(cli):
    words = "train.steps=30 eval.episodes=3 tracking.trajectories=true"
    result = cli("train", *controller("always_first"), "env=cartpole", *f"{BRIEF} {words}".split(), "--json")
    assert result["findings"] == [] and result["eval"]["return_mean"] < 12
    for command in "eval", "rerun":
        assert "agent.function=" in cli(command, "latest", status=2) and "--allow-import" in cli.stderr
    with pytest.raises(rlrun.UserError, match="allow_import"):
        rlrun.load_policy("latest")
    assert "cannot be exported" in cli("export", "latest", "--allow-import", "--onnx", "x.onnx", status=2)
    cli("resume", "latest", "--allow-import", "train.steps=60")
    assert np.load(Path(result["run_dir"], "trajectories.npz"))["action"].tolist() == [0] * 60

    cli("train", *controller("operator"), *on("Plant", "train.steps=0 eval.episodes=1"))
    obs, _ = Plant().reset(seed=0)
    action = rlrun.load_policy("latest", allow_import=True)(obs)
    assert action["gear"] == operator(obs)["gear"] and action["flow"] == pytest.approx(operator(obs)["flow"])


@pytest.mark.slow
def test_a_report_asks_a_reference_for_no_seeds_and_no_budget(cli):
    cli("train", *controller("follow"), *on("Cued", "train.steps=10 eval.episodes=20"))
    cli("train", "-m", "agent=dqn", "seed=range(5)", *on("Cued", "train.steps=200 eval.episodes=20"))
    report = cli("report", "--out", "report.html", "--out", "table.md", "--json")
    assert report["cautions"] == [] and report["verdict"]["kind"] == "clear"
    assert [(row["reference"], row["seeds"]) for row in report["ranking"]] == [(True, 1), (False, 5)]
    assert 1 < report["random_return"] < 6 and "Random play scores" in Path("table.md").read_text()
    assert "a reference, dashed" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_two_references_are_told_apart_by_their_episodes(cli):
    def verdict(function):
        cli("train", *controller(function), *on("Cued", "train.steps=0 eval.episodes=30"))
        return cli("report", "--json")["verdict"]["kind"]

    verdicts = list(map(verdict, ["always_first", "always_second", "follow"]))
    assert verdicts == ["alone", "close", "clear"]
