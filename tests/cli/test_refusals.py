"""Bad input exits 2, names the way out, and creates nothing."""

import shlex
import subprocess
import sys

import pytest

REFUSALS = {
    "trian": "Did you mean train?",
    "agent=dqn": "rlrun train agent=dqn",
    "train --jsno": "--json",
    "train agent.lrr=1": "Did you mean agent.lr?",
    "train +agent.lrr=1": "Did you mean agent.lr?",
    "train ++agent.lrr=1": "Did you mean agent.lr?",
    "train agent.replay.capacty=5": "Did you mean agent.replay.capacity?",
    "train agnt=dqn": "Did you mean agent?",
    "train agent=dqm": "Did you mean dqn?",
    "train env=flapybird": "Did you mean flappybird?",
    "train env=_game": "not a choice",
    "train network=mpl": "mlp",
    "train schedule=cosin": "Did you mean cosine?",
    "train preset=dqn_flapybird": "Did you mean dqn_flappybird?",
    "train agent.loss=hubber": "Did you mean huber?",
    "train env.obs=pixel": "Did you mean pixels?",
    "train env.options.pipe_gp=90": "Did you mean env.options.pipe_gap?",
    "train env.rewards.positve=2": "Did you mean env.rewards.positive?",
    "train env.options.pipe_gap=900": "does not fit",
    "train env=gym": "env.id=VALUE",
    "train env=gym env.id=CartPol-v1": "Did you mean CartPole-v1?",
    "train env=gym env.id=nowhere:Thing-v0": "nowhere cannot be imported",
    "train env=cartpole env.options.colour=red": "colour",
    "train agent.lr=fast": "agent.lr=fast",
    "train agent.lr=-1": "greater than 0",
    "train agent.lr=nan": "finite",
    "train agent.gamma=1.5": "less than or equal to 1",
    "train agent.double=maybe": "boolean",
    "train train.steps=1.5": "train.steps=1.5",
    "train train.steps=true": "should be a number",
    "train seed=-1": "seed=-1",
    "train env.num_envs=0": "env.num_envs=0",
    "train network.hidden=64": "network.hidden=[",
    "train network.hidden=64,64": "network.hidden=[",
    "train network.hidden=[64,0]": "greater than or equal to 1",
    "train network=cnn": "network=mlp",
    "train schedule.epsilon.start=2": "probability",
    "train schedule.epsilon.unit=episodes": "number of episodes",
    "train agent.engine=compiled env.obs=pixels ~preset": "network.reuse_patches=true",
    "train device=gpu": "cuda",
    "train device=cuda:99": "no such device",
    "train env=pendulum": "Agents that can: a2c, ddpg, neat, ppo, random, reinforce, sac, td3, tqc.",
    "train agent=sac": "Agents that can: a2c, dqn, neat, ppo, pqn, rainbow, random, reinforce.",
    "train agent.lr 0.1": "KEY=VALUE",
    "train seed=0,1": "-m",
    "train sweep=tpe": "Add -m",
    "train hydra.run.dir=here": "output_dir",
    "train agent.replay.capacity=1e14": "memory",
    "train env.num_envs=1e9": "65536",
    "train env=acrobot env.num_envs=65536": "the limit for this environment is 4,096",
    "train env=atari env.num_envs=60000": "the limit for this environment is 1,024",
    "train ~preset env.obs=pixels env.num_envs=65536": "the limit is 35,",
    "train network.hidden=[1e6]": "16384",
    "train network.hidden=[16384,16384,16384]": "the limit is 100,000,000",
    "train network.hidden=[16384] agent.batch_size=1e6": "the limit is 61,005",
    "train agent=ppo agent.update_every=1e9": "the limit is 7,352,941",
    "train -m agent.n_step=range(1,1000) seed=range(1000)": "999,000 jobs, and the limit is 10,000",
    "train -m seed=range(1000) sweep.jobs=1000": "the limit is 256",
    "sync latest": "no run 'latest'",
    "train train.init_from=nothing": "no run 'nothing'",
    "train --config-dir nowhere": "not a folder",
    "train -m agent.lr=1e-3,-1": "greater than 0",
    "eval": "RUN",
    "eval latest": "rlrun train",
    "eval latest --video bird.avi": ".mp4",
    "resume 12345678e123": "12345678e123",
    "list agnets": "Did you mean agents?",
    "ui": "no runs yet",
    "ui outputdir=x": "Did you mean output_dir?",
}


@pytest.mark.parametrize("line", REFUSALS)
def test_refused(cli, tmp_path, line):
    message = cli(*shlex.split(line), status=2)
    assert REFUSALS[line] in message
    assert "Traceback" not in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "line", ["--help", "train --help", "train agent.lrr=1", "train agent=sac agent.lr=-1"]
)
def test_help_and_refusals_import_neither_torch_nor_mlflow(line, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "rlrun", *line.split()]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "rlrun.cli.main" in imported
    assert not imported & {"torch", "mlflow"}
