"""Migrations that need more than one file, or an environment. None changes data in today's format.

Code in runs/ builds no environments, so the caller passes a function that does.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.redaction import without_password
from rlrun.runs import sealed, trust
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.find import with_jobs
from rlrun.runs.folder import RunFolder
from rlrun.runs.kept import Runs, described, keep, kept_by

Values = dict[str, Any]


def upgrade_sweep(sweep: RunFolder, task_facts: Callable[[Values], Values]) -> None:
    """Gives a sweep from before format 3 its tasks' facts and its own copies of the RUNs that it names.

    In such a sweep, only the jobs that had begun knew these.
    """
    if "kept" in sweep.info():
        return
    plan, jobs, runs = sweep.stored_plan(), with_jobs(sweep)[1:], Runs()
    settings = plan["space"]["settings"]
    may_begin_more = settings["leaders"] or settings["trials"] or len(jobs) < len(plan["jobs"])
    for job in jobs:
        info = {"task": task_facts(job.config())}
        if may_begin_more:
            keep(job, own := kept_by(job))
            runs, info["kept"] = own | runs, described(own)
        job.update_info(**info)
    keep(sweep, runs)
    sweep.update_info(kept=described(runs))


def with_own_spaces(stored: Checkpoint, task_of: Callable[[Values], Any], allow_import: bool) -> Checkpoint:
    """Adds an outside environment's own spaces, which format 1 did not store, if it can be built here."""
    env = stored.config["env"]
    if stored.spaces.converter or not env.keys() & {"vectorised", "picture_size"}:
        return stored
    if allow_import or not trust.outside_code({"env": env}):
        with contextlib.suppress(Exception):  # the policy works even if the environment cannot be built
            spaces = task_of(env).spaces
            if (spaces.obs.shape, spaces.actions) == (stored.spaces.obs.shape, stored.spaces.actions):
                return replace(stored, spaces=spaces)
    return stored


def remove_passwords(copy: Path) -> None:
    """Removes passwords from a copy of a file that is to be uploaded.

    Before format 3, checkpoints, tables and reports held passwords.
    """
    if copy.suffix == ".safetensors":
        sealed.remove_passwords(copy)
    elif copy.suffix in (".csv", ".html"):
        copy.write_text(without_password(copy.read_text(encoding="utf-8")), encoding="utf-8")
