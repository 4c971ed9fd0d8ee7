"""Saved views of MLflow's table of runs: the score and what varied as columns, best first, with charts.

MLflow opens on a table with neither. A view is a tag of the experiment, in the shape that its Share button
writes, and a link names it. A sorted table has no folds, so a sweep's jobs all show.
"""

import base64
import itertools
import json
import re
import zlib
from collections.abc import Sequence
from typing import Any

from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.runs.where import PARAMS

TAG = "mlflow.sharedViewState."
SEEN = "mlflow.rlrun.settings"  # the experiment's tag that holds its `Seen`, as JSON
ALL_RUNS = "rlrun"  # the name of an experiment's own view
SCORE, FLOOR, CHANGES = "final/return_mean", "final/random_return", "train.changes"
MOST_COLUMNS, MOST_CHARTS = 12, 4
NO_SETTING = r"output_dir|name|hydra.*|sweep.*|tracking\.(?!tags\.).*|checkpoint\..*"


Seen = dict[
    str, Any
]  # the keys that have `varied`, latest first, and the typed values that all runs `shared`


def sweep_view_name(run_id: str) -> str:
    return f"sweep-{run_id[:12]}"


def link(server: str, experiment_id: str, view: str = ALL_RUNS, charts: bool = False) -> str:
    """With no server, it is a link from one of MLflow's pages to another."""
    return f"{page_link(server, experiment_id)}&viewStateShareKey={view}" + "&compareRunsMode=CHART" * charts


def page_link(server: str, experiment_id: str, page: str = "") -> str:
    # Without workflowType, a new browser opens on a page for language-model traces, which shows no runs.
    place = f"#/experiments/{experiment_id}/runs{'/' * bool(page)}{page}?workflowType=machine_learning"
    return f"{server.rstrip('/')}/{place}" if server else place


def settings_in(words: Sequence[str]) -> dict[str, str]:
    """Overrides by the param that each sets, without those that only say where and how to keep a run."""
    pairs = (word.lstrip("+~").partition("=")[::2] for word in words)
    return {PARAMS.get(key, key): value for key, value in pairs if not re.fullmatch(NO_SETTING, key)}


def varied_by(sweep: RunFolder) -> list[str]:
    plan = sweep.read(sweep.plan.name)
    keys = list(settings_in([axis["key"] for axis in plan["space"]["axes"]]))
    return keys + ["seed"] * (len(plan["seeds"]) > 1) + [CHANGES] * ("members" in plan)


def with_settings_of(folder: RunFolder, seen: Seen | None) -> Seen:
    """Adds a run or a sweep to what an experiment has seen, so that no run need look at the others."""
    typed = {key: value[:40] for key, value in settings_in(redacted(folder.info()["overrides"])).items()}
    shared, varied = (seen["shared"], seen["varied"]) if seen else (typed, [])
    differing = [key for key in [*typed, *shared] if typed.get(key) != shared.get(key)]
    varied = list(dict.fromkeys([*(varied_by(folder) if folder.is_sweep else ()), *differing, *varied]))
    shared = dict(itertools.islice(((key, shared[key]) for key in shared if key not in varied), 40))
    return {"varied": sorted(varied, key=_is_a_detail)[:MOST_COLUMNS], "shared": shared}


def view_of_all(seen: Seen | None) -> str:
    # With one run nothing varies yet, and what was typed says most about it.
    return _view((seen and (seen["varied"] or list(seen["shared"]))) or ["agent.name", "env.name"], SCORE)


def _is_a_detail(key: str) -> bool:
    """A score means little without the environment and the agent."""
    return key not in ("env.name", "agent.name")


def view_of_sweep(sweep: RunFolder, run_id: str) -> str:
    settings = sweep.config()["sweep"]
    only_its_jobs = {"searchFilter": f"tags.`mlflow.parentRunId` = '{run_id}'", "runsHiddenMode": "SHOW_ALL"}
    order = {"orderByAsc": settings["direction"] == "minimise"}
    return _view(varied_by(sweep), settings["objective"], only_its_jobs | order)


def _view(keys: list[str], score: str, more: dict[str, Any] | None = None) -> str:
    keys = sorted(keys, key=_is_a_detail)[:MOST_COLUMNS]
    metrics = [score, FLOOR] if score == SCORE else [score]
    columns = [*(f"metrics.`{key}`" for key in metrics), *(f"params.`{key}`" for key in keys)]
    charts = [
        chart | {"uuid": f"rlrun-{n}", "metricSectionId": "rlrun"}
        for n, chart in enumerate(_charts(keys, score))
    ]
    state = {
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {column: max(7 * len(column) - 25, 70) for column in columns},
        "compareRunSections": [
            {"uuid": "rlrun", "name": "Results", "display": True, "isReordered": True, "columns": 2}
        ],
        "compareRunCharts": [chart | {"isGenerated": False, "deleted": False} for chart in charts],
        "isAccordionReordered": True,
        "runsHiddenMode": "FIRST_20_RUNS",
    }
    return "deflate;" + base64.b64encode(zlib.compress(json.dumps(state | (more or {})).encode())).decode()


def _charts(keys: list[str], score: str) -> list[dict[str, Any]]:
    settings = [key for key in keys if key not in ("seed", CHANGES)] or keys
    against = [
        {
            "type": "SCATTER",
            "xaxis": {"key": key, "type": "PARAM"},
            "yaxis": {"key": score, "type": "METRIC"},
            "runsCountToCompare": 500,
        }
        for key in settings[:MOST_CHARTS]
    ]
    line = {
        "type": "LINE",
        "xAxisKey": "step",
        "scaleType": "linear",
        "xAxisScaleType": "linear",
        "lineSmoothness": 0,
    }
    curves = [
        line | {"metricKey": key, "runsCountToCompare": 20} for key in ("eval/return_mean", "train/return")
    ]
    together = {
        "type": "PARALLEL",
        "selectedParams": settings,
        "selectedMetrics": [score],
        "showAllRuns": True,
    }
    return against + curves + [together] * (len(settings) > 1)
