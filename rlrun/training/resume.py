"""Continues a run from its folder."""

from pathlib import Path
from typing import Any

from rlrun.config.as_typed import words_for
from rlrun.config.layers import amended, differ, flattened
from rlrun.config.other_tools import suggest_key
from rlrun.config.overrides import GROUPS
from rlrun.config.variables import hidden_marks
from rlrun.envs.gym.making import UNNAMED
from rlrun.errors import UserError
from rlrun.redaction import redacted
from rlrun.runs import checkpoint, trust
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.folder import RunFolder, shown
from rlrun.runs.kept import kept_by
from rlrun.tracking import uploader
from rlrun.tracking.addresses import move_to_store, store_of
from rlrun.tracking.progress import Progress
from rlrun.training import named
from rlrun.training.building.changes import refuse_overruled
from rlrun.training.building.compose import checked
from rlrun.training.loop import Loop
from rlrun.training.run import built_loop, describe, train_and_upload, with_places
from rlrun.training.stored import faults_as_learned
from rlrun.training.supervisor import Supervisor
from rlrun.training.trainer import Trainer

# Any other change would not fit the saved state, or would make the best checkpoint's score incomparable.
CHANGEABLE = (
    "train.steps",
    "train.episodes",
    "train.stop_at_return",
    "train.stop_when_solved",
    "agent.lr",
    "agent.engine",
    "schedule.",
    "eval.episodes",
    "eval.every",
    "eval.held_out",
    "checkpoint.every",
    "checkpoint.keep",
    "tracking.uri",
    "tracking.every",
    "tracking.video_frames",
    "tracking.note",
    "tracking.tags.",
    "env.workers",
    "env.copy_option",
    "data.path",
    "device",
    "threads",
)


def resume(
    folder: RunFolder, changes: dict[str, Any], supervisor: Supervisor, allow_import: bool
) -> dict[str, Any]:
    progress = supervisor.progress
    with folder.claim():
        info, stored = folder.info(), folder.config()
        before = flattened(stored)
        typed = changes
        changes = {
            key: value
            for key, value in typed.items()
            if key != "tracking.uri" and differ(amended(stored, {key: value}).values, stored)
        }
        # A factory that was passed from Python may now be given by name.
        given = {"env.factory"} if str(before.get("env.factory")).startswith(UNNAMED) else set()
        _refuse_fixed({key: value for key, value in changes.items() if key not in given}, before)
        uri = None  # a sweep uploads its jobs
        if "tracking.uri" in typed:
            uri, stored = move_to_store(folder, typed["tracking.uri"]), folder.config()
        elif not supervisor.uploads:
            uri = store_of(folder)
        if info["status"] == "finished" and not changes:
            progress.note("This run has finished. To train it further, add a larger train.steps.")
            if not supervisor.uploads:
                uploader.sync(folder, uri, progress.warn)
            return with_places(info["result"], folder)

        refuse_overruled(changes, stored)
        if not allow_import:
            trust.refuse_outside_code(stored, typed)
        saved = _saved_state(folder, before)
        known, state = (
            (saved.opponent_checkpoints(), saved.training or {}) if saved else (kept_by(folder), {})
        )
        # A schedule's keys apply together.
        curves = {key: typed[key] for key in typed if key.startswith("schedule.")}
        if changes.get("device", "cpu") not in ("cpu", "auto") and before.get("agent.engine") == "compiled":
            changes = {"agent.engine": "auto"} | changes
        config = checked(amended(at_home(stored, folder), changes | curves))
        config, runs = named.with_runs(config, known, changes, needs_start=not saved)
        budget, done = config.run.train.steps, info.get("steps", 0)
        if "train.steps" in changes and budget < done:
            raise UserError(f"train.steps={budget} is less than the {done:,} steps already taken.")

        with built_loop(config, None if saved else runs.get(str(config.run.train.init_from))) as loop:
            trainer = Trainer(loop, folder, supervisor)

            def prepare() -> None:
                trainer.resume(state)
                state.clear()  # it holds a copy of the replay
                if "train.steps" in changes:
                    trainer.callbacks.stopped_by = None
                warn_of_lost_callbacks(info, progress)
                for fault in faults_as_learned(config):
                    progress.warn(fault)
                folder.write_config(config.values)
                folder.update_info(status="running", error=None, result=None, **_set_apart(info, loop))
                progress.note(f"{describe(loop)}; resuming at step {loop.clock.steps:,}")
                after = flattened(config.values)
                if changes:  # the original overrides no longer give this config
                    words = words_for({key: after.get(key) for key in changes})
                    folder.update_info(
                        overrides=[*info["overrides"], *words],
                        resumed_with=[*info.get("resumed_with", ()), *words],
                    )
                # Changing a schedule's end can change its shape.
                shapes = [key for key in after if key.endswith(".shape")]
                for key in dict.fromkeys([*changes, *shapes]):
                    if before.get(key) != after.get(key):
                        progress.note(f"  {key}: {before.get(key)} -> {after.get(key)}")
                if "train.steps" in changes:
                    progress.note("  The schedules stretch to the new budget.")

            return train_and_upload(trainer, uri, prepare)


