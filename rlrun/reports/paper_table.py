"""A study as one table for a paper, in LaTeX or Markdown."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from rlrun.reports.study import Study
from rlrun.wording import formatted

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {sign: f"\\{sign}" for sign in "#$%&_{}"}


class Cell(NamedTuple):
    value: str
    interval: tuple[str, str] | None
    is_best: bool = False


Grid = list[list[str | Cell]]


def as_latex(study: Study, aggregate: dict[str, Any] | None) -> str:
    def text(words: str) -> str:
        return "".join(LATEX.get(sign, sign) for sign in words)

    def number(cell: Cell) -> str:
        value = rf"\mathbf{{{cell.value}}}" if cell.is_best else cell.value
        return f"${value}$" + (r" {{\scriptsize $[{}, {}]$}}".format(*cell.interval) if cell.interval else "")

    grid, rule_at = _grid(study, aggregate)
    lines = [" & ".join(row) + r" \\" for row in _written(grid, text, number)]
    lines[rule_at:rule_at] = [r"\midrule"] * (rule_at < len(lines))
    head = [f"% {text(_caption(study, aggregate))}", r"% It needs \usepackage{booktabs}."]
    head += [rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}", r"\toprule", lines[0], r"\midrule"]
    return "\n".join([*head, *lines[1:], r"\bottomrule", r"\end{tabular}", ""])


def as_markdown(study: Study, aggregate: dict[str, Any] | None) -> str:
    def text(words: str) -> str:
        return re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words)

    def number(cell: Cell) -> str:
        value = f"**{cell.value}**" if cell.is_best else cell.value
        return value + (" [{}, {}]".format(*cell.interval) if cell.interval else "")

    header, *rows = _written(_grid(study, aggregate)[0], text, number)
    lines = [f"| {' | '.join(row)} |" for row in [header, [":--", *["--:"] * (len(header) - 1)], *rows]]
    return "\n".join([*lines, "", text(_caption(study, aggregate)), ""])


def _written(grid: Grid, text: Callable[[str], str], number: Callable[[Cell], str]) -> list[list[str]]:
    return [
        [number(cell) if isinstance(cell, Cell) else text(" ".join(cell.split())) for cell in row]
        for row in grid
    ]


def _grid(study: Study, aggregate: dict[str, Any] | None) -> tuple[Grid, int]:
    """Whichever there are more of, environments or methods, go down the side. Also where aggregates begin."""
    methods = study.methods
    grid: Grid = [["Environment", *(method.name for method in methods)]]
    for name, ranking in study.environments.items():
        largest, best = max(abs(setting.iqm) for setting in ranking.settings), ranking.settings[0].iqm
        decimals = max(2 - math.floor(math.log10(largest or 1)), 0)  # three digits of the largest
        found = [method.settings.get(name) for method in methods]
        grid.append(
            [
                name,
                *(
                    _cell(each.iqm, each.interval, decimals, each.iqm == best) if each else ""
                    for each in found
                ),
            ]
        )
    if aggregate:
        first = aggregate["methods"][0]
        iqms = {
            row["method"]: _estimate(row, "iqm", row["iqm"] == first["iqm"]) for row in aggregate["methods"]
        }
        beaten = {
            row["on"]: _estimate(row, "probability")
            for row in aggregate["improvement"]
            if row["method"] == first["method"]
        }
        for label, cells in ("Normalised IQM", iqms), (f"P({first['method']} beats it)", beaten):
            grid.append([label, *(cells.get(method.name, "") for method in methods)])
    if len(methods) <= len(grid) - 1:
        return grid, 1 + len(study.environments)
    grid[0][0] = "Method"
    return [list(row) for row in zip(*grid, strict=True)], 1 + len(methods)


def _estimate(row: dict[str, Any], key: str, is_best: bool = False) -> Cell:
    return _cell(row[key], None if row["low"] is None else (row["low"], row["high"]), 2, is_best)


def _cell(value: float, interval: tuple[float, float] | None, decimals: int, is_best: bool) -> Cell:
    bounds = interval and (f"{interval[0]:z.{decimals}f}", f"{interval[1]:z.{decimals}f}")
    return Cell(f"{value:z.{decimals}f}", bounds, is_best)


def _caption(study: Study, aggregate: dict[str, Any] | None) -> str:
    rankings = list(study.environments.values())
    settings = [setting for ranking in rankings for setting in ranking.settings]
    seeds = sorted({len(each.runs) for each in settings if not each.is_reference} or {1})
    count = f"{seeds[0]} to {seeds[-1]} seeds" if len(seeds) > 1 else f"{seeds[0]} seed{'s' * (seeds[0] > 1)}"
    caption = f"{rankings[0].records.objective.meaning} Interquartile mean (IQM) over {count}"
    caption += ", with its 95% bootstrap interval" * (seeds[-1] > 1) + "; the best is bold."
    if aggregate:
        caption += " Normalised scores run from an environment's worst run (0) to its best (1)."
        caption += " Their intervals are stratified by environment." * (seeds[0] > 1)
    floors = {name: each.floor for name, each in study.environments.items() if each.floor is not None}
    each_floor = (f"{formatted(floor)} on {' '.join(name.split())}" for name, floor in floors.items())
    return caption + (f" Random play scores {', '.join(each_floor)}." if floors else "")
