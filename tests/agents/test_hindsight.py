"""Hindsight replay: the relabelled steps against numbers worked by hand, and when it turns itself on."""

import contextlib

import numpy as np
import pytest

from rlrun.config.layers import flattened
from rlrun.envs.gym import goals
from rlrun.envs.gym.goals import later_steps
from rlrun.errors import UserError
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly, play, start, weights

SMALL = """train.steps=400 device=cpu network.hidden=[8] agent.warmup_steps=16 agent.update_every=8
    agent.batch_size=8 agent.replay.capacity=64 env.num_envs=4"""
RAW = """agent=dqn auto_defaults=false env.num_envs=1 agent.batch_size=3000 agent.gamma=0.5 agent.engine=torch
    agent.replay.hindsight=1 agent.warmup_steps=1000 agent.replay.capacity=64"""


def config_of(words, env="Walk"):
    return compose([*f"env=gym env.factory=tests.goals:{env} {words}".split()])


def replay_after(actions, words, env="Walk"):
    loop = start(config_of(f"{RAW} {words}", env))
    for action in actions:
        step = loop.envs.step(chosen := np.array([action]), np.ones(1, np.bool_))
        loop.agent.observe(loop.obs, chosen, step)
        loop.obs = loop.envs.restart(step) if step.ended[0] else step.obs
    return loop.agent.replay


def drawn(replay):
    """The distinct rows of a large batch: (time, goal) -> (reward, discount, next time, next place)."""
    batch = replay.sample()
    obs, after = batch.obs["obs"], batch.next_obs["obs"]
    assert (obs["desired_goal"] == after["desired_goal"]).all()
    columns = obs["observation"], obs["desired_goal"], batch.reward, batch.discount
    columns += after["observation"], after["achieved_goal"]
    rows = set(zip(*(each.reshape(len(each), -1)[:, -1].tolist() for each in columns), strict=True))
    assert len({row[:2] for row in rows}) == len(rows)
    return {row[:2]: row[2:] for row in rows}


def test_one_step_by_hand():
    # The places are 1, 2 and 1, and a time limit follows. Step t has the toll 10 t.
    replay = replay_after([1, 1, 0], "agent.n_step=1 env.options={goal:9,steps:3,toll:10}")
    assert drawn(replay) == {
        (0, 1): (-10, 0, 1, 1),
        (0, 2): (-11, 0.5, 1, 1),
        (1, 2): (-20, 0, 2, 2),
        (1, 1): (-21, 0.5, 2, 2),
        (2, 1): (-30, 0, 3, 1),
    }


@pytest.mark.parametrize("more", ["", "env.frame_stack=2", "agent.replay.prioritised=true"])
def test_an_n_step_return_stops_where_the_new_goal_is_reached(more):
    replay = replay_after([1, 1, 1, 1], f"agent.n_step=3 env.options={{goal:9,steps:4}} {more}")
    assert drawn(replay) == {
        (0, 1): (0, 0, 1, 1),
        (0, 2): (-1, 0, 2, 2),
        (0, 3): (-2 - 0.5, 0, 3, 3),
        (0, 4): (-3 - 1 - 0.25, 0.125, 3, 3),
        (1, 2): (0, 0, 2, 2),
        (1, 3): (-1, 0, 3, 3),
        (1, 4): (-2 - 0.5, 0, 4, 4),
        (2, 3): (0, 0, 3, 3),
        (2, 4): (-1, 0, 4, 4),
        (3, 4): (0, 0, 4, 4),
    }


def test_a_success_shows_which_rewards_end_the_task_if_no_method_does():
    words = "agent.n_step=2 env.options={goal:2,steps:3}"
    assert drawn(replay_after([0, 0, 0], words, "NoEnding"))[0, -1] == (-0.5, 0.25, 2, -2)
    rows = drawn(replay_after([0, 0, 0, 1, 1], words, "NoEnding"))
    assert (rows[0, -1], rows[0, 1], rows[0, 2]) == ((0, 0, 1, -1), (0, 0, 1, 1), (-1, 0, 2, 2))