def _set_apart(info: dict[str, Any], loop: Loop) -> dict[str, Any]:
    """The run.json fields that tell reports that a resumed run has other variables, or lost callbacks."""
    facts = {}
    if info.get("callbacks") and loop.clock.steps < loop.clock.budget:
        facts["callbacks_until"] = info.get("callbacks_until", loop.clock.steps)
    marks = dict(info["task"]["marks"])
    for text, now in hidden_marks(loop.config.values).items():
        if not marks.get(text, now).endswith(now):
            marks[text] += f"+{now}"
    return facts | {"task": info["task"] | {"marks": marks}}


def warn_of_lost_callbacks(info: dict[str, Any], progress: Progress) -> None:
    if names := info.get("callbacks"):
        progress.warn(
            f"{' and '.join(names)} came from Python, and will not be called. "
            "Only callbacks that the config names, in `callbacks`, are stored."
        )


def at_home(values: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """A stored config, with `output_dir` where the run is now."""
    has_moved = Path(values.get("output_dir", "")).expanduser().resolve() != folder.outputs
    return values | {"output_dir": str(folder.outputs)} if has_moved else values


def _saved_state(folder: RunFolder, config: dict[str, Any]) -> Checkpoint | None:
    """The state to resume from, or None if the run died before its first save.

    `config` is the folder's config, by dotted key.
    """
    if not folder.resume_state.exists():
        if folder.last.exists():  # starting again would overwrite this checkpoint
            raise UserError(
                f"{folder.resume_state} is gone, so this run cannot be resumed. "
                f"A new run can start from its policy, with train.init_from={shown(folder.last)}"
            )
        return None
    saved = checkpoint.load(folder.resume_state)
    if saved.training is None:
        raise UserError(f"{saved.path} holds only a policy, and no state for resuming.")
    config, theirs = redacted(config), redacted(flattened(saved.config))
    for key, value in theirs.items():
        may_differ = (
            value is None
            or str(value).startswith(UNNAMED)
            or key.startswith((*CHANGEABLE, "output_dir", "name", "train.changes"))
        )
        if differ(config.get(key), value) and not may_differ:
            raise UserError(
                f"{saved.path} was saved with {key}={value}, and config.yaml has {config.get(key)}. "
                "The saved state belongs to another run, or config.yaml was edited."
            )
    return saved


def _refuse_fixed(changes: dict[str, Any], stored: dict[str, Any]) -> None:
    allowed = ", ".join(key + "*" * key.endswith(".") for key in CHANGEABLE)
    for key, value in changes.items():
        if key not in (*stored, *GROUPS, "env.workers", "env.copy_option") and not key.startswith(
            ("tracking.tags.", "tracking.note")
        ):
            hint = suggest_key(key, [name for name in stored if name.startswith(CHANGEABLE)])
            raise UserError(f"{key}={value} is not a setting. {hint}")
        if not key.startswith(CHANGEABLE):
            raise UserError(f"{key}={value} cannot change on resume. These can: {allowed}.")
