"""Saved views of MLflow's table of runs: the score and what varied as columns, best first, with charts.

MLflow's own table opens with neither. A view is a tag of the experiment, in the shape that MLflow's Views
menu writes, and a link names the view. A sorted table has no folds, so a sweep's jobs all show.
"""

import itertools
import json
import zlib
from typing import Any

from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.scores import ESTIMATE_METRICS
from rlrun.tracking.sweep_layout import CHANGES, ENVIRONMENT, SweepLayout, settings_in

TAG = "mlflow.sharedViewState."
SEEN = "mlflow.rlrun.settings"  # the experiment's tag that holds its `Seen`, as JSON
CURRENT = "mlflow.rlrun.layout"  # the tag of an experiment whose runs have all that these views show
ALL_RUNS = "rlrun"  # the name of an experiment's own view
SCORE, FLOOR, ESTIMATE = "final/return_mean", "final/random_return", "final/estimated_value"
STAGE, SCORES = "sweep.stage", "sweep.scores"  # tags of a job, and of a sweep
FIRST = ("env.name", "agent.name", "seed", STAGE)  # these columns say most about which run a row is
MOST_COLUMNS, MOST_CHARTS = 12, 4

# The params that have `varied`, latest first; the typed values that all runs `shared`; the `tags` to show;
# and whether any run has `estimates` in place of returns.
Seen = dict[str, Any]


def sweep_view_name(run_id: str, environment: int = 0) -> str:
    """A sweep has a view for each of its environments, which are numbered from 0."""
    return f"sweep-{run_id[:12]}" + f"-{environment + 1}" * (environment > 0)


def link(server: str, experiment_id: str, view: str = ALL_RUNS, charts: bool = False) -> str:
    """A link to a view. An empty `server` gives a link from one of MLflow's pages to another."""
    return f"{page_link(server, experiment_id)}&viewStateShareKey={view}" + "&compareRunsMode=CHART" * charts


def page_link(server: str, experiment_id: str, page: str = "") -> str:
    # Without workflowType, a new browser opens on a page for language-model traces, which shows no runs.
    place = f"#/experiments/{experiment_id}/runs{'/' * bool(page)}{page}?workflowType=machine_learning"
    return f"{server.rstrip('/')}/{place}" if server else place


def with_settings_of(folder: RunFolder, seen: Seen | None, params_change: bool = True) -> Seen:
    """Adds a run or a sweep to what an experiment has seen, so that no run need look at the others.

    `params_change` is false for a store whose params keep their first values after a resume.
    """
    info = folder.info()
    typed = {key: value[:40] for key, value in settings_in(redacted(info["overrides"])).items()}
    shared, varied = (seen["shared"], seen["varied"]) if seen else (typed, [])
    own = list(settings_in(info.get("resumed_with", ())))
    tags = [] if params_change else [f"resumed.{key}" for key in own]
    if folder.is_sweep:
        sweep = SweepLayout(folder)
        own = sweep.varied
        tags = [STAGE] * sweep.has_stages + [SCORES] * (not has_one_score(sweep))
    differing = [key for key in [*typed, *shared] if typed.get(key) != shared.get(key)]
    varied = list(dict.fromkeys([*own, *differing, *varied]))
    return {
        "varied": sorted(varied, key=_place)[:MOST_COLUMNS],
        "shared": dict(itertools.islice(((key, shared[key]) for key in shared if key not in varied), 40)),
        "tags": list(dict.fromkeys([*(seen or {}).get("tags", ()), *tags]))[:MOST_COLUMNS],
    } | ({"estimates": True} if (seen or {}).get("estimates") or typed.get("env.name") == "none" else {})


def has_one_score(sweep: SweepLayout) -> bool:
    """Whether the winner's score can stand in the same column as the returns of single runs."""
    return len(sweep.environments) < 2 and sweep.settings["objective"] == SCORE


def view_of_all(seen: Seen | None, created: float = 0) -> str:
    """`created` is the time, in seconds, that MLflow's Views menu gives for the view."""
    # With one run nothing varies yet, and what was typed says most about it.
    keys = (seen and (seen["varied"] or list(seen["shared"]))) or ["agent.name", "env.name"]
    keys = sorted(keys, key=_place)[:MOST_COLUMNS]
    # A chart of scores against any other setting would pool those of different environments.
    environments = [key for key in (seen or {}).get("varied", ()) if key in ("env.name", "env.id")]
    axes = environments or [key for key in keys if key not in ("seed", CHANGES)] or keys
    more = [ESTIMATE] * bool((seen or {}).get("estimates"))
    state = _table(SCORE, keys, (seen or {}).get("tags", []), *more) | _charts(axes, SCORE)
    return _saved("All runs, best first", created, state | {"runsHiddenMode": "FIRST_20_RUNS"})


