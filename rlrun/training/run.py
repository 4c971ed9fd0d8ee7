"""A run from start to finish: its folder, its delivery to MLflow, training, and the final score."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rlrun.config.check import Config
from rlrun.errors import Pruned, RunError, UserError
from rlrun.tracking.courier import courier
from rlrun.tracking.find import find_checkpoint
from rlrun.tracking.folder import RunFolder, new_path, shown
from rlrun.training import archive, checkpoint
from rlrun.training.evaluation import FINAL, record
from rlrun.training.loop import Loop
from rlrun.training.process import GlobalRandom, Oversight, prepare_torch
from rlrun.training.trainer import Trainer, curve_points


def start(config: Config, oversight: Oversight, path: Path | None = None, **info: Any) -> dict[str, Any]:
    """Trains a new run, and returns its result. A sweep gives its jobs their `path`, and more `info`."""
    with built_loop(config, warm_start=True) as loop:
        folder = RunFolder(path or new_path(config.run.outputs / "runs", str(config.run.name)))
        with folder.creating(config.values, **info):
            oversight.progress.note(describe(config))
            return carry_out(Trainer(loop, folder, oversight))


@contextlib.contextmanager
def built_loop(config: Config, warm_start: bool) -> Iterator[Loop]:
    """Built before any folder is, so that what cannot be built leaves nothing behind."""
    prepare_torch(config)
    with GlobalRandom().borrowed(config.run.seed, "training"):
        try:
            loop = Loop(config)
        except MemoryError as error:
            raise UserError(
                f"This run does not fit in memory ({error}). Lower agent.replay.capacity or env.num_envs."
            ) from None
        with contextlib.closing(loop.envs):
            if warm_start and (parent := config.run.train.init_from):
                checkpoint.load(find_checkpoint(parent, config.run.outputs)).load_into(loop.agent.policy)
            yield loop


def describe(config: Config) -> str:
    run, engine = config.run, config.setup.engine
    how = "" if engine.name == "none" else f", {engine.name} engine on {engine.device}"
    return (
        f"{run.name}: {run.train.steps:,} steps, {f'preset {run.preset}' if run.preset else 'no preset'}{how}"
    )


def command_for(verb: str, folder: RunFolder) -> str:
    allow = " --allow-import" if checkpoint.outside_code(folder.config()) else ""
    return f"rlrun {verb} {shown(folder.path)}{allow}"


def carry_out(trainer: Trainer, prepare: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """Trains and scores, and leaves the run's status in its folder and in MLflow whatever happens."""
    folder, progress = trainer.folder, trainer.progress
    with contextlib.ExitStack() as stack:
        stack.enter_context(trainer.stop.listening())
        stack.enter_context(progress.doing("logging"))
        with progress.doing("starting"):
            trainer.loop.begin_episodes()
            prepare()
        stack.enter_context(courier().delivering(folder, progress.warn))
        try:
            trainer.train()
            result = _conclude(trainer)
        except Pruned:
            folder.update_info(status="pruned", steps=trainer.clock.steps)
            folder.resume_state.unlink(missing_ok=True)
            raise
        except KeyboardInterrupt:
            folder.update_info(status="killed")
            progress.note(
                f"Stopped at step {trainer.clock.steps:,}. To go on:\n  {command_for('resume', folder)}"
            )
            raise
        except Exception as error:
            with contextlib.suppress(OSError):
                folder.update_info(status="failed", error=f"{type(error).__name__}: {error}")
            if isinstance(error, OSError | UserError):
                raise RunError(f"The run in {shown(folder.path)} failed: {error}") from error
            raise
        folder.update_info(status="finished", result=result)
    return with_places(result, folder)


def with_places(result: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Adds what is not stored with a result, since a folder can be moved."""
    checkpoints = {"best": str(folder.best), "last": str(folder.last)}
    return {"run_id": folder.run_id, "run_dir": str(folder.path), **result, "checkpoints": checkpoints}


def _conclude(trainer: Trainer) -> dict[str, Any]:
    config, folder, progress = trainer.config, trainer.folder, trainer.progress
    ledger, clock, last_state = trainer.ledger, trainer.clock, trainer.loop.policy_state()
    assert ledger.best_policy is not None
    score = trainer.score(ledger.best_policy, FINAL)
    last_score = score if ledger.best_steps == clock.steps else trainer.score(last_state, FINAL)
    folder.log(
        clock.steps, curve_points("final", score) | {"final/last_return_mean": last_score["return_mean"]}
    )
    with progress.doing("drawing"):
        try:
            from rlrun.tracking.plot import draw_learning_curve

            draw_learning_curve(folder, str(config.run.name))
            if frames := config.run.tracking.video_frames:
                record(trainer.policy_from(ledger.best_policy), config, folder.video, frames)
        except Exception as error:  # pictures are not worth losing a run for
            progress.warn(f"The run's picture or video could not be made: {error}")
    return {
        "name": config.run.name,
        "preset": config.run.preset,
        "steps": clock.steps,
        "updates": clock.updates,
        "train_seconds": ledger.seconds,
        "eval_seconds": ledger.eval_seconds,
        "steps_per_second": clock.steps / ledger.seconds if ledger.seconds else 0.0,
        "engine": config.setup.engine.name,
        "weights_sha256": archive.sha256(last_state),
        "best_step": ledger.best_steps,
        "eval": score,
        "eval_last": last_score,
    }
