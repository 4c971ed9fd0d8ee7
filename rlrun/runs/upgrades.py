"""The migrations that need more than one file, or an environment. Each leaves today's format as it is.

runs/ builds nothing, so their callers pass the function that does.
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
    """Before format 3, only the jobs that had begun knew a sweep's tasks, and the weights of its RUNs."""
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
    """Format 1 did not store an outside environment's own spaces. They are known if it can be made here."""
    env = stored.config["env"]
    if stored.spaces.converter or not env.keys() & {"vectorised", "picture_size"}:
        return stored
    if allow_import or not trust.outside_code({"env": env}):
        with contextlib.suppress(Exception):  # whatever the environment lacks, the policy works without it
            spaces = task_of(env).spaces
            if (spaces.obs.shape, spaces.actions) == (stored.spaces.obs.shape, stored.spaces.actions):
                return replace(stored, spaces=spaces)
    return stored


def remove_passwords(copy: Path) -> None:
    """For a copy that is to be uploaded. Before format 3, checkpoints, tables and reports held passwords."""
    if copy.suffix == ".safetensors":
        sealed.remove_passwords(copy)
    elif copy.suffix in (".csv", ".html"):
        copy.write_text(without_password(copy.read_text(encoding="utf-8")), encoding="utf-8")
