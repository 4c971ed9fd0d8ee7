"""Reads a CSV or Parquet table, in which a row is a step."""

import bisect
import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from rlrun.compiler.jit import Array
from rlrun.data.cells import Cells, is_blank
from rlrun.data.columns import Places, likeness, places_in
from rlrun.data.log import FLAGS, Log, Steps, bad_cell, column_names, log_of
from rlrun.data.settings import Columns
from rlrun.errors import UserError
from rlrun.wording import counted

DELIMITERS, HEADER_WITHIN = ",;\t|", 100  # rows
FLAG_KEYS = "terminated", "truncated", "mask", "next_mask"
BLOCK_BYTES = 2**22  # text is turned into numbers a block at a time, so it is never all in memory

Batches = Iterator[tuple[dict[int, Any], Array]]  # the cells of each wanted column by index, and their rows


def read_table(path: Path, columns: Columns) -> Log:
    with _explaining(path):
        return (_read_parquet if _is_parquet(path) else _read_csv)(path, columns)


def count_numbers(path: Path, columns: Columns) -> int:
    """How many numbers `read_table` would read, found without parsing any. A CSV's empty rows count too."""
    with _explaining(path):
        if _is_parquet(path):
            with pa.parquet.ParquetFile(path) as table:
                header, about = table.schema_arrow.names, table.metadata
            names = {header[i] for i in _wanted(places_in(header, columns, str(path)))}
            return sum(
                group.column(i).num_values
                for group in map(about.row_group, range(about.num_row_groups))
                for i in range(group.num_columns)
                if re.sub(r"\.list\.\w+", "", group.column(i).path_in_schema) in names
            )
        row, line, _, header = _find_header(path, columns)
        width = len(_wanted(places_in(header, columns, f"{path}, row {row}")))
        with path.open("rb") as file:
            blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
            return width * (sum(block.count(b"\n") or block.count(b"\r") for block in blocks) - line)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _wanted(places: Places) -> list[int]:
    return sorted({i for each in places.values() for i in each})


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except (UnicodeDecodeError, csv.Error, pa.ArrowException) as error:
        kind = "Parquet" if _is_parquet(path) else "CSV"
        if kind == "CSV" and (isinstance(error, UnicodeDecodeError) or "UTF8" in str(error)):
            raise UserError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
        raise UserError(f"{path} cannot be read as {kind}: {str(error).splitlines()[0]:.200}") from None


def _read_csv(path: Path, columns: Columns) -> Log:
    row, line, delimiter, header = _find_header(path, columns)
    places = places_in(header, columns, f"{path}, row {row}")
    batches = _csv_batches(path, row, line, delimiter, header, _wanted(places))
    return _log(path, batches, header, places, Cells(path, points_are_decimal=delimiter == ","))


