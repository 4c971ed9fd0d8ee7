"""Describes an exported model's inputs and outputs, and the wrappers that its caller must apply."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rlrun.compiler.jit import Array
from rlrun.envs.convert.converter import ALONE
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.redaction import redacted
from rlrun.training.building.check import Config

# Wrappers from these modules change neither observations nor actions. Nor does a reward wrapper.
UNSEEN = ("gymnasium.wrappers.common", "gymnasium.wrappers.rendering", "gymnasium.wrappers.stateful_reward")
SEEN = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper)
ANY_NUMBER = Box(-np.inf, np.inf, ())


def described(
    config: Config, inputs: dict[str, Array], outputs: dict[str, Array], raw: bool, mask: bool
) -> dict[str, Any]:
    spaces, memory = config.spaces, [ANY_NUMBER] * bool(config.setup.memory)
    converter = spaces.one_player
    space = converter.observations.without_flags if converter and spaces.layout.mask_in_rows else spaces.obs
    own: Space[Any] = spaces.unscaled_actions
    if spaces.converter and not spaces.converter.acts_in_one_array:
        own = spaces.converter.env_action_space
    taken = [leaf for leaf, _ in _raw_leaves(config)] if raw and converter else [space]
    ends = [*taken, *[MultiBinary(1)] * mask, *memory, *spaces.action_leaves, *memory]
    bounds = {name: _bounds(each) for name, each in zip([*inputs, *outputs], ends, strict=True)}
    tensors = {
        end: {name: _form(values) for name, values in arrays.items()}
        for end, arrays in {"inputs": inputs, "outputs": outputs}.items()
    }
    for name, axes in free_axes(config, inputs, raw).items():
        tensors["inputs"][name]["shape"] = [axes.get(i, size) for i, size in enumerate(inputs[name].shape)]
    obs: dict[str, Any] = {
        "shape": ["batch", *space.shape],
        "dtype": str(space.dtype),
        "about": "Unscaled, and flattened unless a Box. Stacked frames are oldest first.",
    }
    if spaces.layout.sets:
        obs = {"about": "An input for each part. Of a set's things, only the first `count` are read."}
    if isinstance(space, MultiAgentSpace):
        obs["players"] = space.players
        if space.mask:
            obs["mask_flags"] = space.mask
    action = _form(next(iter(outputs.values()))) if own.shape is not None else {}
    if isinstance(own, Discrete):
        action["choices"] = list(getattr(config.env, "action_names", range(own.start, own.start + own.n)))
    elif isinstance(own, Box):
        action |= {end: list(map(str, getattr(own, end).ravel())) for end in ("low", "high")}
    else:
        action["space"] = str(own)
    about = "Zeros at an episode's start, and then the last step's next_memory."
    return {
        "obs": obs,
        "action": action,
        **({"memory": _form(outputs["next_memory"]) | {"about": about}} if memory else {}),
        **tensors,
        "bounds": bounds,
        "wrappers": _wrappers(config),
        "agent": config.run.agent["name"],
        "env": redacted(config.run.env),
    }


def _raw_leaves(config: Config) -> Iterator[tuple[Space[Any], str | None]]:
    """The space of each raw input and, if it holds a set's things, the name of their axis."""
    assert config.spaces.converter
    observations = config.spaces.converter.observations
    for name, (_, leaf) in observations.leaves.items():
        if not (things := observations.sets.get(name)):
            yield leaf, None
            continue
        number = list(observations.sets).index(name)
        yield from ((own, f"things{number or ''}") for _, own in things.each.leaves.values())
        yield Box(0, np.inf, ()), None  # their count


def free_axes(config: Config, inputs: dict[str, Array], raw: bool) -> dict[str, dict[int, str]]:
    """The names of each input's axes that may have any size."""
    free = {name: {0: "batch"} for name in inputs}
    leaves = _raw_leaves(config) if raw and config.spaces.one_player else ()
    for name, (_, things) in zip(inputs, leaves, strict=False):
        free[name] |= {1 + len(config.spaces.layout.frames): things} if things else {}
    return free


def _form(values: Array) -> dict[str, Any]:
    return {"shape": ["batch", *values.shape[1:]], "dtype": str(values.dtype)}


def _bounds(space: Space[Any]) -> dict[str, Any]:
    """A space's low and high bounds, as text since JSON has no infinity.

    Each is one value if all entries share it, or else a list.
    """
    ends: tuple[Any, Any]
    if isinstance(space, Discrete | MultiDiscrete):
        ends = space.start, space.start + (space.n if isinstance(space, Discrete) else space.nvec) - 1
    else:
        ends = (space.low, space.high) if isinstance(space, Box) else (0, 1)
    bounds = {}
    for name, end in zip(("low", "high"), map(np.ravel, ends), strict=True):
        if end.dtype.kind == "f":  # the largest float stands for no bound
            end = np.where(np.abs(end) < np.finfo(np.float32).max, end, np.copysign(np.inf, end))
        bounds[name] = str(end[0]) if (end == end[0]).all() else list(map(str, end))
    return bounds


def _wrappers(config: Config) -> list[dict[str, Any]]:
    """The wrappers between the bare environment and the model, innermost first, and what each changes."""
    if not isinstance(config.env, ProbedSpec):
        return []
    facts, found = config.env.findings.facts, []
    outer = facts.observation_spaces.get(ALONE), facts.action_spaces.get(ALONE)
    for kind, *inner in facts.wrappers:
        is_unseen = kind.__module__ in UNSEEN or issubclass(kind, gymnasium.RewardWrapper)
        if issubclass(kind, SEEN) or not is_unseen:
            pairs = zip(("observation", "action"), inner, outer, strict=True)
            changes = {
                name: {"inner": " ".join(str(before).split()), "outer": " ".join(str(after).split())}
                for name, before, after in pairs
                if before != after
            }
            found.append({"name": kind.__name__} | changes)
        outer = inner[0], inner[1]
    return found[::-1]
