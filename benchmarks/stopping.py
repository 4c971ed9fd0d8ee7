"""How soon Ctrl-C gives the prompt back."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.costs import WARM_UP, cost, is_alive
from benchmarks.release import CHECKOUT, SKIPPED, python, release

COMMANDS = {"a run": "train train.steps=1e8", "a sweep": "train -m train.steps=1e8 seed=0,1 sweep.jobs=2"}


@contextlib.contextmanager
def busy_machine() -> Iterator[None]:
    """Another process spins on each core."""
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def has_logged(outputs: Path) -> bool:
    return any(b"train/" in table.read_bytes() for table in outputs.glob("runs/*/metrics.csv"))


def seconds_to_stop(tree: Path, words: str) -> float:
    """The time to exit after a Ctrl-C just after training has begun, when MLflow is still starting."""
    with tempfile.TemporaryDirectory() as folder:
        command = python(tree, "-m", "rlrun", *words.split(), "tracking.every=3200", f"output_dir={folder}")
        process, outputs = psutil.Popen(**command, stderr=subprocess.DEVNULL, process_group=0), Path(folder)
        try:
            while is_alive(process) and not has_logged(outputs):
                time.sleep(0.05)
        finally:
            helpers, signalled = process.children(recursive=True), time.perf_counter()
            os.killpg(process.pid, signal.SIGINT)
        process.wait()
        seconds = time.perf_counter() - signalled
        while any(map(is_alive, helpers)):
            time.sleep(0.1)
        if not any(outputs.glob("runs/*/resume.safetensors")) or any(outputs.glob("*/*/.undelivered")):
            raise RuntimeError(f"rlrun {words} was stopped, and did not both save and upload")
    return seconds


def prompt_stop(rounds: int = 3) -> Iterator[str]:
    """The slowest stop, with every core busy and MLflow still starting. The aim is 3 s."""
    if (theirs := release()) is None:
        yield SKIPPED
        return
    for tree in CHECKOUT, theirs:
        cost(tree, f"train {WARM_UP}")
    with busy_machine():
        for name, words in COMMANDS.items():
            pairs = [[seconds_to_stop(tree, words) for tree in (CHECKOUT, theirs)] for _ in range(rounds)]
            now, then = map(max, zip(*pairs, strict=True))
            yield f"{name}: {now:.1f} s against the release's {then:.1f} s"
