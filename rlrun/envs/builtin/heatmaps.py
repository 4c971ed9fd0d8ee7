"""Heat maps of what was learned in a small world."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlrun.compiler.jit import Array
from rlrun.games.world import COLOURS, World

MOST_LABELLED = 32  # on a wider or taller map, cells are too small for arrows


def draw_world(
    world: World, tables: dict[str, Array], actions: Array, exact: Array, curves: Mapping[str, Any]
) -> Iterator[tuple[str, Figure]]:
    """Yields a world's heat maps, by file name.

    `tables` are indexed by state and action. `exact` is each state's true value under the policy `actions`.
    """
    learned = {"Learned value of the best action": tables["q"].max(axis=1)} if "q" in tables else {}
    values = learned | {"Exact value of this policy": exact}
    figure, panels = _figure(world, len(values))
    scale = Normalize(*np.percentile([each[world.playable] for each in values.values()], [0, 100]))
    for axes, (title, each) in zip(panels, values.items(), strict=True):
        _heat_map(axes, world, each, title, scale, world.with_arrows(actions))
    yield "values.png", figure

    figure, (axes,) = _figure(world, 1)
    visits = tables["visits"].sum(axis=1)
    scale = LogNorm(1, max(visits.max(), 10))
    _heat_map(axes, world, visits, "Visits in training (white is none)", scale, list(world.rows))
    yield "visits.png", figure

    if "e" in tables:
        playable = {name: table[world.playable] for name, table in tables.items()}
        yield "counter.png", _draw_counter(world, playable, curves)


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


def _draw_counter(world: World, tables: dict[str, Array], curves: Mapping[str, Any]) -> Figure:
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
    if curve := curves.get("train/count_correlation"):
        over_time.plot(*zip(*curve, strict=True), color="#1f4e8c")
    over_time.set(title="Correlation of n with N", xlabel="steps", ylim=(None, 1.02))
    over_time.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure
