"""Long runs, and many runs. `make bench` times both."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import TINY, finish, spawn

pytestmark = pytest.mark.slow


def test_memory_is_flat_at_ten_times_the_steps(cli, tmp_path):
    # Many episodes to log.
    words = ["train", *TINY, "agent.replay.capacity=20000", "env.max_episode_steps=10"]
    cli(*words)  # compiling has a peak of its own

    def peak(steps):
        script = "import sys; from rlrun.cli.main import main; assert main(sys.argv[1:]) == 0; "
        # Not getrusage, whose peak starts at that of the parent: this large process.
        script += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        command = [sys.executable, "-c", script, *words, f"train.steps={steps}"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])

    assert peak(1_000_000) < 1.03 * peak(100_000)


def test_a_thousand_runs_are_listed_without_mlflow_and_cost_a_new_run_nothing(cli, tmp_path):
    first = Path(cli("train", *TINY, "--json")["run_dir"])
    for number in range(999):
        (other := first.with_name(f"other-{number}")).mkdir()
        shutil.copy(first / "run.json", other)
    watch = "import sys\nsys.addaudithook(lambda event, args: event == 'open' and 'other-' in str(args[0]) "
    (tmp_path / "sitecustomize.py").write_text(watch + "and open('peeked', 'w').close())")
    watched = {"PYTHONPATH": os.fspath(tmp_path), "PYTHONPROFILEIMPORTTIME": "1"}
    finish(spawn("train", *TINY, cwd=tmp_path, env=watched))
    assert not (tmp_path / "peeked").exists()
    listed, imports = finish(spawn("list", "runs", cwd=tmp_path, env=watched))
    assert len(listed.splitlines()) == 1 + 1001 and (tmp_path / "peeked").exists()
    assert not {line.rpartition("|")[2].strip() for line in imports.splitlines()} & {
        "mlflow",
        "numba",
        "torch",
    }