def _find_header(path: Path, columns: Columns) -> tuple[int, int, str, list[str]]:
    """Finds the row, and the delimiter, that give the most of the wanted columns.

    Returns the row's number, its last line's number, the delimiter and the row's cells.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(file, HEADER_WITHIN))
    if "\0" in "".join(lines):
        raise UserError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.")
    rows = [
        (row, reader.line_num, delimiter, cells)
        for delimiter in DELIMITERS
        for reader in [csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        for row, cells in enumerate(reader, 1)
        if any(map(str.strip, cells))
    ]
    if not rows:
        raise UserError(f"{path} is empty.")
    return max(rows, key=lambda each: (likeness(each[3], columns), len(each[3]) > 1, -each[0], len(each[3])))


def _csv_batches(
    path: Path, row: int, line: int, delimiter: str, header: list[str], wanted: list[int]
) -> Batches:
    width = len(header)
    blank_rows: list[int] = []  # the rows that have only spaces and too few cells, which the reader drops
    faults: list[UserError] = []

    def on_uneven(uneven: Any) -> str:
        number = uneven.number - line + row
        if uneven.text.strip(f' \t\r\n"{delimiter}'):
            count = uneven.actual_columns
            column = " ".join(header[count].split()) if count < width else ""
            problem = f"the row has {counted(count, 'cell')}, and the header has {width}"
            problem += ". A cell with a comma in it needs quotes" * (count > width and delimiter == ",")
            faults.append(bad_cell(path, number, column or str(min(count, width) + 1), problem))
            return "error"
        blank_rows.append(number)
        return "skip"

    names = [str(i) for i in range(width)]
    reading = pa.csv.ReadOptions(
        use_threads=False, block_size=BLOCK_BYTES, skip_rows=line, column_names=names
    )
    parsing = pa.csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven
    )
    as_text = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    last = row
    try:
        for batch in pa.csv.open_csv(path, reading, parsing, as_text):
            rows = np.arange(last + 1, last + 1 + len(batch) + len(blank_rows))
            rows = rows[~np.isin(rows, blank_rows)][: len(batch)]
            last = rows[-1] if len(rows) else last
            del blank_rows[: bisect.bisect(blank_rows, last)]
            is_empty = is_blank(batch.column(wanted[0]))
            for cells in batch.columns if is_empty.any() else ():
                is_empty = is_empty & is_blank(cells)
            batch = batch.filter(~is_empty) if is_empty.any() else batch
            yield {i: batch.column(i) for i in wanted}, rows[~is_empty]
    except pa.ArrowInvalid as error:
        if faults:
            raise faults[0] from None
        if not any(each in str(error) for each in ("Empty CSV", "Could not skip")):  # it ends with its header
            raise


def _read_parquet(path: Path, columns: Columns) -> Log:
    with pa.parquet.ParquetFile(path, pre_buffer=False) as file:  # or the whole file would stay in memory
        header = file.schema_arrow.names
        wanted = _wanted(places := places_in(header, columns, str(path)))

        def batches() -> Batches:
            done = 0
            for batch in file.iter_batches(columns=[header[i] for i in wanted]):
                yield {i: batch.column(header[i]) for i in wanted}, done + 1 + np.arange(len(batch))
                done += len(batch)

        return _log(path, batches(), header, places, Cells(path, points_are_decimal=True))


def _log(path: Path, batches: Batches, header: Sequence[str], places: Places, cells: Cells) -> Log:
    header = [" ".join(name.split()) for name in header]
    # A bytearray grows in place. Joining a list of blocks would need twice the memory.
    found: dict[str, bytearray] = {key: bytearray() for key in ["rows", *places] if key != "episode"}
    episodes = []
    names: dict[str, list[str]] = {}
    for batch, rows in (each for each in batches if len(each[1])):
        found["rows"] += rows.astype(np.int64).tobytes()
        for key, indices in places.items():
            if key == "episode":
                episodes.append(cells.names(batch[indices[0]], rows, header[indices[0]]))
                continue
            read = cells.flags if key in FLAG_KEYS else cells.numbers
            parts = [(header[i], read(batch[i], rows, header[i])) for i in indices]
            names[key] = [
                label
                for name, part in parts
                for label in ([name] if part.shape[1] == 1 else column_names(name, "", part))
            ]
            found[key] += np.concatenate([part for _, part in parts], axis=1).tobytes()
            if key in ("reward", "terminated", "truncated") and len(names[key]) > 1:
                raise bad_cell(path, rows[0], parts[0][0], "it should hold one number, and not a list")
    cells.require_one_decimal_mark()
    if not found["rows"]:
        raise UserError(f"{path} has no rows below its header.")
    ids = pa.chunked_array(episodes).dictionary_encode() if episodes else None
    rows = np.frombuffer(found.pop("rows"), np.int64)
    whole = {
        key: np.frombuffer(values, np.bool_ if key in FLAG_KEYS else np.float64).reshape(len(rows), -1)
        for key, values in found.items()
    }

    def single(key: str) -> Array | None:
        return whole[key][:, 0] if key in whole else None

    def seen(prefix: str) -> dict[str, Array]:
        pairs = ("", f"{prefix}obs"), (FLAGS, f"{prefix}mask")
        return {leaf: whole[key] for leaf, key in pairs if key in whole}

    steps = Steps(
        seen(""),
        {"": whole["action"]},
        single("reward"),
        None if ids is None else np.concatenate([chunk.indices for chunk in ids.chunks]),
        single("terminated"),
        single("truncated"),
        seen("next_"),
    )
    flags = tuple(names.get(key, [key])[0] for key in ("terminated", "truncated"))
    return log_of(path, steps, rows, flags, names={key: names[key] for key in ("obs", "action")})


def write_table(path: Path, suffix: str, arrays: dict[str, Array]) -> None:
    """Writes a column for each number of each array."""
    table = pa.table(
        {
            label: np.ascontiguousarray(column)
            for name, values in arrays.items()
            for label, column in zip(
                column_names(name, "", values), values.reshape(len(values), -1).T, strict=True
            )
        }
    )
    (pa.parquet.write_table if suffix == ".parquet" else pa.csv.write_csv)(table, path)
