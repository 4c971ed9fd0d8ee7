"""The compiled simple_spread is the package's."""

import numpy as np
import pytest

from rlrun.envs.builtin.simple_spread import SpreadEnvs
from rlrun.envs.zoo.parallel import MultiAgentEnvs
from rlrun.games import simple_spread
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly


def spec_of(words):
    return compose(f"agent=mappo env=simple_spread {words}".split()).env


@pytest.mark.parametrize(
    "words",
    [
        "",
        "env.options={N:5,local_ratio:0.2,max_cycles:40}",
        "env.options.continuous_actions=true env.scale_actions=true env.max_episode_steps=15",
    ],
)
def test_it_plays_as_the_package_does_step_for_step(words):
    spec, everyone, rng = spec_of(words), np.ones(8, np.bool_), np.random.default_rng(0)
    ours, theirs = spec.make(8, "train"), spec.make(8, "eval")
    assert (type(ours), type(theirs)) == (SpreadEnvs, MultiAgentEnvs)
    ours.reset(range(8))
    first, collisions = theirs.reset(range(8)), 0
    for world, game in zip(ours.worlds, theirs.games, strict=True):
        original = game.env.unwrapped.world
        world[simple_spread.PLACES] = [each.state.p_pos for each in original.agents]
        world[simple_spread.LANDMARKS] = [each.state.p_pos for each in original.landmarks]
    assert (ours._rows() == first).all()
    ended, shape = ~everyone, first.shape[:2]
    while not ended.all():
        actions = (
            rng.uniform(-1, 1, (*shape, 5)).astype(np.float32)
            if "continuous" in words
            else rng.integers(5, size=shape)
        )
        found, wanted = ours.step(actions, everyone), theirs.step(actions, everyone)
        for name in "obs", "reward", "shares", "terminated", "truncated":
            np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=1e-6, err_msg=name)
        ended, collisions = wanted.ended, collisions + np.ptp(wanted.shares, axis=1).astype(bool).sum()
    assert collisions > 3
    assert ours.metrics(0) == pytest.approx(theirs.metrics(0))


def test_it_starts_at_rest_and_uniformly_in_the_square():
    from scipy.stats import kstest

    envs = spec_of("").make(500, "train")
    envs.reset(range(500))
    assert not envs.worlds[:, simple_spread.VELOCITIES].any()
    places = envs.worlds[:, [simple_spread.PLACES, simple_spread.LANDMARKS]].reshape(500, -1)
    assert kstest(places.ravel(), "uniform", (-1, 2)).pvalue > 0.01
    assert np.abs(np.corrcoef(places.T) - np.eye(12)).max() < 0.2


@pytest.mark.parametrize(
    "words", ["env.compiled=false", "env.options.terminate_on_success=true", "env.frame_skip=2"]
)
def test_the_package_plays_whatever_is_not_compiled(words):
    assert type(spec_of(words).make(1, "train")) is MultiAgentEnvs


@pytest.mark.slow
def test_it_resumes_exactly(tmp_path):
    words = "agent=mappo env=simple_spread env.num_envs=4 agent.update_every=16 network.hidden=[8]"
    assert_resumes_exactly(compose(words.split()), tmp_path)
