"""Argument parsing and output formatting that the commands share."""

import argparse
import contextlib
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from rlrun.errors import UserError, suggest
from rlrun.platforms import command_line
from rlrun.wording import counted, formatted, number, some, with_spread


class Outcome(NamedTuple):
    fields: dict[str, Any]  # printed with --json
    text: str  # printed without --json
    status: int = 0


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, examples: str) -> None:
        super().__init__(
            f"rlrun {command}",
            description=description,
            epilog=f"examples:\n{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.add_argument("--json", action="store_true", help="print one JSON object on stdout")

    def add_run(self) -> None:
        self.add_argument(
            "run",
            metavar="RUN",
            help="latest, a run's id or its first characters, a run's folder, or a checkpoint file",
        )
        self.add_argument(
            "--allow-import",
            action="store_true",
            help="allow importing your own classes that the run's config names",
        )

    def add_runs(self) -> None:
        help = "runs or sweeps; default: all of them. output_dir=PATH says where to look"
        self.add_argument("words", metavar="RUN", nargs="*", default=[], help=help)

    def add_trajectories(self) -> None:
        self.add_argument(
            "--trajectories",
            type=Path,
            metavar="FILE",
            help="save the steps as .npz, .csv or .parquet, or as the Minari dataset NAME-v0",
        )

    def add_checkpoint(self) -> None:
        self.add_argument(
            "--checkpoint",
            choices=["best", "last"],
            default="best",
            help="which checkpoint to use; default: best",
        )

    def add_overrides(self, help: str) -> None:
        self.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[], help=help)

    def add_where(self) -> None:
        self.add_argument(
            "--where",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="keep only runs whose config key or tags.NAME has this value; KEY=A,B accepts either; can "
            "be repeated",
        )

    def add_config_dir(self) -> None:
        self.add_argument(
            "--config-dir",
            "-cd",
            action="append",
            default=[],
            metavar="DIR",
            help="a folder of your own YAML files",
        )

    def add_config_name(self) -> None:
        self.add_argument(
            "--config-name",
            "-cn",
            default="config",
            metavar="NAME",
            help="the name of your own primary config file",
        )

    def _way_out(self, flag: str, flags: list[str]) -> str:
        """CleanRL and the Zoo take their settings as flags, which their users may type here."""
        from rlrun.config.other_tools import translation

        name = flag.lstrip("-").partition("=")[0].replace("-", "_")
        if self.prog.endswith(("train", "check")) and (advice := translation(name)):
            return f"Settings are typed as KEY=VALUE. {advice}"
        return suggest(flag, flags)

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: -"):
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            message += f". {self._way_out(message.split()[2], flags)}"
        raise UserError(
            f"{message.rstrip('.')}{'' if message.endswith('?') else '.'} See `{self.prog} --help`."
        )


def only_keys(words: list[str], keys: list[str]) -> dict[str, Any]:
    """Parses the overrides of a command that accepts only `keys`, and refuses any other key."""
    from rlrun.config.overrides import as_changes

    settings = as_changes(words)
    for key in settings.keys() - set(keys):
        raise UserError(f"{key}={settings[key]} is not a setting of this command. {suggest(key, keys)}")
    return settings


def runs_and_overrides(words: list[str]) -> tuple[list[str], list[str]]:
    runs = [word for word in words if "=" not in word or Path(word).exists()]  # a run's path may hold "=" too
    return runs, [word for word in words if word not in runs]


def table(rows: list[tuple[Any, ...]], indent: str = "") -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def score_line(score: dict[str, Any]) -> str:
    """The mean return and its spread as text, with the number of episodes cut off by `eval.fallback_cap`.

    An episode that reaches its task's own time limit is complete, so it does not count as cut off.
    """
    cut = f", of which {count:,} had not ended at eval.fallback_cap" if (count := score.get("cut")) else ""
    mean = with_spread(score["return_mean"], score["return_std"])
    return f"{mean} over {counted(score['episodes'], 'episode')}{cut}"


