"""Converts an old config to today's keys, keeping its behaviour.

Each value here is what a config of format 1 or 2 meant when it left the key out. The values must not change
with today's defaults.
"""

import copy
from typing import Any

Values = dict[str, Any]

RENAMED = {
    f"rlrun.{then}": f"rlrun.{now}"
    for then, now in {
        "agents.ddpg.DDPG": "agents.td3.TD3",
        "agents.explore.rule.Rule": "agents.explore.strategy.Strategy",
        "agents.explore.rule.Softmax": "agents.explore.strategy.Softmax",
        "envs.atari.AtariSpec": "envs.emulators.atari.AtariSpec",
        "envs.console.ConsoleSpec": "envs.emulators.console.ConsoleSpec",
        "envs.game.GameSpec": "envs.builtin.game.GameSpec",
        "envs.gym.GymSpec": "envs.gym.spec.GymSpec",
        "envs.ple.PleSpec": "envs.ple.spec.PleSpec",
        "envs.rideshare.RideshareSpec": "envs.builtin.rideshare.RideshareSpec",
        "envs.rps.RPSSpec": "envs.builtin.rps.RPSSpec",
        "envs.tennis.TennisSpec": "envs.builtin.tennis.TennisSpec",
        "envs.world.WorldSpec": "envs.builtin.world.WorldSpec",
        "envs.zoo.PettingZooSpec": "envs.zoo.spec.PettingZooSpec",
    }.items()
}

CURVE = {"shape": "constant", "start": 1.0, "end": 0.0, "length": 1.0, "unit": "steps", "factor": None}
SELFPLAY = {"snapshot_every": None, "pool_size": 10, "latest_share": 0.5, "random_moves": 0.1, "games": 100}
RUN: Values = {"selfplay": SELFPLAY, "callbacks": [], "auto_defaults": False}
COLUMNS = dict.fromkeys(["episode", "obs", "action", "reward", "terminated", "truncated", "mask"], "auto")
DATA: Values = {"path": None, "columns": COLUMNS, "share": None, "held_out": 0.1, "sha256": None}
SECTIONS: dict[str, Values] = {
    "train": {"changes": []},
    "eval": {"opponent": "random", "random_opening": 0, "selection_steps": 0},
    "tracking": {"tags": {}, "note": None},
    "schedule": {"entropy": CURVE, "discount": CURVE | {"end": 1.0}, "anchor": CURVE | {"start": 0.0}},
}
SWEEP: Values = {"trials": None, "seed": 0, "population": 8, "generations": 10}
SWEEP |= {"replace": 0.25, "perturb": 0.2, "resample": 0.25}

ENV: Values = {"num_envs": 1, "max_episode_steps": None, "frame_skip": 1, "frame_stack": None}
ENV["solved"] = {"by": "mean", "episodes": 100, "goal": None, "gap": 0.0}
PLE = ENV | {"num_steps": 1, "fps": 30, "ale_actions": False, "options": {}, "rewards": {}}
PLE["pixels"] = {"grey": True, "size": None}
FORMAT_2_BOUND, ANY_BOUND = 1e9, 1e39  # a bound this large counted as infinite; no float32 reaches the second
CONVERTING: Values = {"precision": "float32", "scale_actions": False, "rounding": "nearest"}
CONVERTING["infinite_from"] = FORMAT_2_BOUND
OUTSIDE: Values = ENV | CONVERTING | {"options": {}, "copy_option": None, "workers": 0, "read_as": "auto"}
GYM: Values = OUTSIDE | {"mask": "off", "id": None, "factory": None, "wrappers": [], "omit": []}
GYM |= {"act_as": "auto", "channels": "auto", "vectorised": True, "compiled": True, "action_bounds": None}
GYM |= {"critic_only": [], "max_set_size": None}
ZOO = OUTSIDE | {"mask": "auto", "picture_size": 32, "grey": True, "compiled": False}
CITY = {"passengers": 7, "cars": 2, "variable": False, "size": 100, "max_cost": 9, "map_seed": 0}
ENVS: dict[str, Values] = {
    "AtariSpec": ENV | {"size": 84, "noop_max": 30, "sticky": 0.25, "full_actions": False},
    "BoardSpec": ENV,
    "ConsoleSpec": ENV
    | {"state": None, "buttons": None, "size": 84, "grey": True, "noop_max": 0, "options": {}},
    "GameSpec": PLE | {"backend": "native", "obs": "features", "legacy": False},
    "PettingZooSpec": ZOO,
    "PleSpec": PLE | {"obs": "auto"},
    "RPSSpec": ENV | {"options": {"first": "uniform", "second": "uniform", "collusion": 0.5}},
    "TennisSpec": ENV,
    "WorldSpec": ENV | {"obs": "onehot", "discount": 0.99, "options": {}},
    **dict.fromkeys(["GymSpec", "MinAtarSpec", "MiniGridSpec", "MujocoSpec"], GYM),
    **dict.fromkeys(["QueueSpec", "RideshareSpec"], ENV | {"obs": "features", "options": CITY}),
}
# A user's class is never imported. The keys that were always stored show which built-in class it extends.
ENVS_BY_KEYS: dict[tuple[str, ...], Values] = {
    ("vectorised", "compiled", "solved"): GYM,
    ("picture_size", "options", "solved"): ZOO,
}

