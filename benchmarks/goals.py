"""Hindsight replay, sets, critics that see more, and TQC, on seeds that no default was tuned on."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.recorded import command, figures, in_a_folder, over_seeds, scores
from benchmarks.to_success import TASKS

SEEDS = 400, 401, 402
PUZZLE = "env=gym env.factory=benchmarks.puzzles:"
MOST_SECONDS = 1300


@in_a_folder
def bit_flip(folder: Path) -> Iterator[str]:
    """DQN's success rate on 16 bits after 50,000 steps, with hindsight and without."""
    for words in "", "agent.replay.hindsight=0":
        runs = over_seeds(folder, f"agent=dqn {PUZZLE}BitFlip train.steps=50000 {words}", SEEDS)
        rates = figures([100 * run["eval"]["metrics"]["success_rate"] for run in runs])
        yield f"{words or 'hindsight'}: {rates}% in at most {max(run['cpu'] for run in runs):.0f} s"


def beside_sb3() -> Iterator[str]:
    """CPU seconds until FetchReach and parking succeed. It needs their packages, and MuJoCo 3."""
    for task in TASKS:
        for seed in SEEDS:
            for side in "rlrun", "sb3":
                line = [
                    sys.executable,
                    "-m",
                    "benchmarks.to_success",
                    side,
                    task,
                    str(seed),
                    str(MOST_SECONDS),
                ]
                yield str(json.loads(subprocess.run(line, capture_output=True, text=True, check=True).stdout))


@in_a_folder
def crowd(folder: Path) -> Iterator[str]:
    """The return on sets of up to 12 things after 30,000 steps, and the same policy's on up to 40."""
    for agent in "ppo", "dqn":
        runs = over_seeds(folder, f"agent={agent} {PUZZLE}Crowd train.steps=30000", SEEDS)
        more = [
            command("eval", folder, f"{run['run_dir']} env.options.most=40 --allow-import") for run in runs
        ]
        own, larger = (
            [each["return_mean"] for each in found] for found in ([run["eval"] for run in runs], more)
        )
        seconds = max(run["cpu"] for run in runs)
        yield f"{agent}: {figures(own, 2)} in at most {seconds:.0f} s, and then {figures(larger, 2)}"


@in_a_folder
def ferry(folder: Path) -> Iterator[str]:
    """How well the ferry steers, when its critic sees the tide and when nothing does."""
    for agent, steps in {"ppo": 50_000, "a2c": 50_000, "sac": 10_000, "td3": 10_000}.items():
        for key in "critic_only", "omit":
            runs = over_seeds(
                folder, f"agent={agent} {PUZZLE}Ferry env.{key}=[tide] train.steps={steps}", SEEDS
            )
            yield f"{agent}, env.{key}: {figures([run['eval']['metrics']['aim_sum'] for run in runs], 2)}"


@in_a_folder
def tqc(folder: Path) -> Iterator[str]:
    """TQC and SAC on Hopper after 100,000 steps, with their defaults, and SAC with TQC's defaults."""
    for words in "agent=tqc", "agent=sac", "agent=sac agent.n_step=3 agent.update_every=2":
        task = "env=gym env.id=Hopper-v5 train.steps=100000 eval.selection_episodes=5 eval.episodes=30"
        yield f"{words}: {scores(over_seeds(folder, f'{words} {task}', SEEDS))}"
