"""Defaults by kind of environment, and the benchmark suites' short names."""

from types import SimpleNamespace

import pytest

from rlrun.config.layers import flattened, merge
from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.sweeps.results import _write_preset
from rlrun.training.building.compose import compose
from tests.cli.test_config import values, write
from tests.commands import TINY

pytestmark = pytest.mark.slow

PENDULUM = "env=gym env.id=Pendulum-v1 ~preset"


ONLY_NUMBERS, NOT_A_DISTRIBUTION = (
    ["env.scale_actions", "agent.bound_penalty"],
    ["agent.v_min", "agent.v_max"],
)


@pytest.mark.parametrize(
    ("line", "files", "needless"),
    [
        (f"agent=ppo {PENDULUM}", "ppo ppo_vector_continuous", []),
        (f"agent=sac {PENDULUM}", "sac sac_vector", []),
        (f"agent=td3 {PENDULUM}", "td3 td3_vector", []),
        (f"agent=a2c {PENDULUM}", "a2c a2c_vector_continuous", []),
        (f"agent=ppo {PENDULUM} network=gru", "ppo", []),
        ("agent=ppo env=snake", "", []),
        ("agent=ppo env=simple_spread", "ppo", ONLY_NUMBERS),
        (
            "agent=ppo env=gym env.id=tests.outside:SixChannels-v0",
            "ppo",
            [*ONLY_NUMBERS, "agent.normalise_obs"],
        ),
        ("agent=ppo env=cartpole ~preset", "ppo ppo_vector_discrete", ONLY_NUMBERS),
        ("agent=rainbow env=cartpole ~preset", "rainbow rainbow_vector", ONLY_NUMBERS),
        ("agent=dqn env=cartpole ~preset", "dqn dqn_vector", ONLY_NUMBERS + NOT_A_DISTRIBUTION),
        ("agent=ppo env=gym env.id=FrozenLake-v1", "ppo ppo_states", [*ONLY_NUMBERS, "agent.normalise_obs"]),
        ("agent=pqn env=gym env.id=Blackjack-v1", "pqn pqn_states", [*ONLY_NUMBERS, "agent.normalise_obs"]),
    ],
)
def test_the_kind_of_observation_and_action_chooses_them(line, files, needless):
    with_them, without = flattened(values(line)), flattened(values(f"{line} auto_defaults=false"))
    layers = [layer.without(needless) for file in files.split() for layer in Library().choice("kind", file)]
    by_steps = {"auto_defaults": True, "eval.selection_episodes": None, "eval.selection_steps": 10_000}
    assert with_them == without | flattened(merge(layers).values) | by_steps


@pytest.mark.parametrize(
    "line", ["agent=ppo env=pendulum", "agent=dqn env=flappybird", f"agent=random {PENDULUM}"]
)
def test_a_preset_and_an_agent_that_learns_nothing_take_none(line):
    assert values(line) == values(f"{line} auto_defaults=false") | {"auto_defaults": True}


def test_a_users_own_preset_keeps_the_scaling_on_an_outside_environment_alone(tmp_path):
    for name in "ppo_gym_MountainCarContinuous", "ppo_snake":
        write(tmp_path / "preset" / f"{name}.yaml", "train: {steps: 1234}")
    outside = values("agent=ppo env=gym env.id=MountainCarContinuous-v0", tmp_path)
    assert (outside["train"]["steps"], outside["agent"]["epochs"]) == (1234, 4)
    assert outside["env"]["scale_actions"] and outside["agent"]["normaliser"] == "invariant"
    assert outside["eval"]["selection_steps"] == 123
    assert not values("agent=ppo env=snake", tmp_path)["agent"]["normalise_obs"]


@pytest.mark.parametrize(
    "line", ["agent=ppo env=pendulum", "agent=sac env=gym env.id=tests.outside:TightBounds-v0"]
)
def test_a_winners_preset_gives_the_winner(line, tmp_path):
    winner = values(line)
    path = _write_preset(SimpleNamespace(path=tmp_path), winner, Library(), [])
    assert values(line, path.parent.parent) | {"preset": None} == winner | {"preset": None}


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
    assert "agent.normalise_obs=" in cli.stderr.partition("because the starting policy")[0].splitlines()[-1]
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
