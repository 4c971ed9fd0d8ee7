"""Appends to and reads a run's two CSV files. A kill or a power cut can leave half a row at the end."""

import contextlib
import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

TABLES = {
    "metrics.csv": ("step", "key", "value", "time"),
    "episodes.csv": ("step", "return", "length", "truncated"),
}


def append(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def whole_rows(content: bytes) -> bytes:
    return content[: content.rfind(b"\n") + 1]


def rows_of(content: bytes, prefixes: Iterable[str]) -> bytes:
    """The whole rows of metrics.csv whose keys begin with one of `prefixes`, without parsing the others."""
    rows = {}
    for prefix in map(str.encode, prefixes):
        at = -1
        while (at := content.find(prefix, at + 1)) >= 0:
            start = content.rfind(b"\n", 0, at) + 1
            if content[start:at].partition(b",")[1:] in ((b",", b""), (b",", b'"')):
                rows[start] = content[start : content.find(b"\n", at) + 1]
    return b"".join(rows[start] for start in sorted(rows))


def points(content: bytes) -> Iterator[tuple[int, str, float, float]]:
    """The rows of metrics.csv, without its header and without any that are damaged."""
    for line in whole_rows(content).splitlines():
        with contextlib.suppress(ValueError, csv.Error):
            ((step, key, value, time),) = csv.reader([line.decode()])
            yield int(step), key, float(value), float(time)


def flushed_size(path: Path) -> int:
    """Syncs the file to disk and returns its size, so that no checkpoint counts rows that could be lost."""
    with path.open("ab") as file:
        os.fsync(file.fileno())
        return file.tell()


def cut_back(path: Path, size: int) -> bool:
    """Keeps the whole rows in the first `size` bytes. Returns whether all `size` bytes were kept."""
    with path.open("ab+") as file:
        file.seek(0)
        kept = len(whole_rows(file.read(size).partition(b"\0")[0]))  # what was never written reads as zeros
        file.truncate(kept)
    if not kept:
        append(path, [TABLES[path.name]])
    return kept == size
