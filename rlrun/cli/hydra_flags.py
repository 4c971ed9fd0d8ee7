"""Hydra's own flags, which show a config and train nothing."""

import contextlib
import io
import logging
from argparse import Namespace
from typing import Any

import yaml
from omegaconf import OmegaConf

from rlrun.cli.common import Outcome
from rlrun.config.experiments import with_experiment
from rlrun.config.library import Library
from rlrun.errors import UserError, suggest
from rlrun.redaction import redacted, without_password
from rlrun.sweeps.space import read_space
from rlrun.training.building.compose import compose, for_hydra


def answer(args: Namespace, library: Library) -> Outcome | None:
    words, is_sweep = with_experiment(args.overrides, library)
    if is_sweep:  # its first job stands for it
        space = read_space(words, library)
        words = [*space.fixed, *next(space.corners())]
    job = compose(words, library).values
    overrides = for_hydra(words, library)[0] + (
        [f"preset@_global_={job['preset']}"] if job["preset"] and not library.is_one_file() else []
    )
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
    return Outcome(shown, yaml.safe_dump(shown, sort_keys=False, allow_unicode=True).rstrip())
