"""Continues a run from its folder."""

from typing import Any

from rlrun.config.check import check
from rlrun.config.overrides import changed, flattened
from rlrun.errors import UserError, suggest
from rlrun.tracking.courier import courier
from rlrun.tracking.folder import RunFolder
from rlrun.tracking.store import chosen_uri, without_password
from rlrun.training import checkpoint
from rlrun.training.opponents import with_opponents
from rlrun.training.process import Oversight
from rlrun.training.run import built_loop, carry_out, describe, with_places
from rlrun.training.trainer import Trainer

# Any other change would not fit the saved state, or would make the best checkpoint's score incomparable.
CHANGEABLE = (
    "train.steps",
    "train.episodes",
    "train.stop_at_return",
    "train.stop_when_solved",
    "agent.lr",
    "schedule.",
    "eval.episodes",
    "eval.every",
    "eval.held_out",
    "checkpoint.every",
    "checkpoint.keep",
    "tracking.uri",
    "tracking.every",
    "tracking.video_frames",
    "device",
    "threads",
)


def resume(
    folder: RunFolder, changes: dict[str, Any], oversight: Oversight, allow_import: bool
) -> dict[str, Any]:
    progress = oversight.progress
    with folder.claim():
        info, stored = folder.info(), folder.config()
        before = flattened(stored)
        changes = {key: value for key, value in changes.items() if key not in before or before[key] != value}
        _refuse_fixed(changes, before)
        if info["status"] == "finished" and not changes:
            progress.note("This run has finished. To train it further, add a larger train.steps.")
            with courier().delivering(folder, progress.warn):
                pass  # whatever MLflow lacks
            return with_places(info["result"], folder)

        if not allow_import:
            checkpoint.refuse_outside_code(stored)
        kept = checkpoint.load(folder.last).opponents if folder.last.exists() else None
        config = with_opponents(check(changed(stored, changes)), kept)
        budget, done = config.run.train.steps, info.get("steps", 0)
        if "train.steps" in changes and budget < done:
            raise UserError(f"train.steps={budget} is less than the {done:,} steps already taken.")

        with built_loop(config, warm_start=not folder.resume_state.exists()) as loop:
            trainer = Trainer(loop, folder, oversight)

            def prepare() -> None:
                trainer.resume()
                folder.write_config(config.values)
                moved = (
                    {"tracking_uri": chosen_uri(config.run.tracking.uri)} if "tracking.uri" in changes else {}
                )
                folder.update_info(status="running", error=None, result=None, **moved)
                progress.note(f"{describe(loop)}; resuming at step {loop.clock.steps:,}")
                after = flattened(config.values)
                for key in changes:
                    progress.note(without_password(f"  {key}: {before[key]} -> {after[key]}"))
                if "train.steps" in changes:
                    progress.note("  The schedules stretch to the new budget.")

            return carry_out(trainer, prepare)


def _refuse_fixed(changes: dict[str, Any], stored: dict[str, Any]) -> None:
    allowed = ", ".join(key + "*" * key.endswith(".") for key in CHANGEABLE)
    for key, value in changes.items():
        if key not in stored and key not in ("env", "agent", "network", "schedule", "explore"):
            hint = suggest(key, [name for name in stored if name.startswith(CHANGEABLE)])
            raise UserError(f"{key}={value} is not a setting. {hint}")
        if not key.startswith(CHANGEABLE):
            raise UserError(f"{key}={value} cannot change on resume. These can: {allowed}.")
