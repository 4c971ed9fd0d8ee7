"""The page's images. Each is an SVG in a data: address, where no name can act as markup.

Each is one panel that is legible on a phone, and the page sets as many side by side as fit.
"""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rlrun.reports import panels
from rlrun.reports.ranking import Setting
from rlrun.reports.stats import Band

PANEL, WIDE, SMALL = (3.6, 2.5), (7.0, 3.3), (1.8, 1.35)  # inches, of 96 pixels each
STRIP = (300, 26)  # pixels, for one row of the ranking
SVG = {"svg.fonttype": "none", "svg.hashsalt": "rlrun"}  # the same runs give the same file


def image(
    draw: Callable[..., None],
    *arguments: Any,
    size: tuple[float, float] = PANEL,
    box: Any = None,
    **labels: str,
) -> str:
    """Draws one panel, and returns its data: address.

    `box` places the axes by hand, since measuring the text of dozens of panels takes seconds.
    """
    with matplotlib.style.context(["default", panels.STYLE, SVG]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", panels.MISSING_GLYPH)
        figure = Figure(figsize=size, layout=None if box else "constrained")
        draw(axes := figure.add_axes(box) if box else figure.add_subplot(), *arguments)
        axes.set(**labels)
        figure.savefig(
            svg := io.BytesIO(), format="svg", transparent=True, metadata={"Date": None, "Creator": None}
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def strips(settings: Sequence[Setting], floor: float | None) -> str:
    """A scale, and below it a strip for each setting. The page shows each in its row of the ranking."""
    rows = len(settings)
    return image(
        _strips,
        settings,
        floor,
        size=(STRIP[0] / 96, STRIP[1] * (rows + 1) / 96),
        box=(0.05, 0, 0.9, rows / (rows + 1)),
    )


def _strips(axes: Axes, settings: Sequence[Setting], floor: float | None) -> None:
    if floor is not None:
        axes.axvline(floor, **panels.FLOOR)
    panels.intervals(axes, [("", setting.place, setting.estimate) for setting in settings])
    for row, setting in enumerate(settings):
        ink = panels.colour(setting.place)
        axes.plot(setting.scores, [row] * len(setting.runs), "o", color=ink, markersize=3, alpha=0.7, mew=0)
    axes.set(yticks=[], frame_on=False)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axes.tick_params(labeltop=True, labelbottom=False, length=0)


def each_curve(bands: dict[Setting, Band]) -> dict[Setting, str]:
    """A small panel for each setting, all on one scale, with the leader's line in each to compare with."""
    bands = {setting: band for setting, band in bands.items() if not setting.is_reference}
    leader = bands[min(bands, key=lambda setting: setting.rank)]
    edges = [edge for band in bands.values() for edge in band.bounds or [band.middle]]
    low, high = min(edge.min() for edge in edges), max(edge.max() for edge in edges)
    margin = (high - low) / 20 or 1

    def draw(axes: Axes, setting: Setting) -> None:
        axes.plot(leader.steps, leader.middle, color=panels.GREY, linewidth=0.8, linestyle=":")
        panels.curve(axes, bands[setting], panels.colour(setting.place))
        panels.steps_axis(axes, ticks=2)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.set_ylim(low - margin, high + margin)

    return {setting: image(draw, setting, size=SMALL, box=(0.27, 0.2, 0.63, 0.76)) for setting in bands}
