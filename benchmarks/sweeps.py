"""What a sweep costs beyond its jobs' own work, and what pruning saves. All through the real command."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

WORKERS = 2
TINY = "env=catcher train.steps=4000 eval.episodes=2 env.max_episode_steps=100 tracking.video_frames=0"


def timed(words: str) -> tuple[float, dict[str, Any]]:
    """Seconds that `rlrun train` takes in an empty folder, and its result."""
    command = [sys.executable, "-m", "rlrun", "train", "--json", *words.split()]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run([*command, f"output_dir={folder}"], capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(f"rlrun train {words} failed:\n{done.stderr}")
    return seconds, json.loads(done.stdout)


def sweep(words: str) -> tuple[float, dict[str, Any]]:
    return timed(f"-m sweep.jobs={WORKERS} {words}")


def start_up(words: str) -> float:
    """Seconds for a sweep of one job that does next to nothing, once all that it needs is compiled."""
    least = f"{words} train.steps=4000 eval.episodes=1"
    timed(least)
    return sweep(least)[0]


def busy_cores(jobs: int = 16, steps: int = 1_000_000) -> Iterator[str]:
    """16 FlappyBird jobs of 1M steps on 2 workers: wall time over the jobs' own. The aim is 1.3."""
    fixed = start_up("env=flappybird")
    seconds, result = sweep(f"env=flappybird train.steps={steps} sweep.seeds={jobs}")
    work = sum(run["train_seconds"] + run["eval_seconds"] for run in result["runs"]) / WORKERS
    yield f"{seconds:.1f} s in all; one start-up is {fixed:.1f} s"
    ratio = (seconds - fixed) / work
    yield f"the rest is {ratio:.2f} times the {work:.1f} s that a worker spent training and evaluating"


def overhead(sizes: tuple[int, ...] = (20, 200)) -> Iterator[str]:
    """Seconds of a worker's time that a tiny job takes beyond training and evaluation, less one start-up."""
    fixed = start_up(TINY)
    for jobs in sizes:
        seconds, result = sweep(f"{TINY} sweep.seeds={jobs}")
        work = sum(run["train_seconds"] + run["eval_seconds"] for run in result["runs"])
        each = ((seconds - fixed) * WORKERS - work) / jobs
        yield f"{jobs:>4} jobs: {each:.2f} s a job; {seconds:.1f} s in all"


def pruning(trials: int = 40, steps: int = 100_000) -> Iterator[str]:
    """A 40-trial TPE search for DQN on Catcher, on 2 seeds, without pruning and with it."""
    task = f"env=catcher train.steps={steps} env.max_episode_steps=1000 eval.episodes=50"
    search = f"{task} eval.selection_episodes=10 sweep=tpe sweep.trials={trials} sweep.seeds=2"
    timed(TINY)  # compiles
    costs = []
    for prune in "false", "true":
        seconds, result = sweep(f"{search} sweep.prune={prune}")
        taken, best = sum(run["steps"] for run in result["runs"]), result["best"]
        pruned = sum(run["status"] == "pruned" for run in result["runs"])
        costs.append((taken, seconds))
        by_seed = ", ".join(f"{score:.2f}" for score in best["scores"])
        yield f"sweep.prune={prune}: {taken:,} steps in {seconds:.0f} s, {pruned} settings pruned"
        yield f"  the winner's held-out score is {best['score']:.2f} (by seed: {by_seed})"
    steps_saved, seconds_saved = (1 - after / before for before, after in zip(*costs, strict=True))
    yield f"pruning saves {steps_saved:.0%} of the steps and {seconds_saved:.0%} of the time"
