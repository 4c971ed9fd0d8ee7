"""Memory, self-play, workers, subclasses and populations, killed at random: `make test-long`."""

import random
import shutil
import time

import psutil
import pytest

from tests.commands import ROOT, TINY, all_gone, finish, record, run_json, spawn, wait_until
from tests.sweeps.faulty import wait_for_all_to_leave

pytestmark = [pytest.mark.slow, pytest.mark.long]
KILLS = 20
KINDS = {  # the steps between saves, and the rest
    "recurrent": (256, "agent=ppo env=cue agent.update_every=256 agent.epochs=1"),
    "self-play": (8192, "agent=dqn env=tictactoe env.max_episode_steps=9 selfplay.snapshot_every=12288"),
    "workers": (400, "agent=dqn env=gym env.id=Acrobot-v1 env.num_envs=4 env.workers=2"),
    "subclass": (512, "-cd conf agent=curious env=cartpole agent.update_every=256 agent.epochs=1"),
    "population": (9600, "-m sweep=pbt sweep.population=4 sweep.generations=4 sweep.leaders=0 sweep.jobs=2"),
}


def saved_steps(folder):
    """By the run that is furthest."""
    names = (path.stem for path in folder.glob("outputs/runs/*/checkpoints/step-*"))
    return max((int(name.removeprefix("step-")) for name in names), default=0)


def outcome(result):
    runs = result.get("runs", [result])
    return [(run["steps"], run.get("weights_sha256"), run.get("eval"), record(run)) for run in runs]


@pytest.mark.parametrize("kind", KINDS)
def test_it_ends_as_an_unbroken_one_and_leaves_no_process(tmp_path, kind):
    every, words = KINDS[kind]
    saves, rng = 4 * KILLS + 8, random.Random(kind)
    words = ["train", *TINY, *words.split(), f"train.steps={saves * every}", f"checkpoint.every={every}"]
    whole, broken = (shutil.copytree(ROOT / "examples/own_loss", tmp_path / name) for name in "ab")
    unbroken = run_json(*words, "threads=1", cwd=whole)
    words.append("threads=1")

    for moment in sorted(rng.sample(range(1, saves - 8), KILLS)):
        command, began = spawn(*words, cwd=broken), saved_steps(broken)
        wait_until(lambda: saved_steps(broken) >= max(moment * every, began + 1), pause=0.002)  # noqa: B023
        time.sleep(rng.uniform(0, 0.01))
        helpers = psutil.Process(command.pid).children(recursive=True)
        command.kill()
        finish(command, -9)
        wait_until(lambda helpers=helpers: all_gone(helpers), 60)
        assert saved_steps(broken) < saves * every
        words = ["resume", "latest", "--allow-import"]

    assert outcome(run_json(*words, cwd=broken)) == outcome(unbroken)
    wait_for_all_to_leave(broken)
