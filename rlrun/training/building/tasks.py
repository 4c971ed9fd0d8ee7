"""Identifies a run's task. Two runs share a task only if their returns mean the same.

Reports, sweeps' winners and pruning all use `task_values`.
"""

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium import wrappers

from rlrun.config.layers import differ, flattened
from rlrun.config.parsing import plain
from rlrun.config.variables import as_stored, hidden_marks
from rlrun.data.no_env import is_without_simulator
from rlrun.envs.gym import making
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.envs.spec import FALLBACK_CAP
from rlrun.errors import UserError
from rlrun.labels import as_typed, short_texts
from rlrun.redaction import mapped_text, redacted
from rlrun.runs.schema import RANDOM
from rlrun.training.building.check import Config
from rlrun.training.building.levels import on_level

Task = dict[str, Any]  # by dotted key

# Every key of `env` except these is part of the task, so a new key counts by default.
NOT_OF_THE_TASK = (
    # How the environment is run and judged
    *("num_envs", "workers", "vectorised", "compiled", "backend", "solved", "copy_option"),
    # What the agent sees
    *("obs", "pixels", "frame_stack", "read_as", "channels", "omit", "size", "grey", "picture_size"),
    *("critic_only", "max_set_size"),
    # How its spaces are converted
    *("precision", "act_as", "scale_actions", "action_bounds", "whole_actions", "rounding", "infinite_from"),
    # How the agent acts. The time limit is compared in frames, so frame skip does not change the task.
    *("mask", "ale_actions", "full_actions", "buttons", "frame_skip"),
)
ALSO_OF_THE_TASK = ("eval.opponent", "eval.random_opening", "eval.fallback_cap")
LIMIT = "env.max_episode_steps"
# These override `step`, and still leave rewards and episodes as they are.
ONLY_OBSERVE = (
    wrappers.FrameStackObservation,
    wrappers.TimeAwareObservation,
    wrappers.RecordEpisodeStatistics,
)


def is_task_key(key: str) -> bool:
    """Whether a config key, or the choice of a group, can change the task."""
    group, name, *_ = *key.lstrip("+").split("."), "name"
    return (
        name not in NOT_OF_THE_TASK
        if group == "env"
        else f"{group}.{name}" in (*ALSO_OF_THE_TASK, "train.levels")
    )


def task_facts(config: Config) -> dict[str, Any]:
    """The facts about a task that its config does not show.

    A run stores them, since a report imports no user's class.
    """
    stated = _last_level(config.values)
    found, stated = flattened(as_stored(plain(config.env), stated)), flattened(stated)
    return {
        "last_level": redacted(
            {key: value for key, value in found.items() if differ(stated.get(key), value)}
        ),
        "masks": any(isinstance(level, ProbedSpec) and bool(level.mask_source) for level in config.levels),
        "marks": hidden_marks(config.values),
        "pure_wrappers": [name for name in map(_target, stated.get("wrappers", ())) if _is_pure(name)],
    }


def task_values(values: dict[str, Any], info: Mapping[str, Any]) -> Task:
    """A run's task, from its config and its run.json. Keys that are null or empty are left out."""
    facts = info.get("task", {})
    env = flattened(_last_level(values)) | facts.get("last_level", {})
    env["wrappers"] = [
        {"_target_": entry} if isinstance(entry, str) else entry
        for entry in env.get("wrappers") or ()
        if not _is_known_to_be_pure(_target(entry))
    ]
    env["max_episode_steps"] = (env.get("max_episode_steps") or 0) * env.get("frame_skip", 1) or None
    task = {f"env.{key}": value for key, value in env.items() if is_task_key(f"env.{key}")}
    usual = {"opponent": RANDOM, "random_opening": 0}  # defaults, which a task's name leaves out
    task |= {
        f"eval.{key}": value
        for key, value in values.get("eval", {}).items()
        if f"eval.{key}" in ALSO_OF_THE_TASK and value != usual.get(key)
    }
    if is_without_simulator(env):  # an estimate is of the held-out episodes of one log
        task |= {"data": str(values["data"]["sha256"])[:8], "data.held_out": values["data"]["held_out"]}
    if "eval.fallback_cap" in task:
        task["eval.fallback_cap"] = task["eval.fallback_cap"] or FALLBACK_CAP
    if task[LIMIT]:
        task.pop("eval.fallback_cap", None)
    task = {key: value for key, value in task.items() if value not in (None, []) or ".options." in key}
    return without_wrappers(identified(task, info), facts.get("pure_wrappers", ()))


