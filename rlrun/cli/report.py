"""`rlrun report`: compares runs and sweeps in one HTML page."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, Parser, only_keys, runs_and_overrides, table, writing
from rlrun.errors import UserError

MOST_ROWS = 10


def parser() -> Parser:
    parser = Parser(
        "report",
        "Compares runs and sweeps over their seeds, in one HTML file that works offline.",
        "  rlrun report\n  rlrun report latest --out sweep.html\n  rlrun report 3f2a 91c0 output_dir=old",
    )
    parser.add_argument(
        "words",
        metavar="RUN",
        nargs="*",
        default=[],
        help="runs or sweeps; default: all of them. output_dir=PATH says where to look",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="default: report.html. The table is written beside it, as CSV",
    )
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.tracking.find import all_runs, find_folder, outputs_of

    out = args.out.expanduser().absolute()
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out {args.out} should be a file that ends in .html.")
    names, overrides = runs_and_overrides(args.words)
    outputs = outputs_of(only_keys(overrides, ["output_dir"]))
    folders = [find_folder(name, outputs) for name in names] or all_runs(outputs)
    if not folders:
        raise UserError(
            f"There are no runs in {outputs}. Start one with `rlrun train`, or add output_dir=PATH."
        )

    from rlrun.reports import write_report
    from rlrun.tracking.progress import for_stderr

    with writing(out, "--out"), for_stderr().doing("drawing"):
        report = write_report(folders, out)
    return Outcome(report, _summary(report))


def _summary(report: dict[str, Any]) -> str:
    from rlrun.sweeps.display import counted, formatted
    from rlrun.tracking.folder import shown

    rows: list[tuple[Any, ...]] = [
        ("rank", f"IQM of {report['objective']}", "95% interval", "seeds", "setting")
    ]
    for row in report["ranking"][:MOST_ROWS]:
        interval = "" if row["low"] is None else f"{formatted(row['low'])} to {formatted(row['high'])}"
        rows.append((row["rank"], formatted(row["iqm"]), interval, row["seeds"], row["setting"]))
    lines = [f"{finding['title']}. {finding['text']}" for finding in [report["verdict"], *report["cautions"]]]
    for winner in report["winners"]:
        score = f"{formatted(winner['score'])}{', held out' * winner['held_out']}"
        setting = " ".join(winner["setting"]) or "its one setting"
        lines.append(f"{winner['sweep']} chose {setting} ({score}). {winner['disagreement']}".strip())
    if report["not_ranked"]:
        lines.append(f"Not ranked: {counted(len(report['not_ranked']), 'run')}, which the report lists.")
    files = [("Report", shown(Path(report["report"]))), ("Table", shown(Path(report["csv"])))]
    return "\n\n".join([table(rows)] * bool(report["ranking"]) + ["\n".join(lines), table(files)])
