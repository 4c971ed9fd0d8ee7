"""Loads a stored policy to be scored, watched or used."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.agents.base import Policy
from rlrun.config.layers import STORED, Layer, Merged, amended, changed, differ, flattened, layers_of
from rlrun.config.library import Library
from rlrun.config.other_tools import suggest_key
from rlrun.config.overrides import Asked, as_changes, read
from rlrun.data.fitting import frame_converter
from rlrun.data.no_env import NO_SIMULATOR, is_without_simulator
from rlrun.envs.gym.guess import is_omitted
from rlrun.envs.gym.making import UNNAMED
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.errors import UserError
from rlrun.redaction import lacks_passwords, with_passwords
from rlrun.runs import checkpoint, trust, upgrades
from rlrun.runs.find import find_checkpoint, find_folder, folder_of, outputs_of
from rlrun.tracking.progress import for_stderr
from rlrun.training import named
from rlrun.training.building.check import Config, env_spec, task_for
from rlrun.training.building.compose import checked
from rlrun.training.building.levels import on_level, refuse_trained_on
from rlrun.training.building.start import as_learned, is_offline
from rlrun.training.loaded import LoadedPolicy, loaded
from rlrun.training.starting import require_same_actions, require_same_columns
from rlrun.training.threads import prepare_torch

CHANGEABLE = ("env", "eval", "device", "threads", "agent.engine")
# The keys of an outside environment that say what a policy's inputs and outputs mean.
AS_LEARNED = (
    *("mask", "grey", "precision", "critic_only"),
    *("act_as", "scale_actions", "action_bounds", "rounding", "infinite_from"),
)


def split_outputs(words: Asked) -> tuple[Path, dict[str, Any]]:
    """Returns the folder in which to look for a RUN, from `output_dir`, and the other overrides."""
    changes = as_changes(words)
    return outputs_of(changes), {key: value for key, value in changes.items() if key != "output_dir"}


def with_own_passwords(stored: checkpoint.Checkpoint) -> checkpoint.Checkpoint:
    """Restores a checkpoint's passwords from its run's config.yaml, if it is still in the run's folder."""
    if not (lacks_passwords(stored.config) and (folder := folder_of(stored.path))):
        return stored
    return replace(stored, config=with_passwords(stored.config, folder.passwords()))


