"""Converts a checkpoint's tree to the current format: its policy, its opponents and its training state."""

from typing import Any

import numpy as np

from rlrun.runs.migrations.configs import ANY_BOUND, FORMAT_2_BOUND, migrated_config, without_masks
from rlrun.runs.migrations.engines import in_one_form

Tree = dict[str, Any]

FORBIDDEN = -3e38  # the value of an action that a mask forbids

# Format 1 stored every attribute, including these, which follow from the config or last only one step.
AGENT_EXTRAS = ("reward_shape", "_chosen", "_unclipped", "uses_epsilon", "gamma", "stack", "alpha", "beta")
ENV_EXTRAS = ("count", "depth", "fps", "game", "limit", "mixes", "collusion", "finds_best")


def migrated(header: Tree, tree: Tree) -> tuple[Tree, Tree]:
    """Returns a checkpoint's config and its tree, both in today's format."""
    config = migrated_config(header["config"])
    for opponent in tree["opponents"].values():
        opponent["config"] = migrated_config(opponent["config"])
    if header["format"] < 2:
        tree = _from_format_1(config, tree)
    if header["format"] < 3:
        config, tree = without_masks(config, tree), _from_format_2(config, tree)
    return config, tree


def _from_format_2(config: Tree, tree: Tree) -> Tree:
    """Converts a tree of format 2, which stored the spaces, a player's `interface` and `seats` separately."""
    if tree["training"] is not None:
        in_one_form(tree["training"]["loop"]["agent"], config)
    for holder in tree, *tree["opponents"].values():
        (obs, actions), converter = holder["spaces"], None
        if interface := holder.pop("interface", None):
            converter = _of_one_player(interface)
        if seats := holder.pop("seats", None):
            converter = _of_team(seats, bool(obs["mask"]))
        actions = actions | {"start": 0, "dtype": "int64"} if "n" in actions else actions
        holder["spaces"] = {"obs": obs, "actions": actions, "converter": converter}
    return tree


def _of_one_player(interface: Tree) -> Tree:
    """The converter for a single player. Format 2 ignored any mask that it had not found before the run."""
    spaces, source = (interface["observation_space"], interface["action_space"]), interface["mask_source"]
    reading = {"flatten": interface["flatten"], "mask": interface["mask"]}
    player = _player(None, *spaces, interface["parts"] or {}, reading, interface["mode"])
    return {"players": [player], "mask_source": source, "mask_optional": False, "ignores_masks": not source}


def _of_team(seats: Tree, has_flags: bool) -> Tree:
    """The converter for a team. Format 2 made a team's images grey."""
    players = [
        _player(name, sees, does, parts, {"picture_size": size, "grey": True}, "flat" if parts else "legacy")
        for name, (sees, does, size, parts) in seats["each"].items()
    ]
    source = "info" if seats["masks_in_info"] else None
    return {"players": players, "mask_source": source, "mask_optional": False, "ignores_masks": not has_flags}


def _player(name: Any, sees: Tree, does: Tree, parts: Tree, reading: Tree, mode: str) -> Tree:
    acting = {"mode": mode, "scaled": False, "truncated": False, "infinite_from": FORMAT_2_BOUND}
    if mode == "legacy":
        acting |= {"mode": "flat", "truncated": True, "infinite_from": ANY_BOUND}
    spaces = {"observation_space": sees, "action_space": does}
    return {"name": name, "parts": parts, "reading": reading, "acting": acting} | spaces


def _from_format_1(config: Tree, tree: Tree) -> Tree:
    if (training := tree["training"]) is not None:
        training["callbacks"] = {"stopped_by": None, "each": []}
        loop, progress = training["loop"], _renamed(training, ledger="progress")["progress"]
        _renamed(loop, referee="solved", tally="statistics")
        _renamed(progress["done_at"], judge="record")
        loop["agent"], loop["envs"] = _agent(loop["agent"], config), _envs(loop["envs"])
        progress["best_policy"] = progress["best_policy"] and policy(progress["best_policy"], config)
    for opponent in tree["opponents"].values():
        opponent["policy"] = policy(opponent["policy"], opponent["config"])
    return tree | {"policy": policy(tree["policy"], config)}


