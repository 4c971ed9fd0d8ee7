"""Hydra's own flags, which show a config and train nothing."""

import contextlib
import io
import logging
import sys
from argparse import Namespace
from typing import Any

import yaml
from omegaconf import OmegaConf

from rlrun.cli.common import Outcome
from rlrun.config.as_typed import text_of, words_for
from rlrun.config.experiments import with_experiment
from rlrun.config.layers import Rank, differ, flattened
from rlrun.config.library import Library
from rlrun.config.overrides import read
from rlrun.config.user_files import entries
from rlrun.errors import UserError, suggest
from rlrun.redaction import redacted, without_password
from rlrun.sweeps.planning import checked_jobs, new_plan
from rlrun.training.building.check import Config
from rlrun.training.building.compose import compose


def answer(args: Namespace, library: Library) -> Outcome | None:
    asked, is_sweep = with_experiment(args.overrides, library, args.multirun)
    if is_sweep or args.multirun:  # a sweep is shown as its first job
        plan, config = new_plan(asked, library)
        if config.left_out:  # a key that this job does not use is a mistake only if no other job uses it
            checked_jobs(plan, config, library)
        asked = read(config.overrides)
    else:
        config = compose(asked, library)
    job, values = config.values, flattened(config.values)
    overrides = list(library.draft(asked).file_overrides)
    overrides += [f"preset@_global_={job['preset']}"] if job["preset"] and not library.is_one_file() else []
    typed = [key for key in values if key in config.origins and config.origins[key].rank >= Rank.EXPERIMENT]
    overrides += [f"++{word}" for word in words_for({key: values[key] for key in typed if key != "preset"})]
    if args.info:
        root = logging.getLogger()
        level, handlers = root.level, list(root.handlers)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            library.hydra.show_info(args.info, library.config_name, overrides)
        args.stdout.write(without_password(printed.getvalue()))
        root.setLevel(level)  # Hydra prints by taking over logging, and does not give it back
        root.handlers = handlers
        return None
    shown: Any = {} if args.cfg == "job" else {"hydra": OmegaConf.to_container(library.load(overrides).hydra)}
    shown |= {} if args.cfg == "hydra" else job
    shown = redacted(shown)
    for key in args.package.split(".") if args.package else ():
        if not isinstance(shown, dict) or key not in shown:
            hint = suggest(key, shown if isinstance(shown, dict) else [])
            raise UserError(f"--package {args.package} is not a section. {hint}")
        shown = shown[key]
    return Outcome(shown, _with_comments(shown, _comments(config), f"{args.package}." * bool(args.package)))


def _comments(config: Config) -> dict[str, str]:
    """The origin of each value that is not its group's default, as a comment for each key."""
    values, origins = flattened(config.values), config.origins
    comments = {key: str(origin) for key, origin in origins.items() if origin.rank > Rank.GROUP}
    for key, said in config.worked_out.items():
        if differ(values.get(key), said):
            comments[key] = f"worked out from {text_of(said)}" + (
                f": {comments[key]}" if key in comments else ""
            )
    return comments


def _with_comments(shown: Any, comments: dict[str, str], prefix: str) -> str:
    text = yaml.safe_dump(shown, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    lines = text.splitlines()
    for key, line, node in entries(yaml.compose(text), prefix):
        if key in comments:
            last = (
                node.end_mark.line if isinstance(node, yaml.ScalarNode) else line - 1
            )  # text may span lines
            lines[last] += f"  # {' '.join(comments[key].split())}"
    return "\n".join(lines).rstrip()
