"""Plays one copy of an outside environment with no agent, to learn what its spaces do not say."""

import contextlib
import copy
import inspect
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Discrete, Space
from gymnasium.utils import seeding

from rlrun.compiler.streams import derive_seeds
from rlrun.envs.convert.actions import ActionForm, Actions
from rlrun.envs.convert.converter import ALONE
from rlrun.envs.convert.masks import MaskSource, mask_method, mask_of
from rlrun.envs.convert.nested import at, leaves, name_of
from rlrun.envs.convert.sets import count_of
from rlrun.envs.copies import Copy
from rlrun.envs.exact import Model, tabulate
from rlrun.envs.gym.goals import GoalFacts, Trail, examined
from rlrun.envs.gym.guess import is_omitted
from rlrun.envs.gym.making import OLD_API, Env
from rlrun.errors import RunError, UserError

Views = dict[Any, tuple[Any, Any]]  # the observation and the info of each player who is to act
GOAL_STEPS = 60  # the steps on which an environment's methods for goals are tried
SET_STEPS = 500  # the steps in which its sets are measured


class Seen(NamedTuple):
    player: Any
    episode: int
    step: int
    obs: Any


class Wrapping(NamedTuple):
    """A wrapper, and the spaces of what it wraps."""

    kind: type
    observation_space: Space[Any]
    action_space: Space[Any]


@dataclass
class Facts:
    observation_spaces: dict[Any, Space[Any]]  # by player
    action_spaces: dict[Any, Space[Any]]
    takes_turns: bool = False
    wrappers: list[Wrapping] = field(default_factory=list)  # outermost first
    limit: int | None = None  # the limit of its TimeLimit wrappers, in frames
    model: Model | None = None
    seen: list[Seen] = field(default_factory=list)
    masks: dict[Any, tuple[MaskSource, Any]] = field(default_factory=dict)  # each player's first mask
    lacked_mask: bool = False  # whether some step had no mask


class Chooser:
    """Chooses actions that a mask allows: at random, or with `plain` the first option and zeros."""

    BATCH = 256  # converting actions one at a time takes longer than most steps

    def __init__(self, space: Space[Any], seed: int) -> None:
        self.actions = Actions(space, ActionForm("parts"))
        # With the seed itself, it would draw the same numbers as the environment.
        self.rng = np.random.default_rng(derive_seeds(seed, "trial"))
        self.unmasked: Iterator[Any] = iter(())

    def choose(self, mask: Any, plain: bool = False) -> Any:
        if mask is not None and self.actions.choices:
            with contextlib.suppress(ValueError):  # a mask that does not fit is refused later
                return self._draw(self.actions.flags(mask), 1, plain)[0]
        if plain:
            return self._draw(self.actions.flags(None), 1, plain)[0]
        if (action := next(self.unmasked, None)) is None:
            self.unmasked = iter(self._draw(self.actions.flags(None), self.BATCH))
            action = next(self.unmasked)
        return action

    def _draw(self, flags: Any, count: int, plain: bool = False) -> Any:
        actions, rng, space = self.actions, None if plain else self.rng, self.actions.space
        rows = np.zeros((count, *(space.shape or (1,))), np.float32)
        if not isinstance(space, Discrete):
            if rng:
                low, high = (np.nan_to_num(end, posinf=1, neginf=-1) for end in (space.low, space.high))
                rows[:] = low + rng.random(rows.shape) * (high - low)
            rows = rows.clip(space.low, space.high)
        for column, (start, options) in enumerate(zip(actions.starts, actions.choices, strict=False)):
            if not len(allowed := np.flatnonzero(flags[start : start + options])):
                raise RunError("nothing is allowed")
            rows[:, column] = allowed[rng.integers(len(allowed), size=count)] if rng else allowed[0]
        own = actions.outward(rows)
        return own.tolist() if isinstance(actions.outside, Discrete) else own


class Trial:
    """Plays every player of one copy of an environment. Each kind of environment has a subclass."""

    mask_sources: tuple[MaskSource, ...] = ("observation", "info")
    limit: int | None = None  # the most steps in an episode

    def __init__(self, env: Copy, facts: Facts) -> None:
        self.env, self.facts = env, facts
        self.episode, self.steps = -1, 0
        self.choosers: dict[Any, Chooser] = {}
        self.masks: dict[Any, Any] = {}  # of the players who are to act
        self.step_seconds: list[float] = []

    def reset(self, seed: int | None, action_seed: int) -> Any:
        """Starts an episode, and returns the observation of each player who is to act."""
        return self._begin(self._reset(seed), action_seed)

    def move_on(self, action_seed: int) -> Any:
        """Starts an episode with no seed, but where possible with the random state that seed 0 would give."""
        return self._begin(self._move_on(), action_seed)

    def drew_from_np_random(self) -> bool:
        """Whether the environment has drawn from `np_random` since `move_on`."""
        return False

    def step(self, plain: bool = False) -> tuple[Any, bool]:
        """Takes a step. Returns the observations with the rewards, and whether the episode has ended."""
        started = time.perf_counter()
        views, rewards = self._advance(plain)
        seen = self._note(views), copy.deepcopy(rewards)
        self.step_seconds.append(time.perf_counter() - started)
        return seen, not views

    def play_on(self, most: int) -> int | None:
        """Plays on without recording.

        Returns the episode's length if it ends within `most` steps, or None.
        """
        while self.steps < most:
            if not (views := self._advance()[0]):
                return self.steps
            self.masks = {player: self._mask(*view)[1] for player, view in views.items()}
        return None

    def close(self) -> None:
        self.env.close()

    def _reset(self, seed: int | None) -> Views:
        raise NotImplementedError

    def _move_on(self) -> Views:
        raise NotImplementedError

    def _step(self, actions: dict[Any, Any]) -> tuple[Views, Any]:
        """Steps the environment.

        Returns the views, which are empty once the episode ends, and the rewards.
        """
        raise NotImplementedError

    def _used(self, obs: Any) -> Any:
        """The parts of an observation that an agent would see."""
        return obs

    def _begin(self, views: Views, action_seed: int) -> Any:
        self.choosers = {
            player: Chooser(space, action_seed) for player, space in self.facts.action_spaces.items()
        }
        self.episode, self.steps = self.episode + 1, 0
        return self._note(views)

    def _advance(self, plain: bool = False) -> tuple[Views, Any]:
        self.steps += 1
        actions = {player: self.choosers[player].choose(mask, plain) for player, mask in self.masks.items()}
        views, rewards = self._step(actions)
        return {} if self.steps == self.limit else views, rewards

    def _mask(self, obs: Any, info: Any) -> tuple[MaskSource | None, Any]:
        for source in self.mask_sources:
            if (mask := mask_of(self.env, obs, info, source)) is not None or source == "method":
                return source, mask
        return None, None

    def _note(self, views: Views) -> dict[Any, Any]:
        facts, self.masks, seen = self.facts, {}, {}
        for player, (obs, info) in views.items():
            facts.seen.append(Seen(player, self.episode, self.steps, kept := copy.deepcopy(obs)))
            seen[player] = self._used(kept)
            source, self.masks[player] = self._mask(obs, info)
            facts.lacked_mask |= self.masks[player] is None
            if source:
                facts.masks.setdefault(player, (source, copy.deepcopy(self.masks[player])))
        return seen


