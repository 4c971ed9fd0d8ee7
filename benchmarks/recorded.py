"""Learning from recorded episodes, with default settings. Each part makes its own data.

The defaults were tuned on seeds 0 to 3. Seconds are the CPU time of the whole command, with its imports.
"""

import functools
import itertools
import json
import math
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

import rlrun
from benchmarks.house import write_log

SEEDS, LATER_SEEDS = (300, 301, 302), (303, 304, 305)  # the later, where the first led to more tuning
HOUSE = "env=gym env.factory=benchmarks.house:House"
HALF_TRAINED = {  # each stops at half of its preset's score
    "HalfCheetah-v5": "agent=sac train.stop_at_return=4700 eval.every=5000 eval.episodes=5",
    "Hopper-v5": "agent=ppo train.stop_at_return=1600 eval.every=10000 eval.episodes=20",
}
# Each task's learner keeps ten checkpoints, from poor to good.
LADDERS = {
    "House": f"{HOUSE} agent=ppo train.steps=30000",
    "CartPole": "env=cartpole agent=ppo train.steps=20000",
    "Hopper": "env=gym env.id=Hopper-v5 agent=ppo train.steps=100000",
    "Pendulum": "env=pendulum agent=sac train.steps=6000",
}


def command(verb: str, folder: Path, words: str) -> dict[str, Any]:
    """A command's result, with its `cpu` seconds."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    more = ["tracking.video_frames=0"] * (verb == "train")
    line = [sys.executable, "-m", "rlrun", verb, *words.split(), *more, "threads=1", f"output_dir={folder}"]
    before, done = spent(), subprocess.run([*line, "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout) | {"cpu": spent() - before}


def in_a_folder(part: Callable[[Path], Iterator[str]]) -> Callable[[], Iterator[str]]:
    @functools.wraps(part)
    def run() -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))

    return run


def record(folder: Path, run: dict[str, Any], episodes: int, words: str = "") -> tuple[str, dict[str, Any]]:
    """Records a run's policy. Returns the override that reads the file, and the score of its episodes."""
    words += f" eval.episodes={episodes} eval.seed=7 --trajectories {(path := folder / 'data.npz')}"
    return f"data.path={path}", command("eval", folder, f"{run['run_dir']} {words}")


def over_seeds(folder: Path, words: str, seeds: tuple[int, ...] = SEEDS) -> list[dict[str, Any]]:
    return [command("train", folder, f"{words} seed={seed}") for seed in seeds]


def figures(values: list[float], digits: int = 0) -> str:
    return f"{statistics.mean(values):,.{digits}f} ({'; '.join(f'{each:,.{digits}f}' for each in values)})"


def scores(runs: list[dict[str, Any]]) -> str:
    returns = [run["eval"]["return_mean"] for run in runs]
    return f"{figures(returns)} in at most {max(run['cpu'] for run in runs):.0f} s"


@in_a_folder
def house(folder: Path) -> Iterator[str]:
    """A year of a heat pump's log: with a simulator, without one, and then 5,000 steps online."""
    log = " ".join(write_log(folder / "house.csv"))
    for agent in "bc", "td3_bc", "iql":
        command("train", folder, f"agent={agent} env=none {log} train.steps=10")  # fills the kernels' cache
        yield f"{agent}: {scores(over_seeds(folder, f'agent={agent} {HOUSE} {log}', LATER_SEEDS))}"
        blind = over_seeds(folder, f"agent={agent} env=none {log}", LATER_SEEDS)
        true = [run | {"eval": command("eval", folder, f"{run['run_dir']} {HOUSE}")} for run in blind]
        estimates = figures([run["eval"]["estimated_value"] for run in blind])
        yield f"{agent} with env=none: {scores(true)}, estimated at {estimates}"
        for online in ("td3", "sac", "ppo") if agent != "bc" else ():
            changes = [
                _practice(folder, online, run, seed) for run, seed in zip(blind, LATER_SEEDS, strict=True)
            ]
            worst, last = (figures(list(each), 1) for each in zip(*changes, strict=True))
            yield f"  then {online}: worst evaluation {worst}% and last {last}% from the start"


