"""`python -m docs.other_tools` writes the tables of other tools' keys, from the table that messages use."""

import re
from pathlib import Path

from rlrun.config.other_tools import EQUIVALENTS, Equivalent

PAGE = Path(__file__).with_name("coming-from-stable-baselines3.md")
HEADER = "| Stable-Baselines3 or its Zoo | CleanRL | rlrun | Note |\n|---|---|---|---|"
KEY = r"\b(?:(?:agent|env|eval|schedule|train)[./=][\w.=]*\w|\w+_\w+)"


def _line(row: Equivalent) -> str:
    names = [", ".join(f"`{name}`" for name in each.split()) for each in (row.sb3, row.cleanrl, row.key)]
    return "| " + " | ".join([*names[:2], names[2] or "none", re.sub(KEY, r"`\g<0>`", row.note)]) + " |"


def page() -> str:
    tables = ["\n".join([f"## {title}\n", HEADER, *map(_line, rows)]) for title, rows in EQUIVALENTS.items()]
    introduction = PAGE.read_text(encoding="utf-8").partition(f"## {next(iter(EQUIVALENTS))}\n")[0]
    return introduction + "\n\n".join(tables) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
