import contextlib
import json
import os
import socket
import sys
import urllib.request
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest

import rlrun
from rlrun.errors import RunError
from rlrun.training.building.compose import compose
from tests.agents.rig import play, start
from tests.commands import free_port, wait_until

pytestmark = pytest.mark.slow
SCALED = "agent.normalise_obs=true "
RIDES = "env=rideshare env.options.variable=true "


def trained(words):
    config = compose([*words.split(), "device=cpu"])
    return play(start(config), 1200).agent.policy, config


@pytest.mark.parametrize(
    "words",
    [
        SCALED + "env=cartpole agent.dueling=true agent.distributional=true",
        "env=catcher env.obs=pixels agent.noisy=true network.conv_batch_norm=true agent.warmup_steps=1e6",
        SCALED + "agent=ppo env=pendulum agent.shared_network=true",
        "agent=a2c env=catcher network._target_=tests.networks.own.Plain",
        SCALED + "agent=sac env=pendulum agent.warmup_steps=1e6",
        "agent=td3 env=tennis agent.warmup_steps=1e6",
        "agent=maddpg env=tennis",
        RIDES + "agent=qmix",
        RIDES + "agent=dqn",
        "agent=neat env=xor agent.add_node=0.8",
        "agent=neat env=catcher agent.population=4 agent.episodes=1 env.max_episode_steps=20",
    ],
)
def test_every_kind_of_policy_is_exported(words):
    from rlrun.export.model import export

    policy, config = trained(words)
    if "noisy" in words:  # a stored policy plays by its mean weights
        state, policy = policy.state_dict(), config.new_policy()
        policy.load_state_dict(state)
    exported = export(policy, config)
    assert exported.agreement >= 0.999
    assert list(exported.outputs["action"].shape[1:]) == exported.description["action"]["shape"][1:]
    assert str(Path(rlrun.__file__).parent).encode() not in exported.model.SerializeToString()


def test_an_export_that_acts_otherwise_is_not_kept(monkeypatch):
    from rlrun.agents.normalisers import ObsNormaliser
    from rlrun.export.model import export

    monkeypatch.setattr(ObsNormaliser, "on_tensors", lambda self, obs: obs)
    with pytest.raises(RunError, match="of the policy's own actions"):
        export(*trained(SCALED + "agent=ppo env=pendulum"))


def test_a_table_is_refused_by_name(cli):
    cli("train", "agent=q_learning", "env=bridge", "tracking.video_frames=0")
    assert "agent=q_learning cannot be exported" in cli("export", "latest", "--onnx", "a.onnx", status=2)
    assert "--onnx FILE, --register NAME" in cli("export", "latest", status=2)
    assert not Path("a.onnx").exists()


def test_a_bird_plays_as_well_under_onnxruntime_and_is_served_without_rlrun(cli, tmp_path):
    import onnxruntime

    cli(
        "train",
        "train.steps=300000",
        "env.max_episode_steps=500",
        "eval.episodes=3",
        "tracking.video_frames=0",
    )
    result = cli("export", "latest", "--onnx", "bird.onnx", "--register", "bird", "--json")
    session, policy = onnxruntime.InferenceSession("bird.onnx"), rlrun.load_policy("latest")
    assert json.loads(session.get_modelmeta().custom_metadata_map["action"])["choices"] == ["up", "noop"]

    def episode(act):
        env, seen, total, ended = gymnasium.make("rlrun/FlappyBird-v0", max_episode_steps=1000), [], 0, False
        obs = env.reset(seed=1)[0]
        while not ended:
            seen.append(obs)
            obs, reward, *ends, _ = env.step(act(obs))
            total, ended = total + reward, any(ends)
        return total, np.array(seen)

    earned, seen = episode(policy)
    assert episode(lambda obs: session.run(None, {"obs": obs[None]})[0][0])[0] == earned > 0

    # In the server's processes, importing rlrun or PyTorch fails.
    (blocked := tmp_path / "blocked").mkdir()
    for name in "rlrun", "torch":
        (blocked / f"{name}.py").write_text("raise ImportError")
    port, scripts = free_port(), Path(sys.executable).parent
    command = [
        scripts / "mlflow",
        "models",
        "serve",
        "-m",
        result["registered"]["uri"],
        "--env-manager",
        "local",
    ]
    variables = {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/outputs/mlflow.db", "PYTHONPATH": str(blocked)}
    variables["PATH"] = f"{scripts}{os.pathsep}{os.environ['PATH']}"
    server = psutil.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], env=os.environ | variables)
    body, headers = (
        json.dumps({"inputs": {"obs": seen.tolist()}}).encode(),
        {"Content-Type": "application/json"},
    )
    request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, headers)

    def answer():
        assert server.poll() is None, "the server has stopped"
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

    try:
        assert wait_until(answer)["predictions"]["action"] == policy(seen).tolist()
    finally:
        for process in [*server.children(recursive=True), server]:
            process.terminate()
    assert cli("export", "latest", "--register", "bird", "--json")["registered"]["version"] == 2
