"""A study as one figure for a paper: each environment's curves, and below them the aggregates."""

import math
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from rlrun.reports import panels
from rlrun.reports.curves import axis_label, bands_of
from rlrun.reports.files import SIGNATURE
from rlrun.reports.study import Study

WIDTH, ROW = 6.75, 1.75  # inches: the text's width in most conferences' styles, and a row of panels
MOST_COLUMNS = 4
PRINT = {
    "font.size": 8,
    "lines.linewidth": 1.3,
    "xtick.color": "black",
    "ytick.color": "black",
    "axes.edgecolor": "black",
    "axes.linewidth": 0.6,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts, which are the default
}


def write_figure(study: Study, aggregate: dict[str, Any] | None, path: Path, kind: str) -> None:
    count, methods = len(study.environments), study.methods[: len(panels.COLOURS)]
    rows = math.ceil(count / MOST_COLUMNS)
    names = [panels.short(method.name, 100) for method in methods]
    if panels.labels_for(names) != names:
        names = [f"#{place} {name}" for place, name in enumerate(names, 1)]
    columns = min(len(names), max(110 // (max(map(len, names)) + 7), 1))
    heights = [
        0.17 * math.ceil(len(names) / columns) + 0.1,
        ROW * (rows if count > 1 else 1.25),
        *[ROW] * bool(aggregate),
    ]
    with matplotlib.style.context(["default", panels.STYLE, PRINT]):
        figure = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
        parts = figure.add_gridspec(len(heights), 1, height_ratios=heights)
        legend, top, *bottom = (figure.add_subfigure(parts[row]) for row in range(len(heights)))
        lines = [
            Line2D(
                [],
                [],
                color=panels.colour(each.place),
                linewidth=2,
                linestyle="--" if each.is_reference else "-",
            )
            for each in methods
        ]
        legend.legend(lines, names, loc="center", ncols=columns, frameon=False)
        _draw_environments(top, study, rows)
        if aggregate:
            _draw_aggregates(bottom[0], aggregate)
        undated = {"CreationDate": None} if kind == "pdf" else {}  # the same runs give the same file
        figure.savefig(
            path,
            format=kind,
            dpi=300,
            metadata=undated | {"Subject" if kind == "pdf" else "Description": SIGNATURE},
        )


def _draw_environments(figure: SubFigure, study: Study, rows: int) -> None:
    alone = len(study.environments) == 1
    columns = 2 if alone else math.ceil(len(study.environments) / rows)
    for place, (name, ranking) in enumerate(study.environments.items()):
        axes, (key, bands) = figure.add_subplot(rows, columns, place + 1), bands_of(ranking)
        panels.curves(axes, bands, len(panels.COLOURS), ranking.floor)
        panels.steps_axis(axes, ticks=4 if columns < 4 else 3)
        axes.locator_params(axis="y", nbins=5)
        axes.set(
            title=panels.short(name, 110 // columns),
            xlabel="steps",
            ylabel="" if place % columns else axis_label(key),
        )
    if alone:  # which leaves room for the final scores
        axes, settings = figure.add_subplot(1, 2, 2), ranking.settings[: len(panels.COLOURS)]
        labels = panels.labels_for([study.method_of(setting).name for setting in settings])
        panels.intervals(axes, [(labels[each.place - 1], each.place, each.estimate) for each in settings])
        if ranking.floor is not None:
            axes.axvline(ranking.floor, **panels.FLOOR)
        axes.set(title="Interquartile mean", xlabel=axis_label(ranking.records.objective.key))


def _draw_aggregates(figure: SubFigure, aggregate: dict[str, Any]) -> None:
    parts = {
        "Interquartile mean": panels.iqms,
        "Performance profiles": panels.profiles,
        "Probability of improvement": panels.improvements,
    }
    for place, (title, draw) in enumerate(parts.items(), 1):
        draw(axes := figure.add_subplot(1, 3, place), aggregate)
        axes.set_title(title)
