"""How soon a run starts, and whether that and its pace hold at scale."""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.release import CHECKOUT, SKIPPED, python, release
from benchmarks.rivals import in_turns
from benchmarks.training import RLRUN

BRIEF = "eval.episodes=1 eval.every=0 env.max_episode_steps=100 tracking.video_frames=0 tracking.every=32"


def until_step(steps: int, folder: str, *more: str) -> float:
    """Seconds from typing `rlrun train` until it logs that step."""
    command, typed = (
        [*RLRUN, *BRIEF.split(), *more, f"train.steps={steps}", f"output_dir={folder}"],
        time.time(),
    )
    done = subprocess.run(command, capture_output=True, check=True)
    with Path(json.loads(done.stdout)["run_dir"], "metrics.csv").open(encoding="utf-8") as file:
        return next(float(row["time"]) for row in csv.DictReader(file) if int(row["step"]) == steps) - typed


def seconds_for(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *words], capture_output=True, check=True)
    return time.perf_counter() - started


def start() -> Iterator[str]:
    """The time from the command to the first step of training."""
    with tempfile.TemporaryDirectory() as folder:
        until_step(1056, folder)
        pairs = [(until_step(32, folder), seconds_for("-c", "import torch")) for _ in range(3)]
        ours, torch = map(statistics.median, zip(*pairs, strict=True))
        yield f"warm: {ours:.2f} s, {ours / torch:.2f} times the {torch:.2f} s of `import torch`"


def first_run() -> Iterator[str]:
    """All of `rlrun train` with nothing compiled. The aim is at most 1.2 times the release's seconds."""
    if (old := release()) is None:
        yield SKIPPED
        return

    def seconds(tree: Path) -> float:
        with tempfile.TemporaryDirectory() as folder:
            command = python(tree, "-m", "rlrun", "train", f"output_dir={folder}")
            command["env"]["NUMBA_CACHE_DIR"] = f"{folder}/empty"
            started = time.perf_counter()
            subprocess.run(**command, capture_output=True, check=True)
            return time.perf_counter() - started

    yield in_turns("seconds", partial(seconds, CHECKOUT), partial(seconds, old))


def new_loss() -> Iterator[str]:
    """What a subclass adds to the start of a run, once the kernels are compiled. The aim is under 2 s."""
    subclass = "agent._target_=tests.agents.researchers.Munchausen"
    with tempfile.TemporaryDirectory() as folder:
        until_step(32, folder, subclass)
        added = [until_step(32, folder, subclass) - until_step(32, folder) for _ in range(3)]
    yield f"{statistics.median(added):.2f} s (each: {', '.join(f'{each:.2f}' for each in added)})"


def scale() -> Iterator[str]:
    """Ten times the default run's steps, and a store of 1,000 runs."""
    with tempfile.TemporaryDirectory() as folder:
        script = "import sys, rlrun; print(rlrun.train(sys.argv[1:])['train_seconds']); "
        # Not getrusage, whose peak starts at that of the parent process.
        script += "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024)"
        for steps in 2_000_000, 20_000_000:
            command = [sys.executable, "-c", script, f"train.steps={steps}", f"output_dir={folder}"]
            seconds, peak = map(
                float, subprocess.run(command, capture_output=True, check=True).stdout.split()[-2:]
            )
            yield f"{steps:,} steps: {seconds:.1f} s of training, and a peak of {peak:.0f} MiB"
    with tempfile.TemporaryDirectory() as folder:
        until_step(32, folder)
        for count in 1, 1000:
            _copy_runs(Path(folder), count - 1)
            listing = seconds_for("-m", "rlrun", "list", "runs", f"output_dir={folder}")
            began, first = time.perf_counter(), until_step(32, folder)
            whole = time.perf_counter() - began
            yield f"{count:,} runs: list {listing:.2f} s; first step {first:.2f} s; a tiny run {whole:.1f} s"


def _copy_runs(outputs: Path, count: int) -> None:
    """The copies are in the store too, each with its params and the last value of each curve."""
    from rlrun.tracking.store import mlflow_environment

    os.environ.update(mlflow_environment())
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    original, client = next(outputs.glob("runs/*")), MlflowClient(f"sqlite:///{outputs}/mlflow.db")
    link = json.loads((original / "mlflow.json").read_bytes())
    data = client.get_run(link["run_id"]).data
    metrics = [Metric(key, value, 0, 32) for key, value in data.metrics.items()]
    for number in range(count):
        run_id = client.create_run(link["experiment_id"], tags=data.tags).info.run_id
        client.log_batch(run_id, metrics, [Param(*pair) for pair in data.params.items()])
        (copy := original.with_name(f"copy-{number}")).mkdir()
        (copy / "run.json").write_bytes((original / "run.json").read_bytes())
        (copy / "mlflow.json").write_text(json.dumps(link | {"run_id": run_id}), encoding="utf-8")
