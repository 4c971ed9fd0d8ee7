"""`python -m tests.formats.make` stores what this version writes, for every later one to open.

Run it once, when the format's number goes up. The fixtures of a released format are never made again.
"""

import contextlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import rlrun
from rlrun.cli.main import main
from rlrun.training.archive import FORMAT

SMALL = "train.steps=96 env.num_envs=2 eval.episodes=2 eval.every=0 tracking.every=48 tracking.video_frames=0"
SMALL += " checkpoint.every=0 checkpoint.keep=0 device=cpu threads=1"
NET = "network.hidden=[4] agent.update_every=16"
REPLAY = f"{NET} agent.warmup_steps=16 agent.batch_size=8 agent.replay.capacity=100"
GAMES = "pixelcopter pong puckworld snake waterworld bulldozer flappy_classic raycastmaze monsterkong"
RUNS = {
    "dqn": f"agent=dqn env=flappybird {REPLAY}",
    "rainbow": f"agent=rainbow env=cartpole agent.atoms=5 agent.normalise_obs=true {REPLAY}",
    "pixels": f"agent=dqn env=catcher env.obs=pixels network.convs=[[2,4,4]] {REPLAY}",
    "evalues": f"agent=dqn env=mountaincar_sparse explore.network.hidden=[4] {REPLAY}",
    "rps": f"agent=dqn env=rps {REPLAY}",
    "ppo": f"agent=ppo env=acrobot agent.batch_size=8 {NET}",
    "a2c": f"agent=a2c env=pendulum {NET}",
    "reinforce": f"agent=reinforce env=cartpole env.compiled=false {NET}",
    "td3": f"agent=td3 env=pendulum {REPLAY}",
    "sac": f"agent=sac env=pendulum {REPLAY}",
    "qmix": f"agent=qmix env=rideshare agent.mixer_width=2 {REPLAY}",
    "independent": f"agent=dqn env=rideshare {REPLAY}",
    "maddpg": f"agent=maddpg env=tennis {REPLAY}",
    "q_learning": "agent=q_learning env=chain",
    "sarsa": "agent=sarsa env=gridworld explore=ucb2",
    "value_iteration": "agent=value_iteration env=bridge",
    "neat": "agent=neat env=xor agent.population=6",
    **{game: f"agent=random env={game}" for game in GAMES.split()},
}


def make(place: Path) -> None:
    expected = {}
    for name, words in RUNS.items():
        result = rlrun.train([*SMALL.split(), "env.max_episode_steps=20", *words.split(), f"name={name}"])
        expected[name] = {key: result[key] for key in ("run_id", "weights_sha256", "steps")}
        expected[name] |= {"folder": Path(result["run_dir"]).name, "returns": result["eval"]["returns"]}
    assert (
        main(["train", "-m", *SMALL.split(), *RUNS["dqn"].split(), "agent.lr=0.01,0.02", "sweep.jobs=1"]) == 0
    )
    for path in [*Path("outputs").rglob("*.png"), *Path("outputs").rglob("*.html")]:  # large, and never read
        path.unlink()
    with tarfile.open(place / "outputs.tar.xz", "w:xz") as archive:
        archive.add("outputs")

    best = Path("outputs", "runs", expected["dqn"]["folder"], "checkpoints", "best.safetensors")
    shutil.copy(best, place / "checkpoint.safetensors")
    obs = np.random.default_rng(0).normal(0, 5, (30, 8)).round(2)
    alone = {"obs": obs.tolist(), "actions": rlrun.load_policy(best)(obs).tolist()}
    (place / "expected.json").write_text(json.dumps({"runs": expected, "checkpoint": alone}) + "\n")


if __name__ == "__main__":
    (place := Path(__file__).resolve().with_name(str(FORMAT))).mkdir()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make(place)
