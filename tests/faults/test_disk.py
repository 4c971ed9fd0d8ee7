"""A disk that fills up, and a folder that may not be written to."""

import os
import resource
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.commands import RLRUN, TINY, finish, spawn

pytestmark = pytest.mark.slow
# Root may write anywhere, unless it gives that up.
ORDINARY_USER = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []


def test_a_full_disk_leaves_the_last_save_to_resume_from(cli, tmp_path):
    """The kernel refuses a write past a process's limit on file size just as it does one to a full disk."""
    words = ["train", *TINY, "train.steps=64000", "checkpoint.every=16000", "tracking.every=16000"]
    limit = 1_200_000  # the state for resuming grows by 0.7 MB from one save to the next
    command = spawn(
        *words, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    _, said = finish(command, 1)
    assert "cannot write its files (File too large" in said and "Traceback" not in said
    assert [path.name for path in tmp_path.glob("outputs/runs/*/.*") if "safetensors" in path.name] == []
    assert cli("eval", "latest", "--checkpoint", "last", "--json")["episodes"] == 3
    resumed = cli(*shlex.split(said.splitlines()[-1])[1:], "--json")
    assert "resuming at step 16,000" in cli.stderr
    assert resumed["weights_sha256"] == cli(*words, "--json")["weights_sha256"]


def test_a_read_only_folder_can_be_read_and_is_left_alone(cli, tmp_path):
    last = Path(cli("train", *TINY, "--json")["checkpoints"]["last"])
    before = last.read_bytes()

    def rlrun(*words, status):
        done = subprocess.run([*ORDINARY_USER, *RLRUN, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr

    subprocess.run(["chmod", "-R", "a-w", "outputs"], check=True)
    try:
        for words in ["train", *TINY], ["resume", "latest", "train.steps=6400"]:
            (line,) = rlrun(*words, status=2).splitlines()
            assert "cannot be written to (Permission denied)" in line
        rlrun("eval", "latest", status=0)
    finally:
        subprocess.run(["chmod", "-R", "u+w", "outputs"], check=True)
    assert last.read_bytes() == before
