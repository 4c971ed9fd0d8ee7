"""Converts between a log's values and an agent's, through the converter of the environment's spaces."""

import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from rlrun.compiler.jit import Array
from rlrun.data.columns import folded
from rlrun.data.log import BLOCK, FLAGS, Leaves, Log
from rlrun.envs.convert.actions import Actions
from rlrun.envs.convert.converter import Converter
from rlrun.envs.convert.masks import MASK
from rlrun.envs.convert.nested import leaves, name_of
from rlrun.envs.spaces import Spaces
from rlrun.errors import UserError
from rlrun.wording import counted, some

MARGIN = 0.05  # of an action's range
LEARNED = "what the policy can do, unless it learns anew with wider env.action_bounds"


class Source(NamedTuple):
    """The place in a log of one leaf of a space."""

    space: Any
    array: str  # the log's leaf
    columns: slice | list[int]
    labels: list[str]

    def of(self, values: Leaves, rows: Any = slice(None)) -> Array:
        """The leaf's values in these rows, with one axis of numbers."""
        chosen = values[self.array][rows]
        return chosen.reshape(len(chosen), -1)[:, self.columns]


Sources = dict[str, Source]


def frame_converter(task: Spaces, depth: int) -> Converter:
    """The converter of one frame. A built-in game has none, since agents take its own values."""
    frame = Box(task.obs.low[0], task.obs.high[0], dtype=task.obs.dtype.type) if depth > 1 else task.obs
    return task.converter or Converter.plain(frame, task.actions)


def in_env_spaces(converter: Converter, flat: Array, masks: Array | None = None) -> Leaves:
    """Converts an agent's flat observations, or the newest of each stack of them, to the environment's."""
    frames = flat if flat.shape[1:] == converter.obs_space.shape else flat[:, -1]
    if converter.layout.mask_in_rows:
        masks = converter.layout.masks(frames)
    flags = {} if masks is None else {FLAGS: converter.actions.flags_of(masks)}
    return converter.observations.raw(frames) | flags


def actions_in_env_spaces(converter: Converter, unscaled: Array) -> Leaves:
    own = converter.actions
    return Actions(own.outside, own.form._replace(scaled=False)).by_leaf(unscaled)


def as_written_today(log: Log, converter: Converter) -> Log:
    """Converts trajectories that are in the agent's form, if they fit this converter."""
    frame, shape = converter.obs_space.shape, log.obs[""].shape if log.in_agents_form else ()
    if frame not in (shape[1:], shape[2:]) or log.action[""].shape[1:] != converter.action_space.shape:
        return log
    if isinstance(space := converter.action_space, spaces.Discrete):
        _require_within(log, log.action, Source(space, "", slice(None), ["action"]), "action")
    obs, final = (in_env_spaces(converter, each[""]) for each in (log.obs, log.final))
    action = actions_in_env_spaces(converter, log.action[""])
    return replace(log, obs=obs, final=final, action=action, in_agents_form=False)


def sources(log: Log, kind: str, space: Space[Any], used: Any = None) -> Sources:
    """Finds each leaf of `space`, or each in `used`, in the log's "obs" or "action"."""
    wanted = {name_of(path): leaf for path, leaf in leaves(space) if used is None or name_of(path) in used}
    values: Leaves = getattr(log, kind)
    labels, file = log.labels(kind), log.files[0][0]
    sizes = {name: math.prod(leaf.shape or ()) for name, leaf in wanted.items()}
    if all(name in values and _is_alike(values[name], leaf.shape) for name, leaf in wanted.items()):
        return {name: Source(leaf, name, slice(None), labels[name]) for name, leaf in wanted.items()}
    names = labels.get("", [])
    if "" in wanted or len(names) != sum(sizes.values()) or values[""].ndim > 2:
        found = [
            f"{name} of shape {each.shape[1:]}".strip() for name, each in values.items() if name != FLAGS
        ]
        has = f"the {counted(len(names), 'column')} {some(names, 12)}" if log.names else some(found)
        noun = "an observation" if kind == "obs" else "an action"
        raise UserError(
            f"{file} has {has} for {noun}, and the environment's is {' '.join(str(space).split()):.300}, "
            f"which has {counted(sum(sizes.values()), 'number')}."
            + f" List that many in data.columns.{kind}."
            * bool(log.names)
        )
    ends = np.cumsum(list(sizes.values()))
    places = {name: list(range(end - sizes[name], end)) for name, end in zip(sizes, ends, strict=True)}
    if isinstance(space, spaces.Dict) and log.names and len(wanted) > 1:
        places = _by_name(names, sizes, kind, str(file))
    return {
        name: Source(leaf, "", places[name], [names[i] for i in places[name]])
        for name, leaf in wanted.items()
    }


