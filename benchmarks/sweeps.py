"""What a sweep costs beyond its jobs' own work, what pruning saves, and what PBT gains."""

import json
import operator
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from typing import Any

import rlrun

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


TASKS = {
    "Catcher": "env=catcher train.steps=100000 env.max_episode_steps=1000",
    "Snake": "env=snake train.steps=200000",
}


def repeated(repeat: int) -> str:
    """Other draws, on other seeds. No setting of pruning or of PBT was chosen on those that it is run on."""
    return f"sweep.seed={repeat} seed={100 * repeat} tracking.video_frames=0"


def pruning(trials: int = 40, repeats: range = range(15, 20)) -> Iterator[str]:
    """A 40-trial TPE search for DQN on 2 seeds, without pruning and with it, five times on each task."""
    search = f"eval.episodes=50 eval.selection_episodes=10 sweep=tpe sweep.trials={trials} sweep.seeds=2"
    timed(TINY)  # compiles
    for name, task in TASKS.items():
        costs = []
        for prune in "false", "true":
            seconds, results = zip(
                *(sweep(f"{task} {search} {repeated(repeat)} sweep.prune={prune}") for repeat in repeats),
                strict=True,
            )
            steps = [sum(run["steps"] for run in result["runs"]) for result in results]
            costs.append((sum(steps), sum(seconds)))
            yield f"{name}, sweep.prune={prune}: {listed(each / 1e6 for each in steps)} million steps"
            yield f"  the winners' held-out scores: {listed(result['best']['score'] for result in results)}"
        steps_saved, seconds_saved = (1 - after / before for before, after in zip(*costs, strict=True))
        yield f"{name}: pruning saves {steps_saved:.0%} of the steps and {seconds_saved:.0%} of the time"


def population(members: int = 8, repeats: range = range(10, 15)) -> Iterator[str]:
    """PBT against a random search of the same steps and first draws, for DQN on Snake, five times."""
    task, scores = f"{TASKS['Snake']} eval.episodes=50", {}
    searches = {
        "pbt": f"sweep=pbt sweep.population={members}",
        "random": f"sweep=random sweep.trials={members} sweep.prune=false sweep.leaders=0",
    }
    for name, search in searches.items():
        scores[name] = [winner_anew(f"{task} {search} {repeated(repeat)}") for repeat in repeats]
        yield f"sweep={name}: the winner's checkpoint on 200 new episodes: {listed(scores[name])}"
    yield f"PBT is ahead in {sum(map(operator.gt, scores['pbt'], scores['random']))} of {len(repeats)}"


def winner_anew(words: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        result = rlrun.sweep([*words.split(), f"sweep.jobs={WORKERS}", f"output_dir={folder}"])
        return rlrun.evaluate(result["sweep_dir"], {"eval.seed": 1, "eval.episodes": 200})["return_mean"]


def listed(values: Iterable[float]) -> str:
    found = list(values)
    return f"{', '.join(f'{value:.2f}' for value in found)} (mean {statistics.fmean(found):.2f})"