def test_the_step_of_a_success_goes_on_from_its_true_last_observation_for_another_goal():
    # With this toll, a success pays less than a step before it, so no reward shows an ending.
    rows = drawn(replay_after([1, 1], "agent.n_step=2 env.options={goal:2,toll:4}", "NoEnding"))
    assert rows[0, 1] == (-4 - 0.5 * 9, 0.25, 2, 2)


def test_a_crash_ends_the_task_and_costs_the_same_for_any_goal():
    replay = replay_after([1, 1], "agent.n_step=1 env.options={goal:9,wall:2}", "NoEnding")
    assert drawn(replay) == {(0, 1): (0, 0.5, 1, 1), (0, 2): (-1, 0.5, 1, 1), (1, 2): (-100, 0, 2, 2)}


def test_rewards_are_clipped_for_any_goal():
    replay = replay_after([1, 1, 1], "agent.n_step=1 agent.reward_clip=1.5 env.options={goal:9,steps:3}")
    assert drawn(replay)[0, 3][0] == -1.5


def test_a_running_episode_keeps_its_own_goal_in_slots_that_held_relabelled_steps():
    replay = replay_after([1] * 64, "agent.n_step=1 agent.replay.capacity=4 env.options={goal:99,steps:10}")
    assert drawn(replay) == {(t, 99): (t + 1 - 99, 0.5, t + 1, t + 1) for t in range(4)}


def test_a_long_episode_is_relabelled_in_spans(monkeypatch):
    monkeypatch.setattr(goals, "LONGEST_SPAN", 2)
    replay = replay_after([1] * 5, "agent.n_step=1 env.options={goal:9,steps:50}")
    assert drawn(replay).keys() == {(0, 1), (0, 2), (1, 2), (2, 3), (2, 4), (3, 4), (4, 9)}


def test_the_share_of_relabelled_rows_is_the_setting():
    batch = replay_after([1] * 6, "env.options.goal=9 agent.replay.hindsight=0.3").sample()
    assert (batch.obs["obs"]["desired_goal"] != 9).mean() == pytest.approx(0.3, abs=0.03)


def test_goals_are_spread_evenly_over_the_later_steps():
    ahead = later_steps(400) - np.arange(400)[:, None]
    shares = (ahead + 0.5) / np.arange(400, 0, -1)[:, None]
    assert shares.min() > 0 and shares.max() < 1
    assert np.histogram(shares[:300], 5, (0, 1))[0] == pytest.approx([300 * 16 / 5] * 5, rel=0.03)


@pytest.mark.parametrize("words", ["agent.normaliser=clipped", "agent.replay.hindsight=0"])
def test_both_goals_share_one_scale(words):
    loop = play(start(config_of(f"agent=dqn {SMALL} agent.engine=torch env.options.goal=50 {words}")), 100)
    obs = loop.obs.copy()
    obs["obs"]["desired_goal"] = obs["obs"]["achieved_goal"]
    scaled = loop.agent.policy.normalised(obs)["obs"]
    assert scaled["achieved_goal"].any() and (scaled["achieved_goal"] == scaled["desired_goal"]).all()


def test_a_reward_that_real_play_never_earns_is_scaled_all_the_same():
    def largest(pay):
        words = f"agent=dqn {SMALL} agent.batch_size=200 agent.engine=torch env.options={{goal:50,pay:{pay}}}"
        return play(start(config_of(words, "Rare")), 100).agent.replay.sample().reward.max()

    assert largest(1e-4) == pytest.approx(largest(1e3), rel=1e-4)
    assert largest(1e-4) > 1


@pytest.mark.parametrize(
    ("env", "words", "why"),
    [
        ("Walk", "env.wrappers=[tests.goals.Doubled]", "for a step that paid"),
        ("Walk", "env.frame_skip=2", "env.frame_skip=2"),
        ("Walk", "env.omit=[achieved_goal]", "does not see achieved_goal"),
        ("Walk", "network=gru", "memory"),
        ("NoReward", "", "no method compute_reward"),
        ("DeafToGoals", "", "the same rewards for another desired_goal"),
    ],
)
def test_it_stays_off_and_says_why_and_a_typed_share_is_refused(env, words, why):
    config = config_of(f"agent=dqn {words}", env)
    assert config.values["agent"]["replay"]["hindsight"] == 0
    assert [note for note in config.notes if "hindsight replay is off" in note and why in note]
    with pytest.raises(UserError, match=r"agent.replay.hindsight.* has no effect"):
        config_of(f"agent=dqn agent.replay.hindsight=0.5 {words}", env)


