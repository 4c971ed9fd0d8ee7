"""An environment that fails or waits on request, and the means to watch a sweep that plays it."""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numba
import numpy as np
import psutil
from gymnasium.spaces import Box, Discrete

from rlrun.runs.folder import RunFolder
from tests.commands import all_gone, mlflow_runs, wait_until

FAULTY = [
    "env=gym",
    "env.id=tests.sweeps.faulty:Faulty-v0",
    "env.num_envs=1",
    "auto_defaults=false",  # which would scale a huge reward down
    "agent.warmup_steps=100",
    "train.steps=600",
    "eval.episodes=1",
    "eval.every=200",
    "tracking.every=100",
]


class Faulty(gymnasium.Env):
    """Pays `pay` a step, 5 steps an episode. `fault` strikes at step 300, which only training reaches."""

    observation_space, action_space = Box(0, 1, (2,)), Discrete(2)

    def __init__(self, fault="none", pay=1.0, spare=None, other=None):
        self.fault, self.pay, self.steps = fault, pay, 0
        if fault == "exit at once":
            sys.exit(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.steps += 1
        struck = self.steps >= 300
        if struck and self.fault == "raise":
            raise ArithmeticError("the floor gave way")
        if struck and self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if struck and self.fault == "exit":
            sys.exit(0)
        if struck and self.fault in ("sleep", "spin") and not Path("go").exists():
            Path("hung").touch()
            while True:
                time.sleep(3600 * (self.fault == "sleep"))
        if self.steps == 300 and self.fault == "stop while compiling" and not Path("go").exists():
            signal.raise_signal(signal.SIGTERM)
            numba.njit(lambda: 1)()
            Path("compiled").touch()
        while struck and self.fault == "wait" and not Path("go").exists():
            time.sleep(0.05)
        reward = 1e30 if struck and self.fault == "diverge" else self.pay
        return np.ones(2, np.float32), reward, False, False, {}


gymnasium.register("Faulty-v0", Faulty, max_episode_steps=5, disable_env_checker=True)


def job_folders(cwd):
    return [RunFolder(path.parent) for path in sorted(cwd.glob("outputs/runs/*/run.json"))]


def statuses(cwd):
    """Each job's, as the sweep has noted it."""
    plans = [json.loads(path.read_text()) for path in cwd.glob("outputs/sweeps/*/plan.json")]
    return [job["status"] for plan in plans for job in plan["jobs"]]


def processes_in(cwd):
    """All that a command started there, whoever their parent is by now."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and Path(process.cwd()) == cwd:
                found.append(process)
    return found


def wait_for_all_to_leave(cwd):
    wait_until(lambda: all_gone(processes_in(cwd)), 60)


def family(store):
    """MLflow's one parent run, and its children in the order of their jobs."""
    runs = sorted(mlflow_runs(store), key=lambda run: run.data.tags["run_dir"])
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = [run for run in runs if run is not parent]
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {parent.info.run_id}
    return parent, children


def assert_no_metric_lost(store, runs):
    for run in runs:
        logged = {
            key: sorted((point.step, point.value) for point in store.get_metric_history(run.info.run_id, key))
            for key in run.data.metrics
        }
        written = RunFolder(Path(run.data.tags["run_dir"])).curves()
        assert "final/return_mean" in written
        assert {key: [step for step, _ in points] for key, points in logged.items()} == {
            key: [step for step, _ in points] for key, points in written.items()
        }
        assert logged["eval/return_mean"] == written["eval/return_mean"]
