"""Heat maps: of what was learned in a small world, and of an evaluation's breakdown."""

from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlrun.games.world import COLOURS, World
from rlrun.jit import Array
from rlrun.tracking.folder import RunFolder, replacing

MOST_LABELLED = 32  # on a wider or taller map, cells are too small for arrows


def draw_world(
    folder: RunFolder, world: World, tables: dict[str, Array], actions: Array, exact: Array
) -> None:
    """`tables` are by state and action. `exact` is what the policy of `actions` is really worth."""
    learned = {"Learned value of the best action": tables["q"].max(axis=1)} if "q" in tables else {}
    values = learned | {"Exact value of this policy": exact}
    figure, panels = _figure(world, len(values))
    scale = Normalize(*np.percentile([each[world.playable] for each in values.values()], [0, 100]))
    for axes, (title, each) in zip(panels, values.items(), strict=True):
        _heat_map(axes, world, each, title, scale, world.with_arrows(actions))
    _save(figure, folder, "values.png")

    figure, (axes,) = _figure(world, 1)
    visits = tables["visits"].sum(axis=1)
    scale = LogNorm(1, max(visits.max(), 10))
    _heat_map(axes, world, visits, "Visits in training (white is none)", scale, list(world.rows))
    _save(figure, folder, "visits.png")

    if "e" in tables:
        _draw_counter(folder, world, {name: table[world.playable] for name, table in tables.items()})


def _figure(world: World, panels: int) -> tuple[Figure, Any]:
    tall = min(max(5.0 * len(world.rows) / len(world.rows[0]), 0.6), 5.0)
    side_by_side = tall > 3
    size = (5.2 * panels, 4.4) if side_by_side else (8.0, (1.3 * tall + 0.9) * panels)
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    return figure, figure.subplots(*((1, panels) if side_by_side else (panels, 1)), squeeze=False).ravel()


def _heat_map(axes: Any, world: World, values: Array, title: str, scale: Normalize, marks: list[str]) -> None:
    shape, places = (len(world.rows), len(world.rows[0])), np.array(world.places)[world.playable]
    ground = [[tuple(COLOURS[cell].to_bytes(3)) for cell in row] for row in world.rows]
    under, grid = np.array(ground, np.uint8), np.full(shape, np.nan)
    under[*places.T], grid[*places.T] = 255, values[world.playable]
    axes.imshow(under, aspect="auto")
    axes.figure.colorbar(axes.imshow(grid, cmap="Blues", norm=scale, aspect="auto"), ax=axes, aspect=10)
    shades = np.ma.filled(scale(grid.ravel()), 0).reshape(shape)
    for row, column in np.ndindex(shape) if max(shape) <= MOST_LABELLED else ():
        if (mark := marks[row][column]) not in ".o":
            colour = "white" if shades[row, column] > 0.55 else "black"
            axes.text(
                column, row, mark, ha="center", va="center", color=colour, size=min(200 / max(shape), 14)
            )
    axes.set(title=title, xticks=[], yticks=[])


def _draw_counter(folder: RunFolder, world: World, tables: dict[str, Array]) -> None:
    figure = Figure(figsize=(10, 6), dpi=100, layout="constrained")
    halves: Any = figure.subfigures(1, 2)
    left, right = halves
    maps, (pairs, over_time) = left.subplots(3), right.subplots(2)
    titles = {"visits": "True count N", "e": "E-value", "e_counts": "Generalised count n"}
    for axes, (name, title) in zip(maps, titles.items(), strict=True):
        left.colorbar(axes.imshow(tables[name].T, cmap="Blues", aspect="auto"), ax=axes)
        axes.set(title=title, yticks=range(len(world.actions)), yticklabels=world.actions)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    maps[-1].set_xlabel("playable cells, in reading order")
    pairs.scatter(tables["visits"], tables["e_counts"], s=16, color="#1f4e8c")
    pairs.set(title="Each state and action", xlabel="N", ylabel="n")
    if curve := folder.curves().get("train/count_correlation"):
        over_time.plot(*zip(*curve, strict=True), color="#1f4e8c")
    over_time.set(title="Correlation of n with N", xlabel="steps", ylim=(None, 1.02))
    over_time.xaxis.set_major_formatter(EngFormatter(sep=""))
    _save(figure, folder, "counter.png")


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
