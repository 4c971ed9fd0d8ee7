"""Converts the run.json and the config.yaml of an old run to the current format."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from rlrun.redaction import redacted
from rlrun.runs.migrations.configs import migrated_config, without_masks

DAMAGE = (OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError, SafetensorError)
NO_FACTS = {"last_level": {}, "pure_wrappers": [], "marks": {}, "masks": True}


def migrated_info(info: dict[str, Any], plan: Path) -> dict[str, Any]:
    """Converts run.json to today's format. `plan` is the path of plan.json, which only a sweep has."""
    old: dict[str, Any] = {"overrides": [], "task": NO_FACTS}
    if "command" not in info:
        old["command"] = ["rlrun", "rerun", str(plan.parent)]
        with contextlib.suppress(*DAMAGE):
            words = json.loads(plan.read_text(encoding="utf-8"))["words"]
            old["command"] = ["rlrun", "train", "-m", *redacted(list(map(str, words)))]
    if info["format"] < 3 and "imports" in info:  # an old sweep, whose jobs were never refused for faults
        old["allows_faults"] = True
    if (result := info.get("result")) and "best" in result and "best_by_environment" not in result:
        info["result"] = result | {"best_by_environment": {"": result["best"]} if result["best"] else {}}
    return info | {key: value for key, value in old.items() if key not in info}


def config_in(values: dict[str, Any], checkpoints: Iterable[Path]) -> dict[str, Any]:
    """Converts config.yaml to today's format.

    Before `env.copy_option` existed, only a run's checkpoints showed whether it used a mask.
    """
    migrated = migrated_config(values)
    if migrated.get("env", {}).get("mask") == "auto" and "copy_option" not in values["env"]:
        for path in checkpoints:
            with contextlib.suppress(*DAMAGE), safe_open(path, "numpy") as file:
                return without_masks(migrated, _plain(json.loads(file.metadata()["tree"])))
    return migrated


def _plain(value: Any) -> Any:
    """A checkpoint's tree without its tensors."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict) and "dict" in value:
        return {key: _plain(item) for key, item in value["dict"] if isinstance(key, str)}
    return value