@pytest.mark.parametrize(("env", "batched"), [("Walk", ()), ("Rare", ("compute_reward",))])
def test_it_turns_itself_on_and_finds_the_methods_that_take_batches(env, batched):
    config = config_of("agent=sac env.options.actions=bounded", env)
    assert (
        config.values["agent"]["replay"]["hindsight"] == 0.8 and "Hindsight replay: 80%" in config.notes[-1]
    )
    assert config.env.probe.goal_facts() == (None, batched)


def test_it_stops_if_the_rewards_part_from_compute_reward_later():
    loop = start(
        config_of(
            f"agent=dqn {SMALL} agent.engine=torch env.wrappers=[tests.goals.LatePrize] train.steps=1e6"
        )
    )
    play(loop, 300)
    assert loop.agent.metrics()["relabelled"] > 0.5
    with pytest.warns(UserWarning, match="Hindsight replay is off from step .* for a step that paid 10"):
        play(loop, 900)
    loop.agent.metrics()
    assert play(loop, 1000).agent.metrics()["relabelled"] == 0


def test_turning_it_off_changes_no_other_setting():
    on, off = (
        flattened(config_of(f"agent=dqn {words}").values) for words in ("", "agent.replay.hindsight=0")
    )
    assert [key for key in on if on[key] != off[key]] == ["agent.replay.hindsight"]


@pytest.mark.slow
def test_a_check_trusts_hindsight_with_a_goal_that_random_play_never_reaches(cli):
    def findings(*words):
        result = cli(
            "check", "agent=dqn", "env=gym", "env.factory=benchmarks.puzzles:BitFlip", *words, "--json"
        )
        return [each["kind"] for each in result["findings"]]

    assert (findings(), findings("agent.replay.hindsight=0")) == ([], ["reward_ignores_action"])


def test_n_step_cannot_change_during_a_run_with_hindsight():
    with pytest.raises(UserError, match=r"agent.n_step cannot change"):
        config_of("agent=dqn train.changes=[{step:100,agent.n_step:2}]")


def test_the_success_rate_counts_every_episode(cli):
    words = ["agent=random", "env=gym", "env.factory=tests.goals:Rare", "eval.episodes=50", "train.steps=0"]
    result = cli("train", *words, "--json")
    rate = result["eval"]["metrics"]["success_rate"]
    assert 0 < rate < 1 and rate == result["eval"]["return_mean"]
    assert f"{rate:.1%} of the episodes" in cli("eval", result["run_dir"], "--allow-import")


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["dqn", "rainbow", "sac", "td3", "tqc"])
def test_it_resumes_exactly_on_the_compiled_engine(agent, tmp_path):
    words = f"agent={agent} {SMALL} agent.n_step=2 agent.engine=compiled env.options.toll=0.1"
    words += " env.options.actions=bounded" * (agent in ("sac", "td3", "tqc"))
    assert_resumes_exactly(config_of(words), tmp_path)


@pytest.mark.slow
def test_workers_change_no_bit():
    def trained(words):
        with contextlib.closing(start(config_of(f"agent=dqn {SMALL} env.options.toll=0.1 {words}"))) as loop:
            return weights(play(loop))

    assert trained("env.workers=2") == trained("") != trained("agent.replay.hindsight=0.4")


@pytest.mark.slow
def test_dqn_flips_bits_that_chance_never_would(cli):
    words = "env=gym env.factory=benchmarks.puzzles:BitFlip train.steps=30000 eval.selection_episodes=20"
    text = cli("train", "agent=dqn", *words.split())
    assert float(text.partition("Success")[2].partition("%")[0]) >= 95
    assert cli("report", "--score", "success_rate", "--json")["ranking"][0]["iqm"] >= 0.95
