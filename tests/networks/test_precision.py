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
HAS_IT = llvmlite.binding.get_host_cpu_features().get("avx512bf16")
ENGINES = [
    "agent.engine=torch",
    pytest.param(
        "agent.engine=compiled",
        marks=[pytest.mark.slow, pytest.mark.skipif(not HAS_IT, reason="needs AVX512-BF16")],
    ),
]


@pytest.fixture
def cpu_has_it(monkeypatch):
    real = llvmlite.binding.get_host_cpu_features

    def say(answer):
        def features():
            found = real()
            said = {"amx-bf16": answer, "bf16": answer, "avx512bf16": answer is True and HAS_IT}
            found.get = lambda name: said.get(name, dict.get(found, name))
            return found

        monkeypatch.setattr(llvmlite.binding, "get_host_cpu_features", features)

    say(True)
    return say


@pytest.mark.parametrize(
    ("agent", "network", "overrides"),
    [
        ("rainbow", "cnn", CNN),
        ("dqn", "cnn", f"{CNN} network.conv_batch_norm=true"),
        ("ppo", "mlp", "network.norm=layer"),
        ("sac", "mlp", f"{OWN}Plain"),
    ],
)
@pytest.mark.parametrize("engine", ENGINES)
def test_it_trains_and_resumes_exactly(agent, network, overrides, engine, cpu_has_it, tmp_path):
    wishes = "agent.epochs=1 network.hidden=[64,64]"
    config = configure(agent, f"{HALF} {engine} {overrides}", network=network, wishes=wishes)
    assert_resumes_exactly(config, tmp_path, stop_at=32, end=52)


@pytest.mark.parametrize("overrides", [*ENGINES, f"{OWN}Plain agent.engine=torch"])
def test_training_rounds_and_evaluation_does_not(overrides, cpu_has_it):
    loop = play(start(config := configure("dqn", f"{HALF} network.hidden=[64,64] {overrides}")), 32)
    evaluated, exact = config.new_policy(), config.policy_as_defined()
    for policy in evaluated, exact:
        policy.load_state_dict(loop.policy_state())
    trained, evaluated, exact = (
        each.action_values(loop.obs) for each in (loop.agent.policy, evaluated, exact)
    )
    assert trained.dtype == np.float32 and 1e-5 < np.abs(trained - exact).max() < 0.03
    np.testing.assert_allclose(evaluated, exact, atol=1e-6 * ("compiled" in overrides), rtol=0)
    assert {weight.dtype for weight in loop.agent.policy.net.parameters()} == {torch.float32}


def test_it_is_refused_by_name(cpu_has_it):
    cpu_has_it("only in forms that the compiled engine lacks")
    assert configure("dqn", HALF).setup.engine.name == "torch"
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