OPTIMISER = {"optimiser": "adam", "optimiser_eps": 1e-8, "momentum": 0.0, "max_grad_norm": None}
DEEP: Values = OPTIMISER | {"engine": "auto", "precision": "float32", "reward_clip": None}
DEEP |= {"normalise_obs": False, "normalise_reward": False}
OFF_POLICY = DEEP | {"overlap": False, "replay": {"prioritised": False, "alpha": 0.6, "beta": 0.4}}
# Agents are recognised by their required settings, which users' subclasses have too.
AGENTS_BY_KEYS: dict[tuple[str, ...], Values] = {
    ("lr", "gamma", "update_every"): DEEP,
    ("warmup_steps", "gradient_steps", "tau", "replay"): OFF_POLICY,
    ("pretrain", "dueling", "distributional"): {"sequence_length": 32, "burn_in": 8, "dueling_hidden": []},
    ("learn_temperature", "target_entropy"): {"noise": "none", "noise_sigma": 0.1, "noise_theta": 0.15},
    ("gae_lambda", "shared_network", "log_std"): {"sequence_length": 32},
    ("nudge_weight", "add_node", "stagnation"): {"same_episodes": False},
}
# Format 2 stored every key above, and lacked these.
BEFORE_FORMAT_3: dict[tuple[str, ...], Values] = {
    ("engine", "normalise_obs", "normalise_reward", "reward_clip", "optimiser_eps"): {
        "normaliser": "clipped",
        "return_spread": 1.0,
    },
    ("actor_delay", "target_noise_clip"): {"bound_penalty": 0.0},
    ("log_std", "shared_network"): {"bound_penalty": 0.0},
    ("learn_temperature", "target_entropy"): {"entropy_per_number": -1.0},
}
PLAIN_CRITICS: Values = {"critics": None, "critic_layer_norm": None, "quantiles": 1, "dropped_quantiles": 2}

LAYERS: Values = {"hidden": [], "activation": "relu", "norm": "none", "dropout": 0.0, "init": "usual"}
CONVS = {"padding": "same", "conv_batch_norm": False, "reuse_patches": False, "centre_pixels": False}
MEMORY = {"size": 64, "head": []}


