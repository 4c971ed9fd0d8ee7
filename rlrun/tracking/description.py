"""The text at the top of a run's page in MLflow, in Markdown: its result, and how to get that again."""

import re
from typing import Any

from rlrun.platforms import command_line
from rlrun.redaction import without_password
from rlrun.runs.fields import is_tie
from rlrun.runs.folder import RunFolder
from rlrun.tracking import views
from rlrun.wording import number, with_spread

LONGEST = 5000  # characters in a tag, in the strictest store


def description(folder: RunFolder) -> str:
    info, link = folder.info(), folder.link()
    paragraphs = [folder.config()["tracking"]["note"]]
    paragraphs += _of_sweep(folder, info, link) if folder.is_sweep else _of_run(folder, info, link)
    text = ""
    for paragraph in filter(None, paragraphs):
        if len(text) + len(paragraph) < LONGEST - 2:  # half a command would be worse than none
            text += without_password(paragraph) + "\n\n"
    return text.strip()


def _of_run(folder: RunFolder, info: dict[str, Any], link: dict[str, str]) -> list[str]:
    if result := info.get("result"):
        score = result["eval"]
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
    if info["sweep"] and (sweep := RunFolder(folder.outputs / "sweeps" / info["sweep"]).link()):
        links.append(
            f"[Its sweep]({views.link('', link['experiment_id'], views.sweep_view_name(sweep['run_id']))})"
        )
    settings = [f"{key}={value}" for key, value in views.settings_in(info["overrides"]).items()]
    return [
        f"{outcome} {' · '.join(links)}",
        *_findings(result or {}),
        f"Settings: {_codes(settings)}" if settings else "",
        f"To repeat it: {_code(command_line(info['command']))}",
        f"It was then resumed with {_codes(words)}." if (words := info.get("resumed_with")) else "",
    ]


def _of_sweep(folder: RunFolder, info: dict[str, Any], link: dict[str, str]) -> list[str]:
    experiment = link["experiment_id"]
    view = views.sweep_view_name(link["run_id"])
    result = info.get("result") or {}
    links = {
        "Its jobs, best first": views.link("", experiment, view),
        "Charts": views.link("", experiment, view, charts=True),
    }
    if (folder.path / "report.html").exists():
        links["Report"] = views.page_link("", experiment, f"{link['run_id']}/artifacts/report.html")
    paragraphs = [] if result else [_unfinished(info)]
    winners = result.get("best_by_environment", {})
    for name, best in winners.items():
        run = folder.run_named(best["folder"]).link().get("run_id")
        title = "First of equals" if is_tie(result.get("findings", []), name) else "Winner"
        title = f"[{title}]({views.page_link('', experiment, run)})" if run else title
        where = f" in {_code(name)}" * (len(winners) > 1)
        setting = (
            f"member {best['schedule'][-1]['member']}" if "schedule" in best else _codes(best["setting"])
        )
        seeds = f"{len(best['scores'])} {'held-out ' * best['held_out']}seed{'s' * (len(best['scores']) > 1)}"
        paragraphs.append(
            f"**{title}{where}: {number(best['score'])}** ({_code(result['objective'])}, the mean of "
            f"{seeds}), by {setting or 'its one setting'}. To repeat its best run: {_code(best['command'])}"
        )
    varied = views.varied_by(folder)
    return [
        " · ".join(f"[{text}]({address})" for text, address in links.items()),
        *paragraphs,
        *_findings(result),
        f"Varied: {_codes(varied)}" if varied else "",
        f"To repeat the sweep: {_code(command_line(info['command']))}",
    ]


def _findings(result: dict[str, Any]) -> list[str]:
    return [
        f"**Finding:** {_plain(each['message'])} {_plain(each['advice'].removesuffix(typed))}{_code(typed)}"
        for each in result.get("findings", ())
        for typed in [command_line(each["overrides"])]
    ]


def _plain(text: str) -> str:
    """A message may quote a user's values, which must not act as markup."""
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
    """Within more backticks than it has in a row itself, so that none of it acts as markup."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return (
        f"{fence} {' '.join(text.splitlines())} {fence}"
        if "`" in text
        else f"`{' '.join(text.splitlines())}`"
    )


def _codes(words: list[str]) -> str:
    return " ".join(map(_code, words))
