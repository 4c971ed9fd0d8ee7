"""Saved views of MLflow's table of runs: the score and what varied as columns, best first, with charts.

MLflow opens on a table with neither. A view is a tag of the experiment, in the shape that its Share button
writes, and a link names it. A sorted table has no folds, so a sweep's jobs all show.
"""

import base64
import contextlib
import itertools
import json
import re
import zlib
from collections.abc import Sequence
from typing import Any

from rlrun.errors import UserError
from rlrun.tracking.find import all_runs
from rlrun.tracking.folder import RunFolder

TAG = "mlflow.sharedViewState."
ALL_RUNS = "rlrun"  # the name of an experiment's own view
SCORE, CHANGES = "final/return_mean", "train.changes"
MOST_COLUMNS, MOST_CHARTS, LATEST = 12, 4, 50
NO_SETTING = r"output_dir|name|hydra.*|sweep.*|tracking\.(?!tags\.).*|checkpoint\..*"
PARAMS = {group: f"{group}.name" for group in ("env", "agent", "network", "explore")}
PARAMS |= {"schedule": "schedule.lr.shape", "experiment": "tracking.tags.experiment"}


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
    plan = sweep.read(sweep.plan.name, json.loads)
    keys = list(settings_in([axis["key"] for axis in plan["space"]["axes"]]))
    return keys + ["seed"] * (len(plan["seeds"]) > 1) + [CHANGES] * ("members" in plan)


def beside(folder: RunFolder) -> list[RunFolder]:
    """The latest runs and sweeps here that are in the same experiment, newest first. Jobs are left out."""
    uri, experiment = folder.info()["tracking_uri"], folder.link().get("experiment_id")
    alike = (
        each
        for each in reversed(all_runs(folder.outputs))
        if (info := each.info()).get("tracking_uri") == uri
        and not info.get("sweep")
        and each.link().get("experiment_id") == experiment
    )
    return list(itertools.islice(alike, LATEST))


def view_of_all(folders: Sequence[RunFolder]) -> str:
    varied, typed = [], []
    for folder in folders:
        with contextlib.suppress(UserError, KeyError):
            varied += varied_by(folder) if folder.is_sweep else []
            typed.append(settings_in(folder.info().get("overrides", ())))
    keys = [key for each in typed for key in each]
    varied += [key for key in keys if len({each.get(key) for each in typed}) > 1]
    # With one run nothing varies yet, and what was typed says most about it.
    return _view(list(dict.fromkeys(varied or keys or ["agent.name", "env.name"])), SCORE)


def view_of_sweep(sweep: RunFolder, run_id: str) -> str:
    settings = sweep.config()["sweep"]
    only_its_jobs = {"searchFilter": f"tags.`mlflow.parentRunId` = '{run_id}'", "runsHiddenMode": "SHOW_ALL"}
    order = {"orderByAsc": settings["direction"] == "minimise"}
    return _view(varied_by(sweep), settings["objective"], only_its_jobs | order)


def _view(keys: list[str], score: str, more: dict[str, Any] | None = None) -> str:
    # A score means little without these two.
    keys = sorted(keys, key=lambda key: key not in ("env.name", "agent.name"))[:MOST_COLUMNS]
    columns = [f"metrics.`{score}`", *(f"params.`{key}`" for key in keys)]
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
