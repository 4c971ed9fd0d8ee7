"""What an environment returns reaches the agent unchanged, or stops the run."""

import json
import re

import numpy as np
import pytest
from gymnasium.spaces import Box

import rlrun
from rlrun.envs.gym import making
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.agents.rig import assert_resumes_exactly, play, start
from tests.commands import finish, run_json, spawn
from tests.envs.deployed import loaded
from tests.habits import cases
from tests.habits.cases import BRIEF, LIBRARY, READER, configured, on

BYTES = Box(0, 255, (3, 30, 40), np.uint8)
MISFITS = [
    (Box(0, 1, (5,)), np.zeros(3), "of shape (3,), where its space has shape (5,)"),
    (BYTES, np.zeros((30, 40, 3), np.uint8), "of shape (30, 40, 3), where its space has shape (3, 30, 40)"),
    (BYTES, np.full(BYTES.shape, 0.9), "with the value 0.9, which its space's uint8 cannot hold"),
    (BYTES, np.full(BYTES.shape, 256), "with the value 256, which its space's uint8 cannot hold"),
    (Box(0, 1, (2,)), [0, None], "with None in place of a number"),
]


def played(space, obs, first):
    with making.given(lambda: cases.Declares(space, obs, first)) as path:
        return play(start(compose(["agent=random", "env=gym", f"env.factory={path}"], LIBRARY)), 80)


@pytest.mark.parametrize(("space", "obs", "complaint"), MISFITS)
def test_an_observation_that_does_not_fit_is_refused_or_stops_the_run(space, obs, complaint):
    with pytest.raises(rlrun.UserError, match=re.escape(f"at a reset, an observation {complaint}")):
        played(space, obs, 0)
    with pytest.raises(
        rlrun.RunError, match=re.escape(f"at step 9 of an episode, an observation {complaint}")
    ):
        played(space, obs, 9)


@pytest.mark.parametrize(
    ("space", "obs"),
    [
        (BYTES, np.full(BYTES.shape, 200.0)),
        (Box(0, 1, (3,)), [[7, 8, 9]]),
        (Box(0, 1, (1,)), 0.5),
        (Box(0, 9, (2,), np.int64), np.float64([0.25, 3])),
    ],
)
def test_one_that_leaves_no_doubt_is_taken_as_it_is(space, obs):
    envs = played(space, obs, 0).envs
    assert envs.reset(range(envs.count))[0].ravel().tolist() == np.ravel(obs).tolist()


@pytest.mark.parametrize("last", ["blank", "none", "empty"])
def test_only_a_task_that_has_ended_needs_no_last_observation(last, tmp_path):
    words = f"agent.warmup_steps=16 agent.normalise_obs=true env.options.last={last}"
    config = configured("Blackout", words)
    assert_resumes_exactly(config, tmp_path)
    assert np.isfinite(play(start(config), 200).agent.policy.action_values(np.eye(3, dtype=np.float32))).all()
    with pytest.raises(rlrun.RunError, match="at step 10 of an episode"):
        play(start(configured("Blackout", f"{words} env.options.cut=true")), 80)


@pytest.mark.parametrize("skip", [1, 3])
def test_each_number_in_info_is_summed_over_its_episodes_steps(skip):
    config = configured("Metered", f"{READER} env.frame_skip={skip}")
    loop, expected = play(start(config), 80), {"bill": 0, "bill_sum": 45}
    assert loop.unlogged[-1][-1] == evaluate(loop.agent.policy, config)["metrics"] == expected


def test_so_is_each_in_a_players_info():
    config = configured("RewindingTeam", "agent=random eval.episodes=3")
    metrics = evaluate(start(config).agent.policy, config)["metrics"]
    assert (metrics["a/day"], metrics["b/day_sum"], metrics["players/a"]) == (1, 20, 20)


@pytest.mark.parametrize("explore", ["evalue", "lll"])
def test_a_team_with_images_explores_by_a_network_too(explore):
    words = f"explore={explore} agent.warmup_steps=8 agent.update_every=8 agent.batch_size=4"
    assert play(start(configured("Colours", words)), 24).clock.updates


