"""The release, unpacked from git's history, for timing beside this checkout."""

import functools
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

COMMIT = "58c543e"
CHECKOUT = Path(__file__).parents[1]
SKIPPED = f"skipped: this checkout's git history lacks the release, commit {COMMIT}"


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="rlrun-release-")  # removed when Python exits


@functools.cache
def release() -> Path | None:
    """The release's source tree, or None if git cannot give it. Its first run has to compile."""
    command = ["git", "-C", str(CHECKOUT), "archive", COMMIT, "rlrun", "conf"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(_scratch().name, filter="data")
    return Path(_scratch().name)


def python(tree: Path, *words: str) -> dict[str, Any]:
    """Arguments for `subprocess.run` or `Popen` that run Python on the rlrun in `tree`.

    For example: `subprocess.run(**python(release(), "-m", "rlrun", "train"))`, or with `CHECKOUT`.
    """
    path = os.pathsep.join(filter(None, [str(tree), os.environ.get("PYTHONPATH")]))
    # PYTHONSAFEPATH keeps the current folder's rlrun from coming first, in child processes too.
    env = os.environ | {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # a fresh tree would be parsed again by every process
    return {"args": [sys.executable, *words], "env": env}
