"""Working out equal patches once gives what plain convolutions do."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from rlrun.config.layers import changed
from rlrun.envs.layout import Layout
from rlrun.networks import distinct_patches
from rlrun.networks.engine import Engine
from rlrun.networks.spec import Shape
from rlrun.training.building.check import check
from tests.agents.rig import LIBRARY, assert_resumes_exactly, configure, layers

NATURE = {"convs": ((4, 8, 4), (5, 4, 2), (6, 3, 1)), "padding": "valid"}


@pytest.fixture
def depths(monkeypatch):
    """How many convolutions each pass has taken by their distinct patches."""
    found, convolve = [], distinct_patches.convolve

    def noting(layers, images):
        result = convolve(layers, images)
        found.append(result[1] // 2 if result else 0)
        return result

    monkeypatch.setattr(distinct_patches, "convolve", noting)
    return found


def screens(shape, specks):
    """One background, with a few pixels of each image changed."""
    rng = np.random.default_rng(0)
    images = np.tile(rng.integers(256, size=shape, dtype=np.uint8), (16, *[1] * len(shape)))
    for image in images:
        image.flat[rng.integers(image.size, size=specks)] = rng.integers(256, size=specks)
    return torch.from_numpy(images)


def network(shape, reuse, **settings):
    layout = Layout.of(Box(0, 255, shape, np.uint8))
    return Engine().network(layers(reuse_patches=reuse, **settings), Shape(layout, 3), 0)


@pytest.mark.parametrize(
    ("shape", "specks", "settings", "expected"),
    [
        ((4, 84, 84), 1, NATURE, [3]),
        ((4, 84, 84), 10, NATURE, [2]),
        ((4, 84, 84), 40, NATURE, [1]),
        ((4, 84, 84), 2000, NATURE, [0]),
        (
            (2, 61, 50, 3),
            2,
            {"convs": ((4, 8, 3), (5, 3, 2)), "activation": "tanh"},
            [2],
        ),  # padded, in colour
        ((4, 84, 84), 1, NATURE | {"conv_batch_norm": True}, []),
        ((4, 84, 84), 1, {"convs": ((4, 6, 3),)}, []),
    ],
)
def test_outputs_and_gradients_are_those_of_plain_convolutions(shape, specks, settings, expected, depths):
    images, results = screens(shape, specks), []
    for reuse in False, True:
        net = network(shape, reuse, **settings)
        outputs = net(images)
        weights = torch.linspace(-1, 2, outputs.numel()).view_as(outputs)
        results.append([outputs, *torch.autograd.grad((outputs * weights).sum(), list(net.parameters()))])
    assert depths == expected
    torch.testing.assert_close(*results)


def test_patches_with_one_hash_are_still_told_apart():
    windows = np.zeros((1, 1, 8, 1, 2), np.int64)
    windows[0, 0, 0, 0], windows[0, 0, 1, 0] = (1, 0), (0, 1 << 7)
    grid, patches = distinct_patches._distinct(windows)
    np.testing.assert_array_equal(patches[grid[0, 0]], windows[0, 0, :, 0])


@pytest.mark.filterwarnings("ignore")
def test_a_traced_network_serves_other_images():
    net = network((4, 84, 84), True, **NATURE)
    traced, others = torch.jit.trace(net, screens((4, 84, 84), 1), check_trace=False), screens((4, 84, 84), 9)
    torch.testing.assert_close(traced(others), net(others))


def test_a_run_on_two_threads_resumes_exactly(depths, tmp_path, request):
    request.addfinalizer(lambda: torch.set_num_threads(1))
    section = LIBRARY.values(["env=catcher", "env.obs=pixels"])["env"] | {"num_envs": 4, "frame_stack": 2}
    values = configure("dqn", "threads=2 agent.batch_size=16 env.options.obs=pixels", network="cnn").values
    config = check(changed(values | {"env": section}, {"env.pixels.size": None}))
    assert_resumes_exactly(config, tmp_path, stop_at=36, end=64)
    assert max(depths) == 2
