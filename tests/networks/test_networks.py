"""Every kind of network, under each family of agent."""

import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from rlrun.envs.layout import Layout
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.networks.normaliser import Normaliser, RewardScale
from rlrun.networks.spec import OwnModule, Shape
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.agents.rig import (
    LIBRARY,
    assert_resumes_exactly,
    build,
    configure,
    layers,
    play,
    predict,
    set_table,
    snapshot,
    start,
)
from tests.networks import own

TORCH = Engine()
PIXELS = "env.options.obs=pixels env.frame_stack=2"
CNN = f"{PIXELS} network.convs=[[4,3,2],[4,3,2]]"
OWN = "network._target_=tests.networks.own."
VARIANTS = {
    "linear": ("linear", ""),
    "dropout": ("mlp", "network.dropout=0.3 network.activation=gelu"),
    "batch norm": ("mlp", "network.norm=batch network.activation=leaky_relu"),
    "layer norm": ("mlp", "network.norm=layer network.activation=elu"),
    "mlp on pixels": ("mlp", PIXELS),
    "cnn with batch norm": ("cnn", f"{CNN} network.conv_batch_norm=true"),
    "cnn in colour": ("cnn", f"{CNN} env.options.picture=[12,10,3] agent.optimiser=rmsprop"),
    "nature_cnn": ("nature_cnn", f"{PIXELS} env.options.picture=[36,36]"),
    "grid": ("grid", PIXELS),
    "bulldozer": ("bulldozer", PIXELS),
    "own module": ("mlp", f"{OWN}Plain network.width=5"),
    "own module on pixels": ("mlp", f"{PIXELS} {OWN}Lazy"),
}


def image(shape):
    return Layout.of(Box(0, 255, shape, np.uint8))


def test_every_network_is_among_the_variants():
    with_memory = {"gru", "lstm"}  # test_memory.py has these
    assert {network for network, _ in VARIANTS.values()} | with_memory == set(LIBRARY.options("network"))


@pytest.mark.parametrize("agent", ["dqn", "ppo", "td3"])
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.slow
def test_it_trains_and_resumes_exactly(variant, agent, tmp_path):
    network, overrides = VARIANTS[variant]
    config = configure(agent, overrides, network=network, wishes="agent.epochs=1")
    assert_resumes_exactly(config, tmp_path, stop_at=52, end=100)


@pytest.mark.parametrize("agent", ["rainbow", "reinforce", "sac"])
def test_the_other_agents_train_and_resume_on_pictures(agent, tmp_path):
    config = configure(agent, f"{CNN} network.conv_batch_norm=true network.dropout=0.1", network="cnn")
    assert_resumes_exactly(config, tmp_path, stop_at=52, end=100)


def test_a_cnn_learns_from_pixels():
    overrides = f"{CNN} agent.gamma=0.2 agent.update_every=8 agent.batch_size=32 agent.replay.capacity=1000"
    config = configure("dqn", f"{overrides} network.conv_batch_norm=true", network="cnn")
    assert evaluate(play(start(config)).agent.policy, config)["return_mean"] > 4.75


def test_pictures_get_a_cnn_unasked():
    config = compose(
        [
            "env=gym",
            "env.id=tests.toys:Match-v0",
            "env.options.obs=pixels",
            "env.options.picture=[36,36]",
            "device=cpu",
        ]
    )
    assert (config.run.network["name"], config.setup.engine.name) == ("cnn", "torch")


@pytest.mark.parametrize("agent", ["dqn", "ppo", "sac"])
@pytest.mark.parametrize("variant", ["dropout", "batch norm", "cnn with batch norm", "own module"])
def test_batch_norm_and_dropout_are_off_when_acting(variant, agent):
    network, overrides = VARIANTS[variant]
    loop = play(start(configure(agent, overrides, network=network)), 32)  # its last deed was an update
    policy = loop.agent.policy
    net = policy.net if agent == "dqn" else policy.actor
    before, together = snapshot(net), predict(net, loop.obs)
    np.testing.assert_allclose([predict(net, row[None])[0] for row in loop.obs], together, atol=1e-5)
    loop.agent.act(loop.obs)
    np.testing.assert_equal(snapshot(net), before)
    assert not np.allclose(
        net(torch.tensor(loop.obs)).detach(), together, atol=1e-5
    )  # and they are on when learning


@pytest.mark.parametrize("agent", ["dqn", "a2c", "ddpg"])
def test_batch_norm_survives_a_batch_of_one(agent):
    config = configure(agent, f"{OWN}Plain env.num_envs=1 agent.update_every=1", wishes="agent.batch_size=1")
    assert math.isfinite(play(start(config), 20).agent.metrics()["loss"])


@pytest.mark.parametrize(
    ("convs", "padding", "obs", "features"),
    [
        (((32, 8, 4), (64, 4, 2), (64, 3, 1)), "valid", (4, 84, 84), 3136),
        (((32, 8, 2), (64, 4, 2), (64, 3, 1)), "same", (4, 40, 40), 6400),
        (((2, 3, 2),), "same", (9, 6, 3), 2 * 5 * 3),
        (((2, 3, 2),), "valid", (9, 6), 2 * 4 * 2),
    ],
)
def test_what_reaches_the_dense_layers(convs, padding, obs, features):
    net = TORCH.network(layers(convs=convs, padding=padding), Shape(image(obs), 2), 0)
    assert snapshot(net)["out.weight"].shape == (2, features)
    assert predict(net, np.zeros((3, *obs), np.uint8)).shape == (3, 2)