@pytest.mark.slow
def test_eval_says_which_is_which(cli):
    cli("train", "agent=random", *on("Metered"), *BRIEF)
    assert re.search(
        r"Bill +45\S* summed over an episode; 0\S* as its last", cli("eval", "latest", "--allow-import")
    )


def team_returns(policy, env):
    (obs, _), total = env.reset(seed=0), 0
    while env.agents:
        obs, rewards, *_ = env.step(policy(obs))
        total += np.mean(list(rewards.values()))
    return total


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "side"), [("dqn", 32), ("ppo", 12), ("qmix", 48), ("maddpg", 8)])
def test_a_team_learns_from_colours_with_convolutions(agent, side, tmp_path):
    options = {"side": side, "continuous": agent == "maddpg"}
    config = configured(
        "Colours", f"agent={agent} " + " ".join(f"env.options.{k}={v}" for k, v in options.items())
    )
    assert config.setup.network.convs
    loop = start(config)
    while evaluate(play(loop, loop.clock.steps + 500).agent.policy, config)["return_mean"] < 10:
        assert loop.clock.steps < 20_000
    assert team_returns(loaded(loop, tmp_path), cases.Colours(**options)) == 10


def test_a_teams_row_has_each_channel_unless_it_is_to_be_grey():
    for words, shape in ("", (3, 32, 32)), ("env.picture_size=8", (3, 8, 8)), ("env.grey=true", (1, 32, 32)):
        loop = start(configured("Colours", words))
        means = loop.obs[0, 0].reshape(shape).mean(axis=(1, 2))
        assert sorted(means) == pytest.approx([0, 0, 1] if len(means) == 3 else [1 / 3])


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["env.workers=2"], ["-m", "seed=0,1"]], ids=["run", "workers", "sweep"])
def test_users_code_does_not_see_our_words(more, tmp_path):
    run_json("train", *READER.split(), *on("OwnFlags"), *BRIEF, *more, cwd=tmp_path)
    assert run_json("eval", "latest", "--allow-import", cwd=tmp_path)["return_mean"] == 10


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["env.workers=2"], ["-m", "seed=0,1"]], ids=["run", "workers", "sweep"])
def test_stdout_is_one_object_whatever_an_environment_writes(more, tmp_path):
    out, err = finish(spawn("train", "agent=random", *on("Chatty"), *BRIEF, *more, "--json", cwd=tmp_path))
    assert json.loads(out)["run_dir" if "-m" not in more else "runs"]
    assert all(f"from {source}" in err for source in ("Python", "native code", "a child"))


@pytest.mark.parametrize("value", [10, -3, 0.5, 1e-05, True, {"a": 1}, "my map.txt", "007"])
@pytest.mark.parametrize("name", ["first", "map"])
def test_an_option_keeps_its_type_though_one_of_our_games_takes_a_path_by_that_name(name, value):
    typed = str(value).replace("'", "").replace(": ", ":")
    words = ["env=gym", "env.id=tests.safety.cases:Pays-v0", f"env.options.{name}={typed}"]
    assert compose(words, LIBRARY).env.options == {name: value}


def test_and_there_a_name_of_digits_is_still_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "12").write_text("s.f")
    assert compose(["env=gridworld", "env.options.map=12"], LIBRARY).setup.obs_space.shape == (3,)
    assert compose(["env=rps", "env.options.first=12"], LIBRARY).env.opponent_runs() == {
        "env.options.first": "12"
    }
    (tmp_path / "1.10").write_text("s..f")
    assert compose(["env=gridworld", "env.options.map='1.10'"], LIBRARY).setup.obs_space.shape == (4,)
    for words in "env=gridworld env.options.map=1.10", "env=rps env.options.first=true":
        with pytest.raises(rlrun.UserError, match=r"^env\.options\.\w+=.* Quote such a name"):
            compose(words.split(), LIBRARY)
