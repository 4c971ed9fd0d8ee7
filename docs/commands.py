"""`python -m docs.commands` writes commands.md from the commands' own parsers."""

import argparse
import importlib
from pathlib import Path

from rlrun.cli.main import COMMANDS

PAGE = Path(__file__).with_suffix(".md")
HEAD = """\
# Commands

`make docs` writes this page from the same text that `rlrun COMMAND --help` prints. Flags may stand anywhere
among a command's words. Every command takes `--json`, and then prints [one JSON object](formats.md#json).
A `RUN` [names a run or a sweep](runs.md#naming-a-run), and `KEY=VALUE` is an
[override](configuration.md)."""


def _row(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else action.metavar or "|".join(action.choices or ())
    written = " ".join(filter(None, [", ".join(action.option_strings), str(value)]))
    meaning = str(action.help).replace("%%", "%").replace("*", "\\*")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{written}`", meaning)) + " |"


def _section(command: str) -> str:
    parser = importlib.import_module(f"rlrun.cli.{command}").parser()
    rows = [_row(action) for action in parser._actions if action.dest not in ("help", "json")]
    table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
    return f"## rlrun {command}\n\n{parser.description}\n\n{table}\n\n```text\n{parser.epilog}\n```"


def page() -> str:
    return "\n\n".join([HEAD, *map(_section, COMMANDS)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
