"""A user's own agent: the example of docs/own-agent.md, and what the loop accepts from one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rlrun.agents.random import Random, RandomPolicy
from rlrun.config.library import Library
from rlrun.errors import RunError, UserError
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.agents.rig import configure, play, start, weights

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_agent"
LAKE = "agent=linear_q env=gym env.id=FrozenLake-v1 env.options.is_slippery=false eval.episodes=2"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return lambda overrides: compose(f"{LAKE} {overrides}".split(), Library([EXAMPLE / "conf"]))


@pytest.mark.slow
def test_the_example_is_trained_evaluated_and_resumed_from_a_users_folder(example, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "mine")

    def rlrun(line):
        command = [sys.executable, "-m", "rlrun", *line.split(), "--json"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    def result_of(line):
        done = rlrun(line)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    # Epsilon is constant, so that a larger budget stretches nothing.
    settings = "schedule=constant agent.lr=0.5 agent.gamma=0.9 tracking.video_frames=0 tracking.every=1000"
    trained = result_of(f"train --config-dir conf {LAKE} {settings} train.steps=4000")
    assert (trained["updates"], trained["eval"]["returns"], trained["eval"]["length_mean"]) == (
        4000,
        [1, 1],
        6,
    )
    assert "train/loss" in (Path(trained["run_dir"]) / "metrics.csv").read_text()

    refused = rlrun("eval latest")
    assert refused.returncode == 2 and "--allow-import" in refused.stderr
    assert result_of("eval latest --allow-import") == trained["eval"]

    resumed = result_of("resume latest --allow-import train.steps=6000")
    unbroken = play(start(example(f"{settings} train.steps=6000")))
    assert trained["weights_sha256"] != resumed["weights_sha256"] == weights(unbroken)


def test_its_settings_are_checked(example):
    with pytest.raises(UserError, match=r"Did you mean agent\.gamma"):
        example("agent.gama=0.5")
    with pytest.raises(UserError, match=r"agent\.lr=fast"):
        example("agent.lr=fast")


def test_the_docs_show_the_example_as_it_is():
    page = (ROOT / "docs" / "own-agent.md").read_text()
    for path in EXAMPLE / "linear_q.py", EXAMPLE / "conf" / "agent" / "linear_q.yaml":
        assert path.read_text() in page


class NarrowPolicy(RandomPolicy):
    def act(self, obs, noise, deterministic):
        return super().act(obs, noise, deterministic).astype(np.int32)


class Narrow(Random):
    Policy = NarrowPolicy


class Listing(Random):
    def act(self, obs):
        return super().act(obs).tolist()


class Lonely(Random):
    def act(self, obs):
        return 0


@pytest.mark.parametrize("env", ["env=catcher", "env=cartpole", "env=gym env.id=tests.toys:Match-v0"])
def test_actions_may_be_int32_or_a_list(env):
    def outcome(target):
        words = f"agent=random {env} env.num_envs=2 env.max_episode_steps=60 eval.episodes=3"
        config = compose([*words.split(), f"agent._target_={target}"])
        loop = play(start(config), 300)
        return loop.unlogged, evaluate(loop.agent.policy, config)

    assert (
        outcome(f"{__name__}.Narrow")
        == outcome(f"{__name__}.Listing")
        == outcome("rlrun.agents.random.Random")
    )


def test_one_action_for_several_environments_is_refused():
    with pytest.raises(RunError, match="for 4 environments"):
        play(start(configure("random", f"agent._target_={__name__}.Lonely")))
