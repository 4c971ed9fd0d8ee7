"""`python -m benchmarks.results [PRESET...]` measures those rows of docs/results.md again, or all of them."""

import fnmatch
import json
import sys

from filelock import FileLock

from benchmarks.results import page
from benchmarks.results.measure import measure
from rlrun.config.library import Library
from rlrun.errors import UserError, suggest


def main(patterns: list[str]) -> int:
    presets, status = Library().options("preset"), 0
    for pattern in patterns:
        if not fnmatch.filter(presets, pattern):
            sys.exit(f"No preset is called {pattern}. {suggest(pattern, presets)}")
    for preset in dict.fromkeys(name for pattern in patterns for name in fnmatch.filter(presets, pattern)):
        try:
            row = measure(preset)
        except UserError as error:  # an extra is missing, most likely
            print(f"{preset} keeps its row. {error}", file=sys.stderr)
            status = 1
            continue
        print(preset, json.dumps(row), flush=True)
        with FileLock(page.FIGURES.with_name(".lock")):  # so that each core can take some presets
            page.write(page.figures() | {preset: row})
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["*"]))
