"""`rlrun report`: compares runs and sweeps, in a page, a figure or a table."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, Parser, only_keys, runs_and_overrides, table
from rlrun.wording import counted, formatted

MOST_ROWS, MOST_FINDINGS = 10, 3


def parser() -> Parser:
    parser = Parser(
        "report",
        "Compares runs and sweeps over their seeds and environments: in one HTML file that works offline,\n"
        "or as a figure or a table for a paper.",
        "  rlrun report\n"
        "  rlrun report latest --out figure.pdf --out table.tex\n"
        "  rlrun report --where agent=dqn,ppo --where tags.group=baseline\n"
        "  rlrun report 3f2a 91c0 output_dir=old",
    )
    parser.add_runs()
    parser.add_argument(
        "--out",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a page (.html), a figure (.pdf, .png) or a table (.tex, .md); repeatable. "
        "Default: report.html. The ranking is written beside the first, as CSV",
    )
    parser.add_where()
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.reports import report_on
    from rlrun.runs.find import outputs_of
    from rlrun.tracking.progress import for_stderr

    names, overrides = runs_and_overrides(args.words)
    outputs = outputs_of(only_keys(overrides, ["output_dir"]))
    with for_stderr().doing("drawing"):
        report = report_on(names, outputs, args.out, args.where)
    return Outcome(report, _summary(report))


def _summary(report: dict[str, Any]) -> str:
    from rlrun.runs.folder import shown

    header: tuple[str, ...]
    environments, aggregate, tables = report["environments"], report["aggregate"], []
    for each in environments:
        rows = [(*_figures(row), row["seeds"], row["setting"]) for row in each["ranking"][:MOST_ROWS]]
        header = ("rank", f"IQM of {report['objective']}", "95% interval", "seeds", "setting")
        floor = _floor(each)
        tables.append(f"{each['name']}\n" * (len(environments) > 1) + table([header, *rows]) + floor)
    if aggregate:
        rows = [(*_figures(row), row["method"]) for row in aggregate["methods"][:MOST_ROWS]]
        header = ("rank", "IQM of normalised scores", "95% interval", "method")
        tables.append("Across environments\n" + table([header, *rows]))
    verdict = (aggregate or report)["verdict"]
    lines = [f"{finding['title']}. {finding['text']}" for finding in [verdict, *report["cautions"]]]
    for winner in report["winners"]:
        score = f"{formatted(winner['score'])}{', held out' * winner['held_out']}"
        setting = " ".join(winner["setting"]) or "its one setting"
        chose = "has no winner, since all its settings tie" if winner["tie"] else f"chose {setting}"
        lines.append(f"{winner['sweep']} {chose} ({score}). {winner['disagreement']}".strip())
    for each in report["findings"][:MOST_FINDINGS]:
        lines.append(f"Finding in {each['of']}: {each['message']} {each['advice']}")
    if (more := len(report["findings"]) - MOST_FINDINGS) > 0:
        lines.append(f"The HTML report has {counted(more, 'more finding')}.")
    if report["not_ranked"]:
        lines.append(f"Not ranked: {counted(len(report['not_ranked']), 'run')}, which the HTML report lists.")
    files = [
        *(("Report", shown(Path(path))) for path in report["files"]),
        ("Table", shown(Path(report["csv"]))),
    ]
    return "\n\n".join([*tables, "\n".join(lines), table(files)])


def _figures(row: dict[str, Any]) -> tuple[Any, ...]:
    interval = "" if row["low"] is None else f"{formatted(row['low'])} to {formatted(row['high'])}"
    return row["rank"], formatted(row["iqm"]), interval


def _floor(environment: dict[str, Any]) -> str:
    if (floor := environment["random_return"]) is None:
        return ""
    return (
        f"\nRandom play scores {formatted(floor)} over {counted(environment['random_episodes'], 'episode')}."
    )