def _practice(folder: Path, agent: str, start: dict[str, Any], seed: int) -> tuple[float, float]:
    """The worst and the last of ten checkpoints, in percent from the start, all on the same episodes."""
    words = f"agent={agent} {HOUSE} train.init_from={start['run_dir']} train.steps=5000 checkpoint.keep=10"
    run = command("train", folder, f"{words} seed={seed}")
    first = command("eval", folder, f"{start['run_dir']} {HOUSE} eval.episodes=30")["return_mean"]
    kept = command("eval", folder, f"{run['run_dir']} eval.episodes=30 --all-checkpoints --allow-import")
    changes = [100 * (each["return_mean"] - first) / abs(first) for each in kept["checkpoints"]]
    return min(changes), changes[-1]


@in_a_folder
def mujoco(folder: Path) -> Iterator[str]:
    """A million steps of a half-trained policy that samples its actions. An hour."""
    for task, teacher in HALF_TRAINED.items():
        run = command("train", folder, f"env=gym env.id={task} {teacher}")
        length = record(folder, run, 100, "eval.deterministic=false")[1]["length_mean"]
        data, score = record(folder, run, math.ceil(1.05e6 / length), "eval.deterministic=false")
        steps = score["episodes"] * score["length_mean"]
        yield f"{task}: {steps:,.0f} steps, whose episodes average {score['return_mean']:,.0f}"
        for agent in "bc", "td3_bc", "iql":
            yield f"  {agent}: {scores(over_seeds(folder, f'agent={agent} env=gym env.id={task} {data}'))}"


@in_a_folder
def bird(folder: Path) -> Iterator[str]:
    """Cloning 20 episodes of the trained bird."""
    data, score = record(folder, command("train", folder, "agent=dqn env=flappybird"), 20)
    yield f"data: {score['return_mean']:,.0f}"
    yield f"bc: {scores(over_seeds(folder, f'agent=bc env=flappybird {data}'))}"


@in_a_folder
def rare_reward(folder: Path) -> Iterator[str]:
    """DQN's steps until it reaches the flag of sparse MountainCar, without and with 20 expert episodes."""
    task = "agent=dqn env=mountaincar_sparse"
    data, score = record(folder, command("train", folder, task), 20)
    yield f"data: {score['return_mean']:.2f}"
    for preset, log in itertools.product(["", "~preset"], ["", data]):
        runs = over_seeds(folder, f"{task} {preset} {log} train.stop_at_return=1 eval.every=1000")
        name = f"{preset or 'preset'}, {'with data' if log else 'alone'}"
        steps, returns = [run["steps"] for run in runs], [run["eval"]["return_mean"] for run in runs]
        yield f"{name}: {figures(steps)} steps, and then scores {figures(returns, 2)}"


@in_a_folder
def estimates(folder: Path) -> Iterator[str]:
    """The rank correlation of estimated values with true returns, over ten checkpoints of one run."""
    for task, learner in LADDERS.items():
        correlations = []
        for run in over_seeds(folder, f"{learner} checkpoint.keep=10 eval.episodes=1"):
            paths = sorted(Path(run["run_dir"], "checkpoints").glob("step*"))
            data = write_log(folder / "house.csv") if task == "House" else _mixed_log(folder, paths)
            true, estimated = (
                [rlrun.evaluate(path, words, allow_import=True)[name] for path in paths]
                for name, words in [
                    ("return_mean", ["eval.episodes=50"]),
                    ("estimated_value", ["env=none", *data]),
                ]
            )
            correlations.append(spearmanr(true, estimated).statistic)
        yield f"{task}: {figures(correlations, 2)}"


def _mixed_log(folder: Path, checkpoints: list[Path]) -> list[str]:
    """Episodes of every third checkpoint, with sampled actions."""
    for i, path in enumerate(checkpoints[::3]):
        words = f"eval.episodes=60 eval.seed={7 + i} eval.deterministic=false"
        command("eval", folder, f"{path} {words} --trajectories {folder}/mixed/{i}.npz")
    return [f"data.path={folder}/mixed"]


@in_a_folder
def speed(folder: Path) -> Iterator[str]:
    """IQL's updates a second at 64-64, on the compiled engine and on PyTorch, in turns."""
    words = f"agent=iql {HOUSE} {' '.join(write_log(folder / 'house.csv'))} network.hidden=[64,64]"
    for _ in range(3):
        ours, theirs = (
            command("train", folder, f"{words} {more}")["steps_per_second"]
            for more in ("agent.engine=compiled", "agent.engine=torch train.steps=3000")
        )
        yield f"{ours:,.0f} against {theirs:,.0f}: {ours / theirs:.1f} times"