def migrated_config(values: Values) -> Values:
    """Converts a run's or a sweep's config to today's format. A current config comes back unchanged.

    The conversion depends only on which keys are missing, so it also works on a config.yaml that has left its
    folder. Damaged values are left for the config's reader to refuse.
    """
    values = {name: _renamed(section) for name, section in values.items()}
    sections = {name: section for name, section in values.items() if isinstance(section, dict)}
    old = {name: SECTIONS[name] for name in SECTIONS if name in sections}
    if "method" in sections.get("sweep", ()):
        old["sweep"] = SWEEP
    if schedule := sections.get("schedule"):
        old["schedule"] = old["schedule"] | dict.fromkeys(schedule, CURVE)
    if env := sections.get("env"):
        old["env"] = ENVS.get(_our_class(env)) or _by_keys(ENVS_BY_KEYS, env)
        if "scale_actions" in old["env"] and not env.keys() & CONVERTING.keys():
            values["env"] = _without_legacy(env, is_team="picture_size" in old["env"])
    if agent := sections.get("agent"):
        old |= RUN | {"data": DATA, "agent": _of_agent(agent, is_whole=values.keys() >= RUN.keys())}
        if "selection_steps" not in sections.get("eval", ()):  # which every config of format 3 has
            old["agent"] |= _by_keys(BEFORE_FORMAT_3, old["agent"] | agent)
        if {"log_std", "shared_network"} <= agent.keys():
            old["agent"] |= {"squash": False}
        keys = agent.keys() | old["agent"].keys()
        if {"twin_critics", "warmup_steps", "noise_sigma"} <= keys:
            old["agent"] |= PLAIN_CRITICS
        if {"warmup_steps", "gradient_steps", "tau", "replay", "overlap"} <= keys:
            old["agent"]["replay"] = old["agent"].get("replay", {}) | {"hindsight": 0.0}
    if network := sections.get("network"):
        old["network"] = {} if "_target_" in network else LAYERS | (CONVS if "convs" in network else {})
        if isinstance(memory := network.get("memory"), dict) and "cell" in memory:
            old["network"] = old["network"] | {"memory": MEMORY}
        is_pqn = _our_class(agent or {}) == "PQN" and values["agent"].get("layer_norm")
        if is_pqn and network.get("norm") == "batch" and "_target_" not in network:  # PQN used layer norm
            values["network"] = network | {"norm": "layer"}
    if {"counter", "lll_on", "network"} <= sections.get("explore", {}).keys():
        old["explore"] = {"network": OPTIMISER}
    return _filled(values, old)


def migrated_plan(plan: Values) -> Values:
    """Converts a sweep's plan.json to today's format."""
    return _filled(plan, {"space": {"settings": SWEEP | {"spaces": {}}}})


def without_masks(values: Values, tree: Values) -> Values:
    """Sets `env.mask=off` if the checkpoint's `tree` shows that the run used no mask.

    Formats 1 and 2 stored `env.mask=auto` even where they ignored a mask.
    """
    kept = (tree.get("interface") or {}).get("mask_source") or tree["spaces"][0].get("mask")
    if kept or values["env"].get("mask") != "auto":
        return values
    return values | {"env": values["env"] | {"mask": "off"}}


def _without_legacy(env: Values, is_team: bool) -> Values:
    """Replaces `env.legacy` with the keys that now give the same behaviour.

    With `env.legacy=true`, format 2 converted an outside environment's spaces as format 1 always did.
    """
    rest = {key: value for key, value in env.items() if key != "legacy"}
    if not env.get("legacy", True):
        return rest
    rest |= {"read_as": "flat", "rounding": "truncate", "infinite_from": ANY_BOUND}
    if is_team:
        return rest | {"grey": True}
    if "MinAtar/" in str(env.get("id")):  # format 1 trained on the package's own games
        rest["compiled"] = False
    return rest | {"act_as": "flat", "mask": "off"}


def _of_agent(agent: Values, is_whole: bool) -> Values:
    """The old values of an agent's missing keys.

    A user's agent gets none if the config `is_whole`, with all of today's sections, since it then has every
    key that it takes.
    """
    may_extend_ours = not is_whole and ("engine" in agent or "nudge_weight" in agent)
    return _by_keys(AGENTS_BY_KEYS, agent) if _our_class(agent) or may_extend_ours else {}


def _renamed(section: Any) -> Any:
    if isinstance(section, dict) and (now := RENAMED.get(str(section.get("_target_")))):
        return section | {"_target_": now}
    return section


def _our_class(section: Values) -> str:
    """The class name in a section's `_target_`, or "" for a user's class."""
    target = str(section.get("_target_"))
    return target.rpartition(".")[2] if target.startswith("rlrun.") else ""


def _by_keys(table: dict[tuple[str, ...], Values], section: Values) -> Values:
    found = [old for keys, old in table.items() if all(key in section for key in keys)]
    return {key: value for old in found for key, value in old.items()}


def _filled(values: Values, old: Values) -> Values:
    result = dict(values)
    for key, value in old.items():
        if key not in values:
            result[key] = copy.deepcopy(value)
        elif isinstance(value, dict) and isinstance(values[key], dict):
            result[key] = _filled(values[key], value)
    return result
