"""bfloat16. A CPU that lacks it is said to have it, and PyTorch then imitates it."""

import llvmlite.binding
import numpy as np
import pytest
import torch

import rlrun
from rlrun.errors import UserError
from tests.agents.rig import assert_resumes_exactly, configure, play, start
from tests.networks.test_networks import CNN, OWN

HALF = "agent.precision=bfloat16"


@pytest.fixture
def cpu_has_it(monkeypatch):
    real = llvmlite.binding.get_host_cpu_features

    def say(answer):
        def features():
            found = real()
            found.get = lambda name: answer if "bf16" in name else dict.get(found, name)
            return found

        monkeypatch.setattr(llvmlite.binding, "get_host_cpu_features", features)

    say(True)
    return say


@pytest.mark.parametrize(
    ("agent", "network", "overrides"),
    [("rainbow", "cnn", CNN), ("ppo", "mlp", "network.norm=layer"), ("sac", "mlp", f"{OWN}Plain")],
)
def test_it_trains_and_resumes_exactly(agent, network, overrides, cpu_has_it, tmp_path):
    config = configure(agent, f"{HALF} {overrides}", network=network, wishes="agent.epochs=1")
    assert_resumes_exactly(config, tmp_path, stop_at=32, end=52)


@pytest.mark.parametrize("overrides", ["", f"{OWN}Plain"])
def test_training_rounds_and_evaluation_does_not(overrides, cpu_has_it):
    loop = play(start(config := configure("dqn", f"{HALF} {overrides}")), 32)
    evaluated, exact = config.new_policy(), config.policy_as_defined()
    for policy in evaluated, exact:
        policy.load_state_dict(loop.policy_state())
    trained, evaluated, exact = (
        each.action_values(loop.obs) for each in (loop.agent.policy, evaluated, exact)
    )
    assert trained.dtype == np.float32 and 1e-5 < np.abs(trained - exact).max() < 0.03
    np.testing.assert_array_equal(evaluated, exact)
    assert {weight.dtype for weight in loop.agent.policy.net.parameters()} == {torch.float32}


def test_it_is_refused_by_name(cpu_has_it):
    with pytest.raises(UserError, match=f"agent.engine=compiled cannot run {HALF}"):
        configure("dqn", f"{HALF} agent.engine=compiled")
    cpu_has_it(False)
    with pytest.raises(UserError, match=f"{HALF} needs a CPU with .* Use agent.precision=float32"):
        configure("dqn", HALF)


@pytest.mark.slow
def test_its_checkpoint_serves_a_machine_that_lacks_it(cli, cpu_has_it):
    words = f"agent=ppo env=cartpole device=cpu {HALF} env.num_envs=4 agent.update_every=32 agent.epochs=1"
    words += " train.steps=64 eval.episodes=2 eval.every=0 tracking.video_frames=0"
    cli("train", *words.split())
    result = cli("resume", "latest", "train.steps=96", "--json")
    cpu_has_it(False)
    assert cli("eval", "latest", "--json")["returns"] == result["eval"]["returns"]
    assert rlrun.load_policy(result["run_dir"])(np.zeros(4)) in (0, 1)
    assert cli("export", "latest", "--onnx", "a.onnx", "--json")["agreement"] > 0.99
