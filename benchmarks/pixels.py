"""Learning from pixels beside Stable-Baselines3, and drawing them beside the release."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.matched import ATARI
from benchmarks.release import CHECKOUT, SKIPPED, python, release
from benchmarks.training import ours, theirs

ROUNDS = 3
# The loop of games.py, in a form that the release can run too. It prints frames for each CPU second.
TIME_FRAMES = """
import sys, time, gymnasium, numpy as np, rlrun
envs = gymnasium.make_vec(f"rlrun/{sys.argv[1]}-v0", 1024, obs="pixels", frame_stack=1).envs
envs.reset(range(1024))
rng, everyone = np.random.default_rng(0), np.ones(1024, bool)
def play(seconds):
    began, frames = time.process_time(), 0
    while (elapsed := time.process_time() - began) < seconds:
        envs.restart(envs.step(rng.integers(envs.action_space.n, size=1024), everyone))
        frames += 1024
    return frames / elapsed
play(0.001), play(1)  # the first compiles, and by the end of the second the games have drifted apart
print(play(1))
"""


def compared(name: str, speeds: tuple[float, ...], others: tuple[float, ...]) -> str:
    speed, other = statistics.median(speeds), statistics.median(others)
    each = ", ".join(f"{a / b:.2f}" for a, b in zip(speeds, others, strict=True))
    return f"{name}: {speed:,.0f} against {other:,.0f}, {speed / other:.2f}x (each: {each})"


def atari() -> Iterator[str]:
    """Steps a second on Pong: the medians of three runs, taken in turns with Stable-Baselines3's."""
    for agent in ATARI:
        ours(agent, "atari", "torch", "train.steps=1024")  # compiles
        rounds = [
            (
                ours(agent, "atari", "torch"),
                theirs(agent, "atari"),
                ours(agent, "atari", "torch", "network.reuse_patches=false"),
            )
            for _ in range(ROUNDS)
        ]
        reusing, peer, plain = zip(*rounds, strict=True)
        yield compared(agent, reusing, peer)
        yield compared(f"{agent} with plain convolutions", plain, peer)


def frame_rate(tree: Path, game: str) -> float:
    return float(subprocess.check_output(**python(tree, "-c", TIME_FRAMES, game)))


def frames() -> Iterator[str]:
    """Frames of 84x84 for each CPU second: the medians of three runs, taken in turns with the release's."""
    if (old := release()) is None:
        yield SKIPPED
        return
    for game in "FlappyBird", "MonsterKong":
        rounds = [(frame_rate(CHECKOUT, game), frame_rate(old, game)) for _ in range(ROUNDS)]
        yield compared(game, *zip(*rounds, strict=True))