def policy(state: Tree, config: Tree) -> Tree:
    if not _is_built_in(config):
        return state
    if "each" in state:
        return {"each": policy(state["each"], config)}
    state = _without(state, "distribution", "outputs")
    if state.get("log_std"):  # log_std was a linear layer whose input was zero
        state["log_std"] = {"bias": state["log_std"]["out.bias"]}
    return state


def _agent(state: Tree, config: Tree) -> Tree:
    if state["policy"].keys() == {"each"} and "clock" in state.get("each", ()):  # independent learners
        inner = {"policy": policy(state["policy"], config), "each": _agent(state["each"], config)}
        return _renamed(state | inner, _totals="metrics")
    if not _is_built_in(config):
        return state
    if log_std := state["policy"].get("log_std"):
        _drop_log_std_weight(state["optimiser"], len(log_std["out.bias"]))
    state = _renamed(_without(state, *AGENT_EXTRAS), _totals="metrics", rule="explore")
    state["policy"] = policy(state["policy"], config)
    if "_running_returns" in state:
        state |= {"normalisers": {"returns": state.pop("_running_returns")}, "added_optimiser": None}
    if "replay" in state:
        state["replay"] = {"buffer": _without(state["replay"], *AGENT_EXTRAS), "rounds": state.pop("rounds")}
    if "rollout" in state:
        state["rollout"] = {"buffer": state["rollout"]}
    if "explore" in state:
        state["explore"] = explore = _without(state["explore"], *AGENT_EXTRAS)
        if "replay" in (counter := explore.get("counter", ())):
            explore["counter"] = _without(counter, "gamma") | {"replay": _without(counter["replay"], "stack")}
    if "drift" in state:
        state["explore"] = {"drift": state.pop("drift")}
    if "log_temperature" in state:  # SAC, which had no noise
        state["explore"] = {}
    if "critic_optimiser" in state:
        state["critics"] = {"online": state["critics"], "targets": state.pop("target_critics")}
    if "latest" in state:
        latest = state.pop("latest")
        state["latest_q"] = latest and _q_values(latest[0], latest[1], config["agent"])
    return state


def _drop_log_std_weight(optimiser: Tree, size: int) -> None:
    """Removes the old log_std weight from an optimiser's state, where it came last but for its bias."""
    if "means" in optimiser:  # compiled: two rows of a padded width
        for averages in optimiser["means"], optimiser["squares"]:
            averages[-1] = averages[-1].reshape(2, -1)[1, :size].copy()
    else:
        bias = optimiser["param_groups"][0]["params"].pop()
        if optimiser["state"]:
            optimiser["state"][bias - 1] = optimiser["state"].pop(bias)


def _q_values(head: np.ndarray, masks: np.ndarray | None, settings: Tree) -> np.ndarray:
    if head.ndim == 3:
        probs = np.exp(head - head.max(axis=2, keepdims=True))
        head = (
            probs @ np.linspace(settings["v_min"], settings["v_max"], settings["atoms"]) / probs.sum(axis=2)
        )
    return head if masks is None else np.where(masks > 0, head, FORBIDDEN)


def _envs(state: Tree) -> Tree:
    if "inner" in state:  # a stack of frames
        state["inner"] = _envs(state["inner"])
    if "valid" in state:  # an environment's own vector version
        state["seen"] = {}
    if "envs" in state.get("env", ()):  # one of our games, by its Gymnasium id
        state["env"]["envs"] = _envs(state["env"]["envs"])
    return _without(state, *ENV_EXTRAS)


def _is_built_in(config: Tree) -> bool:
    """Whether the agent is one of rlrun's. The stored form of users' own agents has not changed."""
    return config["agent"]["_target_"].startswith("rlrun.")


def _without(state: Tree, *names: str) -> Tree:
    return {name: value for name, value in state.items() if name not in names}


def _renamed(state: Tree, **names: str) -> Tree:
    """Renames keys of `state` in place, and returns it."""
    state.update({new: state.pop(old) for old, new in names.items() if old in state})
    return state
