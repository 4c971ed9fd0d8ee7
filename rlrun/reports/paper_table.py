"""A study as one table for a paper, in LaTeX or Markdown."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from rlrun.reports.ranking import Setting
from rlrun.reports.stats import Estimate
from rlrun.reports.study import Study
from rlrun.reports.table import estimate_in
from rlrun.wording import counted, formatted

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {sign: f"\\{sign}" for sign in "#$%&_{}"}


class Cell(NamedTuple):
    value: str
    interval: tuple[str, str] | None
    is_best: bool = False


Grid = list[list[str | Cell]]


def as_latex(study: Study, aggregate: dict[str, Any] | None, cautions: list[dict[str, str]]) -> str:
    def text(words: str) -> str:
        return "".join(LATEX.get(sign, sign) for sign in words)

    def number(cell: Cell) -> str:
        value = rf"\mathbf{{{cell.value}}}" if cell.is_best else cell.value
        return f"${value}$" + (r" {{\scriptsize $[{}, {}]$}}".format(*cell.interval) if cell.interval else "")

    grid, rule_at = _grid(study, aggregate)
    lines = [" & ".join(row) + r" \\" for row in _written(grid, text, number)]
    lines[rule_at:rule_at] = [r"\midrule"] * (rule_at < len(lines))
    needs = r"% It needs \usepackage{booktabs}"
    # pdfLaTeX stops at letters beyond the Latin ones.
    needs += ", and XeLaTeX or LuaLaTeX with a font that has its letters" * (max("".join(lines)) > "\u017f")
    head = [f"% {text(_caption(study, aggregate))}", f"{needs}."]
    head += [rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}", r"\toprule", lines[0], r"\midrule"]
    notes = [f"% Caution: {each['title'].lower()}. {text(_on_one_line(each['text']))}" for each in cautions]
    return "\n".join([*head, *lines[1:], r"\bottomrule", r"\end{tabular}", *notes, ""])


def as_markdown(study: Study, aggregate: dict[str, Any] | None, cautions: list[dict[str, str]]) -> str:
    def text(words: str) -> str:
        return re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words)

    def number(cell: Cell) -> str:
        value = f"**{cell.value}**" if cell.is_best else cell.value
        return value + (" [{}, {}]".format(*cell.interval) if cell.interval else "")

    header, *rows = _written(_grid(study, aggregate)[0], text, number)
    lines = [f"| {' | '.join(row)} |" for row in [header, [":--", *["--:"] * (len(header) - 1)], *rows]]
    notes = [
        f"\n> **Caution: {each['title'].lower()}.** {text(_on_one_line(each['text']))}" for each in cautions
    ]
    return "\n".join([*lines, "", text(_caption(study, aggregate)), *notes, ""])


def _on_one_line(words: str) -> str:
    return " ".join(words.split())


def _written(grid: Grid, text: Callable[[str], str], number: Callable[[Cell], str]) -> list[list[str]]:
    return [
        [number(cell) if isinstance(cell, Cell) else text(_on_one_line(cell)) for cell in row] for row in grid
    ]


def _grid(study: Study, aggregate: dict[str, Any] | None) -> tuple[Grid, int]:
    """The table's cells, and the row at which its aggregates begin.

    Whichever there are more of, environments or methods, go down the side.
    """
    methods, versus = study.methods, f"vs {study.baseline.name}" if study.baseline else ""
    grid: Grid = [["Environment", *(method.name for method in methods)]]
    for name, ranking in study.environments.items():
        best, decimals = ranking.settings[0].iqm, _decimals(ranking.settings)
        found = [method.settings.get(name) for method in methods]
        grid.append(
            [name, *(_cell(each.estimate, decimals, each.iqm == best) if each else "" for each in found)]
        )
        if versus:
            differences = [each.difference if each else None for each in found]
            grid.append([f"{name}, {versus}", *(_cell(each, decimals, sign="+") for each in differences)])
    first_aggregate = len(grid)
    if aggregate:
        grid += _aggregate_rows(study, aggregate, versus)
    if len(methods) <= len(grid) - 1:
        return grid, first_aggregate
    grid[0][0] = "Method"
    return [list(row) for row in zip(*grid, strict=True)], 1 + len(methods)


def _decimals(settings: list[Setting]) -> int:
    """Decimals for three digits of the largest score and two of the best, or one more for intervals."""

    def for_digits(digits: int, value: float) -> int:
        return digits - 1 - math.floor(math.log10(abs(value))) if value else 0

    decimals = max(for_digits(3, max(abs(each.iqm) for each in settings) or 1), 0)
    widths = [each.interval[1] - each.interval[0] for each in settings if each.interval]
    is_narrow = any(for_digits(2, width) > decimals for width in widths)
    return max(decimals + is_narrow, min(for_digits(2, settings[0].iqm), 6))


def _aggregate_rows(study: Study, aggregate: dict[str, Any], versus: str) -> Grid:
    first, rows = aggregate["methods"][0], {row["method"]: row for row in aggregate["methods"]}
    by_title = {
        "Normalised IQM": {
            name: _cell(estimate_in(row, "iqm"), 2, row["iqm"] == first["iqm"]) for name, row in rows.items()
        },
        f"Normalised IQM, {versus}": {
            name: _cell(estimate_in(row["difference"], "value"), 2, sign="+")
            for name, row in rows.items()
            if row["difference"]
        },
        f"P({first['method']} beats it)": {
            row["on"]: _cell(estimate_in(row, "probability"), 2)
            for row in aggregate["improvement"]
            if row["method"] == first["method"]
        },
    }
    return [
        [title, *(cells.get(method.name, "") for method in study.methods)]
        for title, cells in by_title.items()
        if cells
    ]


def _cell(estimate: Estimate | None, decimals: int, is_best: bool = False, sign: str = "") -> Cell | str:
    if estimate is None:
        return ""
    value, low, high = ("" if each is None else f"{each:{sign}z.{decimals}f}" for each in estimate)
    return Cell(value, (low, high) if low else None, is_best)


def _caption(study: Study, aggregate: dict[str, Any] | None) -> str:
    rankings = list(study.environments.values())
    settings = [setting for ranking in rankings for setting in ranking.settings]
    seeds = sorted({len(each.runs) for each in settings if not each.is_reference} or {1})
    count = f"{seeds[0]} to {seeds[-1]} seeds" if len(seeds) > 1 else f"{seeds[0]} seed{'s' * (seeds[0] > 1)}"
    caption = f"{rankings[0].records.objective.meaning} Interquartile mean (IQM) over {count}"
    caption += ", with its 95% bootstrap interval" * (seeds[-1] > 1) + "; the best is bold."
    if study.baseline:
        caption += (
            f" A figure 'vs {study.baseline.name}' is a method's IQM less that of {study.baseline.name}."
        )
    if aggregate:
        caption += f" {aggregate['scale']}"
        caption += " The aggregates' intervals are stratified by environment." * (seeds[0] > 1)
    floors = {name: each.random_play for name, each in study.environments.items() if each.floor is not None}
    each_floor = (
        f"{formatted(floor[1])} on {name} ({counted(floor[0], 'episode')})"
        for name, floor in floors.items()
        if floor
    )
    return _on_one_line(caption + (f" Random play scores {', '.join(each_floor)}." if floors else ""))
