"""A run from start to finish: its folder, its sync to MLflow, training, and the final score."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from rlrun.compiler.interrupting import while_compiling
from rlrun.config.layers import flattened
from rlrun.config.variables import require_passwords
from rlrun.data.summary import facts_of, lines_of
from rlrun.errors import Paused, Pruned, RunError, UserError, disk_trouble, failing_on_exit
from rlrun.redaction import redacted, scrubbed
from rlrun.runs import trust
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.find import folder_of
from rlrun.runs.folder import RunFolder, new_path, remove, shown
from rlrun.runs.kept import described, keep
from rlrun.tracking import uploader
from rlrun.tracking.addresses import name_store
from rlrun.training import named
from rlrun.training.building.check import Config
from rlrun.training.building.tasks import task_facts
from rlrun.training.conclusion import conclude
from rlrun.training.global_random import GlobalRandom
from rlrun.training.loop import Loop
from rlrun.training.offline_loop import OfflineLoop
from rlrun.training.starting import start_from
from rlrun.training.stop import HUNG
from rlrun.training.supervisor import Supervisor
from rlrun.training.threads import prepare_torch
from rlrun.training.trainer import Trainer

USE_LESS = "Lower agent.replay.capacity or env.num_envs."
CHEAP_TO_REDO = 5  # a stop discards up to this many seconds of training, rather than wait for the compiler


def start(
    config: Config,
    supervisor: Supervisor,
    path: Path | None = None,
    known: named.Runs | None = None,
    **info: Any,
) -> dict[str, Any]:
    """Trains a new run, and returns its result. `known` holds the RUNs that were already looked up.

    A sweep gives its jobs their `path`, and more `info`.
    """
    overrides, flags = config.overrides, config.flags
    # Look up RUNs now, since `latest` is about to mean this run.
    config, runs = named.with_runs(config, config.runs | (known or {}))
    if parent := runs.get(str(config.run.train.init_from)):
        info["tags"] = info.get("tags", {}) | _parent_tags(parent)
    found = {f"{key}=latest": f"{key}={value}" for key, value in flattened(config.values).items()}
    words = [found.get(word, word) for word in overrides]
    with built_loop(config, parent) as loop:
        folder = RunFolder(path or new_path(config.run.outputs / "runs", str(config.run.name)))
        uri = None if supervisor.uploads else name_store(config.run.tracking.uri, folder.outputs)
        info = {"overrides": words, "command": ["rlrun", "train", *words, *flags], "tracking_uri": uri} | info
        info |= {"kept": described(runs), "task": task_facts(config)}
        if data := config.setup.data and facts_of(config.setup.data):
            info["data"] = data
        info["command"] = named.repeatable(info["command"], folder, config.values, info["kept"])
        trainer = Trainer(loop, folder, supervisor)
        with (
            supervisor.stop.listening(),
            folder.creating(config.values, lambda: keep(folder, runs), **info),
        ):
            for note in *(lines_of(data) if data else ()), describe(loop), *config.notes, *config.env.notes():
                supervisor.progress.note(note)
            for warning in config.env.warnings():
                supervisor.progress.warn(warning)
            return train_and_upload(trainer, uri)


def _parent_tags(parent: Checkpoint) -> dict[str, str]:
    tags = {"init_from.name": parent.config["name"], "init_from.steps": str(parent.steps)}
    if folder := folder_of(parent.path):
        tags["init_from.run_id"] = folder.run_id
    return tags


@contextlib.contextmanager
def built_loop(config: Config, parent: Checkpoint | None) -> Iterator[Loop]:
    """Builds the loop. Call it before creating the folder, so that a failure leaves nothing behind."""
    # A policy may not need these passwords, so they were not checked yet.
    for group in "agent", "network", "explore":
        require_passwords(config.values[group], group)
    prepare_torch(config)
    memory = psutil.virtual_memory().total
    with GlobalRandom().fork_rng(config.run.seed, "training"):
        try:
            loop = (Loop if config.plays else OfflineLoop)(config)
        except MemoryError as error:
            raise UserError(
                f"This run does not fit in memory, which is {_size(memory)} ({error}). {USE_LESS}"
            ) from None
        with contextlib.closing(loop):
            if (needed := loop.agent.replay_bytes()) > memory:
                raise UserError(
                    f"Replay does not fit in memory: it needs {_size(needed)}, "
                    f"and this machine has {_size(memory)}. {USE_LESS}"
                )
            if parent:
                start_from(parent, loop)
            yield loop


def _size(count: int) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"


def describe(loop: Loop) -> str:
    run, engine, replay = loop.config.run, loop.config.setup.engine, loop.agent.replay_bytes()
    how = "" if engine.name == "none" else f", {engine.name} engine on {engine.device}"
    how += f" (the compiled one cannot run {engine.reason})" * bool(engine.reason)
    preset = f"preset {run.preset}" if run.preset else "no preset"
    strategy = "" if run.explore["name"] == "epsilon" else f", explore={run.explore['name']}"
    network = f", network={run.network['name']}" * (
        loop.config.setup.layout.has_images and engine.name != "none"
    )
    episodes = f" or {run.train.episodes:,} episodes" if run.train.episodes else ""
    levels = f" over {len(run.train.levels)} levels" if run.train.levels else ""
    memory = f", {_size(replay)} of replay" if replay else ""
    if loop.config.plays and loop.config.setup.data:
        memory += f", {run.data.share:.0%} of each batch from the data"
    unit = "updates" if loop.agent.offline else "steps"
    return (
        f"{run.name}: {run.train.steps:,} {unit}{episodes}{levels}, {preset}{strategy}{network}{how}{memory}"
    )


def command_for(verb: str, folder: RunFolder) -> str:
    allow = " --allow-import" if trust.outside_code(folder.config()) else ""
    return f"rlrun {verb} {shown(folder.path)}{allow}"


def train_and_upload(
    trainer: Trainer, uri: str | None, prepare: Callable[[], None] | None = None
) -> dict[str, Any]:
    """Trains and scores a run.

    Whatever happens, its status is stored in its folder and in MLflow at `uri`.
    """
    folder, progress, stop = trainer.folder, trainer.progress, trainer.stop
    try:
        with stop.listening(), trainer.watch.listening(), progress.doing("logging"):
            if prepare:
                with progress.doing("starting"), while_compiling(stop.check):
                    prepare()
            with _syncing(folder, uri, trainer.supervisor):
                result = _train_and_conclude(trainer)
            stop.check()  # a stop during the last sync must also reach the caller's loop
    except KeyboardInterrupt:
        steps = folder.info().get("steps", 0)
        if stop.gave_up:
            progress.warn(f"The environment did not answer for {HUNG} s, so the run could not save again.")
        progress.note(f"Stopped at step {steps:,}. To go on:\n  {command_for('resume', folder)}")
        stop.check()  # for the signal's own exit status
        raise
    return with_places(result, folder)


def _syncing(
    folder: RunFolder, uri: str | None, supervisor: Supervisor
) -> contextlib.AbstractContextManager[None]:
    if not supervisor.uploads:
        return uploader.syncing(folder, uri, supervisor.progress.warn, supervisor.stop.is_made)
    with contextlib.suppress(OSError):
        folder.unsynced.touch()
    return contextlib.nullcontext()


def _train_and_conclude(trainer: Trainer) -> dict[str, Any]:
    folder, trained_before = trainer.folder, trainer.watch.training

    def stop_unsaved() -> None:
        """Stops without saving if little would be lost. A compile is slow, and nothing can be saved in it."""
        if trainer.stop.signal and trainer.watch.training - trained_before < CHEAP_TO_REDO:
            raise KeyboardInterrupt

    try:
        with while_compiling(stop_unsaved):
            trainer.train()
        with while_compiling(trainer.stop.check), failing_on_exit():
            result, examination = conclude(trainer)
        folder.update_info(status="finished", result=result, examination=dataclasses.asdict(examination))
    except Pruned:
        folder.update_info(status="pruned", steps=trainer.clock.steps)
        remove(folder.resume_state)
        raise
    except Paused:
        folder.update_info(status="paused")
        raise
    except KeyboardInterrupt:
        folder.update_info(status="killed")
        raise
    except Exception as error:
        with contextlib.suppress(OSError):
            folder.update_info(status="failed", error=scrubbed(f"{type(error).__name__}: {error}"))
        is_ours = Path(str(getattr(error, "filename", None) or folder.path)).is_relative_to(folder.path)
        if (trouble := disk_trouble(error)) and is_ours:
            raise RunError(
                f"The run cannot write its files ({trouble}). The files that it saved earlier are intact. "
                f"Once that is fixed, continue with:\n  {command_for('resume', folder)}"
            ) from error
        if isinstance(error, UserError):
            raise RunError(f"The run in {shown(folder.path)} failed: {error}") from error
        raise
    return result


def with_places(result: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Adds the run's id and paths to a result. They are not stored with it, since a folder can be moved."""
    checkpoints = {"best": str(folder.best), "last": str(folder.last)}
    return {
        "run_id": folder.run_id,
        "run_dir": str(folder.path),
        **redacted(result),
        "checkpoints": checkpoints,
    }
