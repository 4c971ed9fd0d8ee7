"""What the commands do, for Python programs. Each returns what its command's --json prints."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from rlrun.training.loaded import LoadedPolicy

Run = str | os.PathLike[str]


def _words(overrides: Sequence[str]) -> list[str]:
    import shlex

    return shlex.split(overrides) if isinstance(overrides, str) else list(overrides)


def train(overrides: Sequence[str] = (), *, config_dir: Run | None = None) -> dict[str, Any]:
    """Trains one run, as in `train(["agent=dqn", "env=cartpole"])`."""
    from rlrun.config.compose import compose
    from rlrun.config.library import Library
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.process import Supervisor
    from rlrun.training.run import start

    return start(
        compose(_words(overrides), Library([Path(config_dir)] if config_dir else [])),
        Supervisor(for_stderr()),
    )


def evaluate(run: Run, overrides: Sequence[str] = (), *, allow_import: bool = False) -> dict[str, Any]:
    """Scores a run's best checkpoint, or a checkpoint file."""
    from rlrun.training import evaluation
    from rlrun.training.stored import open_run

    opened = open_run(os.fspath(run), _words(overrides), allow_import)
    return evaluation.evaluate(*opened) | evaluation.held_out_scores(*opened)


def load_policy(
    run: Run,
    *,
    output_dir: Run = "outputs",
    checkpoint: Literal["best", "last"] = "best",
    allow_import: bool = False,
    seed: int = 0,
) -> "LoadedPolicy":
    """A run's policy, as a function from observations to actions. `seed` is for sampled actions."""
    from rlrun.training import stored

    return stored.load_policy(
        os.fspath(run), Path(output_dir).expanduser().resolve(), allow_import, checkpoint, seed
    )
