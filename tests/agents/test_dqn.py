import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from rlrun.agents import dqn
from rlrun.compiler.streams import Noise
from rlrun.replay.uniform import Sample
from tests.agents.rig import (
    UNIT_STEP,
    Twin,
    build,
    configure,
    play,
    set_table,
    shake,
    snapshot,
    start,
    step,
    updated,
)

PLAIN = "agent.double=false agent.dueling=false agent.target_update=hard agent.target_every=1000 "
STATES = np.eye(3, dtype=np.float32)
both_engines = pytest.mark.parametrize("engine", ["compiled", "torch"])


def under_way(overrides, **more):
    """An agent past its first update, at which the target would be overwritten."""
    agent = build("dqn", PLAIN + overrides, **more)
    agent.clock.updates = 1
    return agent


def sample(obs, action, reward, next_obs, discount, weight=None):
    reward, discount = np.float32(reward), np.float32(discount)
    weight = np.ones_like(reward) if weight is None else np.float32(weight)
    return Sample(obs, np.array(action), reward, next_obs, discount, weight, None)


@both_engines
@pytest.mark.parametrize(("double", "targets"), [(False, [5.5, 31.6, -3]), (True, [3, 24.4, -3])])
def test_targets_by_hand(engine, double, targets):
    agent = under_way(f"agent.engine={engine} agent.double={double}", network="linear")
    # The networks disagree on the best action, no value equals its index, and the last step is terminal.
    set_table(agent.policy.net, [[10, 20, 30], [7, 3, 5], [-6, -2, -4]])
    set_table(agent.target_networks.nets[0], [[50, 60, 70], [4, 8, 9], [-5, 16, 24]])
    errors = updated(agent, sample(STATES, [1, 2, 0], [1, 10, -3], STATES[[1, 2, 0]], [0.5, 0.9, 0]))
    assert np.float32([20, 5, -6]) - errors == pytest.approx(targets)


def test_the_projection_by_hand():
    support = np.float32([-2, 0, 2, 4])
    probs = np.float32([[0.1, 0.2, 0.3, 0.4]] * 5)
    reward, discount = np.float32([1, 0.5, 0, 2, -9]), np.float32([0.5, 0, 1, 1, 0.5])
    expected = [
        [0, 0.2, 0.6, 0.2],  # the atoms move to 0, 1, 2 and 3
        [0, 0.75, 0.25, 0],  # a terminal step: all to 0.5
        [0.1, 0.2, 0.3, 0.4],  # landing exactly on an atom loses nothing
        [0, 0.1, 0.2, 0.7],  # past the top
        [1, 0, 0, 0],  # past the bottom
    ]
    returns = torch.tensor(reward[:, None] + discount[:, None] * support)
    np.testing.assert_allclose(dqn.project(returns, torch.tensor(probs), -2, 4), expected, atol=1e-6)


