"""A run's plots: its learning curve, and an evaluation's breakdown."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlrun.runs.folder import RunFolder, replacing
from rlrun.scores import headline

CURVES = {
    "train/return": {"label": "training episodes", "color": "#8fb3d9", "linewidth": 1.2},
    "eval/return_mean": {"label": "evaluation", "color": "#1f4e8c", "marker": "o"},
    "final/return_mean": {
        "label": "best checkpoint, new episodes",
        "color": "#d9730d",
        "marker": "*",
        "markersize": 13,
        "linestyle": "",
    },
    "eval/estimated_value": {"label": "fitted estimate", "color": "#1f4e8c", "marker": "o"},
    "eval/action_error": {"label": "held-out episodes", "color": "#1f4e8c", "marker": "o"},
}
LEVELS = {"final/random_return": "random play", "final/logged_value": "the logged actions"}


def draw_learning_curve(folder: RunFolder, title: str) -> None:
    figure = Figure(figsize=(7, 4), dpi=110)
    figure.subplots_adjust(0.13, 0.12, 0.97, 0.92)  # an automatic layout would draw it all twice
    axes, curves = figure.subplots(), folder.curves()
    name = headline([key.removeprefix("final/") for key in curves])[0]
    if (
        "final/best_step" in curves and name == "return_mean"
    ):  # the score is logged at the end, but belongs to the best checkpoint
        curves["final/return_mean"] = [
            (int(curves["final/best_step"][-1][1]), curves["final/return_mean"][-1][1])
        ]
    for key, style in CURVES.items():
        if key in curves and key.endswith((name, "/return")):
            axes.plot(*zip(*curves[key], strict=True), **style)  # type: ignore[arg-type]
    for key in LEVELS.keys() & curves.keys():
        axes.axhline(curves[key][-1][1], label=LEVELS[key], color="#66717e", linestyle=":", linewidth=1.2)
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="steps", ylabel="mean return" if name == "return_mean" else name.replace("_", " "))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    _save(figure, folder, folder.curve.name)


def draw_breakdown(
    folder: RunFolder, groups: list[dict[str, float]], name: str, down: str, across: str
) -> None:
    rows, columns = (sorted({group[key] for group in groups}) for key in (down, across))
    figure = Figure(figsize=(11, 4.6), dpi=100, layout="constrained")
    for axes, key, title in zip(
        figure.subplots(1, 2), (name, "episodes"), (f"Mean {name}", "Episodes"), strict=True
    ):
        grid = np.full((len(rows), len(columns)), np.nan)
        for group in groups:
            grid[rows.index(group[down]), columns.index(group[across])] = group[key]
        image = axes.imshow(grid, cmap="Blues", origin="lower", aspect="auto", vmin=0)
        figure.colorbar(image, ax=axes)
        for (row, column), value in np.ndenumerate(grid) if max(grid.shape) <= 12 else ():
            if np.isfinite(value):
                colour = "white" if image.norm(value) > 0.55 else "black"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour, size=8)
        axes.set_xticks(range(len(columns)), [f"{value:g}" for value in columns], size=8)
        axes.set_yticks(range(len(rows)), [f"{value:g}" for value in rows], size=8)
        axes.set(title=title, xlabel=across, ylabel=down)
    _save(figure, folder, f"{name}.png")


def _save(figure: Figure, folder: RunFolder, name: str) -> None:
    with replacing(folder.path / name) as partial:
        figure.savefig(partial)
