"""What a whole command costs, over all the processes that it starts, here and in the release."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.release import CHECKOUT, SKIPPED, python, release

ROUNDS = 3
WARM_UP = "train.steps=6400 eval.episodes=2"  # compiles all that `rlrun train` needs


class Cost(NamedTuple):
    seconds: float  # until the prompt is back
    cpu_seconds: float
    megabytes: float  # resident, at the peak


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def cost(tree: Path, words: str) -> Cost:
    """The cost of `rlrun WORDS` in an empty folder. Processes are sampled, as some outlive their parent."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = python(tree, "-m", "rlrun", *words.split(), f"output_dir={folder}")
        started, process = time.perf_counter(), psutil.Popen(**command, stdout=log, stderr=log)
        cpu_seconds, peak, seconds = {process: 0.0}, 0, 0.0
        while alive := list(filter(is_alive, cpu_seconds)):
            with contextlib.suppress(psutil.Error):
                cpu_seconds = dict.fromkeys(process.children(recursive=True), 0.0) | cpu_seconds
            memory = 0
            for each in alive:
                with contextlib.suppress(psutil.Error):
                    cpu_seconds[each] = sum(each.cpu_times()[:2])
                    memory += each.memory_info().rss
            peak = max(peak, memory)
            time.sleep(0.05)
            if process in alive:
                seconds = time.perf_counter() - started
        if process.wait():
            log.seek(0)
            raise RuntimeError(f"rlrun {words} failed:\n{log.read()}")
    return Cost(seconds, sum(cpu_seconds.values()), peak / 1e6)


def beside_the_release(words: str, rounds: int) -> Iterator[str]:
    """A line for each part of the cost: the medians of rounds taken in turns."""
    if (theirs := release()) is None:
        yield SKIPPED
        return
    for tree in CHECKOUT, theirs:
        cost(tree, words)  # compiles
    pairs = [(cost(CHECKOUT, words), cost(theirs, words)) for _ in range(rounds)]
    for part in Cost._fields:
        values = [[getattr(each, part) for each in pair] for pair in pairs]
        now, then = map(statistics.median, zip(*values, strict=True))
        ratios = ", ".join(f"{ours / released:.2f}" for ours, released in values)
        yield f"{part}: {now:,.1f} against the release's {then:,.1f}, {now / then:.2f}x (each: {ratios})"


def whole_command(rounds: int = ROUNDS) -> Iterator[str]:
    """All of `rlrun train`. The aim is at most 0.75 times the release's seconds."""
    return beside_the_release("train", rounds)


def short_jobs(rounds: int = ROUNDS) -> Iterator[str]:
    """Eight seeds of Snake, of 200,000 steps each. The aim is at most 0.7 times the release's CPU seconds."""
    return beside_the_release("train -m env=snake train.steps=200000 seed=0,1,2,3,4,5,6,7", rounds)