def without_wrappers(task: Task, names: Collection[str]) -> Task:
    left = [entry for entry in task.get("env.wrappers", ()) if _target(entry) not in names]
    return {
        key: value for key, value in (task | {"env.wrappers": left}).items() if left or key != "env.wrappers"
    }


def identified(values: dict[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
    """Values without passwords, with a hash added to each RUN, variable and function from Python."""
    names = {name: f"{run['name']}@{run['sha256'][:8]}" for name, run in info.get("kept", {}).items()}
    if str(factory := values.get("env.factory")).startswith(making.UNNAMED) and "env" in info.get(
        "given", ()
    ):
        names[factory] = f"{factory}@{info['given']['env']}"
    names |= {text: f"{text}@{mark}" for text, mark in info.get("task", {}).get("marks", {}).items()}
    return mapped_text(redacted(values), lambda _, text: names.get(text, text))


def differing_keys(tasks: Sequence[Task]) -> list[str]:
    keys = dict.fromkeys(key for task in tasks for key in task)
    return [key for key in keys if any(differ(task.get(key, ...), tasks[0].get(key, ...)) for task in tasks)]


def number_of(task: Task, tasks: list[Task]) -> int:
    """The index of `task` among the distinct `tasks`. It is appended to them if it is new."""
    for number, other in enumerate(tasks):
        if task == other or not differing_keys([task, other]):
            return number
    tasks.append(task)
    return len(tasks) - 1


def distinct_names(names: Iterable[str], tasks: Sequence[Task]) -> list[str]:
    """Adds to each task's name the values that tell it from others of that name."""
    namesakes: dict[str, list[Task]] = {}
    for name, task in (named := list(zip(names, tasks, strict=True))):
        namesakes.setdefault(name, []).append(task)
    keys = {name: differing_keys(group) for name, group in namesakes.items()}

    def word(key: str, name: str, task: Task) -> str:
        texts = short_texts(key, [each.get(key) for each in namesakes[name] if key in each or not name])
        return f"{key.removeprefix('env.')}={texts[as_typed(task.get(key))]}"

    def words(name: str, task: Task) -> list[str]:
        return [name, *(word(key, name, task) for key in keys[name] if key in task or not name)]

    return [" ".join(words(name, task)).strip() for name, task in named]


def _last_level(values: dict[str, Any]) -> dict[str, Any]:
    """The `env` section that evaluation plays."""
    return on_level(values["env"], (values.get("train", {}).get("levels") or [{}])[-1])


def _target(entry: Any) -> str:
    return str(entry.get("_target_") if isinstance(entry, Mapping) else entry)


def _is_known_to_be_pure(name: str) -> bool:
    """Gymnasium's wrappers and our own are safe to import."""
    return bool(re.fullmatch(r"(rlrun|gymnasium\.wrappers)\.[A-Z]\w*", name)) and _is_pure(name)


def _is_pure(name: str) -> bool:
    """Whether a wrapper changes only what the agent sees or how it acts."""
    with contextlib.suppress(UserError):
        kind: Any = making.wrapper(name).func
        bases = gymnasium.ObservationWrapper, gymnasium.ActionWrapper, *ONLY_OBSERVE
        return isinstance(kind, type) and any(
            issubclass(kind, base) and (kind.step, kind.reset) == (base.step, base.reset) for base in bases
        )
    return False
