"""DDPG, TD3 and SAC."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from rlrun.compiler.streams import Noise
from rlrun.replay.uniform import Sample
from tests.agents.rig import (
    UNIT_STEP,
    Twin,
    build,
    configure,
    explored,
    play,
    set_table,
    shake,
    snapshot,
    start,
    step,
    updated,
)
from tests.toys import HIGH, LOW

TORCH = "agent.engine=torch"  # whose noise a test can fix. test_engines.py holds the compiled engine to it.
STATES = np.eye(3, dtype=np.float32)
DISCOUNTS = np.float32([0.5, 0.5, 0])
BATCH = Sample(
    obs=STATES,
    action=np.float32([[0.5, -0.5], [0.1, 0.2], [-0.9, 0.3]]),
    reward=np.float32([1, 2, 3]),
    next_obs=STATES[[1, 2, 0]],
    discount=DISCOUNTS,
    weight=np.float32([1, 0.5, 0.25]),
    slots=np.zeros((3, 2), np.int64),
)


def targets(agent):
    """What the critics are moved toward, where each target critic is the lower in one state."""
    agent.clock.updates = 1  # past the first update, which copies the actor
    tables = [[99], [10], [40], [2], [4]], [[99], [20], [30], [2], [4]]  # three states, then two actions
    for target, table in zip(agent.critics.targets, tables, strict=False):
        set_table(target, table)
    set_table(agent.critics.online[0], np.zeros((5, 1)))
    return -updated(agent, BATCH)


@pytest.fixture
def unit_noise(monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.ones_like)


@pytest.mark.parametrize(
    ("name", "overrides", "next_values"),
    [
        ("ddpg", "agent.target_noise=0", [10 + 2 * 0.5 + 4 * 0.9, 40 + 2 * 0.5 + 4 * 0.9]),
        ("td3", "agent.target_noise=0.05", [10 + 2 * 0.55 + 4 * 0.95, 30 + 2 * 0.55 + 4 * 0.95]),
        # The noise is clipped to 0.3, and then the second action to 1.
        ("td3", "agent.target_noise=2 agent.target_noise_clip=0.3", [10 + 1.6 + 4, 30 + 1.6 + 4]),
    ],
)
def test_ddpg_and_td3_targets_by_hand(name, overrides, next_values, unit_noise):
    agent = build(name, f"{TORCH} {overrides}", network="linear")
    set_table(agent.target_actor, np.arctanh([[0.5, 0.9]] * 3))
    assert targets(agent) == pytest.approx([1 + 0.5 * next_values[0], 2 + 0.5 * next_values[1], 3])


def test_sac_targets_by_hand(unit_noise):
    agent = build("sac", f"{TORCH} agent.temperature=0.5", network="linear")
    # With a standard deviation of 2 and a draw of 1, the action is (0.5, 0).
    set_table(agent.policy.actor, [[math.atanh(0.5) - 2, -2, math.log(2), math.log(2)]] * 3)
    density = math.exp(-0.5) / (2 * math.sqrt(2 * math.pi))
    bonus = -0.5 * math.log(density / (1 - 0.5**2) * density)
    assert targets(agent) == pytest.approx([1 + 0.5 * (11 + bonus), 2 + 0.5 * (31 + bonus), 3])


@pytest.mark.parametrize("name", ["ddpg", "td3", "sac"])
def test_an_update_steps_down_the_textbook_losses(name, unit_noise):
    agent = build(
        name, f"{TORCH} {UNIT_STEP} agent.tau=0.25", wishes="agent.actor_delay=1 agent.temperature=0.5"
    )
    rng = np.random.default_rng(0)
    for net in agent.policy.actor, *agent.critics.online:
        shake(net, rng, 0.1)
    actor, critics = Twin(agent.policy.actor), [Twin(critic) for critic in agent.critics.online]
    old_targets = [snapshot(target) for target in agent.critics.targets]

    errors = updated(agent, BATCH)
    wanted = critics[0](BATCH.obs, BATCH.action)[:, 0].detach() - errors
    for critic in critics:
        squares = (critic(BATCH.obs, BATCH.action)[:, 0] - wanted) ** 2
        critic.assert_stepped_down((torch.tensor(BATCH.weight) * squares).mean())

    critics = [
        Twin(critic) for critic in agent.critics.online
    ]  # the actor climbs the critics as they now are
    if name == "sac":
        mean, log_std = actor(BATCH.obs).chunk(2, dim=1)
        action = (mean + log_std.exp()).tanh()
        squashed = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
        log_prob = squashed.log_prob(action).sum(1)
        lowest = torch.minimum(*(critic(BATCH.obs, action)[:, 0] for critic in critics))
        actor.assert_stepped_down((0.5 * log_prob - lowest).mean())
        surplus = -log_prob.mean().item() + 2  # entropy, above the target of -1 for each action
        assert agent.log_temperature.item() == pytest.approx(math.log(0.5) - surplus, abs=1e-5)
    else:
        actor.assert_stepped_down(-critics[0](BATCH.obs, actor(BATCH.obs).tanh()).mean())
        for key, value in snapshot(agent.target_actor).items():
            expected = 0.75 * actor.weights[key].detach().numpy() + 0.25 * snapshot(actor.net)[key]
            np.testing.assert_allclose(value, expected, atol=1e-6)

    for target, old, critic in zip(agent.critics.targets, old_targets, agent.critics.online, strict=True):
        for key, value in snapshot(target).items():
            np.testing.assert_allclose(value, 0.75 * old[key] + 0.25 * snapshot(critic)[key], atol=1e-6)


def test_a_fixed_temperature_stays():
    loop = play(start(configure("sac", "agent.temperature=0.3 agent.learn_temperature=false")), 64)
    assert loop.agent.metrics()["temperature"] == pytest.approx(0.3)


def test_td3_moves_the_actor_and_the_targets_only_after_the_delay():
    agent, moved = build("td3", "agent.actor_delay=3"), []
    nets = agent.critics.online[1], agent.policy.actor, agent.target_actor, agent.critics.targets[1]
    for agent.clock.updates in range(6):
        before = [snapshot(net)["out.bias"] for net in nets]
        updated(agent, BATCH)
        moved.append(
            [(snapshot(net)["out.bias"] != old).any() for net, old in zip(nets, before, strict=True)]
        )
    critic_only = [True, False, False, False]
    assert moved == [critic_only, critic_only, [True] * 4] * 2


def test_twin_critics_start_apart_and_each_target_as_its_critic():
    agent = build("td3")
    first, second = map(snapshot, agent.critics.online)
    assert not any(np.array_equal(first[name], second[name]) for name in first)
    np.testing.assert_equal([snapshot(target) for target in agent.critics.targets], [first, second])


def silent_ddpg(noise, envs):
    """Its actions are its noise alone."""
    overrides = f"agent.noise={noise} agent.noise_sigma=0.1 agent.noise_theta=0.25 agent.warmup_steps=0"
    agent = build("ddpg", f"{overrides} env.num_envs={envs}", network="linear")
    set_table(agent.policy.actor, np.zeros((3, 2)))
    return agent


@pytest.mark.parametrize(("noise", "kept"), [("gaussian", 0), ("ou", 0.75)])
def test_exploration_noise_is_centred_and_keeps_what_it_should(noise, kept):
    agent = silent_ddpg(noise, 32)
    draws = np.array([explored(agent, STATES[[0] * 32]) for _ in range(300)])[20:]
    assert abs(draws.mean()) < 0.01
    assert draws.std() == pytest.approx(0.1 / math.sqrt(1 - kept**2), rel=0.04)
    assert np.corrcoef(draws[:-1].ravel(), draws[1:].ravel())[0, 1] == pytest.approx(kept, abs=0.03)


def test_ou_noise_starts_afresh_with_each_episode():
    agent = silent_ddpg("ou", 3)
    ending = step(STATES, [0] * 3, terminated=[True, False, False], truncated=[False, True, False])
    agent.observe(STATES, agent.act(STATES), ending)
    assert agent.exploration.drift.any(axis=1).tolist() == [False, False, True]
    resetting = step(STATES, [0] * 3, valid=[False, True, True])
    agent.observe(STATES, agent.act(STATES), resetting)
    assert agent.exploration.drift.any(axis=1).tolist() == [False, True, True]
    agent.abandon_episodes()
    assert not agent.exploration.drift.any()


@pytest.mark.parametrize("name", ["ddpg", "sac"])
def test_the_warm_up_spans_the_bounds_and_replay_holds_actions_unstretched(name):
    agent, obs = build(name, "agent.warmup_steps=1000 agent.replay.capacity=1000"), STATES[[0] * 4]
    played = []
    for _ in range(200):
        played.append(agent.act(obs))
        agent.observe(obs, played[-1], step(obs, [0] * 4))
    assert np.min(played, axis=(0, 1)) == pytest.approx(LOW, abs=0.03)
    assert np.max(played, axis=(0, 1)) == pytest.approx(HIGH, abs=0.03)
    batch = agent.replay.buffer.sample(50, 1, 0.9)
    sent = np.array(played)[batch.slots[:, 1], batch.slots[:, 0]]
    np.testing.assert_allclose(batch.action, 2 * (sent - LOW) / (HIGH - LOW) - 1, atol=1e-6)


def test_sac_acts_by_the_distribution_that_it_learns():
    policy = build("sac", network="linear").policy
    set_table(policy.actor, [[0.3, -0.2, -1, -2]] * 3)
    unsquashed = np.arctanh(policy.draw(STATES[[0] * 5000], Noise(range(5000))))
    assert unsquashed.mean(axis=0) == pytest.approx([0.3, -0.2], abs=0.02)
    assert unsquashed.std(axis=0) == pytest.approx(np.exp([-1, -2]), rel=0.03)


@pytest.mark.parametrize(("noise", "kept"), [("gaussian", 0), ("ou", 0.75)])
@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_sac_adds_noise_that_keeps_what_it_should(noise, kept, engine):
    words = f"agent.noise={noise} agent.noise_theta=0.25 agent.warmup_steps=0 agent.engine={engine}"
    agent = build("sac", f"{words} env.num_envs=32", network="linear")
    set_table(agent.policy.actor, [[0, 0, -20, -20]] * 3)  # its own draws are all 0
    draws = np.array([agent.act(STATES[[0] * 32])[:, 1] for _ in range(300)])[20:]
    assert np.corrcoef(draws[:-1].ravel(), draws[1:].ravel())[0, 1] == pytest.approx(kept, abs=0.03)
