"""Defaults by kind of environment, and the benchmark suites' short names."""

import pytest

from rlrun.config.layers import flattened
from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.training.building.compose import compose
from tests.cli.test_config import values, write
from tests.commands import TINY

pytestmark = pytest.mark.slow

PENDULUM = "env=gym env.id=Pendulum-v1 ~preset"


@pytest.mark.parametrize(
    ("line", "file"),
    [
        (f"agent=ppo {PENDULUM}", "ppo_vector_continuous"),
        (f"agent=sac {PENDULUM}", "sac_vector"),
        ("agent=ppo env=cartpole ~preset", "ppo_vector_discrete"),
        ("agent=dqn env=cartpole ~preset", "dqn_vector"),
        ("agent=ppo env=gym env.id=FrozenLake-v1", "ppo_states"),
        ("agent=dqn env=gym env.id=Blackjack-v1", "dqn_states"),
    ],
)
def test_the_kind_of_observation_and_action_chooses_them(line, file):
    with_them, without = flattened(values(line)), flattened(values(f"{line} auto_defaults=false"))
    differences = {key: value for key, value in with_them.items() if without[key] != value}
    assert differences == flattened(Library().choice("kind", file)[0].values) | {"auto_defaults": True}


@pytest.mark.parametrize(
    "line",
    [
        "agent=ppo env=pendulum",
        "agent=ppo env=snake",
        f"agent=ppo {PENDULUM} network=gru",
        f"agent=td3 {PENDULUM}",
    ],
)
def test_a_preset_a_game_a_memory_and_other_agents_take_none(line):
    assert values(line) == values(f"{line} auto_defaults=false") | {"auto_defaults": True}


def test_whatever_the_user_says_wins(tmp_path):
    write(tmp_path / "agent" / "mine.yaml", "defaults: [ppo, _self_]\nepochs: 4\nlr: 0.5")
    write(tmp_path / "env" / "swing.yaml", "defaults: [gym, _self_]\nid: Pendulum-v1")
    agent = values("agent=mine env=swing agent.batch_size=7 agent={log_std:1}", tmp_path)["agent"]
    assert (agent["epochs"], agent["lr"], agent["batch_size"], agent["log_std"]) == (4, 0.5, 7, 1)
    assert agent["normalise_obs"]  # which nothing of theirs set
    assert values(f"agent=sac {PENDULUM} network=linear")["network"]["hidden"] == []


@pytest.mark.parametrize(
    ("words", "shape"),
    [
        ("", "constant"),
        ("schedule.lr.start=0.5", "constant"),
        ("schedule.lr.end=0.1", "linear"),
        ("schedule={lr:{end:0.1}}", "linear"),
        ("schedule=fading", "linear"),
        ("schedule=cosine", "cosine"),
    ],
)
def test_a_constant_rate_gives_way_to_the_end_of_the_users_curve(tmp_path, words, shape):
    write(tmp_path / "schedule" / "fading.yaml", "defaults: [linear, _self_]\nlr: {end: 0.1}")
    assert values(f"agent=sac {PENDULUM} {words}", tmp_path)["schedule"]["lr"]["shape"] == shape


def test_a_run_shows_those_that_it_took(cli):
    cli("train", "agent=ppo", *PENDULUM.split(), *TINY, "agent.epochs=2")
    (line,) = [line for line in cli.stderr.splitlines() if "Defaults for" in line]
    assert "vectors and continuous actions: " in line and "agent.update_every=512" in line
    assert "auto_defaults=false" in line
    assert "epochs" not in line


@pytest.mark.parametrize(("first", "then"), [("false", "true"), ("true", "false")])
def test_a_starting_policy_keeps_its_shape_whatever_the_defaults(cli, first, then):
    words = ["train", "agent=ppo", *PENDULUM.split(), *TINY, "eval.every=0", "--json"]
    parent = cli(*words, f"auto_defaults={first}")
    child = cli(*words, f"auto_defaults={then}", "train.init_from=latest", "train.steps=0")
    assert "agent.normalise_obs=" in cli.stderr.partition("since the starting policy")[0].splitlines()[-1]
    assert child["eval"]["return_mean"] == parent["eval"]["return_mean"]


@pytest.mark.parametrize(
    ("suite", "typed", "full", "preset"),
    [
        ("mujoco", "hopper", "Hopper-v5", "ppo_gym_Hopper"),
        ("mujoco", "half_cheetah-v4", "HalfCheetah-v4", "ppo_gym_HalfCheetah"),
        ("mujoco", "pusher", "Pusher-v5", None),
        ("minatar", "asterix", "MinAtar/Asterix-v1", "pqn_gym_MinAtar_Asterix"),
        ("minatar", "Breakout-v0", "MinAtar/Breakout-v0", "pqn_gym_MinAtar_Breakout"),
        ("minigrid", "DoorKey-5x5", "MiniGrid-DoorKey-5x5-v0", "ppo_gym_MiniGrid-DoorKey-5x5"),
    ],
)
def test_a_suites_task_has_a_short_name_and_takes_its_preset_by_id(suite, typed, full, preset):
    pytest.importorskip(suite)
    agent = "pqn" if suite == "minatar" else "ppo"
    short, by_gym = (
        values(f"agent={agent} env={suite} env.id={typed}"),
        values(f"agent={agent} env=gym env.id={full}"),
    )
    assert (short["env"]["id"], short["preset"], short["name"]) == (full, preset, f"{agent}-{full}-seed0")
    labels = {"name": "gym", "_target_": by_gym["env"]["_target_"]}
    assert short | {"env": short["env"] | labels} == by_gym


def test_an_unknown_task_is_refused_with_the_suites_own():
    pytest.importorskip("mujoco")
    with pytest.raises(UserError, match=r"env.id=Hoper is not a task of env=mujoco.*Hopper"):
        compose(["agent=ppo", "env=mujoco", "env.id=Hoper"])