@both_engines
@pytest.mark.parametrize("loss", ["mse", "huber", "distributional"])
@pytest.mark.parametrize(("double", "dueling"), list(itertools.product([False, True], repeat=2)))
def test_an_update_steps_down_the_textbook_loss(engine, loss, double, dueling):
    head = "agent.distributional=true" if loss == "distributional" else f"agent.loss={loss}"
    agent = under_way(
        f"{UNIT_STEP} agent.engine={engine} {head} agent.double={double} agent.dueling={dueling} "
        "agent.v_min=-5 agent.v_max=5"
    )
    rng, rows, support = np.random.default_rng(0), torch.arange(13), torch.arange(-5.0, 6)
    shake(agent.policy.net, rng)
    shake(agent.target_networks.nets[0], rng)
    obs, next_obs = rng.normal(size=(2, 13, 3)).astype(np.float32)
    discounts, weights = rng.choice([0, 0.9, 0.81], 13), rng.uniform(0.1, 1, 13)
    batch = sample(obs, rng.integers(3, size=13), 2 * rng.normal(size=13), next_obs, discounts, weights)
    reward, discount, weight = map(torch.tensor, (batch.reward, batch.discount, batch.weight))
    online, target, target_before = (
        Twin(agent.policy.net),
        Twin(agent.target_networks.nets[0]),
        snapshot(agent.target_networks.nets[0]),
    )

    def head_of(net, obs):
        out = net(obs).reshape(13, 3 + dueling, -1)
        return out[:, :1] + out[:, 1:] - out[:, 1:].mean(1, keepdim=True) if dueling else out

    def q_of(head):
        return (head.softmax(-1) * support).sum(-1) if loss == "distributional" else head[..., 0]

    best = q_of(head_of(online if double else target, next_obs)).argmax(1)
    future, predicted = (
        head_of(target, next_obs)[rows, best].detach(),
        head_of(online, obs)[rows, batch.action],
    )
    if loss == "distributional":  # equation 7 of Bellemare et al., with atoms 1 apart
        moved = (reward[:, None] + discount[:, None] * support).clamp(-5, 5)
        shares = (1 - (moved[:, None, :] - support[:, None]).abs()).clamp(0, 1)
        wanted = (shares * future.softmax(-1)[:, None]).sum(-1)
        errors = losses = F.cross_entropy(predicted, wanted, reduction="none")
    else:
        wanted = reward + discount * future[:, 0]
        losses = (F.huber_loss if loss == "huber" else F.mse_loss)(predicted[:, 0], wanted, reduction="none")
        errors = predicted[:, 0] - wanted
        assert errors.abs().min() < 1 < errors.abs().max()  # both of Huber's branches

    np.testing.assert_allclose(updated(agent, batch), errors.detach(), atol=1e-5)
    online.assert_stepped_down((weight * losses).mean())
    np.testing.assert_equal(snapshot(agent.target_networks.nets[0]), target_before)
    metrics = agent.metrics()
    assert metrics["loss"] == pytest.approx((weight * losses).mean().item(), rel=1e-5)
    assert metrics["q"] == pytest.approx(q_of(predicted).mean().item(), abs=1e-5)


ONE_STEP = sample(STATES, [0, 1, 2], [1, 2, 3], STATES, [0.9] * 3)


@both_engines
def test_a_soft_update_moves_every_weight_and_bias_by_tau(engine):
    agent = under_way(f"agent.engine={engine} agent.target_update=soft agent.tau=0.25")
    shake(agent.policy.net, np.random.default_rng(0))
    online, target = snapshot(agent.policy.net), snapshot(agent.target_networks.nets[0])
    updated(agent, ONE_STEP)
    for name, value in snapshot(agent.target_networks.nets[0]).items():
        np.testing.assert_allclose(value, 0.75 * target[name] + 0.25 * online[name], atol=1e-6)


@pytest.mark.parametrize("overrides", ["agent.engine=compiled", "agent.engine=torch network.norm=batch"])
def test_a_hard_update_copies_everything_once_in_each_interval(overrides):
    agent, copied_at = under_way(f"{overrides} agent.target_every=100 schedule.lr.shape=constant"), []
    updated(agent, ONE_STEP)
    for steps in 99, 100, 100, 199, 230, 299, 301:
        agent.clock.steps, online = steps, snapshot(agent.policy.net)
        online.pop("norm0.num_batches_tracked", None)  # a count that no output depends on
        updated(agent, ONE_STEP)
        if all(
            np.array_equal(value, snapshot(agent.target_networks.nets[0])[name])
            for name, value in online.items()
        ):
            copied_at.append(steps)
    assert copied_at == [100, 230, 301]


@both_engines
@pytest.mark.parametrize("update", ["hard", "soft"])
def test_the_target_starts_from_weights_that_were_loaded(engine, update):
    agent = build("dqn", f"agent.engine={engine} agent.target_update={update}")
    shake(agent.policy.net, np.random.default_rng(0))
    loaded = snapshot(agent.policy.net)
    updated(agent, ONE_STEP)
    np.testing.assert_equal(snapshot(agent.target_networks.nets[0]), loaded)


@pytest.mark.parametrize("envs", [1, 4, 20])
@pytest.mark.parametrize(
    ("warmup", "every", "each", "updates"), [(0, 1, 1, 100), (40, 10, 3, 18), (45, 8, 1, 7), (100, 1, 1, 0)]
)
def test_the_number_of_updates_does_not_depend_on_the_number_of_environments(
    envs, warmup, every, each, updates
):
    overrides = f"agent.warmup_steps={warmup} agent.update_every={every} agent.gradient_steps={each}"
    loop = play(start(configure("dqn", f"env.num_envs={envs} agent.engine=compiled {overrides}")), 100)
    assert loop.clock.updates == loop.agent.optimiser.state[0]["step"] == updates


