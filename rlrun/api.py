"""What the commands do, for Python programs. Each returns what its command's --json prints."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import gymnasium

from rlrun.errors import UserError, failing_on_exit
from rlrun.platforms import split_words

if TYPE_CHECKING:
    import pandas

    from rlrun.callbacks import Callback
    from rlrun.config.overrides import Asked
    from rlrun.training.loaded import LoadedPolicy

Run = str | os.PathLike[str]
Overrides = Sequence[str] | Mapping[str, Any]  # as they are typed, or values by key
MakeEnv = Callable[..., gymnasium.Env[Any, Any]]


def _asked(overrides: Overrides) -> "Asked":
    from rlrun.config.as_typed import overrides_of

    return overrides_of(overrides) if isinstance(overrides, Mapping) else _words(overrides)


def _words(overrides: Sequence[str]) -> list[str]:
    try:
        return split_words(overrides) if isinstance(overrides, str) else list(overrides)
    except ValueError as error:
        raise UserError(f"Cannot split {overrides!r:.80} into overrides: {str(error).lower()}.") from None


def _outputs(output_dir: Run) -> Path:
    return Path(output_dir).expanduser().resolve()


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


@contextlib.contextmanager
def _with_env(env: MakeEnv | None, asked: "Asked") -> Iterator["Asked"]:
    """Yields the overrides, with the one that stands for `env`."""
    from rlrun.config.overrides import read
    from rlrun.envs.gym import making, probe

    probe.forget()
    if env is None:
        yield asked
        return
    for each in read(asked):
        if each.word != "env=gym" and each.key in ("env", "env.id", "env.factory"):
            raise UserError(f"{each.word} does not go with env=, which is the environment already.")
    with making.given(env) as path:
        yield [*asked, f"env.factory={path}"]


@failing_on_exit()
def train(
    overrides: Overrides = (),
    *,
    config_dir: Run | None = None,
    env: MakeEnv | None = None,
    callbacks: Sequence["Callback"] = (),
) -> dict[str, Any]:
    """Trains one run, as in `train({"agent": "dqn", "agent.lr": 1e-3})`.

    `env` makes a Gymnasium environment.
    """
    from rlrun.callbacks import Callback
    from rlrun.config.library import Library
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.building.compose import compose
    from rlrun.training.given import identity_of
    from rlrun.training.run import start
    from rlrun.training.supervisor import Supervisor

    callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for each in callbacks:
        if not isinstance(each, Callback):
            raise UserError(f"callbacks: {each!r} should be an instance of rlrun.Callback, as in [Mine()].")
    with contextlib.ExitStack() as during:
        asked = during.enter_context(_with_env(env, [*["env=gym"] * (env is not None), *_asked(overrides)]))
        given: dict[str, Any] = {"env": during.enter_context(identity_of(env))} if env else {}
        info: dict[str, Any] = {"given": given}
        if callbacks:
            info["callbacks"] = [type(each).__name__ for each in callbacks]
            given["callbacks"] = [during.enter_context(identity_of(each)) for each in callbacks]
        config = compose(asked, Library([Path(config_dir)] if config_dir else []))
        return start(config, Supervisor(for_stderr(), callbacks=callbacks), **info)


@failing_on_exit()
def check(
    what: Run | Overrides = (),
    *,
    config_dir: Run | None = None,
    env: MakeEnv | None = None,
    output_dir: Run = "outputs",
) -> dict[str, Any]:
    """Returns the findings of a stored run or sweep, or examines a config as `train` would take it."""
    from rlrun.config.library import Library
    from rlrun.runs.find import find_folder
    from rlrun.sweeps.checking import check_stored
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.preview import preview

    is_name = isinstance(what, str) and what and ("=" not in what or os.path.exists(what))  # noqa: PTH110
    if isinstance(what, os.PathLike) or is_name:
        return check_stored(find_folder(str(what), _outputs(output_dir)))
    with _with_env(env, [*["env=gym"] * (env is not None), *_asked(what)]) as asked:
        return preview(asked, Library([Path(config_dir)] if config_dir else []), for_stderr())


@failing_on_exit()
def sweep(overrides: Overrides = (), *, config_dir: Run | None = None) -> dict[str, Any]:
    """Runs a sweep, as in `sweep({"agent": ["dqn", "ppo"], "seed": range(5)})`.

    A job that fails does not raise: it has the status "failed" among the result's `runs`.
    """
    from rlrun.config.as_typed import sweep_overrides_of
    from rlrun.config.library import Library
    from rlrun.reports import sweep_report
    from rlrun.sweeps.sweep import start_sweep

    library = Library([Path(config_dir)] if config_dir else [])
    asked = sweep_overrides_of(overrides, library) if isinstance(overrides, Mapping) else _words(overrides)
    return start_sweep(asked, library, sweep_report)


def results(output_dir: Run = "outputs") -> "pandas.DataFrame":
    """A row for each run, oldest first: what it is, its final metrics, and its config by dotted key."""
    from rlrun.reports.frames import results_frame

    if not _outputs(output_dir).is_dir():
        raise UserError(f"There is no folder {_outputs(output_dir)}. Pass the output_dir of your runs.")
    return results_frame(_outputs(output_dir))


def history(run: Run, *, output_dir: Run = "outputs") -> "pandas.DataFrame":
    """A run's metrics: a row for each step at which any was logged, and a column for each."""
    from rlrun.reports.frames import history_frame
    from rlrun.runs.find import find_folder, run_folder_of

    return history_frame(run_folder_of(find_folder(os.fspath(run), _outputs(output_dir)).path))


def report(
    runs: Run | Sequence[Run] = (),
    *,
    out: Run | Sequence[Run] = "report.html",
    where: Overrides = (),
    score: str | None = None,
    minimise: bool = False,
    baseline: str | None = None,
    labels: Run | Mapping[str, str] | None = None,
    normalise: Run | Mapping[str, Sequence[float]] | None = None,
    output_dir: Run = "outputs",
) -> dict[str, Any]:
    """Compares runs and sweeps, or all of them, in each file of `out`: .html, .pdf, .png, .tex or .md.

    The other arguments are the options of `rlrun report`. A dict may stand in for either YAML file.
    """
    from rlrun.config.as_typed import sweep_overrides_of
    from rlrun.config.library import Library
    from rlrun.reports import report_on
    from rlrun.reports.question import question_of

    question = question_of(score, minimise, baseline, labels, normalise)
    names, files = [os.fspath(run) for run in _several(runs)], [Path(path) for path in _several(out)]
    if isinstance(where, Mapping):
        where = [each.word for each in sweep_overrides_of(where, Library())]
    result = report_on(names, _outputs(output_dir), files, _words(where), question)
    for warning in result["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return result


@failing_on_exit()
def evaluate(
    run: Run, overrides: Overrides = (), *, allow_import: bool = False, env: MakeEnv | None = None
) -> dict[str, Any]:
    """Scores a run's best checkpoint, or a checkpoint file. `env` makes the environment to play."""
    from rlrun.training import evaluation
    from rlrun.training.stored import open_run

    with _with_env(env, _asked(overrides)) as asked:
        opened = open_run(os.fspath(run), asked, allow_import)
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

    return stored.load_policy(os.fspath(run), _outputs(output_dir), allow_import, checkpoint, seed)
