"""`python -m tests.formats.make_searches NAME METHOD...` stores searches that were stopped halfway.

Beside them goes the ranking that this version then reached. As in make.py, nothing is written over.
"""

import json
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.sweeps.faulty import wait_for_all_to_leave

WORDS = """
    agent=dqn env=flappybird network.hidden=[4] agent.warmup_steps=16 agent.batch_size=8
    agent.lr=interval(0.001,0.1) train.steps=4000 env.num_envs=2 env.max_episode_steps=100 eval.episodes=4
    eval.every=0 tracking.every=2000 tracking.video_frames=0 checkpoint.every=0 checkpoint.keep=0
    device=cpu threads=1 sweep.jobs=1 sweep.objective=train/loss sweep.direction=minimise
    agent.replay.capacity=100
"""
METHODS = {
    "tpe": "sweep.trials=5 sweep.leaders=0 sweep.prune=false",
    "pbt": "sweep.population=2 sweep.generations=4 sweep.replace=0.5 eval.every=1000",
}
# With keys that had no effect in format 2.
METHODS["tpe-unused"] = f"""{METHODS["tpe"]} env=chain agent.target_update=hard
    agent.tau=interval(0.001,0.1) schedule.lr.end=interval(0.1,0.9)"""
RLRUN = [sys.executable, "-m", "rlrun"]


def stopped(method: str, folder: Path, place: Path) -> list[dict]:
    words = ["train", "-m", f"sweep={method.partition('-')[0]}", *WORDS.split(), *METHODS[method].split()]
    with subprocess.Popen([*RLRUN, *words], cwd=folder) as command:
        while len(list(folder.glob("outputs/runs/*/run.json"))) < 3 and command.poll() is None:
            time.sleep(0.002)
        command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    wait_for_all_to_leave(folder)  # the upload to MLflow outlasts the command
    with tarfile.open(place / f"{method}.tar.xz", "w:xz") as stored:
        stored.add(folder / "outputs", "outputs", filter=without_pictures)
    return json.loads(subprocess.check_output([*RLRUN, "resume", "latest", "--json"], cwd=folder))["ranking"]


def without_pictures(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith((".png", ".html")) else member  # large, and never read


if __name__ == "__main__":
    (place := Path(__file__).resolve().with_name(sys.argv[1])).mkdir()
    rankings = {}
    for method in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            rankings[method] = stopped(method, Path(folder), place)
    (place / "rankings.json").write_text(json.dumps(rankings) + "\n")
