"""The text at the top of a run's page in MLflow, in Markdown: its result, and how to get that again."""

import re
from typing import Any

from rlrun.platforms import command_line
from rlrun.redaction import without_password
from rlrun.runs.fields import is_tie
from rlrun.runs.folder import RunFolder
from rlrun.scores import is_estimate
from rlrun.tracking import views
from rlrun.tracking.sweep_layout import SweepLayout, settings_in
from rlrun.wording import number, with_spread

LONGEST = 5000  # characters in a tag, in the strictest store
MOST_LINKED = 6  # environments; MLflow's Views menu lists them all


def description(folder: RunFolder, sweep: SweepLayout | None) -> str:
    """`sweep` is the sweep that `folder` holds, or the one that it is a job of."""
    info, link = folder.info(), folder.link()
    paragraphs = [folder.config()["tracking"]["note"]]
    paragraphs += _of_sweep(sweep, info, link) if sweep and folder.is_sweep else _of_run(sweep, info, link)
    text = ""
    for paragraph in filter(None, paragraphs):
        if len(text) + len(paragraph) < LONGEST - 2:  # half a command would be worse than none
            text += without_password(paragraph) + "\n\n"
    return text.strip()


def _of_run(sweep: SweepLayout | None, info: dict[str, Any], link: dict[str, str]) -> list[str]:
    if (result := info.get("result")) and is_estimate(score := result["eval"]):
        outcome = f"**Action error {score['action_error']:.1%}**"
        if "estimated_value" in score:
            own, logged = number(score["estimated_value"]), number(score["logged_value"])
            outcome = f"**Estimated value {own}**, where the logged actions got {logged},"
        outcome += f" on {score['episodes']:,} held-out episodes. Nothing was played."
    elif result:
        outcome = (
            f"**Return {with_spread(score['return_mean'], score['return_std'])}** over "
            f"{score['episodes']:,} episodes, "
            f"from the best checkpoint: step {result['best_step']:,} of {result['steps']:,}."
        )
        if result.get("random_return") is not None:
            outcome += f" Random play scores {number(result['random_return'])}."
    else:
        outcome = _unfinished(info)
    links = [f"[All runs]({views.link('', link['experiment_id'])})"]
    if sweep and (parent := sweep.folder.link()):
        environment = sweep.task_of.get(int(info["tags"].get("sweep.trial", 0)), 0)
        view = views.sweep_view_name(parent["run_id"], environment)
        links.append(f"[Its sweep]({views.link('', link['experiment_id'], view)})")
    settings = [f"{key}={value}" for key, value in settings_in(info["overrides"]).items()]
    return [
        f"{outcome} {' · '.join(links)}",
        *_findings(result or {}),
        f"Settings: {_codes(settings)}" if settings else "",
        f"To repeat it: {_code(command_line(info['command']))}",
        f"It was then resumed with {_codes(words)}." if (words := info.get("resumed_with")) else "",
    ]


def _of_sweep(sweep: SweepLayout, info: dict[str, Any], link: dict[str, str]) -> list[str]:
    """The links come first, since MLflow fades all but the first lines of a description."""
    folder, experiment, result = sweep.folder, link["experiment_id"], info.get("result") or {}
    paragraphs, links = [] if result else [_unfinished(info)], list[str]()
    winners = result.get("best_by_environment", {})
    for name, best in winners.items():
        title = "First of equals" if is_tie(result.get("findings", []), name) else "Winner"
        where = f" in {_code(name)}" * (len(winners) > 1)
        if (run := folder.run_named(best["folder"]).link().get("run_id")) and len(links) < MOST_LINKED:
            links.append(f"[{title}]({views.page_link('', experiment, run)}){where}")
        setting = (
            f"member {best['schedule'][-1]['member']}" if "schedule" in best else _codes(best["setting"])
        )
        seeds = f"{len(best['scores'])} {'held-out ' * best['held_out']}seed{'s' * (len(best['scores']) > 1)}"
        paragraphs.append(
            f"**{title}{where}: {number(best['score'])}** ({_code(result['objective'])}, the mean of "
            f"{seeds}), by {setting or 'its one setting'}. To repeat its best run: {_code(best['command'])}"
        )
    if (folder.path / "report.html").exists():
        report = views.page_link("", experiment, f"{link['run_id']}/artifacts/report.html")
        links.append(f"[Report]({report})")
    places = [f" in {_code(each.title)}" for each in sweep.environments[:MOST_LINKED]]
    tables = []
    for environment, where in enumerate(places if len(places) > 1 else [""]):
        view = views.sweep_view_name(link["run_id"], environment)
        table, charts = (views.link("", experiment, view, charts) for charts in (False, True))
        tables.append(
            f"[Jobs]({table}) and [charts]({charts}){where}"
            if where
            else f"[Its jobs, best first]({table}) · [Charts]({charts})"
        )
    return [
        " · ".join([*links, *tables]),
        *paragraphs,
        *_findings(result),
        f"Varied: {_codes(sweep.varied)}" if sweep.varied else "",
        f"To repeat the sweep: {_code(command_line(info['command']))}",
    ]


def _findings(result: dict[str, Any]) -> list[str]:
    return [
        f"**Finding:** {_plain(each['message'])} {_plain(each['advice'].removesuffix(typed))}"
        + (typed and _code(typed))
        for each in result.get("findings", ())
        for typed in [command_line(each["overrides"])]
    ]


def _plain(text: str) -> str:
    """Escapes Markdown, since a message may quote a user's values."""
    return re.sub(r"[\\*\[\]<>&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def _unfinished(info: dict[str, Any]) -> str:
    if info["status"] == "running":
        return "**Running.**"
    status = "stopped" if info["status"] == "killed" else info["status"]
    step = f" at step {info['steps']:,}" if "steps" in info else ""
    return f"**{status.capitalize()}{step}.**" + (
        f" {_code(info['error'][:500])}" if info.get("error") else ""
    )


def _code(text: str) -> str:
    """Text as inline code. The fence is longer than any run of backticks inside, so no markup escapes."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return (
        f"{fence} {' '.join(text.splitlines())} {fence}"
        if "`" in text
        else f"`{' '.join(text.splitlines())}`"
    )


def _codes(words: list[str]) -> str:
    return " ".join(map(_code, words))
