"""Plays a few steps of an outside environment before a run, to learn what its spaces do not say."""

import contextlib
import copy
import dataclasses
import inspect
from dataclasses import dataclass, field
from typing import Any, get_args

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.utils.env_checker import data_equivalence

from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import MaskSource, mask_of
from rlrun.envs.gym.making import OLD_API, Env, Maker
from rlrun.envs.gym.workers import in_a_worker
from rlrun.errors import RunError, UserError
from rlrun.games.exact import Model, tabulate

STEPS = 8
# These keep statistics of their own, which no checkpoint has.
ADAPTIVE = (gymnasium.wrappers.NormalizeObservation, gymnasium.wrappers.NormalizeReward)


@dataclass
class Findings:
    observation_space: Space[Any]
    action_space: Space[Any]
    limit: int | None  # its own, in frames
    model: Model | None
    adaptive: list[str]  # those of its wrappers that are
    samples: list[Any] = field(default_factory=list)  # observations
    mask: tuple[MaskSource, Any] | None = None  # the first that it gave, and where
    keeps_to_seed: bool = True
    one_to_a_process: bool = False


# A config is checked several times, and a sweep's hundreds of times. Each entry keeps its source alive.
_found: dict[tuple[Any, ...], tuple[Maker, Findings]] = {}


def forget() -> None:
    """At the start of each command: in a notebook, the environment's code or data may have changed."""
    _found.clear()


def probe(make: Maker, alone: bool) -> Findings:
    """If `alone`, no process will hold two of it, so that is not tried."""
    key = id(make.source), repr(make.options), repr(make.wrappers), make.limit, alone
    if key not in _found:
        _found[key] = make, _anywhere(make, alone)
    return _found[key][1]


def _anywhere(make: Maker, alone: bool) -> Findings:
    try:
        return _examine(make, alone)
    except UserError:
        raise
    except Exception as error:  # this process may hold its one instance already
        with contextlib.suppress(Exception):
            return dataclasses.replace(in_a_worker(_examine, make, True), one_to_a_process=True)
        raise error


def _examine(make: Maker, alone: bool) -> Findings:
    with contextlib.closing(make()) as env:
        wrappers, inner = list[Env](), env
        while isinstance(inner, gymnasium.Wrapper):
            wrappers, inner = [*wrappers, inner], inner.env
        limits = [
            vars(each).get("_max_episode_steps") for each in wrappers
        ]  # TimeLimit has no public way to tell
        as_made = all(type(each).__module__ == "gymnasium.wrappers.common" for each in wrappers)
        adaptive = [type(each).__name__ for each in wrappers if isinstance(each, ADAPTIVE)]
        found = Findings(
            env.observation_space,
            env.action_space,
            min(filter(None, limits), default=None),
            _model(env) if as_made else None,
            adaptive,
        )
        actions = Actions(env.action_space, "parts")
        taken = inspect.signature(inner.reset).parameters
        if "seed" not in taken and not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            raise UserError(f"{make.setting} has Gym's old interface: its reset takes no seed. {OLD_API}.")
        try:
            first, second = (_play(env, actions, found, make.setting) for _ in range(2))
            found.keeps_to_seed = bool(adaptive) or data_equivalence(first, second, exact=True)
        except UserError:
            raise
        except Exception:  # the run will meet it too, and record it
            pass
        if not alone:
            try:
                with contextlib.closing(make()) as another:
                    if found.samples:  # many simulators start only at their first reset
                        another.reset(seed=0)
            except Exception:
                found.one_to_a_process = True
    return found


def _play(env: Env, actions: Actions, found: Findings, setting: str) -> list[Any]:
    """From seed 0, with the first action that is allowed. Returns the observations and rewards."""
    outcome: Any = env.reset(seed=0)
    if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict | None)):
        raise UserError(f"{setting} has Gym's old interface: its reset returns no info. {OLD_API}.")
    (obs, info), seen, ended = outcome, [], False
    for steps_left in range(STEPS, -1, -1):
        found.samples.append(copy.deepcopy(obs))
        seen.append(found.samples[-1])
        if ended or not steps_left:
            return seen
        masks = [
            (place, mask)
            for place in get_args(MaskSource)
            if (mask := mask_of(env, obs, info, place)) is not None
        ]
        found.mask = found.mask or copy.deepcopy(next(iter(masks), None))
        outcome = env.step(_first_allowed(actions, masks[0][1] if masks else None))
        if len(outcome) == 4:
            raise UserError(f"{setting} has Gym's old interface: its step returns four values. {OLD_API}.")
        obs, reward, terminated, truncated, info = outcome
        seen.append(reward)
        ended = terminated or truncated
    return seen


def _first_allowed(actions: Actions, mask: Any) -> Any:
    space, chosen = actions.space, [0] * len(actions.choices)
    with contextlib.suppress(ValueError):  # a mask that does not fit is warned of
        flags = np.split(actions.flags(mask), np.cumsum(actions.choices[:-1]))
        if not all(each.any() for each in flags[: len(chosen)]):
            raise RunError("nothing is allowed")
        chosen = [int(each.argmax()) for each in flags[: len(chosen)]]
    if isinstance(space, Discrete):
        action = actions.outward(np.array(chosen))[0]
        return action.item() if isinstance(actions.outside, Discrete) else action
    row = np.zeros(space.shape, np.float32).clip(space.low, space.high)
    row[: len(chosen)] = chosen
    return actions.outward(row[None])[0]


def _model(env: Env) -> Model | None:
    """Toy text environments, such as FrozenLake, list each action's outcomes in `P`. Many list none for the
    states in which the task has ended, or leave out whether an outcome ends it.
    """
    table, spaces = getattr(env.unwrapped, "P", None), (env.observation_space, env.action_space)
    counts = [int(space.n) for space in spaces if isinstance(space, Discrete) and space.start == 0]
    if not isinstance(table, dict) or len(counts) < 2:
        return None

    def outcomes(state: int, action: int) -> list[Any]:
        listed = table[state][action] if len(table.get(state, ())) else ()
        return [(*each, False)[:4] for each in listed] or [(1.0, state, 0.0, True)]

    try:
        model = tabulate(
            [[outcomes(state, action) for action in range(counts[1])] for state in range(counts[0])]
        )
    except (LookupError, TypeError, ValueError):  # it is some other table
        return None
    return model if model.next_state.min() >= 0 and model.next_state.max() < counts[0] else None
