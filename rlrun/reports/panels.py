"""What a report's plots show, each drawn on axes that it is given: those of the page, or of a figure."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter

from rlrun.reports.ranking import Setting
from rlrun.reports.stats import Band, Estimate, is_number
from rlrun.training.building.tasks import as_typed

# Told apart by the colour-blind too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b58900", "#2f9fdc", "#1c242d", "#8c564b")
GREY, FAINT = "#66717e", "#c3cad2"
FLOOR: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.1}
STYLE = {
    "text.parse_math": False,  # a name may hold $
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8c0c9",
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
}
Row = dict[str, Any]


def colour(place: int) -> str:
    return COLOURS[place - 1] if place <= len(COLOURS) else GREY


def short(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def curves(axes: Axes, bands: dict[Setting, Band], coloured: int, floor: float | None = None) -> None:
    """The first so many in colour, over the rest in grey. References and random play are level lines."""
    floor_line(axes, floor)
    for setting, band in reversed(bands.items()):
        if setting.is_reference:
            reference_line(axes, band, colour(setting.place))
        elif setting.place <= coloured:
            curve(axes, band, colour(setting.place))
        else:
            axes.plot(band.steps, band.middle, color=FAINT, linewidth=0.7, zorder=0.9)
    steps_axis(axes)


def reference_line(axes: Axes, band: Band, ink: str) -> None:
    axes.axhline(band.middle[-1], color=ink, linestyle="--", linewidth=1.3)


def floor_line(axes: Axes, floor: float | None) -> None:
    if floor is not None:
        axes.axhline(floor, **FLOOR)
        place = axes.get_yaxis_transform()
        axes.annotate(
            "random play", (1, floor), (0, 2), place, "offset points", ha="right", color=GREY, size=8
        )


def curve(axes: Axes, band: Band, ink: str, **line: Any) -> None:
    if band.bounds:
        axes.fill_between(band.steps, *band.bounds, color=ink, alpha=0.15, linewidth=0)
    axes.plot(band.steps, band.middle, color=ink, marker="o" if len(band.steps) == 1 else "", **line)


def steps_axis(axes: Axes, ticks: int = 5) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def intervals(axes: Axes, rows: Sequence[tuple[str, int, Estimate]]) -> None:
    """A row for each label, with the place that gives its colour, and its value in its interval."""
    for row, (_, place, (value, low, high)) in enumerate(rows):
        if low is not None:
            axes.plot(
                [low, high], [row] * 2, color=colour(place), linewidth=9, alpha=0.3, solid_capstyle="butt"
            )
        axes.plot(value, row, "|", color=colour(place), markersize=12, markeredgewidth=2)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.tick_params(axis="y", length=0, labelcolor="black")
    axes.grid(axis="y", visible=False)


def labels_for(names: Sequence[str]) -> list[str]:
    """Long names would leave no room for the plot, so they give way to their numbers in the legend."""
    is_short = max(map(len, names)) <= 10
    return [name if is_short else f"#{place}" for place, name in enumerate(names, 1)]


def iqms(axes: Axes, aggregate: Row) -> None:
    rows = aggregate["methods"][: len(COLOURS)]
    labels = labels_for([row["method"] for row in rows])
    intervals(axes, [(labels[row["rank"] - 1], row["rank"], _estimate(row, "iqm")) for row in rows])
    axes.set(xlabel="normalised score", xlim=(-0.03, 1.03))


def _estimate(row: Row, key: str) -> Estimate:
    return Estimate(row[key], row["low"], row["high"])


def profiles(axes: Axes, aggregate: Row, **line: Any) -> None:
    for place, row in reversed(list(enumerate(aggregate["profiles"], 1))):
        bounds = None if row["low"] is None else (row["low"], row["high"])
        curve(axes, Band(aggregate["thresholds"], row["share"], bounds), colour(place), **line)
    axes.set(xlabel="normalised score", ylabel="share of runs above", xlim=(0, 1), ylim=(-0.02, 1.02))


def improvements(axes: Axes, aggregate: Row) -> None:
    """Of the first method on each other; among up to four, of each on each."""
    names, rows = [row["method"] for row in aggregate["methods"][: len(COLOURS)]], []
    labels = dict(zip(names, labels_for(names), strict=True))
    for row in aggregate["improvement"]:
        first, second = row["method"], row["on"]
        if second in names and (len(names) <= 4 or first == names[0]):
            rows.append(
                (f"{labels[first]} > {labels[second]}", names.index(first) + 1, _estimate(row, "probability"))
            )
    intervals(axes, rows)
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="probability", xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])


def against_key(axes: Axes, settings: Sequence[Setting], key: str) -> None:
    """Each setting's IQM, over its seeds' scores, against its value of one key."""
    having = [setting for setting in reversed(settings) if key in setting.config]  # the leaders on top
    positions = _lay_out(axes, [setting.config[key] for setting in having])
    inks = [colour(setting.place) for setting in having]
    seeds = [
        (x, score, ink) for x, each, ink in zip(positions, having, inks, strict=True) for score in each.scores
    ]
    xs, scores, seed_inks = zip(*seeds, strict=True)
    axes.scatter(xs, scores, c=seed_inks, s=9, alpha=0.4, linewidths=0)
    axes.scatter(positions, [setting.iqm for setting in having], c=inks, s=34, linewidths=0)
    axes.set_xlabel(short(as_typed(key.removesuffix(".name")), 40))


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
    axes.set_xticks(range(len(names)), [short(name, max(42 // len(names), 6)) for name in names])
    axes.set_xlim(-0.5, len(names) - 0.5)
    return [names.index(text) for text in texts]


def ancestry(axes: Axes, members: Sequence[Row], budget: int, winner: int | None) -> None:
    """A line for each member's life, which branches off its parent's. The winner's descent is in colour."""
    descent = [] if winner is None else members[winner]["ancestry"]
    lanes = {row["member"]: lane for lane, row in enumerate(sorted(members, key=lambda row: row["ancestry"]))}
    for row in members:
        lane, end, parent = lanes[row["member"]], row["left"] or budget, row["ancestry"][-2:][0]
        axes.plot([row["born"], row["born"], end], [lanes[parent], lane, lane], color=GREY, linewidth=0.8)
        axes.plot(end, lane, "x" if row["left"] else "o", color=GREY, markersize=4)
        axes.annotate(
            str(row["member"]), (end, lane), (5, 0), textcoords="offset points", va="center", size=8
        )
    if descent:
        steps = [*(members[each]["born"] for each in descent), budget]
        axes.step(
            steps, [lanes[each] for each in [*descent, winner]], where="post", color=COLOURS[0], linewidth=2.5
        )
    axes.set(xlabel="steps", yticks=[], ylim=(len(lanes) - 0.5, -0.5), xlim=(0, budget * 1.08))
    axes.spines["left"].set_visible(False)
    steps_axis(axes)


def schedule(axes: Axes, rows: Sequence[Row], key: str, budget: int) -> None:
    values = [row["values"][key] for row in rows]
    if not all(map(is_number, values)):
        values = [short(as_typed(value), 12) for value in values]
    elif min(values) > 0 and max(values) > 20 * min(values):
        axes.set_yscale("log")
    axes.step([*(row["step"] for row in rows), budget], [*values, values[-1]], where="post", color=COLOURS[0])
    axes.set_title(short(key, 40), loc="left")
    steps_axis(axes)