SWITCHES = ("double", "dueling", "noisy", "distributional", "replay.prioritised")


@pytest.mark.slow
@pytest.mark.parametrize("n_step", [1, 3])
@pytest.mark.parametrize("on", list(itertools.product([False, True], repeat=len(SWITCHES))), ids=str)
def test_every_combination_of_switches_trains(on, n_step):
    switches = " ".join(f"agent.{name}={value}" for name, value in zip(SWITCHES, on, strict=True))
    loop = start(configure("dqn", f"{switches} agent.n_step={n_step}"))
    before = snapshot(loop.agent.policy.net)
    play(loop, 64)
    assert math.isfinite(loop.agent.metrics()["loss"])
    assert not any(
        np.array_equal(value, before[name]) for name, value in snapshot(loop.agent.policy.net).items()
    )


def test_epsilon_is_the_share_of_random_actions():
    agent = build("dqn", "schedule.epsilon.shape=constant schedule.epsilon.start=0.3", network="linear")
    set_table(agent.policy.net, [[0, 1, 0]] * 3)
    agent.noise = agent.exploration.noise = Noise(range(10_000))
    actions = agent.act(STATES[[0] * 10_000])
    assert np.bincount(actions) / 10_000 == pytest.approx([0.1, 0.8, 0.1], abs=0.015)


def test_noisy_layers_explore_in_place_of_epsilon():
    agent = build("dqn", "agent.noisy=true")
    chosen = set()
    for agent.clock.steps in range(0, 120, 4):
        actions = agent.act(STATES[[0] * 4])
        assert (actions == agent.policy.action_values(STATES[:1]).argmax()).all()
        chosen.add(actions[0])
    assert len(chosen) > 1


def test_errors_become_priorities_and_beta_rises_to_one():
    loop = start(configure("dqn", "agent.replay.prioritised=true agent.replay.beta=0.4 train.steps=160"))
    replay = play(loop, 80).agent.replay.buffer
    assert replay.beta == pytest.approx(0.7)
    assert len(np.unique(replay.tree[len(replay.tree) // 2 :])) > 8
    assert play(loop).agent.replay.buffer.beta == 1


def test_clipping_changes_what_is_learned_from_but_not_the_reported_return():
    loop = play(start(configure("dqn", "env.id=tests.toys:Wage-v0 agent.reward_clip=0.25")), 32)
    assert list(loop.recent_returns) == [8] * 4
    assert (loop.agent.replay.buffer.sample(20, 1, 0.9).reward == 0.25).all()


@both_engines
def test_normalised_batches_use_the_latest_scales_of_valid_rows(engine):
    scaled = "agent.normalise_obs=true agent.normalise_reward=true"
    agent = build("dqn", f"agent.engine={engine} env.num_envs=3 agent.gamma=0.5 agent.batch_size=50 {scaled}")
    obs = np.float32([[0, 0, 0], [4, 4, 4], [99, 99, 99]])
    for ended in False, True, False:
        agent.clock.steps += 11
        agent.observe(obs, np.zeros(3, np.int64), step(obs, [2, 4, 99], ended, valid=[True, True, False]))
    spread = np.std([2, 4, 3, 6, 2, 4])  # of the running discounted returns, which restart at an end
    last = agent.replay.sample()
    assert set(last.obs.flat) == {-1, 1}
    one_step = last.discount == 0.5
    assert one_step.any()
    assert last.reward[one_step] == pytest.approx((3 + last.obs[one_step, 0]) / spread)


@pytest.mark.parametrize(("agent", "network"), [("dqn", "mlp"), ("rainbow", "gru")])
def test_each_dueling_stream_has_hidden_layers_of_its_own(agent, network):
    policy = build(agent, "agent.dueling=true agent.dueling_hidden=[5]", network=network).policy
    head = policy.head(torch.eye(3))
    value, advantages = head.mean(1), head - head.mean(1, keepdim=True)
    weights = {name.partition("streams.")[2]: each for name, each in policy.net.named_parameters()}
    hidden = [weights["first.dense0.weight"], weights["second.dense0.weight"]]
    for part, moved in (value, [True, False]), (advantages, [False, True]):
        gradients = torch.autograd.grad(part.square().sum(), hidden, retain_graph=True)
        assert [bool(gradient.abs().max() > 1e-5) for gradient in gradients] == moved
