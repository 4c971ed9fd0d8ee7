"""What the commands do, for Python programs. Each returns what its command's --json prints."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import gymnasium

from rlrun.errors import UserError

if TYPE_CHECKING:
    from rlrun.training.loaded import LoadedPolicy

Run = str | os.PathLike[str]
MakeEnv = Callable[..., gymnasium.Env[Any, Any]]


def _words(overrides: Sequence[str]) -> list[str]:
    import shlex

    return shlex.split(overrides) if isinstance(overrides, str) else list(overrides)


@contextlib.contextmanager
def _with_env(env: MakeEnv | None, words: list[str]) -> Iterator[list[str]]:
    """Yields the overrides, with the one that stands for `env`."""
    from rlrun.envs.gym import making, probe

    probe.forget()
    if env is None:
        yield words
        return
    for word in words:
        if word != "env=gym" and word.lstrip("+").partition("=")[0] in ("env", "env.id", "env.factory"):
            raise UserError(f"{word} does not go with env=, which is the environment already.")
    with making.given(env) as path:
        yield [*words, f"env.factory={path}"]


def train(
    overrides: Sequence[str] = (), *, config_dir: Run | None = None, env: MakeEnv | None = None
) -> dict[str, Any]:
    """Trains one run, as in `train(["agent=dqn", "env=cartpole"])`. `env` makes a Gymnasium environment."""
    from rlrun.config.compose import compose
    from rlrun.config.library import Library
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.process import Supervisor
    from rlrun.training.run import start

    with _with_env(env, ["env=gym"] * (env is not None) + _words(overrides)) as words:
        return start(
            compose(words, Library([Path(config_dir)] if config_dir else [])), Supervisor(for_stderr())
        )


def evaluate(
    run: Run, overrides: Sequence[str] = (), *, allow_import: bool = False, env: MakeEnv | None = None
) -> dict[str, Any]:
    """Scores a run's best checkpoint, or a checkpoint file. `env` makes the environment to play."""
    from rlrun.training import evaluation
    from rlrun.training.stored import open_run

    with _with_env(env, _words(overrides)) as words:
        opened = open_run(os.fspath(run), words, allow_import)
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
