"""A study as one figure for a paper: each environment's curves, and below them the aggregates."""

import math
import warnings
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from rlrun.reports import panels
from rlrun.reports.curves import axis_label, bands_of, floor_under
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


def write_figure(study: Study, aggregate: dict[str, Any] | None, path: Path, kind: str) -> str:
    """Writes the figure, and returns the characters in it that its font lacks."""
    count, methods = len(study.environments), study.plotted
    rows = math.ceil(count / MOST_COLUMNS)
    names = [panels.short(method.name, 100) for method in methods]
    if panels.are_numbered(names) and (aggregate or count == 1):
        names = [f"#{method.rank} {name}" for method, name in zip(methods, names, strict=True)]
    columns = min(len(names), max(110 // (max(map(len, names)) + 7), 1))
    heights = [
        0.17 * math.ceil(len(names) / columns) + 0.1,
        ROW * (rows if count > 1 else 1.25),
        *[ROW] * bool(aggregate),
    ]
    with matplotlib.style.context(["default", panels.STYLE, PRINT]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", panels.MISSING_GLYPH)  # the caller says so once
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
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    signs = dict.fromkeys("".join(text.get_text() for text in figure.findobj(Text)))
    return "".join(sign for sign in signs if ord(sign) not in font and not sign.isspace())


def _draw_environments(figure: SubFigure, study: Study, rows: int) -> None:
    alone = len(study.environments) == 1
    columns = 2 if alone else math.ceil(len(study.environments) / rows)
    for place, (name, ranking) in enumerate(study.environments.items()):
        axes, (key, bands) = figure.add_subplot(rows, columns, place + 1), bands_of(ranking)
        panels.curves(axes, bands, len(panels.COLOURS), floor_under(key, ranking))
        panels.steps_axis(axes, ticks=4 if columns < 4 else 3)
        axes.locator_params(axis="y", nbins=5)
        axes.set(
            title=panels.short(name, 110 // columns),
            xlabel="steps",
            ylabel="" if place % columns else axis_label(key, ranking.records.objective),
        )
    if alone:  # which leaves room for the final scores
        axes, methods = figure.add_subplot(1, 2, 2), study.plotted
        labels = panels.axis_labels({method.name: method.rank for method in methods})
        panels.intervals(
            axes, [(labels[each.name], each.place, each.settings[name].estimate) for each in methods]
        )
        if ranking.floor is not None:
            axes.axvline(ranking.floor, **panels.FLOOR)
        axes.set(
            title="Interquartile mean",
            xlabel=axis_label(ranking.records.objective.key, ranking.records.objective),
        )


def _draw_aggregates(figure: SubFigure, aggregate: dict[str, Any]) -> None:
    parts = {
        "Interquartile mean": panels.iqms,
        "Performance profiles": panels.profiles,
        "Probability of improvement": panels.improvements,
    }
    shown = list(parts.items())[: 3 if aggregate["improvement"] else 2]
    for place, (title, draw) in enumerate(shown, 1):
        draw(axes := figure.add_subplot(1, len(shown), place), aggregate)
        # Long labels narrow the last panel, whose centred title would then cross the figure's edge.
        axes.set_title(title, loc="right" if draw is panels.improvements else "center")