def open_run(run: str, words: Asked, allow_import: bool, which: str = "best") -> tuple[Policy, Config]:
    outputs, changes = split_outputs(words)
    stored = with_own_passwords(checkpoint.load(find_checkpoint(run, outputs, which)))
    values = replace(stored, config=as_learned(stored)).portable_config()
    trained = [on_level(values["env"], level) for level in values["train"]["levels"] or [{}]]
    if any(
        key.partition(".")[0] == "env" and key not in ("env.factory", "env.workers", "env.copy_option")
        for key in changes
    ):  # typed env settings apply to the last level
        values = changed(values, {"train.levels": [], "eval.held_out": []}) | {"env": trained[-1]}
    if is_without_simulator(values["env"]) and changes.keys() & {"env.id", "env.factory"}:
        words, changes = ["env=gym"] * ("env" not in changes) + list(words), {"env": "gym"} | changes
    if isinstance(changes.get("env"), str):
        section = Library().values([each for each in read(words) if each.key.startswith("env")])["env"]
        values["env"] = section | _as_learned(values["env"], section)
        del changes["env"]
    by_data = is_without_simulator(values["env"])
    for key, value in changes.items():
        if key not in CHANGEABLE and key.partition(".")[0] not in (*CHANGEABLE, *["data"] * by_data):
            known = [name for name in flattened(values) if name.startswith(CHANGEABLE)]
            allowed = "Only env.*, eval.*, device, threads and agent.engine can, and data.* with env=none."
            hint = suggest_key(f"eval.{key}" if f"eval.{key}" in known else key, known, allowed)
            raise UserError(f"{key}={value} cannot be set for a stored policy. {hint}")
        if by_data and key in ("data.held_out", "env.action_bounds", "env.whole_actions"):
            raise UserError(
                f"{key}={value} cannot be set for a stored policy, which has learned with its own."
            )
    if "env.critic_only" in changes:
        raise UserError("env.critic_only cannot change for a stored policy, which has learned with its own.")
    scaled = values["env"].get("scale_actions")
    if scaled is not None and changes.get("env.scale_actions", scaled) != scaled:
        raise UserError(
            "env.scale_actions cannot change for a stored policy, "
            "because its actions would mean something else."
        )
    if str(changes.get("device", "cpu")) not in ("cpu", "auto") and "engine" in values["agent"]:
        values["agent"]["engine"] = "auto"
    if changes.get("env.factory"):  # it stands in for the stored id
        values["env"]["id"] = None
    values = changed(values, {"train.stop_when_solved": False, "output_dir": str(outputs)})
    merged = amended(values, changes, hash_afresh(changes))
    if not allow_import:
        trust.refuse_outside_code(merged.values, typed=changes)
    if by_data:
        config = _on_data(merged, stored)
    elif _has_another_env(merged.values, stored, changes):
        afresh = limit_afresh(merged.values, stored.portable_config(), changes, allow_import)
        given = _critic_parts_given(merged.values, stored)
        afresh += [*given, *room_afresh(amended(values, changes, given).values, changes)]
        config = checked(amended(values, changes, afresh))
        config = _with_critic_parts(config, stored) if given else config
        config.refuse_faults(limit_is_set="env.max_episode_steps" in changes)
    else:
        config = checked(merged)
        for fault in faults_as_learned(config):
            for_stderr().warn(fault)
    config = named.with_runs(config, stored.opponent_checkpoints(), changes, needs_start=False)[0]
    if config.held_out and config.run.env["name"] == trained[0]["name"]:
        refuse_trained_on(
            config.run.eval.held_out,
            config.held_out,
            [env_spec(level, config.setup.player_agent or config.agent) for level in trained],
        )
    prepare_torch(config)
    policy = config.new_policy()
    stored.load_into(policy)
    if is_offline(stored):
        require_same_actions(stored, config.spaces)
    return policy, config


def _on_data(merged: Merged, stored: checkpoint.Checkpoint) -> Config:
    """The config that judges a stored policy on recorded episodes, in the policy's own spaces."""
    if stored.spaces.layout.sets:
        raise UserError("env=none does not work with observations that hold sets.")
    if stored.spaces.layout.players:
        raise UserError("env=none does not work with several players who move at once.")
    converter = frame_converter(stored.spaces, merged.values["env"]["frame_stack"] or 1)
    config = checked(merged, stored=converter)
    if not (data := config.setup.data):
        raise UserError(f"{NO_SIMULATOR}, so it needs recorded episodes. Add data.path=FILE.")
    if data.settings.sha256 == stored.config["data"]["sha256"] and is_without_simulator(stored.config["env"]):
        return config
    require_same_columns(stored, data := replace(data, judges_all=True))
    return replace(config, setup=replace(config.setup, data=data))


def hash_afresh(typed: Collection[str]) -> list[Layer]:
    """A layer that clears the stored hash, if other data is asked for."""
    is_other = any(key == "data.path" or key.startswith("data.columns") for key in typed)
    return layers_of({"data.sha256": None}, STORED) if is_other else []


