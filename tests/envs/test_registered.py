"""The Gymnasium ids, used as another library would use them."""

import copy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import rlrun
from rlrun.cli.main import main
from rlrun.config.library import Library
from rlrun.envs.builtin.registered import game_spec
from rlrun.envs.ids import GAMES
from rlrun.training.building.check import env_spec
from tests.envs.specs import spec_from
from tests.envs.test_adapters import wander


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", GAMES)
@pytest.mark.slow
def test_passes_the_checker(name):
    check_env(gymnasium.make(f"rlrun/{name}-v0", render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("name", GAMES)
def test_defaults_are_those_of_the_config_files(name):
    configured, registered = env_spec(Library().values([f"env={name.lower()}"])["env"]), game_spec(name, {})
    assert gymnasium.spec(f"rlrun/{name}-v0").max_episode_steps == configured.max_episode_steps
    for key in "instance obs pixels frame_skip frame_stack num_steps fps legacy ale_actions".split():  # noqa: SIM905
        assert getattr(registered, key) == getattr(configured, key)
    assert configured.rewards.items() <= registered.instance.rewards.items()


@pytest.mark.slow
def test_importing_and_using_stay_light():
    script = """
import sys, rlrun
assert not {"numba", "torch", "mlflow"} & set(sys.modules)
import gymnasium
gymnasium.make("rlrun/Catcher-v0").reset()
gymnasium.make_vec("rlrun/Catcher-v0", 2).reset()
assert not {"torch", "mlflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("keywords", [{"frame_stack": 3}, {"legacy": True}, {"obs": "pixels"}])
@pytest.mark.slow
def test_the_vector_version_does_what_gymnasium_does_with_single_ones(mode, keywords):
    settings = {"id": "rlrun/FlappyBird-v0", "num_envs": 3, "max_episode_steps": 40, **keywords}
    ours = gymnasium.make_vec(**settings, autoreset_mode=mode)
    theirs = gymnasium.make_vec(**settings, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    assert ours.metadata["autoreset_mode"] == mode and ours.observation_space == theirs.observation_space
    assert data_equivalence(ours.reset(seed=0), theirs.reset(seed=0), exact=True)
    ends = np.zeros(2, int)
    for actions in (np.random.default_rng(0).random((130, 3)) > [0, 0.07, 0.5]).astype(int):
        step, (obs, reward, terminated, truncated, info) = ours.step(actions), theirs.step(actions)
        truncated &= ~terminated  # Gymnasium marks a crash on the last allowed step as both
        assert data_equivalence(step, (obs, reward, terminated, truncated, info), exact=True)
        ends += step[2].sum(), step[3].sum()
        if mode == AutoresetMode.DISABLED and (ended := step[2] | step[3]).any():
            first = [envs.reset(options={"reset_mask": ended})[0] for envs in (ours, theirs)]
            assert np.array_equal(*first)
    assert ends.all()  # both crashes and time-outs were met


@pytest.mark.slow
def test_keywords_reach_the_game():
    keywords = {"width": 100, "options": {"height": 80}, "rewards": {"tick": -7}, "pixels": {"grey": False}}
    env = gymnasium.make(
        "rlrun/Catcher-v0",
        obs="pixels",
        frame_stack=1,
        frame_skip=2,
        num_steps=3,
        render_mode="rgb_array",
        **keywords,
    )
    env.reset(seed=0)
    obs, reward, *_ = env.step(0)
    assert obs.shape == (80, 100, 3) and np.array_equal(obs, env.render())
    assert reward == -7 * 2 * 3 and env.unwrapped.reward_range == (-7, 5)


def test_a_pixel_setting_leaves_the_other_at_the_games_default():
    env = gymnasium.make("rlrun/MonsterKong-v0", pixels={"grey": False})
    assert env.observation_space.shape == (4, 84, 84, 3)


def test_info_holds_the_raw_state():
    features, raw = gymnasium.make("rlrun/Pong-v0"), gymnasium.make("rlrun/Pong-v0", obs="state")
    assert np.array_equal(features.reset(seed=4)[1]["state"], raw.reset(seed=4)[0])
    assert np.array_equal(features.step(1)[4]["state"], raw.step(1)[0])


def test_a_padded_action_is_the_noop():
    def trajectory(env, action):
        env.reset(seed=0)
        return [env.step(action if n % 2 else 0)[0].tolist() for n in range(20)]

    padded, plain = gymnasium.make("rlrun/Catcher-v0", ale_actions=True), gymnasium.make("rlrun/Catcher-v0")
    assert padded.unwrapped.get_action_meanings() == ["LEFT", "RIGHT", "NOOP", "NOOP", "NOOP", "NOOP"]
    assert plain.unwrapped.action_names == ("left", "right", "noop")
    assert trajectory(padded, 5) == trajectory(plain, 2) != trajectory(plain, 1)
    assert gymnasium.make("rlrun/MonsterKong-v0", ale_actions=True).action_space.n == 6


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"widht": 70}, "Did you mean env.options.width"),
        ({"obs": "rays"}, "not a choice"),
        ({"game": "os.system"}, "not a setting"),  # a stored config could otherwise import through this
        ({"pixels": 84}, "should be a dict"),
    ],
)
def test_bad_keywords_are_explained(keywords, complaint):
    with pytest.raises(rlrun.UserError, match=complaint):
        gymnasium.make("rlrun/Catcher-v0", **keywords)


@pytest.mark.parametrize("actions", [[0], [0, 3], [-1, 0], [0.5, 1]])
def test_bad_actions_are_refused(actions):
    envs = gymnasium.make_vec("rlrun/Catcher-v0", 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 2"):
        envs.step(actions)


@pytest.mark.parametrize("vectorised", [True, False])
@pytest.mark.parametrize("steps", [20, 33])
@pytest.mark.slow
def test_saved_state_brings_the_games_back(vectorised, steps):
    spec = spec_from(
        "gym", id="rlrun/Snake-v0", vectorised=vectorised, max_episode_steps=20, options={"frame_stack": 2}
    )
    envs, resumed = spec.build(3, "train"), spec.build(3, "train")
    envs.reset([1, 2, 3])
    wander(envs, steps)
    resumed.load_state_dict(copy.deepcopy(envs.state_dict()))
    assert wander(resumed, 50) == wander(envs, 50)


@pytest.mark.slow
def test_training_on_an_id_resumes_exactly(tmp_path, capsys):
    words = [
        *("env=gym", "env.id=rlrun/Catcher-v0", "agent.warmup_steps=200", "schedule=constant"),
        *("eval.episodes=1", "eval.every=0", "tracking.video_frames=0"),
    ]
    whole = rlrun.train([*words, "train.steps=6000", f"output_dir={tmp_path / 'whole'}"])
    half = rlrun.train([*words, "train.steps=3000", f"output_dir={tmp_path / 'halves'}"])
    assert main(["resume", half["run_dir"], "train.steps=6000", "--json"]) == 0
    assert whole["weights_sha256"] != half["weights_sha256"]
    assert whole["weights_sha256"] in capsys.readouterr().out
