"""Exact resume with the settings that add state. Networks that do are in tests/networks."""

import pytest

from rlrun.config.layers import changed
from rlrun.errors import UserError
from rlrun.training.building.check import check
from tests.agents.rig import LIBRARY, assert_resumes_exactly, build, configure
from tests.games.test_every_game import GAMES

NORMALISED = "agent.normalise_obs=true agent.normalise_reward=true"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "overrides"),
    [
        *[(agent, NORMALISED) for agent in ("dqn", "reinforce", "ppo", "sac")],
        *[(agent, "agent.replay.prioritised=true") for agent in ("dqn", "td3")],
        *[
            ("a2c", f"agent.engine={engine} agent.optimiser={optimiser} agent.momentum={momentum}")
            for engine in ("compiled", "torch")
            for optimiser in ("rmsprop", "sgd")
            for momentum in (0, 0.9)
        ],
        ("dqn", "agent.target_update=hard agent.target_every=70"),
        ("dqn", "env.max_episode_steps=4 env.frame_stack=3 agent.n_step=5"),
        ("ddpg", "agent.noise=ou"),
        ("sac", "agent.noise=ou"),
        ("dqn", "agent.dueling=true agent.dueling_hidden=[8]"),
        ("sac", "agent.optimiser=sgd agent.momentum=0.5"),
        ("ppo", "env.options.actions=bounded agent.shared_network=true"),
        ("reinforce", "env.options.steps=3 agent.update_every=60 agent.baseline=false"),
    ],
)
def test_with_settings(agent, overrides, tmp_path):
    assert_resumes_exactly(configure(agent, overrides), tmp_path)


def test_with_an_episode_that_has_outgrown_its_first_room(tmp_path):
    config = configure("reinforce", "env.num_envs=1 env.options.steps=100")
    assert_resumes_exactly(config, tmp_path, stop_at=170, end=200)


@pytest.mark.parametrize("agent", ["dqn", "reinforce", "ppo"])
@pytest.mark.parametrize("env", ["cartpole", "catcher"])
def test_on_a_vector_environment_and_on_a_game(env, agent, tmp_path):
    section = LIBRARY.values([f"env={env}"])["env"] | {"num_envs": 4, "max_episode_steps": 12}
    values = configure(agent, NORMALISED).values | {"env": section}
    assert_resumes_exactly(check(changed(values, {"env.frame_stack": 2})), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_on_every_game(game, tmp_path):
    section = LIBRARY.values([f"env={game}"])["env"] | {"num_envs": 4, "max_episode_steps": 30}
    values = configure("dqn").values | {"env": section}
    assert_resumes_exactly(check(changed(values, {"env.pixels.size": 16})), tmp_path)


@pytest.mark.parametrize("key", ["agent.normalise_obs", "agent.normalise_reward"])
def test_a_policy_that_was_normalised_does_not_load_into_one_that_is_not(key):
    with pytest.raises(UserError, match=f"{key}=true"):
        build("dqn").policy.load_state_dict(build("dqn", f"{key}=true").policy.state_dict())