def _as_learned(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """The stored env settings that a policy needs to read and act in another outside environment."""
    keys = ["frame_stack"] * (is_without_simulator(then) or is_without_simulator(now))
    if "scale_actions" in then.keys() & now.keys() and not is_without_simulator(now):
        keys += [*AS_LEARNED, *["read_as"] * (then.get("read_as") in ("flat", "state"))]
    return {key: then[key] for key in keys if key in then and key in now}


def limit_afresh(
    values: dict[str, Any], stored: dict[str, Any], typed: Collection[str], allow_import: bool
) -> list[Layer]:
    """A layer that clears a Gymnasium environment's own time limit when the environment is changed.

    The new environment's limit is then looked up. A limit that the user set is kept.
    """
    then, key = stored["env"], "max_episode_steps"
    is_inherited = f"env.{key}" not in typed and then.get(key) == values["env"].get(key)
    if is_inherited and "vectorised" in then and differ(then, values["env"]):
        with contextlib.suppress(UserError):  # the original environment may no longer build
            if not allow_import:
                trust.refuse_outside_code(stored)
            if env_spec(then | {key: None}).limit == then.get(key):
                return layers_of({f"env.{key}": None}, STORED)
    return []


def room_afresh(values: dict[str, Any], typed: Collection[str]) -> list[Layer]:
    """A layer that makes room for a changed environment's sets, if they are larger than the stored one's."""
    key, env = "max_set_size", values["env"]
    if f"env.{key}" in typed or not env.get(key):
        return []
    needed = getattr(env_spec(env | {key: None}), key)
    return layers_of({f"env.{key}": needed and max(needed, env[key])}, STORED)


def _critic_parts_given(values: dict[str, Any], stored: checkpoint.Checkpoint) -> list[Layer]:
    """A layer that takes out of `env.critic_only` what another environment lacks, such as a real machine."""
    if not (stored.spaces.layout.has_critic_parts and (names := values["env"].get("critic_only"))):
        return []
    parts = task_for(env_spec(values["env"] | {"critic_only": []})).layout.parts
    given = [name for name in names if any(is_omitted(part, [name]) for part in parts)]
    return layers_of({"env.critic_only": given}, STORED) if len(given) < len(names) else []


def _with_critic_parts(config: Config, stored: checkpoint.Checkpoint) -> Config:
    """The config, with a place in the policy's layout for each part that its critics had."""
    layout, theirs = config.setup.layout, stored.spaces.layout.parts
    parts = {name: part for name, part in theirs.items() if part.critic_only or name in layout.parts}
    return replace(
        config, setup=replace(config.setup, layout=replace(layout, parts={**parts, **layout.parts}))
    )


def _has_another_env(values: dict[str, Any], stored: checkpoint.Checkpoint, typed: Collection[str]) -> bool:
    """Whether the environment differs from the stored one.

    Workers do not count, nor does naming a factory that was passed from Python.
    """
    now, then = flattened(values["env"]), flattened(stored.config["env"])
    same = ["workers", "copy_option"] + ["factory"] * str(then.get("factory")).startswith(UNNAMED)
    return "env.max_episode_steps" in typed or any(
        differ(then.get(key), now[key]) for key in now if key not in same
    )


def faults_as_learned(config: Config) -> list[str]:
    """The faults that a new run would fix or be refused for, but that a stored run continues with."""
    env, faults = config.env, config.faults()
    if isinstance(env, ProbedSpec) and env.mask == "off" and not env.reads_flat and env.findings.facts.masks:
        faults.append(
            "This policy learned without the environment's action mask, so it may choose forbidden "
            "actions. A new run with env.mask=auto respects the mask."
        )
    return faults


def load_policy(run: str, outputs: Path, allow_import: bool, which: str, seed: int) -> LoadedPolicy:
    stored = with_own_passwords(checkpoint.load(find_checkpoint(run, outputs, which)))
    if not allow_import:
        trust.refuse_outside_code({group: stored.config[group] for group in ("agent", "network", "explore")})
    return loaded(upgrades.with_own_spaces(stored, lambda env: task_for(env_spec(env)), allow_import), seed)


def kept_checkpoints(run: str, words: Sequence[str]) -> list[tuple[int, list[Path]]]:
    """A run's checkpoint files, grouped by step and in order. The files of one step hold the same policy."""
    outputs, by_steps = split_outputs(words)[0], dict[int, list[Path]]()
    for path in sorted(
        find_folder(str(find_checkpoint(run, outputs)), outputs).checkpoints.glob("[!.]*.safetensors")
    ):
        by_steps.setdefault(checkpoint.load(path).steps, []).append(path)
    return sorted(by_steps.items())
