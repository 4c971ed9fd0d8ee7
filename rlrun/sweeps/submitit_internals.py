"""All that rlrun does to submitit beyond its public interface. pyproject.toml bounds its version."""

import contextlib
import importlib
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rlrun.errors import Interrupted
from rlrun.training.stop import StopRequest


@contextlib.contextmanager
def following_jobs(
    running: Callable[[list[str]], None], ended: Callable[[int, Path], None]
) -> Iterator[None]:
    """Follows each of submitit's jobs, which Hydra hides, and all of which it drops when one dies.

    `running` is called with the ids of the submitted jobs. `ended` is called with each job's index and error
    log.
    """
    executor: Any = importlib.import_module("submitit").AutoExecutor
    submit = executor.map_array

    def submit_and_wait(*arguments: Any) -> list[Any]:
        jobs = submit(*arguments)
        running([job.job_id for job in jobs])
        waiting = dict(enumerate(jobs))
        while waiting:
            time.sleep(0.25)
            for index in [index for index, job in waiting.items() if job.done()]:
                ended(index, waiting.pop(index).paths.stderr)
        running([])
        return [job for job in jobs if job.paths.result_pickle.exists()]

    executor.map_array = submit_and_wait
    try:
        yield
    finally:
        executor.map_array = submit


@contextlib.contextmanager
def saving_before_requeue(stop: StopRequest) -> Iterator[None]:
    """Saves the job before submitit requeues it. Slurm warns of its time limit with SIGUSR2."""
    if "submitit" not in sys.modules or not callable(requeue := signal.getsignal(signal.SIGUSR2)):
        yield
        return
    signal.signal(signal.SIGUSR2, stop.receive)
    try:
        yield
    except Interrupted as interruption:
        if interruption.signal == signal.SIGUSR2:
            requeue(signal.SIGUSR2, None)
        raise
    finally:
        signal.signal(signal.SIGUSR2, requeue)