def estimate_lines(score: dict[str, Any]) -> list[tuple[str, str]]:
    """Rows for `table` with what env=none knows of a policy."""
    size = f"{counted(score['episodes'], 'episode')} and {counted(score['steps'], 'step')}"
    lines = [
        ("Held out", size) if score["unseen"] else ("Data", f"{size}, with any that it has learned from")
    ]
    if "estimated_value" in score:
        own, logged = number(score["estimated_value"]), number(score["logged_value"])
        how = "a fitted model" if score["estimated_by"] == "model" else "fitted Q evaluation"
        how += f", at a discount of {score['discount']:.4g}" * (score["discount"] < 1)
        lines.append(("Estimate", f"a value of {own}, where the logged actions got {logged}"))
        lines.append(("", f"from {how}; nothing was played"))
    errors = some(f"{label} {formatted(error)}" for label, error in score["action_errors"].items())
    return [
        *lines,
        ("Error", f"{score['action_error']:.1%} from the logged actions ({errors})"),
        ("Strays", f"at {score['stray']:.1%} of the steps, from what the log did in similar ones"),
    ]


def floor_lines(result: dict[str, Any]) -> list[tuple[str, str]]:
    """Rows for `table` with the returns of the data and of random play, if the run stored them."""
    lines = []
    if "return_mean" in (data := result.get("data", {})) and "return_mean" in result.get("eval", ()):
        lines.append(("Data", f"{number(data['return_mean'])} over {counted(data['episodes'], 'episode')}"))
    if result.get("random_return") is not None:
        episodes = counted(result["random_episodes"], "episode")
        lines.append(("Random", f"{number(result['random_return'])} over {episodes} of random play"))
    return lines


def finding_lines(findings: list[dict[str, Any]]) -> list[str]:
    """The findings as wrapped lines under a heading.

    Overrides stay on one line, so that they can be copied.
    """
    lines = ["Findings, worst first:" if len(findings) > 1 else "Finding:"] * bool(findings)
    width = min(shutil.get_terminal_size().columns, 110)
    for place, each in enumerate(findings, 1):
        typed, where = command_line(each["overrides"]), each.get("environment")
        text = f"In {where}: " * bool(where) + f"{each['message']} {each['advice'].removesuffix(typed)}"
        first, later = f"  {place}. " if len(findings) > 1 else "  ", " " * (5 if len(findings) > 1 else 2)
        wrapper = textwrap.TextWrapper(width, first, later, break_long_words=False, break_on_hyphens=False)
        lines += [*wrapper.wrap(text), *[f"{later}  {typed}"] * bool(typed)]
    return lines


def success_lines(score: dict[str, Any]) -> list[tuple[str, str]]:
    """A row for `table` with the success rate, if the environment reports `is_success`."""
    metrics = score.get("metrics", {})
    if not {"is_success", "success_rate"} <= metrics.keys():
        return []
    return [("Success", f"{metrics['success_rate']:.1%} of the episodes")]


def policy_map(score: dict[str, Any]) -> list[tuple[str, str]]:
    """Rows for `table` that draw the greedy policy of a small grid world as arrows."""
    return [("" if i else "Map", " ".join(row)) for i, row in enumerate(score.get("policy_map", ()))]


def game_lines(score: dict[str, Any]) -> list[tuple[str, str]]:
    """Rows for `table` with the wins, draws and losses of a turn-based game, overall and by seat."""
    if "opponent" not in score:
        return []
    metrics = score["metrics"]

    def outcomes(prefix: str) -> str:
        return ", ".join(f"{metrics[prefix + name]:.1%} {name}" for name in ("wins", "draws", "losses"))

    seats = [name.removesuffix("wins") for name in metrics if name.endswith("/wins")]
    by_seat = [("", f"as {seat.removeprefix('players/')[:-1]}: {outcomes(seat)}") for seat in seats]
    return [("Opponent", score["opponent"]), ("Games", outcomes("")), *by_seat]


def held_out_lines(score: dict[str, Any]) -> list[tuple[str, str]]:
    """Rows for `table` with the return and the win rate on each held-out level."""
    return [
        (
            "Held out",
            f"{level['level']}: return {number(level['return_mean'])}, wins {level['win_rate']:.0%} "
            f"(95% interval {level['win_rate_interval'][0]:.0%} to {level['win_rate_interval'][1]:.0%})",
        )
        for level in score.get("held_out", ())
    ]


def file_ending(path: Path | None, flag: str, *suffixes: str) -> Path | None:
    if path and path.suffix.lower() not in suffixes:
        raise UserError(f"{flag} {path} should end in {' or '.join(suffixes)}.")
    return path and path.expanduser()


@contextlib.contextmanager
def writing(path: Path, flag: str) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UserError(f"{flag} {path} cannot be written ({error.strerror}).") from None
