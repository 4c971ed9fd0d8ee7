"""Several players, through the commands."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.runs.folder import RunFolder
from tests.commands import client

pytestmark = pytest.mark.slow
QUIET = ["eval.episodes=3", "eval.selection_episodes=2", "tracking.video_frames=0"]


def test_tennis_has_a_curve_for_each_player_and_a_policy_for_both(cli):
    result = cli(
        "train", "agent=maddpg", "env=tennis", "train.steps=600", "agent.warmup_steps=200", *QUIET, "--json"
    )
    logged = client(Path("outputs").resolve()).get_run(result["run_id"]).data.metrics
    assert {
        "train/players/left",
        "train/players/right",
        "train/q/right",
        "train/recent_return",
    } <= logged.keys()
    assert result["solved"] is None
    assert cli("eval", "latest", "--video", "a.gif", "--trajectories", "a.npz", "--json") == result["eval"]
    steps = np.load("a.npz")
    first = steps["episode"] == 0
    assert steps["shares"][first].sum(axis=0).max() == pytest.approx(result["eval"]["returns"][0])
    assert rlrun.load_policy("latest")(steps["obs"][0]) == pytest.approx(steps["action"][0], abs=1e-6)
    assert "does not fit" in cli(
        "train", "agent=maddpg", "env=tennis", "train.init_from=latest", "network.hidden=[8]", status=2
    )


def test_a_dispatch_is_drawn_and_broken_down(cli):
    result = cli(
        "train",
        "agent=qmix",
        "env=rideshare",
        "env.options.variable=true",
        "train.steps=2000",
        *QUIET,
        "--json",
    )
    assert {"duration", "wait", "best_duration"} <= result["eval"]["metrics"].keys()
    files = {each.path for each in client(Path("outputs").resolve()).list_artifacts(result["run_id"])}
    assert {"duration.png", "dispatch.png"} <= files


def test_a_frozen_opponent_travels_with_the_checkpoint(cli):
    rps = ["train", "env=rps", "train.steps=6000", "env.max_episode_steps=100", *QUIET, "--json"]
    rocky = cli(*rps, "env.options.first=[0,0,1]", "env.options.second=[0,0,1]")
    assert rocky["eval"]["metrics"]["rock"] == 1
    result = cli(*rps, "env.options.first=latest", "env.options.second=[1,0,0]")
    assert {"train/max_q", "train/rock"} <= RunFolder(Path(result["run_dir"])).curves().keys()
    shutil.rmtree(rocky["run_dir"])
    assert cli("eval", "latest", "--json") == result["eval"]
    assert cli("eval", "latest", "env.options.first=[0,0,1]", "--json") != result["eval"]
    assert cli("resume", "latest", "train.steps=6400", "--json")["steps"] == 6400

    cli("train", "agent=random", "env=chain", "train.steps=10", *QUIET)
    assert "did not learn in this environment" in cli(*rps, "env.options.first=latest", status=2)


@pytest.mark.parametrize(
    ("agent", "name", "options"),
    [
        ("vdn", "mpe2.simple_speaker_listener_v4", "{}"),
        ("maddpg", "simple_speaker_listener_v4", "{continuous_actions:true}"),
        ("dqn", "pettingzoo.classic.rps_v2", "{}"),
        ("qmix", "sisl/pursuit-v6", "{max_cycles:10}"),
    ],
)
def test_real_pettingzoo_environments_train_and_resume_exactly(agent, name, options, tmp_path):
    from rlrun.training.building.compose import compose
    from tests.agents.rig import assert_resumes_exactly

    words = f"agent={agent} env=pettingzoo env.id={name} env.options={options} "
    words += "agent.warmup_steps=8 agent.batch_size=8"
    assert_resumes_exactly(compose(words.split()), tmp_path, end=120)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("env=pettingzoo env.id=classic/tictactoe-v2", "Did you mean classic/tictactoe-v3?"),
        ("agent=vdn env=pettingzoo env.id=pettingzoo.classic.connect_four_v3", "whose players take turns"),
        ("env=pettingzoo env.id=mpe2.simple_spread_v3", "Did you mean mpe/simple_spread-v4?"),
        ("env=pettingzoo env.id=rlrun:evaluate", "is not a PettingZoo id"),
        ("env=simple_spread env.options.n=4", "cannot be made with env.options="),
        ("agent=qmix env=cartpole", "which has one learner"),
        ("agent=qmix env=tennis", "Agents that can: a2c, ddpg, maddpg,"),
        ("agent=greedy env=simple_spread", "which is not rideshare"),
        ("env=rideshare env.options.size=2", "size=2 has too few cells"),
        ("env=rps env.options.first=follower", "first=follower has no opponent to follow"),
        ("env=rps env.options.second=[1,1,1]", "which add up to 1"),
        ("env=rps env.options.second=unifrom", "is not uniform, follower or a mix"),
    ],
)
def test_refusals(cli, words, complaint):
    assert complaint in cli("train", *words.split(), status=2)
    assert not Path("outputs").exists()


def test_a_sweep_names_a_winner_whose_pair_fits_only_with_its_preset(cli):
    result = cli("train", "-m", "agent=maddpg", "env=simple_spread", "train.steps=100", *QUIET, "--json")
    assert "continuous_actions: true" in (Path(result["sweep_dir"]) / result["best"]["preset"]).read_text()
