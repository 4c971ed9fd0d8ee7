"""Turns a table's cells into numbers and flags, and names the first cell that is neither."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rlrun.compiler.jit import Array
from rlrun.data.log import bad_cell
from rlrun.errors import UserError
from rlrun.wording import counted

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
LARGEST = float(np.finfo(np.float32).max)
SPELLINGS = {"^(true|yes)$": "1", "^(false|no)$": "0", "\N{MINUS SIGN}": "-", ",": "."}
GROUPED = r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?"
ONE_MARK = "Write all numbers with one decimal mark, and no separators of thousands"
MARKS = {".": "point", ",": "comma"}


def is_text(cells: Any) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_blank(cells: Any) -> Array:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True))


class Cells:
    """Reads one file's cells, a batch of one column at a time. `rows` has each cell's row in the file."""

    def __init__(self, path: Path, points_are_decimal: bool) -> None:
        self.path = path
        self.first: dict[str, tuple[int, str, str]] = {}  # the row, column and text where each mark first is
        self.decimal = {"."} if points_are_decimal else set()  # the marks that cannot be separating thousands
        self.widths: dict[tuple[str, Any], int] = {}  # of the first list in each column, at each depth

    def names(self, cells: Any, rows: Array, column: str) -> Any:
        text = pc.utf8_trim_whitespace(pc.cast(cells, pa.string()))
        for i in np.flatnonzero(is_blank(text) | np.asarray(cells.is_null(nan_is_null=True)))[:1]:
            raise bad_cell(self.path, rows[i], column, "the cell is empty. Name the episode in every row")
        return text

    def flags(self, cells: Any, rows: Array, column: str) -> Array:
        """Reads 1, true or yes as set, and 0, false, no or an empty cell as not set."""
        if is_text(cells):
            cells = pc.if_else(pa.array(is_blank(cells)), "0", cells)
        elif pa.types.is_primitive(cells.type) and not pa.types.is_temporal(cells.type):
            cells = pc.if_else(cells.is_null(nan_is_null=True), 0, pc.cast(cells, pa.float64(), safe=False))
        values = self.numbers(cells, rows, column)
        for i, j in np.argwhere((values != 0) & (values != 1))[:1]:
            raise bad_cell(self.path, rows[i], column, f"{values[i, j]:g} should be 0 or 1, or true or false")
        return values != 0

    def numbers(self, cells: Any, rows: Array, column: str) -> Array:
        """Returns (rows, 1) numbers, or (rows, n) for a Parquet column that holds lists of n."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_nested(cells.type) and not pa.types.is_struct(cells.type):
            sizes = np.asarray(pc.list_value_length(cells).fill_null(0))
            width = self.widths.setdefault((column, cells.type), sizes[0])
            for i in np.flatnonzero((sizes != width) | (sizes == 0))[:1]:
                problem = f"the list has {counted(int(sizes[i]), 'number')}, and the first has {width}"
                raise bad_cell(self.path, rows[i], column, problem if sizes[i] else "the cell is empty")
            return self.numbers(cells.flatten(), rows.repeat(width), column).reshape(len(rows), -1)
        if is_text(cells):
            values = self._from_text(cells, rows, column)
        else:
            try:
                values = np.asarray(pc.cast(cells, pa.float64(), safe=False).fill_null(np.nan))
            except pa.ArrowException:
                raise bad_cell(
                    self.path, rows[0], column, f"it holds {cells.type}, and not numbers"
                ) from None
        for i in np.flatnonzero(~(np.abs(values) <= LARGEST))[:1]:
            raise self._not_a_number(cells, rows, column, i)
        return values[:, None] + 0.0  # a spreadsheet saves -0 as 0, and both should have one hash

    def _from_text(self, cells: Any, rows: Array, column: str) -> Array:
        self._note(".", cells, rows, column)
        try:
            return np.asarray(pc.cast(cells, pa.float64()).fill_null(np.nan))
        except pa.ArrowInvalid:
            text = pc.utf8_trim_whitespace(cells)
        self._note(",", text, rows, column)
        try:
            return np.asarray(pc.cast(pc.replace_substring(text, ",", "."), pa.float64()).fill_null(np.nan))
        except pa.ArrowInvalid:
            text = pc.utf8_lower(text)
        for pattern, plain in SPELLINGS.items():
            text = pc.replace_substring_regex(text, pattern, plain)
        for i in np.flatnonzero(~np.asarray(pc.match_substring_regex(text, NUMBER).fill_null(False)))[:1]:
            raise self._not_a_number(cells, rows, column, i)
        return np.asarray(pc.cast(text, pa.float64()))

    def _not_a_number(self, cells: Any, rows: Array, column: str, i: int) -> UserError:
        text = "" if (value := cells[i].as_py()) is None else str(value).strip()
        if re.fullmatch(GROUPED, text):
            return bad_cell(self.path, rows[i], column, f"{text!r:.50} separates its thousands. {ONE_MARK}")
        problem = f"{text!r:.50} is not a finite number" if text else "the cell is empty"
        return bad_cell(self.path, rows[i], column, f"{problem}. Correct it, or take its episode out")

    def _note(self, mark: str, cells: Any, rows: Array, column: str) -> None:
        if mark in self.first and mark in self.decimal:
            return
        if len(marked := np.flatnonzero(np.asarray(pc.match_substring(cells, mark).fill_null(False)))):
            self.first.setdefault(mark, (rows[marked[0]], column, cells[marked[0]].as_py().strip()))
            thousands = rf"^\s*[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$"
            if not pc.all(pc.match_substring_regex(cells.take(marked), thousands)).as_py():
                self.decimal.add(mark)

    def require_one_decimal_mark(self) -> None:
        """Raises if a point or a comma in the file's numbers may be separating thousands."""
        if len(self.first) > 1:
            (row, column, text), other = max(self.first.values()), min(self.first.values())
            problem = f"'{text}' has another decimal mark than '{other[2]}' in row {other[0]}"
            raise bad_cell(self.path, row, column, f"{problem}. {ONE_MARK}")
        for mark in self.first.keys() - self.decimal:
            row, column, text = self.first[mark]
            problem = f"the {MARKS[mark]} in '{text}' may be a decimal mark, or may separate thousands"
            way_out = "Save the table with commas between cells, decimal points, and no other marks"
            raise bad_cell(self.path, row, column, f"{problem}. {way_out}")
