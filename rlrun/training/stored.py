"""Brings a stored policy back, to be scored, watched or used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.agents.base import Policy
from rlrun.config.check import Config, agent_setup, check
from rlrun.config.compose import for_hydra
from rlrun.config.fit import Task
from rlrun.config.library import Library
from rlrun.config.overrides import as_changes, changed, flattened
from rlrun.config.schema import RunSettings
from rlrun.errors import UserError, suggest
from rlrun.jit import Array
from rlrun.settings import parse
from rlrun.streams import Noise, derive_seeds
from rlrun.tracking.find import find_checkpoint, outputs_of
from rlrun.training import checkpoint
from rlrun.training.process import prepare_torch

CHANGEABLE = ("env", "eval", "device", "threads", "agent.engine")


def split_outputs(words: Sequence[str]) -> tuple[Path, dict[str, Any]]:
    """With a RUN, `output_dir` says where to look for it. Returns that folder, and the other overrides."""
    changes = as_changes(words)
    return outputs_of(changes), {key: value for key, value in changes.items() if key != "output_dir"}


def open_run(
    run: str, words: Sequence[str], allow_import: bool, which: str = "best"
) -> tuple[Policy, Config]:
    outputs, changes = split_outputs(words)
    stored = checkpoint.load(find_checkpoint(run, outputs, which))
    values = _portable(stored.config)
    if isinstance(changes.get("env"), str):
        library = Library()
        typed = for_hydra([word for word in words if word.lstrip("+").startswith("env")], library)[0]
        values["env"] = library.values(typed)["env"]
        del changes["env"]
    for key, value in changes.items():
        if key not in CHANGEABLE and key.partition(".")[0] not in CHANGEABLE:
            known = [name for name in flattened(values) if name.startswith(CHANGEABLE)]
            allowed = "Only env.*, eval.*, device, threads and agent.engine can."
            hint = suggest(f"eval.{key}" if f"eval.{key}" in known else key, known, allowed)
            raise UserError(f"{key}={value} cannot be set for a stored policy. {hint}")
    if str(changes.get("device", "cpu")) not in ("cpu", "auto") and "engine" in values["agent"]:
        values["agent"]["engine"] = "auto"
    values = changed(values, changes | {"train.stop_when_solved": False})
    if not allow_import:
        checkpoint.refuse_outside_code(values, typed=changes)
    config = check(values)
    prepare_torch(config)
    policy = config.agent.Policy(config.setup)
    stored.load_into(policy)
    return policy, config


def _portable(config: dict[str, Any]) -> dict[str, Any]:
    return changed(config, {"device": "cpu" if config["device"] == "cpu" else "auto"})


class LoadedPolicy:
    """A trained policy. Call it with one observation, or with a batch of them."""

    def __init__(self, run: str, outputs: Path, allow_import: bool, which: str, seed: int) -> None:
        stored = checkpoint.load(find_checkpoint(run, outputs, which))
        self.config = _portable(stored.config)
        if not allow_import:
            checkpoint.refuse_outside_code(
                {group: self.config[group] for group in ("agent", "network", "explore")}
            )
        self.observation_space, self.action_space = stored.spaces
        agent, setup = agent_setup(parse(RunSettings, self.config), Task(*stored.spaces))
        self._policy = agent.Policy(setup)
        stored.load_into(self._policy)
        self._seed, self._noise = seed, Noise([])

    def act(self, obs: Any, deterministic: bool = True) -> Array:
        space = self.observation_space
        obs = np.array(obs, space.dtype)
        single = obs.shape == space.shape
        if not single and obs.shape[1:] != space.shape:
            raise ValueError(
                f"This policy takes observations of shape {space.shape}, or a batch of them, not {obs.shape}."
            )
        batch = obs[None] if single else obs
        if len(batch) > len(self._noise.streams):
            self._noise = Noise(derive_seeds(self._seed, "loaded policy", len(batch)))
        self._noise.rows = np.arange(len(batch))
        actions = self._policy.act(batch, self._noise, deterministic)
        return actions[0] if single else actions

    __call__ = act
