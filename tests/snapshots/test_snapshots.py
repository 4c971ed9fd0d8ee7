"""Short runs still learn what they did in the release of format 1, up to rounding."""

import functools

import numpy as np
import pytest

from rlrun.config.layers import flattened
from rlrun.runs import archive
from rlrun.runs.migrations import tensors
from tests.snapshots.cases import CASES, STORED, outcome

QUICK = ("dqn", "ppo-continuous", "a2c", "rainbow", "td3", "sac", "dict-dqn", "own-agent", "sarsa")


@functools.cache
def stored():
    return archive.read(STORED)[1]


def assert_same_policy(found, expected, tolerance=1e-5):
    found, expected = flattened(found, lists=True), flattened(expected, lists=True)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        if isinstance(value, np.ndarray):
            np.testing.assert_allclose(found[name], value, tolerance, tolerance, err_msg=name)
        else:
            assert found[name] == value, name


def is_quick(name):
    return name.removesuffix("-compiled").removesuffix("-torch") in QUICK


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if is_quick(name) else pytest.mark.slow) for name in CASES]
)
def test_a_run_ends_as_it_did(name):
    found, expected = outcome(CASES[name]), stored()[name]
    assert found["counts"] == expected["counts"]
    target = "own." if name.startswith("own-") else "rlrun."
    assert_same_policy(found["policy"], tensors.policy(expected["policy"], {"agent": {"_target_": target}}))
    assert found["returns"] == pytest.approx(expected["returns"], rel=1e-4, abs=1e-4)
    assert found["metrics"] == pytest.approx(expected["metrics"], rel=1e-3, abs=1e-4)
