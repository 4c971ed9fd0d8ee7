"""Brings what an earlier format stored up to this one. No other code knows of an old format.

docs/formats.md says how to add a step.
"""

from rlrun.runs.migrations.configs import AS_FORMAT_1, migrated_config
from rlrun.runs.migrations.tensors import migrated, policy

__all__ = ["AS_FORMAT_1", "migrated", "migrated_config", "policy"]
