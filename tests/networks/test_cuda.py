"""What `device=cuda` promises: the CPU's arithmetic, resuming, and checkpoints that open with no GPU."""

import numpy as np
import pytest
import torch

from rlrun.runs import archive
from tests.agents.rig import configure, play, start
from tests.agents.test_every_agent import CASES, configured
from tests.commands import ROOT, TINY, run_json

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
ON_TORCH = [case for case in CASES if case[2] == "torch"]
PIXELS = "env.options.obs=pixels network.convs=[[2,3,2]] env.frame_stack=2"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def flat_weights(loop):
    archive._encode(loop.policy_state(), "", arrays := {})
    return np.concatenate([array.ravel() for array in arrays.values()])


def assert_resumes(config, folder):
    """To rounding, since a GPU may sum in any order."""
    unbroken = flat_weights(play(start(config), 200))
    stopped = play(start(config), 92)
    archive.write(folder / "state", {}, stopped.state_dict())
    resumed = start(config)
    assert resumed.resume(archive.read(folder / "state")[1])
    assert config.setup.engine.device == "cuda"
    assert np.abs(flat_weights(resumed) - unbroken).max() > 1e-3
    np.testing.assert_allclose(flat_weights(play(resumed, 200)), unbroken, atol=1e-4)


@pytest.mark.parametrize("case", [case for case in ON_TORCH if case[0] != "sac"], ids="-".join)
def test_training_ends_where_it_does_on_the_cpu(case):
    """Without Adam, which blows rounding up, and without noise from the device's generator, as SAC's is."""
    wishes = "agent.optimiser=sgd agent.noisy=false agent.target_noise=0"
    cpu, gpu = (start(configured(case, f"device={device}", wishes)) for device in ("cpu", "cuda"))
    before, expected = flat_weights(cpu), flat_weights(play(cpu, 200))
    assert np.abs(expected - before).max() > 1e-4
    np.testing.assert_allclose(flat_weights(play(gpu, 200)), expected, atol=1e-5)


@pytest.mark.parametrize("case", ON_TORCH, ids="-".join)
def test_every_agent_resumes(case, tmp_path):
    assert_resumes(configured(case, "device=cuda"), tmp_path)


@pytest.mark.parametrize(
    ("agent", "overrides"),
    [
        ("dqn", f"{PIXELS} network.conv_batch_norm=true network.dropout=0.2 agent.optimiser=rmsprop"),
        ("ppo", f"{PIXELS} agent.precision=bfloat16"),
        ("rainbow", f"{PIXELS} network.memory={{cell:lstm,size:8}} agent.dueling_hidden=[8]"),
        ("ppo", "network.memory={cell:gru,size:8} env.options.obs=dict agent.normalise_obs=true"),
        ("sac", "agent.replay.prioritised=true agent.normalise_obs=true agent.normalise_reward=true"),
        ("dqn", "agent._target_=tests.agents.subclasses.OwningDQN"),
        ("ppo", "network._target_=tests.networks.own.Plain"),
    ],
)
def test_what_adds_state_resumes(agent, overrides, tmp_path):
    assert_resumes(configure(agent, f"device=cuda {overrides}"), tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        "agent=dqn env=catcher env.obs=pixels",
        "agent=rainbow env=catcher env.obs=pixels env.pixels.size=16 agent.precision=bfloat16",
        "agent=ppo env=atari env.num_envs=2",
        "agent=ppo env=cue agent.update_every=512",
        "agent=sac env=pendulum agent.update_every=16",
        "agent=dqn env=tictactoe env.max_episode_steps=9",
        "agent=qmix env=rideshare",
        "agent=conservative env=cartpole",
        "agent=curious env=cartpole",
    ],
)
def test_a_run_resumes_and_then_needs_no_gpu(words, tmp_path):
    folder, outputs = ROOT / "examples" / "own_loss", f"output_dir={tmp_path}"
    words = [*TINY, *words.split(), "eval.every=0", "device=cuda", outputs]
    first = run_json("train", *words, "--config-dir", "conf", cwd=folder)
    run = [first["run_dir"], "--allow-import"]
    resumed = run_json("resume", *run, "train.steps=4800", cwd=folder)
    assert resumed["updates"] > first["updates"] > 0

    on_cpu = run_json("eval", *run, cwd=folder, env=NO_GPU)
    assert on_cpu["return_mean"] == pytest.approx(resumed["eval"]["return_mean"], rel=1e-3)
    if "agent.precision=bfloat16" not in words:
        again = run_json("resume", *run, "train.steps=6400", "device=cpu", cwd=folder, env=NO_GPU)
        assert again["updates"] > resumed["updates"]
