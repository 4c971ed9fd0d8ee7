"""`rlrun report`: compares runs and sweeps, in a page, a figure or a table."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, Parser, only_keys, runs_and_overrides, table
from rlrun.wording import counted, formatted, signed

MOST_ROWS, MOST_FINDINGS = 10, 3


def parser() -> Parser:
    parser = Parser(
        "report",
        "Compares runs and sweeps over their seeds and environments: in one HTML file that works offline,\n"
        "or as a figure or a table for a paper.",
        "  rlrun report\n"
        "  rlrun report latest --out figure.pdf --out table.tex\n"
        "  rlrun report latest --score last --baseline dqn --labels labels.yaml\n"
        "  rlrun report --score cost_sum --minimise\n"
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
    parser.add_argument(
        "--score",
        metavar="NAME",
        help="what is compared: best or last, for that checkpoint's return, or any metric. "
        "Default: a sweep's objective, or else best",
    )
    parser.add_argument(
        "--minimise", action="store_true", help="rank the lowest --score first, as for a cost"
    )
    parser.add_argument(
        "--baseline", metavar="LABEL", help="show each method's difference from this one, with an interval"
    )
    parser.add_argument(
        "--labels",
        metavar="FILE",
        help="a YAML file with lines such as `agent=dqn: DQN`, which name and order methods and environments",
    )
    parser.add_argument(
        "--normalise",
        metavar="HOW",
        help="the scale across environments: random, from random play to the best run; runs, from the worst "
        "run to the best; or a YAML file with lines such as `catcher: [-4, 120]`. Default: random",
    )
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.reports import report_on
    from rlrun.reports.question import question_of
    from rlrun.runs.find import outputs_of
    from rlrun.tracking.progress import for_stderr

    names, overrides = runs_and_overrides(args.words)
    outputs = outputs_of(only_keys(overrides, ["output_dir"]))
    question = question_of(args.score, args.minimise, args.baseline, args.labels, args.normalise)
    with (progress := for_stderr()).doing("drawing"):
        report = report_on(names, outputs, args.out, args.where, question)
    for warning in report["warnings"]:
        progress.warn(warning)
    return Outcome(report, _summary(report))


def _summary(report: dict[str, Any]) -> str:
    from rlrun.reports.objective import RETURNS
    from rlrun.runs.folder import shown

    environments, aggregate, tables = report["environments"], report["aggregate"], []
    score = f"IQM of {report['objective']}" + " (lower is better)" * (report["direction"] == "minimise")
    for each in environments:
        heading = f"{each['name']}\n" * (len(environments) > 1)
        ranking = _ranking(each["ranking"], score, report["baseline"], "seeds", "setting")
        tables.append(heading + ranking + _floor(each, report["objective"] in RETURNS))
    if aggregate:
        ranking = _ranking(
            aggregate["methods"], "IQM of normalised scores", report["baseline"], "method", digits=2
        )
        tables.append(f"Across environments\n{ranking}\n{aggregate['scale']}")
    verdict = (aggregate or report)["verdict"]
    # Normalised scores do put different environments on one scale.
    cautions = [each for each in report["cautions"] if not (aggregate and each["kind"] == "environments")]
    lines = [f"{remark['title']}. {remark['text']}" for remark in [verdict, *cautions]]
    lines += ["IQM is the interquartile mean over seeds."] * bool(tables)
    is_one_sweep = len({winner["sweep"] for winner in report["winners"]}) == 1
    for winner in report["winners"] if is_one_sweep else ():  # several would bury the verdict
        score = f"{formatted(winner['score'])}{', held out' * winner['held_out']}"
        score += f" by {winner['objective']}" * (winner["objective"] != report["objective"])
        setting = winner["label"] if winner["setting"] else "its one setting"
        chose = "has no winner, since all its settings tie" if winner["tie"] else f"chose {setting}"
        place = f" in {winner['environment_name']}" * (len(environments) > 1)
        lines.append(
            f"The sweep {winner['sweep']} {chose}{place} ({score}). {winner['disagreement']}".strip()
        )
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


def _ranking(
    rows: list[dict[str, Any]], score: str, baseline: str | None, *fields: str, digits: int = 16
) -> str:
    versus = [f"vs {baseline}", "95% interval"] if any(row["baseline"] for row in rows) else []
    lines = [("rank", score, "95% interval", *versus, *fields)]
    shown = [row for row in rows if row["rank"] <= MOST_ROWS or row["baseline"]]
    for row in sorted(shown, key=lambda row: row["order"]):
        gap = _figures(row["difference"], "value", signed, digits) if row["difference"] else ("baseline", "")
        figures = *_figures(row, "iqm", formatted, digits), *gap[: len(versus)]
        lines.append((row["rank"], *figures, *(row[field] for field in fields)))
    return table(lines) + f"\n... and {len(rows) - len(shown)} more" * (len(shown) < len(rows))


def _figures(row: dict[str, Any], name: str, written: Callable[[float], str], digits: int) -> tuple[str, str]:
    value, low, high = (
        "" if row[key] is None else written(round(row[key], digits) + 0) for key in (name, "low", "high")
    )
    return value, low and f"{low} to {high}"


def _floor(environment: dict[str, Any], is_the_score: bool) -> str:
    if (floor := environment["random_return"]) is None:
        return ""
    subject = "Random play scores" if is_the_score else "Random play's return is"
    return f"\n{subject} {formatted(floor)} over {counted(environment['random_episodes'], 'episode')}."
