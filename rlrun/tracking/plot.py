"""A run's learning curve, as a picture."""

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlrun.tracking.folder import RunFolder, replacing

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
}


def draw_learning_curve(folder: RunFolder, title: str) -> None:
    figure = Figure(figsize=(7, 4), dpi=110, layout="constrained")
    axes, curves = figure.subplots(), folder.curves()
    for key, style in CURVES.items():
        if key in curves:
            axes.plot(*zip(*curves[key], strict=True), **style)  # type: ignore[arg-type]
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="steps", ylabel="mean return")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    with replacing(folder.curve) as partial:
        figure.savefig(partial)