def views_of_sweep(sweep: SweepLayout, run_id: str, params_change: bool = True) -> dict[str, str]:
    """A view of each environment's jobs, by name. No ranking and no chart then mixes environments."""
    info, objective = sweep.folder.info(), sweep.settings["objective"]
    resumed = list(settings_in(sweep.resumed_with()))
    keys = list(dict.fromkeys([*sweep.last_values, *sweep.varied, *resumed]))
    tags = [STAGE] * sweep.has_stages + ["outcome"] * bool(sweep.is_population or sweep.settings.get("prune"))
    tags += [] if params_change else [f"resumed.{key}" for key in resumed]
    state = _table(objective, sorted(keys, key=_place)[:MOST_COLUMNS], tags)
    state |= _charts(sweep.chart_axes or ["seed"], objective)
    state |= {"orderByAsc": sweep.settings["direction"] == "minimise", "runsHiddenMode": "SHOW_ALL"}
    title, its_jobs = redacted(info["name"])[:100], f"tags.`mlflow.parentRunId` = '{run_id}'"
    filters = [(title, its_jobs)]
    if len(sweep.environments) > 1:
        filters = [
            (f"{title}: {each.title}", f"tags.`{ENVIRONMENT}` = '{each.tag}' and {its_jobs}")
            for each in sweep.environments
        ]
    return {
        sweep_view_name(run_id, number): _saved(name, info["started"], state | {"searchFilter": condition})
        for number, (name, condition) in enumerate(filters)
    }


def _place(key: str) -> int:
    return FIRST.index(key) if key in FIRST else len(FIRST)


def _saved(title: str, created: float, state: dict[str, Any]) -> str:
    """The state is not compressed, so that `ui_app.js` can read it at once."""
    saved = {
        "name": title,
        "createdAt": int(created * 1000),
        "state": json.dumps(state, separators=(",", ":")),
    }
    # An MLflow that has no Views menu looks for the state at the top level.
    table = ("orderByKey", "orderByAsc", "searchFilter", "selectedColumns")
    return json.dumps(saved | {key: state[key] for key in table if key in state})


def _table(score: str, params: list[str], tags: list[str], *more: str) -> dict[str, Any]:
    metrics = [("metrics", key) for key in ([score, FLOOR, *more] if score == SCORE else [score])]
    settings = [*(("params", key) for key in params), *(("tags", key) for key in tags)]
    settings.sort(key=lambda column: _place(column[1]))
    widths = {f"{kind}.`{key}`": _width(key) for kind, key in [*metrics, *settings]}
    columns = list(widths)
    widths[columns[0]] += 24  # for the sign of the sort
    return {
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": widths,
    }


def _width(key: str) -> int:
    """Pixels enough for a column's name, and for a value such as 0.0009076."""
    return max(7 * len(key) + 24, {"seed": 64, SCORES: 220}.get(key, 92))


def _charts(axes: list[str], score: str) -> dict[str, Any]:
    """The score against each param in `axes`, and the learning curves.

    A chart's id follows from what it plots, so that `ui_app.js` can tell which charts are new.
    """
    charts: dict[str, dict[str, Any]] = {
        f"{score} by {key}": {
            "type": "SCATTER",
            "xaxis": {"key": key, "type": "PARAM"},
            "yaxis": {"key": score, "type": "METRIC"},
            "runsCountToCompare": 500,
        }
        for key in axes[:MOST_CHARTS]
    }
    line = {"type": "LINE", "xAxisKey": "step", "scaleType": "linear", "xAxisScaleType": "linear"}
    name = score.partition("/")[2]
    for key in [f"eval/{name}"] if name in ESTIMATE_METRICS else ["eval/return_mean", "train/return"]:
        charts[key] = line | {"metricKey": key, "lineSmoothness": 0, "runsCountToCompare": 20}
    if len(axes) > 1:
        charts[f"{score} by {zlib.crc32(str(axes).encode())}"] = {
            "type": "PARALLEL",
            "selectedParams": axes,
            "selectedMetrics": [score],
            "showAllRuns": True,
        }
    section = {"uuid": "rlrun", "name": "Results", "display": True, "isReordered": True, "columns": 2}
    return {
        "compareRunSections": [section],
        "compareRunCharts": [
            chart | {"uuid": name, "metricSectionId": "rlrun"} for name, chart in charts.items()
        ],
        "isAccordionReordered": True,
    }
