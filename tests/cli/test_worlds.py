"""Small worlds, solving and trajectories, from the command line."""

from pathlib import Path

import numpy as np
import pytest

from rlrun.agents.schedules import Clock
from rlrun.envs.spec import Solved
from rlrun.envs.statistics import Episode
from rlrun.training import trajectories
from rlrun.training.solved import SolvedCriterion
from tests.commands import TINY, client

pytestmark = pytest.mark.slow
QUICK = ["tracking.video_frames=0", "eval.episodes=3"]


def test_a_map_is_solved_printed_and_kept_with_the_checkpoint(cli, tmp_path):
    mine = tmp_path / "my map, v=2.txt"
    mine.write_bytes(b"\xef\xbb\xbfS.o \r\n\r\nx.F\r\n")
    text = cli("train", "agent=value_iteration", "env=gridworld", f"env.options.map={mine}", *QUICK)
    assert "→ ↓ o" in text and "x → f" in text and "0.9025" in text
    mine.unlink()
    score = cli("eval", "latest", "--json", "--video", "walk.gif")
    assert score["policy_map"] == ["→↓o", "x→f"] and score["returns"] == [1, 1, 1]
    assert score["metrics"] == pytest.approx({"exact_value": 0.9025, "best_value": 0.9025})


def test_a_run_stops_when_solved_and_shows_what_it_learned(cli, tmp_path):
    words = "agent=q_learning env=chain explore=evalue train.stop_when_solved=true tracking.every=100"
    result = cli("train", *words.split(), *QUICK, "--json")
    solved = result["solved"]
    assert (solved["step"], solved["episode"]) == (result["steps"], result["episodes"])
    assert solved["step"] == 19 * solved["episode"] and result["eval"]["return_mean"] == 10
    store = client(tmp_path / "outputs")
    (point,) = store.get_metric_history(result["run_id"], "solved/step")
    assert point.step == point.value == solved["step"]
    assert len(store.get_metric_history(result["run_id"], "train/count_correlation")) > 3
    files = {file.path for file in store.list_artifacts(result["run_id"])}
    assert {"values.png", "visits.png", "counter.png", "policy.txt"} <= files

    longer = cli("resume", "latest", "train.stop_when_solved=false", "train.episodes=200", "--json")
    assert (longer["solved"], longer["episodes"]) == (solved, 200)


@pytest.mark.parametrize(("by", "episode"), [("mean", 5), ("each", 9)])
def test_solving_by_returns_needs_a_full_window(by, episode):
    solved, clock = SolvedCriterion(Solved(by, episodes=3, goal=10), None), Clock(0)
    for earned in 25, 0, 0, 20, 10, 9, 10, 10, 10, 0:
        clock.episodes += 1
        solved.watch([(7 * clock.episodes, Episode(0, earned, 7, False, {}))], None, clock)
    assert solved.at == {"step": 7 * episode, "episode": episode}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("agent=sarsa env=cartpole", "not a finite set of states. Agents that can: a2c, dqn"),
        (
            "agent=value_iteration env=gym env.id=Blackjack-v1",
            "Agents that can: a2c, dqn, neat, ppo, pqn, q_learning",
        ),
        ("explore=ucb1", "Use explore=evalue"),
        ("agent=ppo env=chain explore=count", "and not for agent=ppo"),
        ("env=chain explore=ucb", "Did you mean ucb"),
        ("env=chain explore=ucb2 explore.wieght=2", "Did you mean explore.weight"),
        ("env=chain env.obs=pixels", "thermometer"),
        ("env=gridworld env.options.map=nowhere.txt", "neither a built-in map nor a readable file"),
        ("env=gridworld env.options.slip=2", "env.options.slip=2"),
        ("env=cartpole train.stop_when_solved=true", "env.solved.goal"),
        ("agent.pretrain=true", "bounded"),
    ],
)
def test_what_cannot_work_is_refused(cli, tmp_path, words, said):
    assert said in cli("train", *words.split(), status=2)
    assert not (tmp_path / "outputs").exists()


def episodes_of(path):
    steps = dict(np.load(path))
    del steps["recorded"]  # the spaces
    episodes = [
        {name: values[steps["episode"] == i] for name, values in steps.items()}
        for i in np.unique(steps["episode"])
    ]
    assert (np.diff(steps["episode"]) >= 0).all()
    for episode in episodes:
        np.testing.assert_array_equal(episode["obs"][1:], episode["next_obs"][:-1])
        np.testing.assert_array_equal(episode["action"][1:], episode["next_action"][:-1])
        assert not (episode["terminated"] | episode["truncated"])[:-1].any()
    return episodes


@pytest.mark.parametrize("env", ["cartpole", "pendulum", "bridge"])
def test_trajectories_hold_every_step_of_training_and_of_evaluation(cli, env):
    result = cli(
        "train",
        "agent=random",
        f"env={env}",
        *TINY,
        "train.steps=400",
        "tracking.trajectories=true",
        "--json",
    )
    trained = episodes_of(Path(result["run_dir"]) / "trajectories.npz")
    assert sum(len(episode["reward"]) for episode in trained) == result["steps"]

    score = cli("eval", "latest", "eval.episodes=23", "--trajectories", "out/steps.npz", "--json")
    played = episodes_of("out/steps.npz")
    assert [episode["reward"].sum() for episode in played] == pytest.approx(score["returns"])
    assert sum(episode["truncated"][-1] for episode in played) == score["capped"]
    last = np.array([episode["next_action"][-1] for episode in played])
    assert np.isnan(last).all() if env == "pendulum" else (last == -1).all()


def test_trajectories_past_the_limit_are_cut_with_a_warning(cli, monkeypatch):
    monkeypatch.setattr(trajectories, "MOST_BYTES", 10_000)
    result = cli("train", "agent=random", "env=chain", *TINY, "tracking.trajectories=true", "--json")
    kept = len(np.load(Path(result["run_dir"]) / "trajectories.npz")["obs"])
    assert f"only the first {kept} of 3,200" in cli.stderr
