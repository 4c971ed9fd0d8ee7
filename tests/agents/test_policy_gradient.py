"""REINFORCE, A2C and PPO."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Independent, Normal

from rlrun.compiler.streams import Noise
from rlrun.replay.rollout import Experience, explained_variance
from tests.agents.rig import (
    UNIT_STEP,
    Twin,
    build,
    configure,
    listen,
    play,
    set_table,
    set_weights,
    shake,
    snapshot,
    start,
    step,
    update_on,
)
from tests.toys import HIGH, LOW

STATES = np.eye(3, dtype=np.float32)
both_engines = pytest.mark.parametrize("engine", ["agent.engine=compiled", "agent.engine=torch"])


@pytest.mark.parametrize("engine", ["compiled", "torch"])
@pytest.mark.parametrize("actions", ["discrete", "bounded"])
@pytest.mark.parametrize(("shared", "normalise"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("name", ["reinforce", "a2c", "ppo"])
def test_an_update_steps_down_the_textbook_loss(name, shared, normalise, actions, engine):
    agent = build(
        name,
        f"{UNIT_STEP} agent.engine={engine} env.options.actions={actions} agent.shared_network={shared} "
        f"agent.normalise_advantage={normalise} agent.entropy_weight=0.3 agent.value_weight=0.7 "
        "agent.log_std=-0.25 schedule.clip.start=0.2",
    )
    rng, policy, twins = np.random.default_rng(0), agent.policy, {}
    for part in "actor", "critic", "log_std":
        if (net := getattr(policy, part)) is not None:
            shake(net, rng, 0.2)
            twins[part] = Twin(net)
    obs = rng.normal(size=(21, 3)).astype(np.float32)
    outputs = twins["actor"](obs)
    outputs, values = (outputs[:, :-1], outputs[:, -1]) if shared else (outputs, twins["critic"](obs)[:, 0])
    if actions == "discrete":
        action, choices = rng.integers(3, size=21), Categorical(logits=outputs)
    else:
        action = rng.normal(size=(21, 2)).astype(np.float32)
        choices = Independent(Normal(outputs, (twins["log_std"].weights["bias"] - 0.25).exp()), 1)
    log_prob = choices.log_prob(torch.tensor(action))
    shift, advantage, target = rng.normal(size=(3, 21)).astype(np.float32)
    batch = Experience(obs, action, np.float32(log_prob.detach().numpy() + 0.3 * shift), advantage, target)

    advantage = torch.tensor(advantage).double()
    if normalise:
        advantage = (advantage - advantage.mean()) / advantage.std()
    if name == "ppo":
        ratio = (log_prob - torch.tensor(batch.log_prob)).exp()
        assert ratio.min() < 0.8 and ratio.max() > 1.2
        policy_loss = -torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
    else:
        policy_loss = -(advantage * log_prob).mean()
    value_loss, entropy = ((values - torch.tensor(target)) ** 2).mean(), choices.entropy().mean()
    loss = policy_loss + 0.7 * value_loss - 0.3 * entropy

    update_on(agent, batch)
    for twin in twins.values():
        twin.assert_stepped_down(loss)
    metrics = agent.metrics()
    expected = {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
    for key, value in expected.items():
        assert metrics[key] == pytest.approx(value.item(), abs=1e-5), key


@both_engines
def test_ppo_clipping_by_hand(engine):
    words = (
        "agent.normalise_advantage=false agent.entropy_weight=0 agent.value_weight=0 schedule.clip.start=0.2"
    )
    agent = build("ppo", f"{UNIT_STEP} {engine} {words}", network="linear")
    ratios, advantages = np.float32([1.5, 1.5, 0.5, 0.5, 1.1]), np.float32([2, -2, 2, -2, 2])
    set_weights(agent.policy.actor, {"out.weight": 0, "out.bias": 0})  # each action has a probability of 1/3
    old_log_probs, zeros = np.log(1 / 3 / ratios), np.zeros(5, np.float32)
    update_on(
        agent, Experience(STATES[[0, 1, 2, 0, 0]], np.zeros(5, np.int64), old_log_probs, advantages, zeros)
    )
    # A move that has already gone far enough in the good direction gets no gradient: 0, 3, -1, 0 and -2.2.
    moved = snapshot(agent.policy.actor)["out.weight"][0]
    assert -5 * moved / (1 - 1 / 3) == pytest.approx([-2.2, 3, -1], rel=1e-5)
    metrics = agent.metrics()
    assert 5 * metrics["policy_loss"] == pytest.approx(-2.4 + 3 - 1 + 1.6 - 2.2, rel=1e-5)
    assert 5 * metrics["kl"] == pytest.approx(0.1 - math.log(1.5**2 * 0.5**2 * 1.1), rel=1e-5)
    assert metrics["clip_fraction"] == pytest.approx(0.8)


def test_explained_variance_by_hand():
    returns = np.float32([0, 4])
    assert explained_variance(np.float32([-1, 1]), returns) == 0.75
    assert explained_variance(np.float32([-2, 2]), returns) == 0
    assert explained_variance(returns, np.float32([3, 3])) == 0  # nothing to explain, and no NaN


def learned_from(name, overrides, moves):
    """Plays (state, reward, next state, flags) moves in one environment, with states worth 10, 20 and 40."""
    agent = build(
        name,
        f"env.num_envs=1 agent.gamma=0.5 agent.update_every={len(moves)} {overrides}",
        network="linear",
    )
    set_table(agent.policy.critic, [[10], [20], [40]])
    rollout = listen(agent)
    for state, reward, following, flags in moves:
        obs = STATES[[state]]
        agent.observe(obs, agent.act(obs), step(STATES[[following]], [reward], **flags))
    return rollout()


# The episode that is cut short ends in state 2, and the next one begins in state 0.
MOVES = [
    (0, 1, 1, {}),
    (1, 2, 2, {"truncated": True}),
    (0, 3, 1, {}),
    (1, 4, 2, {"terminated": True}),
    (0, 5, 1, {}),
]


@pytest.mark.parametrize(
    ("gae_lambda", "advantages"),
    [(0, [1, 2, 3, -16, 5]), (0.5, [1.5, 2, -1, -16, 5]), (1, [2, 2, -5, -16, 5])],
)
@both_engines
def test_advantages_by_hand(gae_lambda, advantages, engine):
    batch = learned_from("a2c", f"{engine} agent.gae_lambda={gae_lambda}", MOVES)
    assert batch.advantage.tolist() == advantages
    assert (batch.returns - batch.advantage).tolist() == [10, 20, 10, 20, 10]


@pytest.mark.parametrize(("flag", "target"), [("terminated", 4), ("truncated", 24)])
@both_engines
def test_an_end_on_the_last_step_of_a_rollout(flag, target, engine):
    assert learned_from("a2c", engine, [(1, 4, 2, {flag: True})]).returns.tolist() == [target]


@both_engines
def test_a_row_that_only_resets_is_not_learned_from(engine):
    moves = [MOVES[1], (2, 99, 0, {"valid": False}), MOVES[4]]
    assert learned_from("a2c", f"{engine} agent.gae_lambda=1", moves).returns.tolist() == [22, 15]


@pytest.mark.parametrize(
    ("baseline", "returns", "advantages"),
    [(True, [12, 22, 5, 4], [2, 2, -5, -16]), (False, [2, 2, 5, 4], [2, 2, 5, 4])],
)
def test_reinforce_returns_by_hand(baseline, returns, advantages):
    batch = learned_from("reinforce", f"agent.baseline={baseline}", MOVES[:4])
    assert batch.returns.tolist() == returns
    assert batch.advantage.tolist() == advantages


@pytest.mark.parametrize("name", ["reinforce", "a2c", "ppo"])
def test_actions_are_drawn_from_the_policy(name):
    agent, obs = build(name, "env.num_envs=16", network="linear"), STATES[[0] * 16]
    set_table(agent.policy.actor, np.log([[0.1, 0.6, 0.3]] * 3))
    actions = np.concatenate([agent.act(obs) for _ in range(500)])
    assert np.bincount(actions) / len(actions) == pytest.approx([0.1, 0.6, 0.3], abs=0.02)
    assert (agent.policy.act(obs, agent.noise, deterministic=True) == 1).all()


def test_gaussian_actions_have_the_mean_and_spread_asked_for():
    policy = build("ppo", "env.options.actions=unbounded agent.log_std=-1", network="linear").policy
    set_table(policy.actor, [[3, -2]] * 3)
    actions = policy.act(STATES[[0] * 5000], Noise(range(5000)), deterministic=False)
    assert actions.mean(axis=0) == pytest.approx([3, -2], abs=0.02)
    assert actions.std(axis=0) == pytest.approx(math.exp(-1), rel=0.03)


@pytest.mark.parametrize("name", ["reinforce", "a2c"])
def test_the_environment_gets_clipped_actions_and_learning_the_drawn_ones(name):
    loop = start(configure(name, "env.options.actions=bounded agent.log_std=2"))
    rollout = listen(loop.agent, loop)
    play(loop, 20)  # the toy refuses an action out of bounds
    assert (rollout().action < LOW).any() and (rollout().action > HIGH).any()


@pytest.mark.parametrize(("batch_size", "sizes"), [(8, [8] * 3), (10, [8] * 3), (23, [12] * 2), (500, [24])])
def test_each_ppo_epoch_uses_every_step_once(batch_size, sizes):
    overrides = (
        f"env.options.actions=bounded agent.update_every=24 agent.epochs=3 agent.batch_size={batch_size}"
    )
    loop = start(configure("ppo", f"agent.engine=torch {overrides}"))
    loop.agent.update = (batches := []).append
    play(loop, 24)
    assert [len(batch.obs) for batch in batches] == sizes * 3
    epochs = np.concatenate([batch.action[:, 0] for batch in batches]).reshape(3, 24)
    assert (np.sort(epochs) == np.sort(loop.agent.rollouts.buffer.actions[..., 0], axis=None)).all()
    assert (epochs[0] != epochs[1]).any()


def test_ppo_starts_each_round_at_a_ratio_of_one_while_the_observation_scale_moves():
    config = configure("ppo", "agent.normalise_obs=true agent.epochs=1 agent.batch_size=16 agent.lr=0.1")
    metrics = play(start(config), 160).agent.metrics()
    assert abs(metrics["kl"]) < 1e-6
    assert metrics["clip_fraction"] == 0
    assert {"explained_variance", "clip", "lr"} < metrics.keys()


@pytest.mark.parametrize(("name", "updates"), [("a2c", 7), ("ppo", 28), ("reinforce", 6)])
def test_update_counts(name, updates):
    # A round is 16 steps, but REINFORCE waits for whole episodes: four of five steps.
    assert play(start(configure(name)), 120).clock.updates == updates


@pytest.mark.parametrize("name", ["reinforce", "a2c"])
def test_abandoned_episodes_do_not_leak_into_the_next(name):
    config = configure(name, "env.id=tests.toys:Wage-v0 env.options.ends=true agent.update_every=32")
    loop = play(start(config), 12)
    loop.agent.abandon_episodes()
    loop.begin_episodes()
    rollout = listen(loop.agent, loop)
    play(loop, 44)
    assert rollout().obs.sum(axis=0).tolist() == [4] * 8 + [0]  # each time once in each environment


@pytest.mark.parametrize(
    ("words", "normalises"),
    [
        ("", True),
        ("agent.baseline=false", False),
        ("agent.baseline=false agent.normalise_advantage=true", True),
    ],
)
def test_reinforce_without_a_baseline_subtracts_nothing_unless_asked(words, normalises):
    assert configure("reinforce", words).values["agent"]["normalise_advantage"] is normalises
