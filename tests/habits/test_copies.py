"""Each copy of an environment plays as one alone would, in a plain loop."""

import contextlib

import numpy as np
import pytest

import rlrun
from rlrun.envs.gym import probe
from rlrun.training.evaluation import evaluate, filming
from tests import outside
from tests.agents.rig import assert_resumes_exactly, play, start, weights
from tests.commands import run_json
from tests.habits import cases
from tests.habits.cases import BRIEF, READER, configured, on


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(autouse=True)
def on_a_machine_of_any_speed(monkeypatch, request):
    if "slow_simulator" not in request.node.name:
        monkeypatch.setattr(probe, "SECONDS", 60)


def returns(config):
    """Of training's episodes, and of evaluation's while those go on."""
    with contextlib.closing(play(start(config), 200)) as loop:
        return list(loop.recent_returns), evaluate(loop.agent.policy, config)["returns"]


@pytest.mark.slow
def test_copies_that_share_state_each_get_a_process():
    config = configured("InClass", f"{READER} env.num_envs=2")
    assert returns(config) == ([10] * 20, [10] * 20)
    assert "each gets a worker" in " ".join(config.env.notes())


@pytest.mark.slow
def test_so_do_those_in_which_it_shows_only_at_an_episodes_end():
    assert returns(configured("Ledger", f"{READER} env.num_envs=2")) == ([10] * 4, [10] * 20)


@pytest.mark.parametrize("name", ["same_instance", "same_inside_new_wrappers"])
def test_one_instance_is_refused(name):
    with pytest.raises(rlrun.UserError, match=r"same instance each time.*lambda: MyEnv\(\)"):
        configured(name)


def test_one_instance_from_python_is_refused_before_anything_is_made(tmp_path):
    env = outside.Cued()
    with pytest.raises(rlrun.UserError, match="same instance"):
        rlrun.train(BRIEF, env=lambda: env)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["InFile", "Licensed"])
@pytest.mark.parametrize("more", ["", "env.num_envs=2 env.workers=2"])
def test_copies_that_need_a_number_of_their_own_are_refused_without_one(name, more):
    with pytest.raises(rlrun.UserError, match=r"even in separate processes.*env\.copy_option=NAME"):
        configured(name, more)


@pytest.mark.parametrize("name", ["InFile", "Licensed"])
def test_with_one_they_play_apart(name):
    assert returns(configured(name, f"{READER} env.copy_option=index")) == ([10] * 20, [10] * 20)


def test_a_copy_is_dropped_before_its_number_is_used_again():
    config = configured("Listening", f"{READER} env.copy_option=index")
    assert returns(config) == returns(config) == ([10] * 20, [10] * 20)
    with contextlib.closing(start(config)) as loop, filming(loop.agent.policy, config) as (frames, _):
        assert next(frames).shape == (16, 16, 3)


def test_the_numbers_count_up_from_the_option_and_are_used_again():
    config = configured("Licensed", "env.copy_option=index env.options.index=5000")
    for _ in range(2):
        with contextlib.closing(start(config)) as loop:
            assert [single.env.seat.name for single in loop.envs.singles] == [
                f"seat-{5000 + i}" for i in range(4)
            ]


@pytest.mark.parametrize(
    ("name", "words", "complaint"),
    [
        ("InFile", "env.copy_option=port", r"cannot be made with env.copy_option=port"),
        ("InFile", "env.copy_option=index env.options.index=first", "should be a whole number"),
        ("InFile", "env.copy_option=../index", "env.copy_option"),
    ],
)
def test_a_mistake_in_the_copy_option_is_named(name, words, complaint):
    with pytest.raises(rlrun.UserError, match=complaint):
        configured(name, words)


@pytest.mark.slow
def test_no_two_share_a_number_among_a_sweeps_jobs_their_workers_and_their_videos(tmp_path):
    words = [*on("Licensed"), *READER.split(), *BRIEF, "env.copy_option=index", "eval.every=200"]
    words += ["tracking.video_frames=5", "seed=0,1", "env.workers=0,2", "sweep.jobs=2"]
    jobs = run_json("train", "-m", *words, cwd=tmp_path)["runs"]
    assert [job["status"] for job in jobs] == ["finished"] * 4
    assert set(rlrun.results(tmp_path / "outputs")["final/return_mean"].dropna()) == {10}
    assert len(list(tmp_path.rglob("*.mp4"))) >= 4 and not list(tmp_path.glob("seat-*"))


@pytest.mark.parametrize("name", ["Days", "DarkMornings", "RewindingDays", "NoisyRewindingDays"])
def test_one_that_moves_through_its_data_is_evaluated_in_sequence(name):
    config = configured(name, f"{READER} eval.episodes=25")
    assert returns(config)[1] == [10 * (day % 20) for day in range(25)]


def test_so_is_a_team_and_its_training_moves_on_too():
    config = configured("RewindingTeam", "agent=random env.num_envs=1 eval.episodes=3")
    assert returns(config) == ([20 * day for day in range(10)], [0, 20, 40])


def test_global_chance_is_found_late_in_an_episode(tmp_path):
    config = configured("LateChance", "agent.warmup_steps=16")
    assert not config.env.warnings()
    assert_resumes_exactly(config, tmp_path)


@pytest.mark.parametrize("seeds_it", [True, False])
@pytest.mark.parametrize("generator", ["numpy", "python"])
def test_global_chance_repeats_and_resumes(generator, seeds_it, tmp_path):
    words = f"agent.warmup_steps=16 env.options.generator={generator} env.options.seeds_it={seeds_it}"
    config = configured("GlobalChance", words)
    assert not config.env.warnings() and not config.env.isolated
    assert_resumes_exactly(config, tmp_path)
    loop = play(start(config), 400)
    cues = np.array([single.recipe()["earned"] for single in loop.envs.singles] + list(loop.recent_returns))
    assert len(set(cues)) > 2  # the copies and their episodes differ


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", ["generator=numpy env.options.seeds_it=true", "generator=python env.options.seeds_it=false"]
)
def test_global_chance_gives_the_same_bits_in_workers(words):
    found = []
    for workers in 0, 2:
        config = configured(
            "GlobalChance", f"agent.warmup_steps=16 env.workers={workers} env.options.{words}"
        )
        with contextlib.closing(play(start(config), 400)) as loop:
            found.append((weights(loop), evaluate(loop.agent.policy, config)))
    assert found[0] == found[1]


@pytest.mark.parametrize("name", ["FreshEntropy", "Noisy"])
def test_one_that_cannot_repeat_trains_in_one_process_and_says_so(name):
    config = configured(name, READER)
    assert "may not repeat" in config.env.warnings()[0] and not config.env.isolated
    assert returns(config) == ([10] * 20, [10] * 20)


@pytest.mark.parametrize("words", ["Counted", "OwnGenerator", "PassesOnSeed", "Stamped env.omit=[clock]"])
def test_the_look_changes_nothing_for_an_ordinary_one(words):
    env = configured(*words.split()).env
    assert (env.isolated, env.eval_width, env.follows_seed, env.warnings()) == (False, 20, True, [])


def test_it_takes_few_steps_of_a_slow_simulator():
    cases.Counted.calls = 0
    assert not configured("Slow").env.notes()
    assert cases.Counted.calls <= 100


@pytest.mark.slow
def test_a_fault_of_its_own_is_not_taken_for_a_clash(cli):
    assert "ZeroDivisionError" in cli("train", "agent=random", *on("Wearing"), *BRIEF, status=1)
