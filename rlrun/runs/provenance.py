"""The package versions and the git commit that a run was made with."""

import contextlib
import functools
import importlib.metadata
import platform
import subprocess

PACKAGES = ("rlrun", "torch", "numba", "numpy", "gymnasium", "hydra-core", "mlflow")


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def git_state() -> dict[str, str]:
    """The commit, branch and dirty flag of the working folder's git repository. Empty if there is none."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        lines = subprocess.run(
            command, capture_output=True, errors="replace", check=True, timeout=10
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return {}
    header = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
    dirty = any(not line.startswith("# ") for line in lines)
    return {"commit": header["branch.oid"], "branch": header["branch.head"], "dirty": str(dirty).lower()}
