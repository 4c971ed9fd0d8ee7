"""Small rules of the deep agents that a learning curve would not show, each with a known answer."""

import math

import numpy as np
import pytest
import torch

from rlrun.replay.prioritised import PrioritisedReplay
from rlrun.replay.uniform import Column, Sample
from tests.agents.rig import UNIT_STEP, build, listen, set_table, set_weights, snapshot, step, updated
from tests.agents.test_continuous import BATCH, STATES, TORCH, targets
from tests.agents.test_teams import ENGINES, UNEVEN, made_up

ON_POLICY = ["reinforce", "a2c", "ppo"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("double", [False, True])
def test_dqn_bootstraps_from_the_best_action_that_the_next_state_allows(engine, double):
    words = f"{UNEVEN} agent.engine={engine} agent.double={double} agent.dueling=false"
    agent = build("dqn", words, network="linear", pair=True).player_agent
    set_weights(agent.policy.net, {"out.weight": 0, "out.bias": [10, 20, 30, 40]})
    obs, next_obs = np.zeros((2, 2, *agent.setup.layout.shape), np.float32)
    obs[:, -4:], next_obs[:, -4:] = [1, 0, 1, 0], [[1, 1, 0, 0], [1, 1, 1, 1]]
    reward, discount, weight = np.float32([[1, 2], [0.5, 0.5], [1, 1]])
    errors = updated(agent, Sample(obs, np.array([0, 0]), reward, next_obs, discount, weight, None))
    assert 10 - errors == pytest.approx([1 + 0.5 * 20, 2 + 0.5 * 40])


def test_a_late_first_update_does_not_owe_the_hard_copies_of_the_warm_up():
    agent, copied = build("dqn", "agent.target_update=hard agent.target_every=100", network="linear"), []
    for agent.clock.updates, agent.clock.steps in enumerate([550, 560, 599, 600, 610]):
        set_table(agent.policy.net, np.full((3, 1), agent.clock.steps))
        agent.target_networks.update(agent.clock)
        copied.append(snapshot(agent.target_networks.nets[0])["out.weight"][0, 0])
    assert copied == [550, 550, 550, 600, 600]


def test_replay_scales_the_next_observation_as_it_does_the_first():
    agent = build("dqn", "env.num_envs=2 agent.normalise_obs=true")
    obs = np.float32([[1] * 3, [5] * 3])  # a mean of 3, and a spread of 2
    agent.observe(obs, np.array([0, 1]), step([[7] * 3, [-3] * 3], [0, 0]))
    batch = agent.replay.sample()
    assert batch.obs[:, 0] == pytest.approx(np.float32([-1, 1])[batch.action])
    assert batch.next_obs[:, 0] == pytest.approx(np.float32([2, -3])[batch.action])


def test_new_steps_get_the_highest_priority_so_far_and_not_that_of_the_latest_batch():
    replay = PrioritisedReplay(8, 1, Column((3,)), Column((), np.int64), 0, alpha=1)
    replay.add(STATES[:1], np.array([0]), step(STATES[:1], [0]))
    for error in 8, 2:
        replay.prioritise(np.array([[0, 0]]), np.float32([error]))
    replay.add(STATES[:1], np.array([1]), step(STATES[:1], [0]))
    batch = replay.sample(100, 1, 1.0)
    assert dict(zip(batch.action.tolist(), batch.weight, strict=True)) == pytest.approx({0: 1, 1: 2 / 8})


def returns_of_one_step(name, overrides, obs, outcome):
    """In two environments, in rising order. A state is worth the first number that the critic sees."""
    words = f"env.num_envs=2 agent.update_every=2 agent.gamma=0.5 {overrides}"
    agent = build(name, words, wishes="agent.baseline=true", network="linear")
    set_table(agent.policy.critic, [[1], [0], [0]])
    rollout = listen(agent)
    agent.observe(obs, agent.act(obs), outcome)
    return sorted(rollout().returns)


@pytest.mark.parametrize("name", ON_POLICY)
@pytest.mark.parametrize(
    ("overrides", "returns"),
    [("agent.reward_clip=2", [-1, 2]), ("agent.normalise_reward=true", [-1 / 4, 7 / 4])],  # a spread of 4
    ids=["clipped", "scaled"],
)
def test_on_policy_agents_learn_from_rewards_as_clipped_or_scaled(name, overrides, returns):
    outcome = step(STATES[:2], [-1, 7], terminated=True)
    assert returns_of_one_step(name, overrides, STATES[:2], outcome) == pytest.approx(returns)


@pytest.mark.parametrize("name", ON_POLICY)
def test_the_state_at_a_time_limit_is_normalised_before_it_is_valued(name):
    obs = np.float32([[1] * 3, [5] * 3])  # a mean of 3, and a spread of 2
    outcome = step([[7] * 3, [11] * 3], [1, 1], truncated=True)
    returns = returns_of_one_step(name, "agent.normalise_obs=true", obs, outcome)
    assert returns == pytest.approx([1 + 0.5 * 2, 1 + 0.5 * 4])


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_the_returns_that_scale_rewards_restart_however_an_episode_ends(ending):
    normalisers = build("dqn", "env.num_envs=1 agent.gamma=0.5 agent.normalise_reward=true").normalisers
    normalisers.update(STATES[:1], step(STATES[:1], [8], **{ending: True}))
    normalisers.update(STATES[:1], step(STATES[:1], [2]))
    assert normalisers.rewards.unit() == pytest.approx(3)  # returns of 8 and 2: a spread of 3


@pytest.mark.parametrize(("setting", "wanted"), [("null", -2), (0, 0), (0.5, 0.5)])
def test_the_temperature_moves_by_how_far_entropy_is_from_its_target(setting, wanted, monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    agent = build(
        "sac", f"{TORCH} {UNIT_STEP} agent.temperature=1 agent.target_entropy={setting}", network="linear"
    )
    set_table(agent.policy.actor, np.zeros((3, 4)))
    updated(agent, BATCH)
    entropy = math.log(2 * math.pi)  # minus the log-density of two unit normals at 0, where tanh has slope 1
    assert agent.log_temperature.item() == pytest.approx(wanted - entropy)


def test_td3_clips_target_noise_and_target_actions_from_below_too(monkeypatch):
    monkeypatch.setattr(torch, "randn_like", lambda actions: -torch.ones_like(actions))
    agent = build("td3", f"{TORCH} agent.target_noise=2 agent.target_noise_clip=0.3", network="linear")
    set_table(agent.target_actor, np.arctanh([[0.5, -0.9]] * 3))
    worth = 2 * 0.2 + 4 * -1  # of the action (0.2, -1)
    assert targets(agent) == pytest.approx([1 + 0.5 * (10 + worth), 2 + 0.5 * (30 + worth), 3])


@pytest.mark.parametrize("name", ["td3", "sac"])
def test_the_actors_step_leaves_the_critics_batch_statistics_alone(name):
    agent = build(name, "network.norm=batch", wishes="agent.actor_delay=1")
    updated(agent, BATCH)
    assert [snapshot(critic)["norm0.num_batches_tracked"] for critic in agent.critics.online] == [1, 1]


def test_replay_holds_a_noisy_action_as_the_bounds_cut_it():
    agent = build("ddpg", "agent.warmup_steps=0 agent.noise=gaussian agent.noise_sigma=1e6")
    obs = STATES[[0] * 4]
    agent.observe(obs, agent.act(obs), step(obs, [0] * 4))
    assert set(agent.replay.buffer.sample(50, 1, 0.9).action.flat) == {-1, 1}


def test_what_a_subclass_owns_learns_at_the_scheduled_rate():
    agent = build("dqn", f"{UNIT_STEP} agent._target_=tests.agents.subclasses.OwningDQN")
    agent.clock.steps = 750  # of 1000, over which the rate falls from 1 to 0
    agent.minimise(2 * agent.scale.sum(), agent.optimiser)
    assert agent.scale.item() == 1 - 0.25 * 2


@pytest.mark.parametrize("engine", ENGINES)
def test_maddpgs_actors_learn_at_their_share_of_the_rate(engine):
    words = f"{UNIT_STEP} agent.engine={engine} agent.actor_lr_factor=0.25 agent.action_penalty=0.5"
    agent = build("maddpg", words, network="linear")
    for net in *agent.critics, *agent.target_critics:
        set_weights(net, {"out.weight": 0, "out.bias": 0})
    for actor in agent.policy.actors:
        set_weights(actor, {"out.weight": 0, "out.bias": 2})
    # With no reward the critics stay flat, so the only gradient is the penalty's: 2 x 0.5 x 2.
    updated(
        agent, made_up(agent, np.random.default_rng(0), np.zeros((6, 2, 2), np.float32), np.zeros((6, 2)))
    )
    for actor in agent.policy.actors:
        assert snapshot(actor)["out.bias"] == pytest.approx([2 - 0.25 * 2] * 2)
