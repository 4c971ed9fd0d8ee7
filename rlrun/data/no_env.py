"""`env=none`: a task without a simulator, whose spaces come from its data."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space
from pydantic import Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from rlrun.compiler.jit import Array
from rlrun.config.switches import Needs
from rlrun.data.fitting import sources
from rlrun.data.log import FLAGS, Log
from rlrun.data.reading import read
from rlrun.data.settings import DataSettings
from rlrun.envs.base import Envs, OutsideEnvs, Step
from rlrun.envs.convert.actions import MOST_OPTIONS, ActionForm, Actions
from rlrun.envs.convert.converter import ALONE, Converter, Player
from rlrun.envs.convert.nested import leaves, name_of, nested
from rlrun.envs.convert.observations import Observations
from rlrun.envs.convert.precision import loses_changes, needs_float64, widened
from rlrun.envs.gym import guess
from rlrun.envs.layout import choices_of
from rlrun.envs.spec import ActionBounds, OutsideSpec, Purpose
from rlrun.envs.stack import stacked
from rlrun.errors import UserError

NO_SIMULATOR = "env=none has no simulator"
SAMPLES = 1000  # observations from which their precision and their kind are judged


@dataclass(frozen=True, kw_only=True)
class NoEnvSpec(OutsideSpec):
    num_envs: Annotated[Literal[1], Needs("a simulator", lambda own, _: False)] = 1
    action_bounds: Annotated[
        ActionBounds, Needs("actions that are numbers", lambda own, _: own.converter.actions.stretch)
    ]
    whole_actions: Annotated[
        Literal["choices", "numbers"],
        Needs("data without spaces of its own", lambda own, _: not own.log.recorded),
    ]
    precision: Literal["float32", "float64"] | None
    scale_actions: Literal[True]
    # These two are no keys of the config.
    data: Annotated[SkipJsonSchema[InstanceOf[DataSettings] | None], Field(exclude=True)] = None
    stored: Annotated[SkipJsonSchema[InstanceOf[Converter] | None], Field(exclude=True)] = None

    simulates = False

    def for_data(self, data: Any, stored: Converter | None = None) -> Self:
        return replace(self, data=data, stored=stored)

    @functools.cached_property
    def log(self) -> Log:
        if not (self.data and self.data.path):
            raise UserError(f"{NO_SIMULATOR}, so it needs recorded episodes. Add data.path=FILE.")
        return read(self.data)

    @functools.cached_property
    def converter(self) -> Converter:
        if self.stored:
            return self.stored
        log, space = self.log, self._obs_space
        outside = log.recorded.action_space if log.recorded else self._action_space()
        form = ActionForm(self.takes.actions, scaled=True, bounds=self.action_bounds)
        actions = Actions(outside, form)
        if not (self.action_bounds or actions.is_bounded):
            actions = Actions(outside, form._replace(bounds=logged_bounds(log, actions)))
        parts = widened(space, self._parts) if self._precision == "float64" else self._parts
        flags = sum(choices_of(actions.space)) if FLAGS in log.obs and self.takes.masks else 0
        observations = Observations(space, parts, not self.takes.layout, flags)
        return Converter({ALONE: Player(observations, actions)}, "info" if flags else None)

    @functools.cached_property
    def _obs_space(self) -> Space[Any]:
        if self.log.recorded:
            return self.log.recorded.obs_space
        found: dict[str, Any] = {
            name: _range_of(each) for name, each in self.log.obs.items() if name != FLAGS
        }
        return found.get("") or spaces.Dict(found)

    @functools.cached_property
    def _samples(self) -> list[Any]:
        space, obs = self._obs_space, self.log.obs
        return [
            nested(
                space, (obs[name][i] if (name := name_of(path)) in obs else None for path, _ in leaves(space))
            )
            for i in range(0, self.log.steps, self.log.steps // SAMPLES + 1)
        ]

    @functools.cached_property
    def _parts(self) -> Any:
        unread = [name for path, _ in leaves(self._obs_space) if (name := name_of(path)) not in self.log.obs]
        return guess.read(self._obs_space, self._samples, "auto", "auto", unread)

    @functools.cached_property
    def _precision(self) -> Literal["float32", "float64"]:
        if self.precision or self.stored:
            return self.precision or "float32"
        return "float64" if needs_float64(self._obs_space, self._parts, self._samples) else "float32"

    def _action_space(self) -> Space[Any]:
        """A choice for each column of whole numbers that has few options, and a number for each other."""
        if set(self.log.action) != {""}:
            raise UserError(
                f"{self.log.files[0][0]} has actions in parts and no spaces, so it needs an environment."
            )
        values, labels = self.log.action[""].reshape(self.log.steps, -1), self.log.labels("action")[""]
        low, high = values.min(0).astype(np.float64), values.max(0).astype(np.float64)
        is_choice = (values % 1 == 0).all(0) & (high - low < MOST_OPTIONS) & (self.whole_actions == "choices")
        if not is_choice.any():
            return self._numbers(values, np.arange(len(labels)), len(labels))
        first, counts = low.astype(np.int64), (high - low + 1).astype(np.int64)
        if FLAGS in self.log.obs and is_choice.sum() == 1:  # a mask also counts the options that nobody took
            counts[is_choice] = np.maximum(counts[is_choice], self.log.obs[FLAGS][0].size)
            first[is_choice & (low >= 0) & (high < counts)] = 0
        if is_choice.all() and len(labels) > 1:
            return spaces.MultiDiscrete(counts, start=first)
        parts: list[tuple[str, Space[Any]]] = [
            (label, spaces.Discrete(counts[i], start=first[i]))
            if is_choice[i]
            else (
                label,
                self._numbers(values[:, i, None], np.array([(~is_choice[:i]).sum()]), (~is_choice).sum()),
            )
            for i, label in enumerate(labels)
        ]
        return parts[0][1] if len(parts) == 1 else spaces.Dict(parts)

    def _numbers(self, values: Array, places: Array, count: int) -> Box:
        given = self.action_bounds and ActionForm(bounds=self.action_bounds).given_bounds(count)[:, places]
        return _range_of(values if given is None else np.asarray(given))

    def filled_in(self) -> Self:
        for key in "max_episode_steps", "frame_skip":
            if getattr(self, key) not in (None, 1):
                raise UserError(f"env.{key} has no effect, since {NO_SIMULATOR}.")
        return replace(self, frame_stack=self.frame_stack or 1, precision=self._precision)

    def notes(self) -> list[str]:
        if self.stored or self.log.recorded:
            return []
        space, own = self.converter.env_action_space, self.converter.actions
        notes = [f"The actions are {' '.join(str(space).split())}, as in the data."]
        if own.choices:
            notes.append("Whole numbers are taken for choices. For amounts, add env.whole_actions=numbers.")
        if own.stretch and not self.action_bounds:
            notes.append("For wider bounds, add 'env.action_bounds=[LOW,HIGH]'.")
        return [" ".join(notes)]

    @property
    def small_images_get_small_kernels(self) -> bool:
        return True

    def make(self, count: int, purpose: Purpose) -> Envs:
        if purpose != "check":
            raise UserError(f"{NO_SIMULATOR}, so nothing can be played. Name one, as in env=gym env.id=ID.")
        return OutsideEnvs(self.converter, count)

    def examples(self, count: int) -> Envs:
        return stacked(RandomObservations(self.converter, count), self.frame_stack or 1)


class RandomObservations(OutsideEnvs):
    """Gives random members of the observation space, on which an exported model is checked."""

    def reset(self, seeds: Sequence[int]) -> Array:
        self.converter.env_obs_space.seed(seeds[0])
        self.rng = np.random.default_rng(seeds[0])
        return self._drawn()

    def step(self, actions: Array, active: Array) -> Step:
        never = np.zeros(self.count, np.bool_)
        return Step(self._drawn(), np.zeros(self.count), never, never, never, active)

    def _drawn(self) -> Array:
        own, masks = self.converter.actions, None
        if self.layout.mask:
            flags = self.rng.random((self.count, sum(own.choices))) < 0.5
            flags[~own.allows_something(flags)] = True
            masks = own.masks(flags)
        space = self.converter.env_obs_space
        return self.converter.observations.batch([space.sample() for _ in range(self.count)], masks)


def is_without_simulator(section: Mapping[str, Any]) -> bool:
    """Whether a config's `env` section is that of env=none."""
    return bool(section.get("_target_") == f"{__name__}.{NoEnvSpec.__name__}")


def _range_of(values: Array) -> Box:
    if values.dtype == np.uint8 and values.ndim > 2:
        return Box(0, 255, values.shape[1:], np.uint8)
    values = values[:, None] if values.ndim == 1 else values
    ends = np.array([values.min(0), values.max(0)], np.float64)
    dtype: Any = np.float64 if loses_changes(ends.reshape(2, -1)) else np.float32
    return Box(ends[0].astype(dtype), ends[1].astype(dtype), dtype=dtype)


def logged_bounds(log: Log, actions: Actions) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The bounds of an action's numbers, with the range of the log in place of those that are infinite."""
    found, space = sources(log, "action", actions.outside), actions.unscaled_space
    assert isinstance(space, Box)
    values = np.concatenate(
        [found[leaf.name].of(log.action) for leaf in actions.leaves if leaf.start is None], 1
    )
    own = np.array([space.low, space.high], np.float64)[:, len(actions.choices) :]
    low, high = np.where(np.isfinite(own), own, [values.min(0), values.max(0)]).tolist()
    return tuple(low), tuple(high)