def _is_alike(values: Array, shape: Any) -> bool:
    """Whether an array holds a leaf's values, in their own shape or as flat rows."""
    own = [size for size in values.shape[1:] if size != 1]
    return own == [size for size in shape if size != 1] or own == [math.prod(shape)]


def _by_name(names: list[str], sizes: dict[str, int], kind: str, file: str) -> dict[str, list[int]]:
    """Gives each column to the part that it is named after. Gymnasium may sort a Dict, so order cannot do."""
    places: dict[str, list[int]] = {leaf: [] for leaf in sizes}
    for i, name in enumerate(names):
        for leaf in sorted(sizes, key=len, reverse=True):
            if re.fullmatch(rf"({kind}[._])?{re.escape(folded(leaf))}([\W_\d].*)?", folded(name)):
                places[leaf].append(i)
                break
    for leaf in (leaf for leaf in sizes if len(places[leaf]) != sizes[leaf]):
        raise UserError(
            f"{file}: the environment's {kind} has the part {leaf}, which needs "
            f"{counted(sizes[leaf], 'column')} named after it, such as {leaf}{'.0' * (sizes[leaf] > 1)}. "
            f"data.columns.{kind} has {some(names, 12)}."
        )
    return places


def ends_of(leaf: Any) -> tuple[Array, Array]:
    """The lowest and the highest value of each of a leaf's numbers."""
    if isinstance(leaf, Box):
        return leaf.low.ravel().astype(np.float64), leaf.high.ravel().astype(np.float64)
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(math.prod(leaf.shape)), np.ones(math.prod(leaf.shape))
    first, counts = np.ravel(leaf.start), np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec)
    return first.astype(np.float64), (first + counts - 1).astype(np.float64)


def require_members(
    log: Log, converter: Converter, obs: Sources, action: Sources, has_env: bool, has_policy: bool
) -> None:
    """Raises for the first value that is not in its space. An observation may pass the bounds of a Box.

    If the task `has_policy` already, its bounds may be only the range of an earlier log. Actions a little
    beyond those are clipped.
    """
    for source in obs.values():
        if not isinstance(source.space, Box) or source.space.dtype == np.uint8:
            _require_within(log, log.obs, source, "observation")
    for leaf in converter.actions.leaves:
        source, is_number = action[leaf.name], leaf.bounds is not None
        if not (is_guess := is_number and has_policy and not has_env):
            _require_within(log, log.action, source, "action")
        if is_guess or (is_number and converter.actions.form.bounds):
            low, high = (each[leaf.columns] for each in ends_of(converter.actions.unscaled_space))
            margin = np.nan_to_num(high - low, posinf=0) * MARGIN * has_policy
            narrow = source._replace(space=Box(low - margin, high + margin, dtype=np.float64))
            _require_within(log, log.action, narrow, "action", LEARNED if has_policy else "env.action_bounds")


def _require_within(log: Log, values: Leaves, source: Source, noun: str, whose: str = "its bounds") -> None:
    if values[source.array].dtype == source.space.dtype == np.uint8 and noun == "observation":
        return
    (low, high), is_whole = ends_of(source.space), source.space.dtype.kind != "f"
    # A bound such as 0.1 is not exact in float32.
    slack = [0 if is_whole else 1e-6 * np.abs(np.nan_to_num(each)) for each in (low, high)]
    for first in range(0, log.steps, rows := BLOCK // len(low) + 1):
        block = source.of(values, slice(first, first + rows))
        is_beyond = (block < low - slack[0]) | (block > high + slack[1])
        for row, i in np.argwhere(is_beyond | (is_whole & (block % 1 != 0)) if is_whole else is_beyond)[:1]:
            problem = f"is outside {whose}, {low[i]:g} to {high[i]:g}"
            problem = problem if is_beyond[row, i] else "is not a whole number"
            raise log.error(first + row, source.labels[i], f"the {noun} {block[row, i]:.10g} {problem}")


def flags_source(log: Log, converter: Converter, obs: Sources) -> Source | None:
    """The place of the action mask, if both the task and the log have one."""
    if not converter.layout.mask:
        return None
    if FLAGS in log.obs:
        source: Source | None = Source(None, FLAGS, slice(None), log.labels("obs")[FLAGS])
    else:
        source = obs.get(MASK) if converter.mask_source == "observation" else None
    if source and len(source.labels) != (options := sum(converter.actions.choices)):
        raise UserError(
            f"{log.files[0][0]} has {counted(len(source.labels), 'flag')} in a mask, "
            f"and the actions have {options} options."
        )
    return source
