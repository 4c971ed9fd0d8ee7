"""What a command costs, over all the processes that it starts."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.release import CHECKOUT, python


class Cost(NamedTuple):
    seconds: float  # until the prompt is back
    cpu_seconds: float
    megabytes: float  # at the peak


def cost(tree: Path, words: str, outputs: Path) -> Cost:
    """Of `rlrun WORDS`. Its processes are sampled, since nobody waits for those that outlive their parent."""
    command = python(tree, "-m", "rlrun", *words.split(), f"output_dir={outputs}")
    with tempfile.TemporaryFile("w+") as log:
        started, process = time.perf_counter(), psutil.Popen(**command, stdout=log, stderr=log)
        cpu_seconds, peak, seconds = {process: 0.0}, 0, 0.0
        while alive := [each for each in cpu_seconds if is_alive(each)]:
            with contextlib.suppress(psutil.Error):
                cpu_seconds = dict.fromkeys(process.children(recursive=True), 0.0) | cpu_seconds
            memory = 0
            for each in alive:
                with contextlib.suppress(psutil.Error):
                    cpu_seconds[each] = sum(each.cpu_times()[:2])
                    memory += each.memory_info().rss
            peak = max(peak, memory)
            time.sleep(0.05)
            if not seconds and process.poll() is not None:
                seconds = time.perf_counter() - started
        if process.wait():
            log.seek(0)
            raise RuntimeError(f"rlrun {words} failed:\n{log.read()}")
    return Cost(seconds or time.perf_counter() - started, sum(cpu_seconds.values()), peak / 1e6)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def in_turns(release: Path, measure: Callable[[Path, Path], Cost], rounds: int = 3) -> tuple[Cost, Cost]:
    """This checkout's medians and the release's. `measure` gets a source tree and an empty output folder."""
    costs: dict[Path, list[Cost]] = {CHECKOUT: [], release: []}
    for _ in range(rounds):
        for tree, measured in costs.items():
            with tempfile.TemporaryDirectory() as folder:
                measured.append(measure(tree, Path(folder)))
    ours, theirs = (Cost(*map(statistics.median, zip(*each, strict=True))) for each in costs.values())
    return ours, theirs
