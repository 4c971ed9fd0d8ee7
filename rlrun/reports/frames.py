"""Runs as pandas tables."""

import functools
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from rlrun.config.layers import flattened
from rlrun.redaction import redacted
from rlrun.runs.find import all_runs
from rlrun.runs.folder import DAMAGE, RunFolder

FIRST_COLUMNS = ["run_id", "name", "status", "steps", "sweep", "run_dir"]
FINAL = ("final/", "held_out/", "solved/")  # other metrics' last values are chance points of a curve


def results_frame(outputs: Path) -> pd.DataFrame:
    rows = []
    for folder in all_runs(outputs, functools.partial(warnings.warn, stacklevel=4)):
        try:
            rows += [] if folder.is_sweep else [_row(folder)]
        except DAMAGE as error:
            warnings.warn(f"{folder.path.name} is left out: {error}", stacklevel=3)
    return pd.DataFrame(rows, columns=None if rows else FIRST_COLUMNS)


def _row(folder: RunFolder) -> dict[str, Any]:
    info, config = redacted(folder.info()), flattened(redacted(folder.config()))
    facts = (
        folder.run_id,
        info["name"],
        folder.status(),
        info.get("steps", 0),
        info["sweep"],
        str(folder.path),
    )
    final = {key: curve[-1][1] for key, curve in folder.curves(FINAL).items()}
    return dict(zip(FIRST_COLUMNS, facts, strict=True)) | final | config


def history_frame(folder: RunFolder) -> pd.DataFrame:
    """A run's metrics by step. A step has several rows only if a metric got several values at it."""
    rows: dict[tuple[int, int], dict[str, float]] = {}
    for key, points in (curves := folder.curves()).items():
        counts = Counter[int]()
        for step, value in {(step, repr(value)): (step, value) for step, value in points}.values():
            rows.setdefault((step, counts[step]), {})[key] = value
            counts[step] += 1
    order = sorted(rows)
    index = pd.Index([step for step, _ in order], name="step")
    return pd.DataFrame([rows[each] for each in order], index, list(curves))
