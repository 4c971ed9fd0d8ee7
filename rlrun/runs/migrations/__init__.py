"""Converts files of earlier formats to the current one as they are read, so no other code sees them.

runs/upgrades.py has the steps that need more than the file itself.
docs/contributing.md says how to add a step.
"""

from rlrun.runs.migrations.configs import migrated_config, migrated_plan
from rlrun.runs.migrations.folders import config_in, migrated_info
from rlrun.runs.migrations.tensors import migrated

__all__ = ["config_in", "migrated", "migrated_config", "migrated_info", "migrated_plan"]