def test_a_stack_of_colour_pictures_becomes_scaled_channels():
    net = TORCH.network(layers(convs=((1, 1, 1),)), Shape(image((2, 5, 6, 3)), 1), 0)
    obs, seen = np.random.default_rng(0).integers(256, size=(1, 2, 5, 6, 3), dtype=np.uint8), []
    net.conv0.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    predict(net, obs)
    channels = [obs[0, frame, :, :, colour] / 255 for frame in range(2) for colour in range(3)]
    np.testing.assert_allclose(seen[0][0], channels, rtol=1e-6)


def test_a_noisy_layer_adds_factorised_noise_once_resampled():
    net, obs = TORCH.network(layers(), Shape(Layout.vector(4), 3, noisy=True), 0), np.float32([[1, 2, 3, 4]])
    weights, layer = snapshot(net), net.out
    mean = obs @ weights["out.weight"].T + weights["out.bias"]
    np.testing.assert_allclose(predict(net, obs), mean, atol=1e-6)
    net.resample_noise()
    noise = 0.25 * layer.noise_out.numpy() * (obs @ layer.noise_in.numpy() + 1)  # sigma is 0.5 / sqrt(4)
    assert noise.all()
    np.testing.assert_allclose(predict(net, obs), mean + noise, atol=1e-5)


@pytest.mark.parametrize(
    "spec", [layers((4,), norm="batch"), OwnModule(own.Tied, {})], ids=["batch norm", "tied weights"]
)
def test_a_soft_update_moves_every_weight_and_statistic_once(spec):
    target, online = (TORCH.network(spec, Shape(Layout.vector(3), 2), seed) for seed in (0, 1))
    online(torch.Tensor([[1, 2, 3], [5, 0, 1]]))
    before, goal = snapshot(target), snapshot(online)
    target.polyak_update(online, 0.25)
    for name, value in snapshot(target).items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(value, 0.75 * before[name] + 0.25 * goal[name], atol=1e-6)


def test_an_own_module_starts_by_its_seed_alone():
    spec, generator = OwnModule(own.Plain, {}), torch.get_rng_state()
    first, again, other = (
        snapshot(TORCH.network(spec, Shape(Layout.vector(3), 2), seed)) for seed in (0, 0, 1)
    )
    np.testing.assert_equal(first, again)
    assert (first["own.1.weight"] != other["own.1.weight"]).all()
    assert first["own.2.num_batches_tracked"] == 0
    assert torch.equal(torch.get_rng_state(), generator)


def test_saving_leaves_the_live_network_in_place():
    policy, other = (build("dqn", f"agent.engine=torch seed={seed}").policy for seed in (0, 1))
    places = [weight.data_ptr() for weight in policy.net.parameters()]
    policy.load_state_dict(other.state_dict())
    np.testing.assert_equal(snapshot(policy.net), snapshot(other.net))
    assert [weight.data_ptr() for weight in policy.net.parameters()] == places


@pytest.mark.parametrize(
    ("network", "overrides", "message"),
    [
        ("cnn", "", "convolutions need images"),
        ("nature_cnn", PIXELS, "shrinks an observation"),
        ("mlp", "device=cuda agent.engine=compiled", "cannot run device=cuda"),
        ("mlp", "network.norm=batch agent.batch_size=1", "batch_size=2 or more"),
        ("mlp", f"{PIXELS} agent.normalise_obs=true", "not for images"),
        ("mlp", f"{OWN}Plain network.widht=3", "Did you mean width"),
        ("mlp", f"{OWN}Plain agent.noisy=true", "needs a built-in network"),
        ("mlp", f"{OWN}TooNarrow", r"TooNarrow should return a tensor of shape \(2, 3\) .* not \(2, 2\)"),
    ],
)
def test_a_network_that_cannot_work_is_refused(network, overrides, message):
    with pytest.raises(UserError, match=message):
        build("dqn", overrides, network=network)


def test_the_normaliser_matches_numpy_however_the_rows_arrive():
    rows, scale = (
        np.random.default_rng(0).normal([1e4, -3], [1, 20], (100, 2)).astype(np.float32),
        Normaliser(2),
    )
    for batch in np.split(rows, [1, 1, 30]):
        scale.update(batch)
    mean, std = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    np.testing.assert_allclose(scale.standardise(rows), (rows - mean) / std, atol=1e-5)


def test_the_normaliser_clips_and_keeps_the_sign_of_rewards():
    scale = Normaliser(1)
    scale.update(np.array([8.0, 12.0]))
    rewards = RewardScale(returns=scale, spread=1.0)
    assert rewards.to_keep(np.array([1.0, -4, 500])) == pytest.approx([0.5, -2, 10])
    assert scale.standardise(np.float32([[6], [-500]]))[:, 0] == pytest.approx([-2, -10])


def test_bytes_are_scaled_to_one():
    net = Engine().network(layers(), Shape(Layout.of(Box(0, 255, (1, 2), np.uint8)), 2), 0)
    set_table(net, np.eye(2))
    assert predict(net, image := np.uint8([[[255, 51]]]))[0] == pytest.approx([1, 0.2])
    assert image.tolist() == [[[255, 51]]]


def test_orthogonal_first_weights_have_their_gains():
    first = snapshot(Engine().network(layers((8,)), Shape(Layout.vector(3), 2, output_gain=0.1), 0))
    np.testing.assert_allclose(first["dense0.weight"].T @ first["dense0.weight"], 2 * np.eye(3), atol=1e-6)
    np.testing.assert_allclose(first["out.weight"] @ first["out.weight"].T, 0.01 * np.eye(2), atol=1e-6)