class GymTrial(Trial):
    def __init__(self, env: Copy, setting: str, omit: Sequence[str] = ()) -> None:
        wrappers, inner = list[Any](), env.env
        while isinstance(inner, gymnasium.Wrapper):
            wrappers, inner = [*wrappers, inner], inner.env
        # TimeLimit has no public attribute for its limit.
        limits = [vars(each).get("_max_episode_steps") for each in wrappers]
        as_made = all(type(each).__module__ == "gymnasium.wrappers.common" for each in wrappers)
        facts = Facts(
            {ALONE: env.observation_space},
            {ALONE: env.action_space},
            wrappers=[
                Wrapping(type(each), each.env.observation_space, each.env.action_space) for each in wrappers
            ],
            limit=min(filter(None, limits), default=None),
            model=_model(env.env) if as_made else None,
        )
        super().__init__(env, facts)
        self.setting = setting
        paths = [path for path, _ in leaves(env.observation_space)]
        self.paths = [path for path in paths if not is_omitted(name_of(path), omit)] if omit else None
        if mask_method(env):
            self.mask_sources += ("method",)
        taken = inspect.signature(inner.reset).parameters
        if "seed" not in taken and not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            raise self._old("its reset takes no seed")

    def _reset(self, seed: int | None) -> Views:
        outcome = self.env.reset(seed=seed)
        if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict | None)):
            raise self._old("its reset returns no info")
        return {ALONE: outcome}

    def _move_on(self) -> Views:
        self.env.unwrapped.np_random = seeding.np_random(0)[0]
        return self._reset(None)

    def drew_from_np_random(self) -> bool:
        return bool(self.env.unwrapped.np_random.random() != seeding.np_random(0)[0].random())

    def _used(self, obs: Any) -> Any:
        with contextlib.suppress(LookupError, TypeError):  # one that lacks a part is refused later
            return [at(obs, path) for path in self.paths] if self.paths else obs
        return obs

    def _step(self, actions: dict[Any, Any]) -> tuple[Views, Any]:
        if len(outcome := self.env.step(actions[ALONE])) == 4:
            raise self._old("its step returns four values")
        obs, reward, terminated, truncated, info = self.outcome = outcome
        return {} if terminated or truncated else {ALONE: (obs, info)}, reward

    def goal_facts(self) -> GoalFacts:
        trails = list[Trail]()
        while (steps := sum(len(trail.steps) for trail in trails)) < GOAL_STEPS:
            trails.append(trail := Trail(self.env))
            self.reset(len(trails), len(trails))
            trail.begin(self.facts.seen[-1].obs)
            for _ in range(min(GOAL_STEPS - steps, GOAL_STEPS // 2)):
                has_ended, (obs, reward, terminated, _, info) = self.step()[1], self.outcome
                trail.add(obs, np.asarray(reward, np.float64).item(), bool(terminated), info)
                if has_ended:
                    break
        return examined(trails)

    def largest_set(self) -> int:
        with contextlib.suppress(Exception):  # the run will meet it too, and record it
            has_ended = True
            for step in range(SET_STEPS):
                if has_ended or step == SET_STEPS // 2:
                    self.reset(step, step)
                has_ended = self.step()[1]
        counts = [0]
        for (path, leaf), seen in itertools.product(leaves(self.env.observation_space), self.facts.seen):
            if isinstance(leaf, spaces.Sequence) and path in (self.paths or [path]):
                with contextlib.suppress(LookupError, TypeError, ValueError):  # it is refused later
                    counts.append(count_of(leaf, at(seen.obs, path)))
        return max(counts)

    def _old(self, sign: str) -> UserError:
        return UserError(f"{self.setting} has Gym's old interface: {sign}. {OLD_API}.")


def _model(env: Env) -> Model | None:
    """Reads the transition table `P` of a toy text environment such as FrozenLake, or returns None.

    Many such tables list no outcomes for terminal states, or leave out whether an outcome ends the task.
    """
    table, both = getattr(env.unwrapped, "P", None), (env.observation_space, env.action_space)
    counts = [int(space.n) for space in both if isinstance(space, Discrete) and space.start == 0]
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
