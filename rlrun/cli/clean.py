"""`rlrun clean`: deletes the files that finished runs no longer need."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, Parser, only_keys, runs_and_overrides, table
from rlrun.errors import UserError


def parser() -> Parser:
    parser = Parser(
        "clean",
        "Lists finished runs' resume states and periodic checkpoints, and with --yes deletes them.\n"
        "The best and last checkpoints, the curves and the video stay. A cleaned run cannot be resumed.",
        "  rlrun clean\n  rlrun clean --yes\n  rlrun clean latest --yes",
    )
    parser.add_runs()
    parser.add_argument("--yes", action="store_true", help="delete the listed files")
    return parser


def run(args: Namespace) -> Outcome:
    from rich.filesize import decimal

    from rlrun.runs.find import all_runs, find_folder, outputs_of, run_folders, with_jobs
    from rlrun.runs.folder import remove, shown
    from rlrun.tracking.progress import Progress
    from rlrun.tracking.spare import checkpoints_in_use, spare_files

    names, overrides = runs_and_overrides(args.words)
    outputs = outputs_of(only_keys(overrides, ["output_dir"]))
    named = {job.path: job for name in names for job in with_jobs(find_folder(name, outputs))}
    folders = list(named.values()) or all_runs(outputs)
    in_use = checkpoints_in_use(
        run for place in {each.outputs for each in folders} for run in run_folders(place)
    )
    runs: list[dict[str, Any]] = []
    for folder in folders:
        try:
            files = spare_files(folder, in_use)
            size = sum(path.stat().st_size for path in files)
            if files and args.yes:
                with folder.claim():  # so that no resume begins meanwhile
                    for path in files:
                        remove(path)
        except UserError as error:
            Progress().warn(f"{shown(folder.path)} is left out. {error}")
            continue
        if files:
            runs.append({"run_dir": str(folder.path), "files": [str(path) for path in files], "bytes": size})
    total = sum(run["bytes"] for run in runs)
    rows = [
        (decimal(run["bytes"]), f"{count} file{'s' * (count > 1)}", shown(Path(run["run_dir"])))
        for run in runs
        if (count := len(run["files"]))
    ]
    last = (
        f"Freed {decimal(total)}."
        if args.yes
        else f"Nothing was deleted. Add --yes to free {decimal(total)}."
    )
    text = f"{table(rows)}\n\n{last}" if runs else "No finished run has files that can be deleted."
    return Outcome({"runs": runs, "bytes": total, "deleted": args.yes}, text)
