"""A setting of an environment has an effect, or is refused with what it needs."""

import pytest

from rlrun.config.switches import UnusedKeys
from rlrun.training.building.compose import compose
from rlrun.training.building.unused import refuse_unused
from tests.habits.cases import LIBRARY

TEAM = "env=pettingzoo env.id="
CLOCK = "env=gym env.factory=tests.envs.units:Plant"
IMAGE = "env=gym env.factory=tests.outside:SixChannels"


@pytest.mark.parametrize(
    ("word", "needs", "off", "on"),
    [
        ("env.pixels.size=16", "env.obs=pixels", "env=catcher", "env=catcher env.obs=pixels"),
        ("env.solved.gap=0.1", "env.solved.by=policy", "env=cartpole", "env=chain"),
        ("env.solved.goal=3", "env.solved.by=mean", "env=chain", "env=chain env.solved.by=each"),
        ("env.solved.episodes=3", "env.solved.goal", "env=cartpole", "env=cartpole env.solved.goal=0"),
        ("env.channels=last", "an image", "env=cartpole", IMAGE),
        ("env.channels=last", "an env.read_as other than flat", f"{IMAGE} env.read_as=flat", IMAGE),
        ("env.scale_actions=true", "actions that are numbers", "env=cartpole", "env=pendulum"),
        ("env.precision=float64", "an observation of float64", "env=cartpole", CLOCK),
        ("env.picture_size=8", "players", f"{TEAM}tests.teams:Match", f"{TEAM}tests.habits.cases:Colours"),
        ("env.grey=true", "players", f"{TEAM}tests.teams:Match", f"{TEAM}tests.habits.cases:Colours"),
        (
            "env.options.collusion=1",
            "env.options.second=follower",
            "env=rps",
            "env=rps env.options.second=follower",
        ),
        (
            "env.options.map_seed=1",
            "env.options.max_cost",
            "env=rideshare env.options.max_cost=0",
            "env=rideshare",
        ),
    ],
)
def test_a_key_is_refused_while_its_switch_is_off(word, needs, off, on):
    def composed(words):
        refuse_unused(compose(["agent=random", *words.split(), word], LIBRARY), [word.partition("=")[0]])

    composed(on)
    with pytest.raises(UnusedKeys, match=f"no effect in this run: it needs {needs}"):
        composed(off)


@pytest.mark.parametrize(
    "line", ["env=acrobot env.compiled=false env.vectorised=false", "env=rideshare env.max_episode_steps=100"]
)
def test_a_key_that_forbids_what_does_not_happen_anyway_is_kept(line):
    assert compose(["agent=random", *line.split()], LIBRARY).overrides[1:] == tuple(line.split())
