"""Reads a grid world's map: a built-in one, a text file, or a list of rows."""

import re
from collections.abc import Sequence
from pathlib import Path

from rlrun.errors import UserError, suggest
from rlrun.games.world import MOST_STATES

BUILT_IN = {
    "small": ("s.o.", "....", ".xo.", "...f"),
    "detour": (".....", ".oxo.", "s.x.f", ".o...", "....."),
    "pits": ("s.....", ".oo.x.", "...x..", ".x..o.", "...x.f"),
}
LEGEND = "s (the start), . (floor), o (a wall), f (a goal) and x (a pit)"
MOST_CHARACTERS = 100_000


def read_map(source: str | Sequence[str]) -> tuple[str, ...]:
    if not isinstance(source, str):
        return _checked(source, "env.options.map")
    if source in BUILT_IN:
        return BUILT_IN[source]
    try:
        with Path(source).expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise UserError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UserError(
            f"env.options.map={source} is neither a built-in map nor a readable file ({reason}). "
            + suggest(source, BUILT_IN)
        ) from None
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"{source} is too large. A map has at most {MOST_STATES:,} cells.")
    return _checked(text.split("\n"), source)


def _checked(lines: Sequence[str], name: str) -> tuple[str, ...]:
    def fault(line: int, column: int, reason: str) -> UserError:
        return UserError(f"{name}, line {line}, column {column + 1}: {reason}.")

    rows: list[str] = []
    starts: list[tuple[int, int]] = []
    for number, line in enumerate(lines, 1):
        row, indent = line.strip(), len(line) - len(line.lstrip())
        if not row:
            continue
        if unknown := re.search(r"[^s.ofxSOFX]", row):
            raise fault(number, indent + unknown.start(), f"{unknown[0]!r} is not a cell. Use {LEGEND}")
        if rows and len(row) != (width := len(rows[0])):
            reason = f"this row's length is {len(row)}, and the first row's is {width}"
            raise fault(number, indent + min(len(row), width), reason)
        starts += [(number, indent + start.start()) for start in re.finditer("[sS]", row)]
        if len(starts) > 1:
            reason = f"this is a second start; the first is at line {starts[0][0]}, column {starts[0][1] + 1}"
            raise fault(*starts[1], reason)
        rows.append(row.lower())
    if not starts:
        raise UserError(f"{name} has no start on any line. Mark one cell with s.")
    if (cells := len(rows) * len(rows[0])) > MOST_STATES:
        raise UserError(f"{name} is too large, with {cells:,} cells. A map has at most {MOST_STATES:,}.")
    return tuple(rows)
