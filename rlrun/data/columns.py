"""Finds the columns that `data.columns` names among a table's own."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import fields

from rlrun.data.settings import AUTO, Columns
from rlrun.errors import UserError, suggest
from rlrun.wording import some

Places = dict[str, list[int]]  # the indices of each key's columns
LISTS = ("obs", "action", "mask")
MAY_END_EPISODES = ("done", "dones", "terminal", "terminals", "is_terminal", "timeout", "timeouts")


def folded(name: str) -> str:
    """A name without its case and its outer spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _matches(header: Sequence[str], name: str) -> list[int]:
    """The columns that have this name, or else have it in another case, as `Set Point` has `set_point`."""
    for form in str.strip, folded, lambda text: re.sub("[ _]", "", folded(text)):
        if found := [i for i, cell in enumerate(header) if form(cell) == form(name)]:
            break
    return found


def _own(header: Sequence[str], key: str) -> list[int]:
    """The columns that are named after a key, such as `reward`, or `obs.0` and `obs_speed` for a list."""
    pattern = re.compile(rf"{key}([._\[ ].+|\d+)?" if key in LISTS else key)
    names = [re.sub("^action_masks?", "mask", folded(cell)) for cell in header]
    return [i for i, name in enumerate(names) if pattern.fullmatch(name)]


def _named(columns: Columns, key: str) -> Sequence[str]:
    value = getattr(columns, key)
    return () if value in (AUTO, None) else [value] if isinstance(value, str) else value


def likeness(row: Sequence[str], columns: Columns) -> int:
    """How many of the wanted columns a row has, if it is taken for the header."""
    keys = [each.name for each in fields(columns)]
    named = sum(bool(_matches(row, name)) for key in keys for name in _named(columns, key))
    return named + sum(bool(_own(row, key)) for key in keys if getattr(columns, key) == AUTO)


def places_in(header: Sequence[str], columns: Columns, where: str) -> Places:
    """Finds each key's columns. `where` names the file and the header's row, for messages.

    A column `next_NAME` for each of the observation's columns says where a step led.
    """
    places: Places = {}
    for key in (each.name for each in fields(columns)):
        found = [_only(header, name, key, where) for name in _named(columns, key)]
        if getattr(columns, key) == AUTO:
            found = [_only(header, header[i].strip(), key, where) for i in _own(header, key)]
            _refuse_lookalikes(header, found, key, where)
        places |= {key: found} if found else {}
    for key in ("obs", "mask") if "obs" in places else ():
        following = [_matches(header, f"next_{header[i].strip()}") for i in places.get(key, ())]
        if following and all(following) and (key == "obs" or "next_obs" in places):
            places[f"next_{key}"] = [each[0] for each in following]
    _require_enough(places, header, columns, where)
    return places


def _refuse_lookalikes(header: Sequence[str], found: list[int], key: str, where: str) -> None:
    """A column such as `action_probability` beside `action` is more likely a note than a second action."""
    names = [header[i].strip() for i in found]
    for whole in (name for name in names if folded(name) == key and len(names) > 1):
        other = next(name for name in names if name != whole)
        raise UserError(
            f"{where}, column {other}: it may or may not be a part of {whole}. "
            f"List the columns, as in 'data.columns.{key}=[{whole}]'."
        )


def _only(header: Sequence[str], name: str, key: str, where: str) -> int:
    if not (found := _matches(header, name)):
        cells = [cell.strip() for cell in header if cell.strip()]
        hint = suggest(name, cells, f"Its columns are {some(cells, 30)}.")
        raise UserError(f"{where}, column {name}: there is no such column, for data.columns.{key}. {hint}")
    if len(found) > 1:
        raise UserError(f"{where}, column {name}: {len(found)} columns have this name. Rename all but one.")
    return found[0]


def _require_enough(places: Places, header: Sequence[str], columns: Columns, where: str) -> None:
    has_ends = places.keys() & {"terminated", "truncated", "next_obs"}
    ways_out = {
        "obs": "'data.columns.obs=[NAME,NAME]'",
        "action": "'data.columns.action=[NAME]'",
        "episode": "data.columns.episode=NAME (or null, if a file is one episode)",
        "reward": "data.columns.reward=NAME (or null, to clone without rewards)",
    }
    missing = [
        key
        for key in ways_out
        if key not in places and getattr(columns, key) == AUTO and not (key == "episode" and has_ends)
    ]
    if set(missing) - {"reward"}:  # an agent that needs rewards will ask for them
        cells = some((cell.strip() for cell in header if cell.strip()), 30)
        raise UserError(
            f"{where}: there is no column {' or '.join(missing)}. "
            f"Add {some(ways_out[key] for key in missing)}. Its columns are {cells}."
        )
    used = [i for each in places.values() for i in each]
    for i in set(places["action"]).intersection(places["obs"]):
        raise UserError(f"{where}, column {header[i]}: it cannot be both an observation and an action.")
    for i, cell in enumerate(header):
        key = "truncated" if folded(cell).startswith("timeout") else "terminated"
        is_open = getattr(columns, key) == AUTO and key not in places
        is_settled = "episode" in places and key == "truncated"
        if folded(cell) in MAY_END_EPISODES and i not in used and is_open and not is_settled:
            raise UserError(
                f"{where}, column {cell.strip()}: it may mark the task's end, or a time limit. Add "
                f"data.columns.terminated={cell.strip()} for the first, or data.columns.truncated="
                f"{cell.strip()} for the second, or data.columns.{key}=null to ignore it."
            )
