"""What a report's plots show, each drawn on axes that it is given: those of the page, or of a figure."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter

from rlrun.labels import as_typed
from rlrun.reports.ranking import Setting
from rlrun.reports.stats import Band, Estimate, is_number
from rlrun.reports.table import estimate_in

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
MISSING_GLYPH = "Glyph .* missing|Matplotlib currently does not support"  # its warnings of a script it lacks
LINE, LONGEST_LINE = 10, 16  # characters of a label beside an axis: where it wraps, and its most on a line
Row = dict[str, Any]


def colour(place: int) -> str:
    return COLOURS[place - 1] if place <= len(COLOURS) else GREY


def short(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def curves(axes: Axes, bands: dict[Setting, Band], coloured: int, floor: float | None = None) -> None:
    """Draws the first `coloured` curves over the rest in grey. References and random play are level lines."""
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
    """Draws a value and its interval for each row, which is a label, a colour's place and an estimate."""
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


def _lines(name: str) -> list[str]:
    """A name on one line, or if it is long on two that are as even as its spaces allow."""
    words = name.split()
    splits = [[" ".join(words[:cut]), " ".join(words[cut:])] for cut in range(1, len(words))]
    return min(splits, key=lambda lines: max(map(len, lines))) if splits and len(name) > LINE else [name]


def are_numbered(names: Sequence[str]) -> bool:
    """Whether these names would leave no room for a plot, and so give way to numbers beside an axis."""
    return any(len(line) > LONGEST_LINE for name in names for line in _lines(name))


def axis_labels(ranks: dict[str, int]) -> dict[str, str]:
    """Each method's label beside an axis: its name on up to two lines, or else its rank."""
    numbered = are_numbered(list(ranks))
    return {name: f"#{rank}" if numbered else "\n".join(_lines(name)) for name, rank in ranks.items()}


def _plotted(aggregate: Row) -> tuple[dict[str, Row], dict[str, str]]:
    """The first methods' rows in the legend's order, and their labels. Both go by name."""
    first = sorted(aggregate["methods"], key=lambda row: row["colour"])
    rows = {row["method"]: row for row in first if row["colour"] <= len(COLOURS)}
    return rows, axis_labels({name: row["rank"] for name, row in rows.items()})


def iqms(axes: Axes, aggregate: Row) -> None:
    rows, labels = _plotted(aggregate)
    intervals(axes, [(labels[name], row["colour"], estimate_in(row, "iqm")) for name, row in rows.items()])
    ends = [0, 1, *(each for row in rows.values() for each in estimate_in(row, "iqm") if each is not None)]
    margin = 0.03 * (max(ends) - min(ends))
    axes.set(xlabel="normalised score", xlim=(min(ends) - margin, max(ends) + margin))


def profiles(axes: Axes, aggregate: Row, **line: Any) -> None:
    rows, thresholds = _plotted(aggregate)[0], aggregate["thresholds"]
    for row in reversed(aggregate["profiles"]):
        bounds = None if row["low"] is None else (row["low"], row["high"])
        curve(axes, Band(thresholds, row["share"], bounds), colour(rows[row["method"]]["colour"]), **line)
    axes.set(xlabel="normalised score", ylabel="share of runs above", ylim=(-0.02, 1.02))
    axes.set_xlim(thresholds[0], thresholds[-1])


def improvements(axes: Axes, aggregate: Row) -> None:
    """Probability of improvement: every pair for a few short names, or else one method against the rest.

    That one is the baseline, or failing that the leader.
    """
    rows, labels = _plotted(aggregate)
    chances = {
        (row["method"], row["on"]): estimate_in(row, "probability") for row in aggregate["improvement"]
    }
    baseline = next((name for name, row in rows.items() if row["baseline"]), None)
    if not baseline and len(rows) <= 4 and max(map(len, labels.values())) <= 8:
        pairs = [
            (f"{labels[a]} > {labels[b]}", rows[a]["colour"], chances[a, b])
            for a, b in chances
            if a in rows and b in rows
        ]
        intervals(axes, pairs)
        axes.set_xlabel("probability")
    else:
        anchor = baseline or min(rows, key=lambda name: rows[name]["rank"])
        others = [
            (labels[name], rows[name]["colour"], _chance(chances, name, anchor))
            for name in rows
            if name != anchor
        ]
        intervals(axes, others)
        axes.set_xlabel(f"of beating {' '.join(labels[anchor].split())}")
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])


def _chance(chances: dict[tuple[str, str], Estimate], first: str, second: str) -> Estimate:
    """The probability that the first method beats the second. `chances` has each pair one way round."""
    if (first, second) in chances:
        return chances[first, second]
    value, low, high = (each if each is None else 1 - each for each in chances[second, first])
    return Estimate(value, high, low)


def against_key(axes: Axes, settings: Sequence[Setting], key: str) -> None:
    """Plots each setting's IQM and its seeds' scores against its value of one key."""
    having = [setting for setting in reversed(settings) if key in setting.config]  # the leaders on top
    positions = _lay_out(axes, [each.config[key] for each in having], [each.texts[key] for each in having])
    inks = [colour(setting.place) for setting in having]
    seeds = [
        (x, score, ink) for x, each, ink in zip(positions, having, inks, strict=True) for score in each.scores
    ]
    xs, scores, seed_inks = zip(*seeds, strict=True)
    axes.scatter(xs, scores, c=seed_inks, s=9, alpha=0.4, linewidths=0)
    axes.scatter(positions, [setting.iqm for setting in having], c=inks, s=34, linewidths=0)
    axes.set_xlabel(short(as_typed(key.removesuffix(".name")), 40))


def _lay_out(axes: Axes, values: list[Any], texts: list[str]) -> list[float]:
    """Gives the x axis a scale that suits these values, and returns their places on it."""
    numeric = all(map(is_number, values))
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
    """Draws each member's life as a line off its parent's. The winner's descent is in colour."""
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
