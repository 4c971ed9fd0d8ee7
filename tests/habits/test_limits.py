"""Wrappers and time limits mean what they do under gymnasium.make."""

import gymnasium
import pytest

import rlrun
from rlrun.envs.gym import probe
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.agents.rig import play, start
from tests.habits import cases
from tests.habits.cases import BRIEF, LIBRARY, READER, configured, on

TIME_LIMIT = "env.wrappers=[{_target_:gymnasium.wrappers.TimeLimit,max_episode_steps:20}]"


def score(config):
    return evaluate(start(config).agent.policy, config)


@pytest.mark.parametrize(
    ("name", "words", "key"),
    [
        ("Cued", "env.wrappers=[gymnasium.wrappers.NormalizeObservation]", "agent.normalise_obs=true"),
        ("Cued", "env.wrappers=[gymnasium.wrappers.NormalizeReward]", "agent.normalise_reward=true"),
        ("normalised", "", "agent.normalise_obs=true"),
    ],
)
def test_a_wrapper_with_statistics_of_its_own_is_refused(name, words, key):
    with pytest.raises(rlrun.UserError, match=key):
        configured(name, words)


def test_a_registered_limit_counts_the_steps_inside_registered_wrappers():
    env, total, over = gymnasium.make("RepeatedFourTimes-v0"), 0, False
    env.reset()
    while not over:
        _, reward, _, over, _ = env.step(0)
        total += reward
    words = f"{READER} env=gym env.id={cases.__name__}:RepeatedFourTimes-v0 env.num_envs=2"
    config = compose(words.split(), LIBRARY)
    assert set(play(start(config), 40).recent_returns) == {score(config)["return_mean"]} == {total} == {20}


@pytest.mark.parametrize(("name", "words"), [("limited", ""), ("Lasting", TIME_LIMIT)])
def test_a_limit_above_an_inner_one_is_refused(name, words):
    with pytest.raises(rlrun.UserError, match=r"max_episode_steps=50 cannot be reached.*after 20 steps"):
        configured(name, f"{words} env.max_episode_steps=50")
    for typed, length in ("", 20), ("env.max_episode_steps=20", 20), ("env.max_episode_steps=7", 7):
        assert score(configured(name, f"{READER} {words} {typed}"))["length_mean"] == length


@pytest.mark.parametrize(
    "words", [f"id={cases.__name__}:FiveRows-v0", f"factory={cases.__name__}:Table env.max_episode_steps=5"]
)
def test_the_look_before_a_run_keeps_to_the_limit(words):
    assert score(compose(f"{READER} env=gym env.{words}".split(), LIBRARY))["return_mean"] == 5


@pytest.mark.parametrize("name", [f"factory={cases.__name__}:limited", f"id={cases.__name__}:TwentySteps-v0"])
def test_a_limit_that_falls_within_a_repeat_is_kept_to_the_frame(name):
    config = compose(f"{READER} env=gym env.{name} env.frame_skip=3 env.num_envs=2".split(), LIBRARY)
    assert set(play(start(config), 40).recent_returns) == {score(config)["return_mean"]} == {20}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trained", "typed", "length"),
    [
        (f"env.factory={cases.__name__}:limited", "env.options.steps=50", 50),
        (f"env.factory={cases.__name__}:limited env.max_episode_steps=7", "env.options.steps=50", 7),
        (f"env.id={cases.__name__}:TwentySteps-v0", f"env.id={cases.__name__}:FiftySteps-v0", 50),
    ],
)
def test_a_changed_environment_brings_its_own_limit_unless_one_was_set(trained, typed, length, cli):
    cli("train", "agent=random", "env=gym", *trained.split(), *BRIEF)
    words = "latest", "--allow-import", typed, "--json"
    assert cli("eval", *words)["length_mean"] == cli("rerun", *words)["eval"]["length_mean"] == length


@pytest.mark.slow
def test_a_limit_above_an_inner_one_is_refused_by_eval(cli):
    cli("train", "agent=random", *on("limited"), *BRIEF)
    words = "eval", "latest", "--allow-import"
    assert "cannot be reached" in cli(*words, "env.max_episode_steps=50", status=2)
    assert cli(*words, "env.max_episode_steps=5", "--json")["length_mean"] == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "length", "capped"),
    [
        ("env.options.length=12000", 12_000, 0),
        ("env.options.length=10000", 10_000, 0),
        ("env.options.length=24000 env.frame_skip=2", 12_000, 0),
        ("env.options.length=12000 eval.fallback_cap=10000", 10_000, 1),
        ("env.options.length=12000 env.max_episode_steps=11000", 11_000, 1),
        ("", 10_000, 1),
    ],
)
def test_a_cap_that_nobody_has_set_leaves_room_for_an_end(words, length, capped, monkeypatch):
    monkeypatch.setattr(probe, "LONGEST_EPISODE", 50_000)  # only to be quick
    found = score(configured("Lasting", f"{READER} eval.episodes=1 {words}"))
    assert (found["length_mean"], found["capped"]) == (length, capped)


@pytest.mark.slow
@pytest.mark.parametrize(("words", "length"), [("env.options.length=12000", 12_000), ("", 10_000)])
def test_where_random_play_fails_early_the_policy_looks_for_the_end(words, length, monkeypatch):
    monkeypatch.setattr(probe, "LONGEST_EPISODE", 50_000)
    config = configured("Balancing", f"{READER} eval.episodes=1 {words}")
    assert config.env.random_length(lambda: None) < 100
    assert score(config)["length_mean"] == length


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["reinforce", "neat"])
def test_an_agent_that_waits_for_an_end_that_never_comes_fails_and_says_why(agent, cli):
    words = "train", f"agent={agent}", *on("Lasting"), *BRIEF
    assert "made no update" in (complaint := cli(*words, status=1)) and "env.max_episode_steps" in complaint
    assert cli(*words, "env.max_episode_steps=2", "train.steps=4000", "--json")["updates"]


@pytest.mark.slow
def test_an_export_gives_its_bounds_and_names_the_wrappers_that_it_lacks(cli):
    rescale = "{_target_:gymnasium.wrappers.RescaleAction,min_action:-1,max_action:1}"
    wrappers = f"env.wrappers=[{rescale},gymnasium.wrappers.RecordEpisodeStatistics]"
    cli("train", "agent=ppo", *on("Heater"), wrappers, *BRIEF)
    words = "export", "latest", "--allow-import", "--onnx", "a.onnx"
    text, fields = " ".join(cli(*words).split()), cli(*words, "--json")
    assert fields["bounds"] == {
        "obs": {"low": "0.0", "high": "1.0"},
        "action": {"low": "-1.0", "high": "1.0"},
    }
    assert [wrapper["name"] for wrapper in fields["wrappers"]] == ["RescaleAction"]
    assert "from -1.0 to 1.0" in text and "RescaleAction: the environment's action is Box(16.0, 32.0" in text
