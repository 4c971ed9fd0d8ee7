"""What a run takes over from `train.init_from`, so that the starting policy's weights mean what they did."""

from dataclasses import replace
from typing import Any

from rlrun.config.as_typed import words_for
from rlrun.config.overrides import changed, flattened
from rlrun.runs.checkpoint import Checkpoint
from rlrun.training.building.check import Config, check

NETWORK_KEYS = ("network.hidden", "network.activation", "network.norm")
AGENT_KEYS = tuple(
    f"agent.{key}" for key in ("normalise_obs", "normalise_reward", "dueling", "log_std", "shared_network")
)


def fitted_to(parent: Checkpoint, config: Config) -> Config:
    if not (changes := _reading(parent, config) | _colours(parent, config) | _shape(parent, config)):
        return config
    note = f"{' '.join(words_for(changes))}, since the starting policy learned so."
    return replace(
        check(changed(config.values, changes)), notes=(*config.notes, note), opponents=config.opponents
    )


def _reading(parent: Checkpoint, config: Config) -> dict[str, Any]:
    """A policy that learned under `env.legacy` fits only the observations and actions that that gives."""
    if config.run.env.get("legacy") is not False or not parent.config["env"].get("legacy", True):
        return {}
    ours, theirs = (
        {(part.pixels, part.channels_last and part.spatial) for part in layout.parts.values()}
        for layout in (config.setup.layout, parent.layout)
    )
    fits = config.interface is None or (ours == theirs and config.setup.action_space == parent.spaces[1])
    return {} if fits else {"env.legacy": True}


def _colours(parent: Checkpoint, config: Config) -> dict[str, Any]:
    """A team that learned from grey images has no weights for colours, and no convolutions."""
    if (
        config.run.env.get("grey") is not False
        or not config.seats
        or not parent.config["env"].get("grey", True)
    ):
        return {}
    return {"env.grey": True, "network": parent.config["network"]}


def _shape(parent: Checkpoint, config: Config) -> dict[str, Any]:
    """Presets and defaults differ by task and by release. What the user has set is left alone."""
    if config.chosen is None:
        return {}
    ours, theirs = flattened(config.values), flattened(parent.config)
    keys = NETWORK_KEYS * (ours["network.name"] == theirs["network.name"]) + AGENT_KEYS
    return {
        key: theirs[key]
        for key in keys
        if key in ours and theirs.get(key, ours[key]) != ours[key] and key not in config.chosen
    }
