"""`rlrun sync`: delivers to MLflow what it lacks."""

from argparse import Namespace

from rlrun.cli.common import Outcome, Parser, only_keys, runs_and_overrides, table
from rlrun.errors import UserError


def parser() -> Parser:
    parser = Parser(
        "sync",
        "Copies to MLflow whatever it lacks of a run, as after its server was down. Nothing is trained.",
        "  rlrun sync                   every run that is not wholly delivered\n"
        "  rlrun sync --all             every run, as when the store was left behind\n"
        "  rlrun sync latest tracking.uri=http://127.0.0.1:5000",
    )
    parser.add_argument(
        "words",
        metavar="RUN | KEY=VALUE",
        nargs="*",
        default=[],
        help="runs or sweeps; output_dir; tracking.uri",
    )
    parser.add_argument("--all", action="store_true", help="also the runs that were delivered once")
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.runs.find import all_runs, find_folder, outputs_of, with_jobs
    from rlrun.tracking import uploader
    from rlrun.tracking.addresses import move_to_store, store_of
    from rlrun.tracking.progress import for_stderr

    names, overrides = runs_and_overrides(args.words)
    settings, progress = only_keys(overrides, ["output_dir", "tracking.uri"]), for_stderr()
    outputs = outputs_of(settings)
    folders = [job for name in names for job in with_jobs(find_folder(name, outputs))]
    if not names:
        folders = [folder for folder in all_runs(outputs) if args.all or folder.unsynced.exists()]
    folders = [folder for folder in folders if folder.status() != "running"]  # those deliver themselves
    stores = {}
    for folder in folders:
        try:
            is_typed = "tracking.uri" in settings
            stores[folder] = move_to_store(folder, settings["tracking.uri"]) if is_typed else store_of(folder)
        except UserError as error:
            if folder is folders[0] and names:
                raise
            progress.warn(str(error))  # the others are still delivered
    with progress.doing("logging"):
        for folder, uri in stores.items():
            uploader.sync(folder, uri, progress.warn)
    runs = [
        {
            "run_id": folder.run_id,
            "run_dir": str(folder.path),
            "delivered": folder in stores and not folder.unsynced.exists(),
        }
        for folder in folders
    ]
    rows = [(run["run_id"], "delivered" if run["delivered"] else "not delivered") for run in runs]
    failed = not all(run["delivered"] for run in runs)
    return Outcome(
        {"runs": runs}, table(rows) or f"No run in {outputs} is waiting for delivery.", int(failed)
    )
