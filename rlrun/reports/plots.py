"""A report's images. Each is an SVG in a data: address, where no name can act as markup."""

import base64
import contextlib
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter

from rlrun.reports.ranking import Setting, as_typed
from rlrun.reports.stats import Band, is_number

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b58900")  # told apart by the colour-blind too
GREY = "#66717e"
WIDTH = 11  # inches, of 96 pixels each
STRIP = (300, 26)  # pixels, for one row of the ranking
STYLE = {
    "text.parse_math": False,  # a name may hold $
    "svg.fonttype": "none",
    "svg.hashsalt": "rlrun",  # the same runs give the same file
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8c0c9",
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
}


def colour(setting: Setting) -> str:
    return COLOURS[setting.rank - 1] if setting.rank <= len(COLOURS) else GREY


@contextlib.contextmanager
def _style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@_style()
def strips(settings: Sequence[Setting]) -> str:
    """A scale, and below it a strip for each setting. The page shows each in its row of the ranking."""
    rows = len(settings)
    figure = Figure(figsize=(STRIP[0] / 96, STRIP[1] * (rows + 1) / 96))
    axes = figure.add_axes((0.05, 0, 0.9, rows / (rows + 1)))
    for row, setting in enumerate(settings):
        ink = colour(setting)
        if setting.interval:
            axes.plot(
                setting.interval, [row, row], color=ink, linewidth=10, alpha=0.25, solid_capstyle="butt"
            )
        axes.plot(setting.scores, [row] * len(setting.runs), "o", color=ink, markersize=3, alpha=0.7, mew=0)
        axes.plot(setting.iqm, row, "|", color=ink, markersize=14, markeredgewidth=2)
    axes.set(ylim=(rows - 0.5, -0.5), yticks=[], frame_on=False)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axes.tick_params(labeltop=True, labelbottom=False, length=0)
    return _address(figure)


@_style()
def leading_curves(bands: dict[Setting, Band], key: str) -> str:
    """The leaders in colour, over the rest in grey."""
    figure = Figure(figsize=(WIDTH, 3.8), layout="constrained")
    axes = figure.subplots()
    for setting, band in reversed(bands.items()):
        if setting.rank <= len(COLOURS):
            _draw_band(axes, band, colour(setting))
        else:
            axes.plot(band.steps, band.middle, color="#c3cad2", linewidth=0.7, zorder=0.9)
    axes.set(xlabel="steps", ylabel=key)
    return _address(figure)


@_style()
def each_curve(bands: dict[Setting, Band], one_scale: bool) -> str:
    """A panel for each setting, with the leader's line in each to compare with."""
    columns = min(len(bands), 4 if len(bands) <= 12 else 6)
    rows = math.ceil(len(bands) / columns)
    height = 1.6 * rows + 0.3
    figure = Figure(figsize=(WIDTH, height))
    # Laid out by hand, since measuring the text of dozens of panels takes seconds.
    margins = {"left": 0.05, "right": 0.99, "top": 1 - 0.25 / height, "bottom": 0.3 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.55, wspace=0.1 if one_scale else 0.3, **margins)
    leader, first = next(iter(bands.values())), None
    for place, (setting, band) in enumerate(bands.items()):
        axes = figure.add_subplot(grid[place], sharey=first)
        if one_scale:
            first = first or axes
            axes.plot(leader.steps, leader.middle, color=COLOURS[0], linewidth=0.8, linestyle=":")
            axes.tick_params(labelleft=place % columns == 0)
        _draw_band(axes, band, colour(setting))
        values = ", ".join(setting.values)
        axes.set_title(_short(f"#{setting.rank}  {values}", 140 // columns), loc="left", y=1)
        axes.locator_params(nbins=3)
    return _address(figure)


@_style()
def parameters(settings: Sequence[Setting], shares: dict[str, float], key: str) -> str:
    """Each setting's score against each parameter."""
    columns = min(len(shares), 3)
    rows = math.ceil(len(shares) / columns)
    figure = Figure(figsize=(WIDTH, 2.3 * rows), layout="constrained")
    for place, name in enumerate(shares):
        axes = figure.add_subplot(rows, columns, place + 1)
        having = [setting for setting in reversed(settings) if name in setting.config]  # the leaders on top
        values = [setting.config[name] for setting in having]
        positions = _lay_out(axes, values)
        axes.scatter(positions, [each.iqm for each in having], c=[colour(each) for each in having], s=22)
        axes.set(xlabel=_short(as_typed(name), 50), ylabel="" if place % columns else key)
    return _address(figure)


def _lay_out(axes: Axes, values: list[Any]) -> list[float]:
    """Gives the x axis a scale that suits these values, and returns their places on it."""
    numeric, texts = all(map(is_number, values)), [as_typed(value) for value in values]
    if numeric and len(set(values)) > 6:
        if min(values) > 0 and max(values) > 20 * min(values):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        return values
    names = list(dict.fromkeys(map(as_typed, sorted(values)))) if numeric else sorted(set(texts))
    axes.set_xticks(range(len(names)), [_short(name, max(54 // len(names), 6)) for name in names])
    axes.set_xlim(-0.5, len(names) - 0.5)
    return [names.index(text) for text in texts]


def _draw_band(axes: Axes, band: Band, ink: str) -> None:
    if band.bounds:
        axes.fill_between(band.steps, *band.bounds, color=ink, alpha=0.12, linewidth=0)
    axes.plot(band.steps, band.middle, color=ink, linewidth=1.7, marker="o" if len(band.steps) == 1 else "")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _address(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
