"""Runs the real `rlrun` command, and reads the real MLflow."""

import contextlib
import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil

from rlrun.platforms import WINDOWS
from rlrun.tracking import uploads
from rlrun.tracking.store import store_uri
from rlrun.tracking.uploader import PATIENCE

RLRUN = [sys.executable, "-m", "rlrun"]
ROOT = Path(__file__).parents[1]
TINY = ["train.steps=3200", "eval.episodes=3", "env.max_episode_steps=100", "tracking.video_frames=0"]


def spawn(*words, cwd, **options):
    """Starts the command in a process group of its own, as a shell would. `tests.*` can be imported there."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [*RLRUN, *map(str, words)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": path} | options.pop("env", {}),
        encoding="utf-8",
        errors="replace",
        **({"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def press_ctrl_c(process):
    """Every process in the terminal of a spawned command gets it."""
    if not WINDOWS:
        return os.killpg(process.pid, signal.SIGINT)
    keyboard = f"""import ctypes; k = ctypes.windll.kernel32; k.FreeConsole()
assert k.AttachConsole({process.pid})
assert k.SetConsoleCtrlHandler(None, 1) and k.GenerateConsoleCtrlEvent(0, 0)"""
    subprocess.run([sys.executable, "-c", keyboard], check=True)


def finish(process, status=0, patience=900):
    """Returns (stdout, stderr)."""
    try:
        out, err = process.communicate(timeout=patience)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def run_json(*words, cwd, status=0, **options):
    return json.loads(finish(spawn(*words, "--json", cwd=cwd, **options), status)[0])


def record(result):
    """All that a run wrote down, but for timings."""
    folder = Path(result["run_dir"])
    rows = csv.reader((folder / "metrics.csv").read_text().splitlines())
    return [row[:3] for row in rows if "second" not in row[1]], (folder / "episodes.csv").read_text()


def wait_until(condition, seconds=300, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def all_gone(processes):
    """For psutil processes."""

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(alive, processes))


def uploaders(command):
    """Those that a spawned command has started, at any depth."""
    found = []
    for process in psutil.Process(command.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):  # Wine cannot read every process's command
            found += [process] * (uploads.__name__ in process.cmdline())
    return found


@contextlib.contextmanager
def stalled_uploader(command):
    """Holds the command's uploader still, as a busy machine or a slow MLflow would."""
    (uploader,) = wait_until(lambda: uploaders(command), pause=0.01)
    uploader.suspend()
    try:
        yield
    finally:
        uploader.resume()
    wait_until(lambda: all_gone([uploader]))


def finish_without_uploader(process, status):
    """A command that waited for a stalled uploader would give up only later than this does."""
    return finish(process, status, patience=PATIENCE / 2)


def client(outputs):
    """For an output folder, or a URI."""
    from mlflow import MlflowClient

    return MlflowClient(outputs if isinstance(outputs, str) else store_uri(None, outputs))


def mlflow_runs(outputs):
    store = client(outputs)
    return store.search_runs([experiment.experiment_id for experiment in store.search_experiments()])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def mlflow_server(folder, port=None):
    """Yields the URI of a real tracking server on loopback."""
    port = port or free_port()
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{folder}/server.db"]
    command += ["--artifacts-destination", str(folder / "server-artifacts")]

    def ready():
        assert server.poll() is None, "the server has stopped"
        with contextlib.suppress(OSError):
            return (
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{uri}/health").status
                == 200
            )

    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(ready)
            yield uri
        finally:
            server.terminate()
