"""Curricula, fine-tuning, held-out levels, and what chooses the best checkpoint."""

from pathlib import Path

import numpy as np
import pytest

from rlrun.errors import Interrupted
from rlrun.runs import archive, checkpoint
from rlrun.runs.folder import RunFolder
from rlrun.training.loop import Loop
from tests.commands import client

pytestmark = pytest.mark.slow
QUIET = ["eval.episodes=4", "tracking.video_frames=0", "--json"]
CHAINS = ["train", "agent=q_learning", "env=chain", "~preset", *QUIET]
LEVELS = "train.levels=[{max_episode_steps:5},{env.max_episode_steps:10},{max_episode_steps:20}]"


def test_each_level_is_played_saved_and_begun_from_where_the_last_ended(cli, monkeypatch):
    begun, begin = [], Loop.begin_episodes
    monkeypatch.setattr(Loop, "begin_episodes", lambda loop: begun.append(loop.policy_state()) or begin(loop))
    result = cli(*CHAINS, LEVELS, "train.steps=300", "agent.first_q=1")
    folder = RunFolder(Path(result["run_dir"]))
    lengths = np.loadtxt(folder.path / "episodes.csv", delimiter=",", skiprows=1, usecols=2)
    assert lengths.tolist() == [5] * 20 + [10] * 10 + [20] * 5
    assert result["eval"]["length_mean"] == 20
    saved = [checkpoint.load(folder.level_checkpoint(level)) for level in (1, 2, 3)]
    assert [each.steps for each in saved] == [100, 200, 300]
    digests = [archive.sha256(each.policy) for each in saved]
    assert digests == [*map(archive.sha256, begun[1:]), result["weights_sha256"]] and len(set(digests)) == 3

    assert cli("eval", "latest", "--json") == result["eval"]
    assert cli("eval", "latest", "env.max_episode_steps=7", "--json")["length_mean"] == 7
    every = cli("eval", "latest", "--all-checkpoints", "--json")["checkpoints"]
    assert [each["steps"] for each in every] == sorted({100, 200, 240, 270, 300, result["best_step"]})


def test_a_curriculum_resumes_exactly(cli, monkeypatch):
    words = [
        "train",
        "train.levels=[{options.pipe_gap:150},{options:{pipe_gap:120}},{}]",
        "train.steps=4800",
        *QUIET,
    ]
    words.append("env.max_episode_steps=100")
    unbroken, run = cli(*words), Loop.run

    def run_until_stopped(loop, *args):
        if loop.clock.steps > 2000:
            raise Interrupted(2)
        run(loop, *args)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "run", run_until_stopped)
        cli(*words, status=130)
    assert cli("resume", "latest", "--json")["weights_sha256"] == unbroken["weights_sha256"]


def test_a_solved_level_ends_early(cli):
    result = cli("train", "agent=q_learning", "env=chain", "train.levels=[{max_episode_steps:30},{}]", *QUIET)
    first = checkpoint.load(RunFolder(Path(result["run_dir"])).level_checkpoint(1))
    assert 0 < first.steps < result["steps"] == result["solved"]["step"] < 3000


def test_a_fine_tune_of_no_steps_is_its_parent_and_names_it(cli):
    words = ["train", "env.max_episode_steps=100", *QUIET]
    parent = cli(*words, "train.steps=3200", "eval.every=0")
    child = cli(*words, "train.steps=0", "train.init_from=latest", "seed=1")
    assert (child["weights_sha256"], child["eval"]) == (parent["weights_sha256"], parent["eval"])
    tags = client(Path("outputs").resolve()).get_run(child["run_id"]).data.tags
    assert (tags["init_from.run_id"], tags["init_from.name"]) == (parent["run_id"], parent["name"])
    assert "is (64, " in cli(*words, "train.init_from=latest", "network.hidden=[8]", status=2)
    assert "does not fit" in cli(*words, "train.init_from=latest", "agent=neat", status=2)


def test_a_winner_wins_every_held_out_episode_and_a_loser_none(cli):
    held_out = "eval.held_out=[{options.step_cost:0.01},{options.step_cost:1}]"
    result = cli("train", "agent=value_iteration", "env=gridworld", held_out, *QUIET)
    winner, loser = result["eval"]["held_out"]
    edge = 4 / (4 + 1.96**2)  # of Wilson's interval
    assert [winner["win_rate"], *winner["win_rate_interval"]] == pytest.approx([1, edge, 1], abs=1e-4)
    assert [loser["win_rate"], *loser["win_rate_interval"]] == pytest.approx([0, 0, 1 - edge], abs=1e-4)
    assert "env.options.step_cost=1: return -5.00, wins 0% (95% interval 0% to 49%)" in cli("eval", "latest")
    again = ["env.options.slip=0.1", "eval.held_out=[{options.slip:0}]"]
    assert "is also trained on" in cli("eval", "latest", *again, status=2)


@pytest.mark.parametrize("goal", ["null", 5])
def test_the_training_mean_chooses_the_best_once_its_window_is_full_and_can_stop_a_run(cli, goal):
    words = [
        "train.steps=3000",
        "checkpoint.best_by=training",
        "checkpoint.window=20",
        "env.options.length=4",
    ]
    result = cli(*CHAINS, *words, f"train.stop_at_return={goal}", "agent.first_q=1")
    steps, returns = np.loadtxt(
        Path(result["run_dir"]) / "episodes.csv", delimiter=",", skiprows=1, usecols=(0, 1)
    ).T
    means = {step: sum(returns[steps <= step][-20:]) / 20 for step in range(300, result["steps"] + 1, 100)}
    assert result["best_step"] == max(means, key=means.get)
    reached = [step for step, mean in means.items() if mean >= 5]
    assert result["steps"] == (3000 if goal == "null" else reached[0]) and reached[0] < 3000


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("eval.held_out=[{options.pipe_gap:100}]", "env.options.pipe_gap=100 is also trained on"),
        ("train.levels=[{frame_skip:2},{}] eval.held_out=[{env:{frame_skip:2.0}}]", "is also trained on"),
        ("train.levels=[{options.pipegap:90}]", "train.levels: env.options.pipegap=90 is not a setting. Did"),
        ("train.levels=[{num_envs:2}]", "num_envs=2 cannot change"),
        (
            "env=chain train.levels=[{options.length:5},{}]",
            "env.options.length=5 has observations of shape (5,)",
        ),
        ("train.levels=[90,80]", "train.levels"),
        ("agent.replay.capacity=3e10", "does not fit in memory"),
        ("agent.replay.capacity=1e11", "the limit is 31,250,000,000"),
        ("device=cuda:99", "PyTorch finds no such device"),
    ],
)
def test_refusals(cli, words, complaint):
    assert complaint in cli("train", *words.split(), status=2)
    assert not Path("outputs").exists()
