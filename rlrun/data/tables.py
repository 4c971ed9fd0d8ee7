"""Reads a CSV or Parquet table, in which a row is a step."""

import csv
import itertools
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
from rlrun.data.log import FLAGS, Log, Steps, column_names, log_of, require_size
from rlrun.data.settings import Columns
from rlrun.errors import UserError

DELIMITERS, HEADER_WITHIN = ",;\t|", 100  # rows
BLOCK_BYTES = 2**22  # text is turned into numbers a block at a time, so it is never all in memory

Batches = Iterator[tuple[dict[int, Any], Array]]  # the cells of each wanted column by index, and their rows


def read_csv(path: Path, columns: Columns) -> Log:
    try:
        row, line, delimiter, header = _find_header(path, columns)
        places = places_in(header, columns, f"{path}, row {row}")
        batches = _csv_batches(path, row, line, delimiter, len(header), places)
        return _log(path, batches, header, places, Cells(path, points_are_decimal=delimiter == ","))
    except (UnicodeDecodeError, csv.Error, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
            raise UserError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
        raise UserError(f"{path} cannot be read as CSV: {str(error).splitlines()[0]:.200}") from None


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


def _csv_batches(path: Path, row: int, line: int, delimiter: str, width: int, places: Places) -> Batches:
    blank_rows: list[int] = []  # the rows that have only spaces and too few cells, which the reader drops
    faults: list[str] = []

    def on_uneven(uneven: Any) -> str:
        number = uneven.number - line + row
        if uneven.text.strip(f' \t\r\n"{delimiter}'):
            column = min(uneven.actual_columns, width) + 1
            cells = f"the row has {uneven.actual_columns} cells, and the header has {width}"
            faults.append(f"{path}, row {number}, column {column}: {cells}.")
            return "error"
        blank_rows.append(number)
        return "skip"

    names, wanted = [str(i) for i in range(width)], sorted({i for each in places.values() for i in each})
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
            is_empty = is_blank(batch.column(wanted[0]))
            for cells in batch.columns if is_empty.any() else ():
                is_empty = is_empty & is_blank(cells)
            batch = batch.filter(~is_empty) if is_empty.any() else batch
            yield {i: batch.column(i) for i in wanted}, rows[~is_empty]
    except pa.ArrowInvalid as error:
        if faults:
            raise UserError(faults[0]) from None
        if not any(each in str(error) for each in ("Empty CSV", "Could not skip")):  # it ends with its header
            raise


def read_parquet(path: Path, columns: Columns) -> Log:
    try:
        with pa.parquet.ParquetFile(path) as file:
            header = file.schema_arrow.names
            places = places_in(header, columns, str(path))
            wanted = sorted({i for each in places.values() for i in each})
            require_size(path, 8 * len(wanted) * file.metadata.num_rows)

            def batches() -> Batches:
                done = 0
                for batch in file.iter_batches(columns=[header[i] for i in wanted]):
                    yield {i: batch.column(header[i]) for i in wanted}, done + 1 + np.arange(len(batch))
                    done += len(batch)

            return _log(path, batches(), header, places, Cells(path, points_are_decimal=True))
    except pa.ArrowException as error:
        raise UserError(f"{path} cannot be read as Parquet: {str(error).splitlines()[0]:.200}") from None


def _log(path: Path, batches: Batches, header: Sequence[str], places: Places, cells: Cells) -> Log:
    header = [" ".join(name.split()) for name in header]
    found: dict[str, list[Any]] = {key: [] for key in [*places, "rows"]}
    names: dict[str, list[str]] = {}
    size = 0
    for batch, rows in (each for each in batches if len(each[1])):
        found["rows"].append(rows)
        for key, indices in places.items():
            if key == "episode":
                found[key].append(cells.names(batch[indices[0]], rows, header[indices[0]]))
                continue
            read = cells.flags if key in ("terminated", "truncated", "mask", "next_mask") else cells.numbers
            parts = [(header[i], read(batch[i], rows, header[i])) for i in indices]
            names[key] = [
                label
                for name, part in parts
                for label in ([name] if part.shape[1] == 1 else column_names(name, "", part))
            ]
            found[key].append(np.concatenate([part for _, part in parts], axis=1))
            require_size(path, size := size + found[key][-1].nbytes)
    cells.require_one_decimal_mark()
    if not found["rows"]:
        raise UserError(f"{path} has no rows below its header.")
    ids = pa.chunked_array(found.pop("episode")).dictionary_encode() if "episode" in found else None
    whole = {key: np.concatenate(found.pop(key)) for key in list(found)}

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
    return log_of(path, steps, whole["rows"], flags, names={key: names[key] for key in ("obs", "action")})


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
