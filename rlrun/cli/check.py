"""`rlrun check`: finds problems in a config before training, or in a stored run."""

from argparse import Namespace
from datetime import timedelta
from typing import Any

from rlrun.cli.common import (
    Outcome,
    Parser,
    estimate_lines,
    finding_lines,
    floor_lines,
    only_keys,
    runs_and_overrides,
    table,
)
from rlrun.errors import UserError
from rlrun.wording import counted, formatted, number, with_spread

MOST_RANGES = 24


def parser() -> Parser:
    parser = Parser(
        "check",
        "Examines an environment and a config before training, and writes no files.\n"
        "With a RUN, lists the problems that the run's metrics show.",
        "  rlrun check agent=ppo env=gym env.factory=house:House\n"
        "  rlrun check --config-dir conf agent=mine env=cartpole    also tries your agent on known tasks\n"
        "  rlrun check latest",
    )
    help = "the overrides that `rlrun train` takes; or one run or sweep, with an optional output_dir=PATH"
    parser.add_argument("words", metavar="KEY=VALUE | RUN", nargs="*", default=[], help=help)
    parser.add_config_dir()
    parser.add_config_name()
    parser.add_argument(
        "--allow-import", action="store_true", help="has no effect: check never imports a RUN's code"
    )
    return parser


def run(args: Namespace) -> Outcome:
    names = runs_and_overrides([word for word in args.words if not word.startswith("~")])[0]
    if not names:
        from rlrun.config.library import Library
        from rlrun.tracking.progress import for_stderr
        from rlrun.training.preview import preview

        result = preview(args.words, Library(args.config_dir, args.config_name), for_stderr())
        return Outcome(result, _before(result))
    if len(names) > 1:
        raise UserError(f"`rlrun check` takes one RUN, and was given {' and '.join(names)}.")

    from rlrun.runs.find import find_folder, outputs_of
    from rlrun.sweeps.checking import check_stored

    outputs = outputs_of(only_keys([word for word in args.words if word not in names], ["output_dir"]))
    result = check_stored(find_folder(names[0], outputs))
    return Outcome(result, _of_sweep(result) if "settings" in result else _of_run(result))


def _findings(result: dict[str, Any]) -> str:
    unfinished = any(each["outcome"] == "not run" for each in result.get("probes", ()))
    none = (
        "No findings, but a probe could not run, so the agent is not checked."
        if unfinished
        else "No findings."
    )
    return "\n".join(finding_lines(result["findings"]) or [none])


def _before(result: dict[str, Any]) -> str:
    facts = [
        ("Observation", _short(result["observation_space"])),
        ("", f"the agent sees {result['observation_read_as']}"),
        ("Action", _short(result["action_space"])),
        ("", f"the agent gives {result['action_read_as']}"),
    ]
    ranges = [
        f"{name}  {formatted(low)} to {formatted(high)}" for name, (low, high) in result["ranges"].items()
    ]
    if len(ranges) > MOST_RANGES:
        ranges[MOST_RANGES:] = [f"and {len(ranges) - MOST_RANGES} more, which --json gives"]
    facts += [("" if i else "Seen", line) for i, line in enumerate(ranges)]
    if result["random_return"] is None:
        why = "no episode of random play came to its end" if result["simulates"] else "there is no simulator"
        facts.append(("Random", f"not known, since {why}"))
    else:
        episodes = (
            f"{counted(result['random_episodes'], 'episode')} of about {result['random_length']:,.0f} steps"
        )
        facts.append(
            ("Random", f"{with_spread(result['random_return'], result['random_std'])} over {episodes}")
        )
    if speed := result["env_steps_per_second"]:
        facts.append(("Speed", f"the environment makes {float(f'{speed:.2g}'):,.0f} steps a second"))
    if speed or result["timed_learning"]:
        time = timedelta(seconds=max(round(result["likely_seconds"]), 1))
        how = "about" if result["timed_learning"] else "at least"
        facts.append(("Speed" * (not speed), f"training will take {how} {time}, and evaluation comes on top"))
    for i, each in enumerate(result["probes"]):
        detail = f": {each['detail']}" * bool(each["detail"] and each["outcome"] != "failed")
        facts.append(("" if i else "Probes", f"{each['name']}: {each['outcome']}{detail}"))
    return "\n\n".join(["\n".join([result["run"], *result["notes"]]), table(facts), _findings(result)])


def _short(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:197]}..."


def _heading(result: dict[str, Any]) -> list[tuple[str, str]]:
    status = "stopped" if result["status"] == "killed" else result["status"]
    return [
        ("Run", f"{result['name']}, {status}"),
        *[("Error", result.get("error", ""))] * ("error" in result),
    ]


def _of_run(result: dict[str, Any]) -> str:
    facts = [*_heading(result), ("Steps", f"{result['steps']:,}")]
    if result["return_mean"] is not None:
        facts.append(("Return", number(result["return_mean"])))
    if "estimate" in result:
        return f"{table(facts + estimate_lines(result['estimate']))}\n\n{_findings(result)}"
    only_curves = [("Random", "not stored, so the findings use only the run's learning curves")]
    return f"{table(facts + (floor_lines(result) or only_curves))}\n\n{_findings(result)}"


def _of_sweep(result: dict[str, Any]) -> str:
    parts = [
        table(_heading(result)),
        *["\n".join(finding_lines(result["findings"]))] * bool(result["findings"]),
    ]
    for each in result["settings"]:
        status = "" if each["status"] == "finished" else f" ({each['status']})"
        shown = [
            found | {"message": f"On {found['seeds']} of {each['seeds']} seeds: {found['message']}"}
            if each["seeds"] > 1
            else found
            for found in each["findings"]
        ]
        lines = finding_lines(shown)[1:] or ["  No findings."]
        parts.append("\n".join([(" ".join(each["setting"]) or "as given") + status, *lines]))
    return "\n\n".join(parts)
