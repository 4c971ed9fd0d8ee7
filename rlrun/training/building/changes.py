"""`train.changes`: settings that change at given steps of a run, as in population-based training."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from rlrun.agents.base import Agent
from rlrun.config.layers import amended, flattened
from rlrun.config.other_tools import suggest_key
from rlrun.errors import UserError

# An agent reads these settings as it trains. Its other settings fix the shape or first value of its state.
AGENT_KEYS = (
    *("lr", "gamma", "tau", "n_step", "gae_lambda", "entropy_weight", "value_weight", "max_grad_norm"),
    *("batch_size", "epochs", "gradient_steps", "target_every", "noise_sigma", "target_noise"),
)
OTHER_KEYS = r"schedule\.\w+\.(start|end|length)|explore\.weight"


def changeable(values: dict[str, Any], agent: type[Agent]) -> list[str]:
    """The keys of this config that can change during a run, including any number that a user's agent adds."""
    ours = next(kind for kind in agent.__mro__ if kind.__module__.startswith("rlrun."))
    built_in = {field.name for field in dataclasses.fields(ours.Settings)}  # type: ignore[attr-defined]
    own = [
        name
        for name, value in values["agent"].items()
        if name in AGENT_KEYS or (name not in built_in and type(value) in (int, float))
    ]
    # Hindsight replay keeps n rewards for each goal.
    if "n_step" in own and flattened(values).get("agent.replay.hindsight"):
        own.remove("n_step")
    others = [key for key in flattened(values) if re.fullmatch(OTHER_KEYS, key)]
    return [f"agent.{name}" for name in own] + others


def phases(values: dict[str, Any], agent: type[Agent]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each change's step, with the whole config from that step on."""
    allowed, before = changeable(values, agent), 0
    for entry in values["train"]["changes"]:
        change = flattened(entry)
        step = change.pop("step", None)
        if type(step) not in (int, float) or not before < step < 10**15 or step % 1:
            raise UserError(
                f"train.changes: {entry} needs a whole step above {before:,}, "
                "as in {step: 50000, agent.lr: 1e-4}."
            )
        for key in change.keys() - set(allowed):
            hint = "" if key in flattened(values) else suggest_key(key, allowed, " ").strip()
            hint = hint or f"These can: {', '.join(allowed)}."
            raise UserError(f"train.changes: {key} cannot change during a run. {hint}")
        before, values = int(step), amended(values, change).values
        yield before, values


def changing_values(values: dict[str, Any], steps: int) -> dict[str, float]:
    """The value, at this step, of each key that `train.changes` sets."""
    changes, now = [flattened(entry) for entry in values["train"]["changes"]], flattened(values)
    for change in changes:
        now |= change if change["step"] <= steps else {}
    return {key: now[key] for change in changes for key in change if key != "step" and now[key] is not None}


def refuse_overruled(typed: dict[str, Any], values: dict[str, Any]) -> None:
    """Raises if `train.changes` in a stored config would silently undo one of the `typed` overrides."""
    changing = {key for entry in values["train"].get("changes", ()) for key in flattened(entry)}
    for key in changing & typed.keys() if "train.changes" not in typed else ():
        raise UserError(
            f"{key}={typed[key]} would be overruled by this run's train.changes. "
            "Use `rlrun rerun` with a train.changes of your own, or with 'train.changes=[]'."
        )
