"""The real emulators."""

import contextlib
import importlib.util
from pathlib import Path

import av
import numpy as np
import psutil
import pytest

from rlrun.config.library import Library
from rlrun.errors import RunError
from rlrun.training.building.check import env_spec
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly, play, start, weights

pytestmark = pytest.mark.slow
SMALL = "env.num_envs=2 env.max_episode_steps=30 env.size=36 eval.episodes=2 eval.every=0 threads=1"
EVERYONE = np.ones(2, np.bool_)


def built(name, *words, purpose="eval"):
    spec = env_spec(Library().values([f"env={name}", *words])["env"])
    return contextlib.closing(spec.build(2, purpose))


def emulators():
    return [
        child for child in psutil.Process().children() if "rlrun.envs.emulators.worker" in child.cmdline()
    ]


@pytest.mark.parametrize(("agent", "env"), [("dqn", "atari"), ("a2c", "retro"), ("ppo", "doom")])
def test_it_trains_resumes_evaluates_and_is_filmed(cli, agent, env):
    sooner = "agent.warmup_steps=20" if agent == "dqn" else "agent.update_every=40"
    first = cli("train", f"agent={agent}", f"env={env}", *SMALL.split(), sooner, "train.steps=50", "--json")
    assert first["preset"] == f"{agent}_{env}" and first["updates"]
    resumed = cli("resume", "latest", "train.steps=100", "--json")
    assert ("episodes restart" in cli.stderr) == (env == "atari")
    assert resumed["updates"] > first["updates"]
    assert cli("eval", "latest", "--json") == resumed["eval"]
    alone = cli("eval", "latest", "eval.episodes=1", "--video", "a.mp4", "--json")
    assert alone["returns"] == resumed["eval"]["returns"][:1]
    with av.open("a.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(frames) == alone["length_mean"] + 1 and (frames[0] != frames[-1]).any()
    assert not emulators()
    assert {path.name for path in Path().iterdir()} == {"outputs", "a.mp4"}


@pytest.mark.parametrize("env", ["retro", "doom"])
def test_emulators_in_processes_resume_exactly(env, tmp_path):
    words = f"env={env} {SMALL} agent.warmup_steps=20 agent.batch_size=4 agent.overlap={env == 'doom'}"
    assert_resumes_exactly(compose(words.split()), tmp_path, end=120)
    assert not emulators()


def test_atari_repeats_to_the_bit_while_it_steps_and_learns_at_once():
    config = compose(f"env=atari {SMALL} agent.warmup_steps=20 agent.batch_size=4 agent.overlap=true".split())
    early, late = play(start(config), 120), start(config)
    late.envs.send = lambda actions, active: None  # its emulators wait for the updates
    assert weights(play(late, 120)) == weights(early) != weights(start(config))


def test_an_atari_episode_is_a_whole_game_with_its_raw_score():
    with built("atari", "env.id=ALE/SpaceInvaders-v5", purpose="video") as envs:
        obs, rng, rewards = envs.reset([1, 2]), np.random.default_rng(0), []
        assert obs.shape == (2, 4, 84, 84) and (obs == obs[:, :1]).all()
        while not (step := envs.step(rng.integers(6, size=2), EVERYONE)).ended.any():
            rewards += step.reward.tolist()
        assert max(rewards) >= 10 and len(rewards) > 2 * 250 and step.terminated.any()
        first = envs.restart(step)
        assert (first[~step.ended] == step.obs[~step.ended]).all() and (first != step.obs).any()
        assert not envs.step(np.zeros(2, int), EVERYONE).ended.any()
        assert envs.render(0).shape == (210, 160, 3)


def test_a_million_atari_frames_take_under_seven_and_a_half_gigabytes():
    replay = start(compose(["env=atari", "agent.replay.capacity=1e6"])).agent.replay_bytes()
    assert 84 * 84 * 10**6 < replay < 7.5e9


def test_buttons_are_pressed_together():
    with built("retro", "env.buttons=[[LEFT,B],[RIGHT,B]]", "env.state=Level1", "env.noop_max=0") as envs:
        first = envs.reset([0, 0])
        for _ in range(30):
            obs = envs.step(np.array([0, 1]), EVERYONE).obs
        assert envs.action_space.n == 2 and (first[0] == first[1]).all() and (obs[0] != obs[1]).any()


def test_an_emulator_that_dies_fails_the_run():
    with built("retro") as envs:
        envs.reset([0, 0])
        envs.inner.remotes[0].worker.process.kill()
        with pytest.raises(RunError, match="an emulator's process died"):
            envs.step(np.zeros(2, int), EVERYONE)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("env=atari env.id=brekout", "Did you mean breakout?"),
        ("env=retro env.id=SonicTheHedgehog-Genesis", "has no ROM here. Add yours with"),
        ("env=retro env.state=Level2", "Did you mean Level1?"),
        ("env=retro env.buttons=[[left]]", "Did you mean LEFT?"),
        ("env=doom env.id=VizdoomBasic-v0", "Did you mean VizdoomBasic-v1?"),
        ("env=mario", "pip install gym-super-mario-bros"),
    ],
)
def test_refusals(cli, words, complaint):
    if "mario" in words and importlib.util.find_spec("gym_super_mario_bros"):
        pytest.skip("it is installed")
    message = cli("train", *words.split(), status=2)
    assert complaint in message and message.count("\n") == 1
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("words", "sticky"),
    [("env.id=PongNoFrameskip-v4", 0), ("env.id=ALE/Pong-v5", 0.25), ("env.id=Pong-v4 env.sticky=0.1", 0.1)],
)
def test_sticky_actions_go_by_the_id(words, sticky):
    assert compose(["env=atari", *words.split()]).env.sticky == sticky


def test_dooms_timeout_is_no_end():
    with contextlib.closing(compose(["env=doom", "env.noop_max=0"]).env.build(1, "train")) as envs:
        envs.reset([0])
        while not (step := envs.step(np.zeros(1, np.int64), np.ones(1, np.bool_))).ended[0]:
            pass
    assert step.truncated[0] and not step.terminated[0]
