"""The first job of a sweep to finish on a task measures random play there, and the others read it."""

import dataclasses
import hashlib
import json
from dataclasses import replace
from typing import Any

from filelock import FileLock

from rlrun.config.parsing import adapter
from rlrun.diagnosis.figures import Floor
from rlrun.runs.folder import RunFolder, write_json
from rlrun.sweeps.job_spec import JobSpec
from rlrun.training.building.check import Config
from rlrun.training.building.tasks import task_values
from rlrun.training.supervisor import Measure


def shared_floor(spec: JobSpec, terms: dict[str, Any], config: Config, measure: Measure) -> Floor | None:
    """Random play's score on a job's task.

    `terms` are the same for all jobs on the task, so it does not matter which job measures the score.
    """
    # The frame skip, the mask and the set of actions are no part of the task, but they change random play.
    acting = config.env.frame_skip, bool(config.spaces.layout.mask), config.spaces.unscaled_actions
    identity = json.dumps([task_values(config.values, spec.run.info()), acting], default=str)
    path = spec.orders.with_name(f"floor-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json")
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return adapter(Floor).validate_python(RunFolder(path.parent).read(path.name))
        settings = replace(config.run.eval, seed=terms["seed"], episodes=terms["episodes"])
        if floor := measure(replace(config, run=replace(config.run, eval=settings)), terms["steps"]):
            write_json(path, dataclasses.asdict(floor))
        return floor
