"""Any Gymnasium environment, by its id or from a function."""

import copy
import functools
import itertools
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import gymnasium
from gymnasium.spaces import Discrete, Space
from pydantic import AfterValidator, BeforeValidator, Field

from rlrun.arguments import built
from rlrun.config.switches import Needs
from rlrun.config.types import Int
from rlrun.envs.base import Envs, OutsideEnvs
from rlrun.envs.convert.actions import Actions
from rlrun.envs.convert.converter import ALONE, Converter, Player
from rlrun.envs.convert.masks import MASK
from rlrun.envs.convert.nested import leaves
from rlrun.envs.convert.observations import Observations
from rlrun.envs.convert.sets import MOST_SLOTS, part_name, slots_for
from rlrun.envs.gym import goals, guess, making
from rlrun.envs.gym.compiled import COMPILED
from rlrun.envs.gym.probe import LONGEST_EPISODE, Probe
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.gym.trial import GymTrial
from rlrun.envs.gym.vector import VectorEnvs
from rlrun.envs.hindsight import ACHIEVED, DESIRED, has_alike_goals
from rlrun.envs.layout import WHOLE, ActionParts, Part, choices_of
from rlrun.envs.onehot import MOST_STATES
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import ActionBounds, EnvSpec, Purpose
from rlrun.errors import UserError

# These wrappers keep statistics that no checkpoint stores. Each is listed with the setting that replaces it.
ADAPTIVE = {
    gymnasium.wrappers.NormalizeObservation: "agent.normalise_obs=true",
    gymnasium.wrappers.NormalizeReward: "agent.normalise_reward=true",
}

IN_PARTS = Needs("an env.read_as other than flat", lambda own, _: not own.reads_flat)
SCALED_NUMBERS = Needs(
    "actions that are numbers, and env.scale_actions=true",
    lambda own, _: own.actions.stretch or not own.action_bounds,
)
WITH_CHANNELS = Needs(
    "an image with an axis of channels",
    lambda own, _: any(len(part.shape) > 2 for part in own.parts_of(ALONE).values()),
)
WITH_SETS = Needs("an observation with a Sequence", lambda own, _: own.converter.layout.sets)
Names = tuple[Annotated[str, BeforeValidator(str)], ...]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | dict) else [] if value is None else value


def _words(choices: Any, *for_the_whole: str) -> Any:
    """A validator that accepts one of `choices`, or a section with one for each of the observation's keys."""

    def check(value: Any, allowed: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {str(key): check(each, get_args(choices)) for key, each in value.items()}
        if value not in allowed:
            raise ValueError(f"{value} should be one of {', '.join(allowed)}")
        return value

    return AfterValidator(lambda value: check(value, (*get_args(choices), *for_the_whole)))


@dataclass(frozen=True, kw_only=True)
class GymSpec(ProbedSpec):
    id: str | None
    factory: str | None
    wrappers: Annotated[tuple[Any, ...], BeforeValidator(_listed), Field(max_length=64)]
    read_as: Annotated[Any, _words(guess.Kind, "flat", "state")]
    channels: Annotated[Any, _words(guess.Channels), IN_PARTS, WITH_CHANNELS]
    omit: Annotated[Names, BeforeValidator(_listed), IN_PARTS]
    critic_only: Annotated[Names, BeforeValidator(_listed)]
    max_set_size: Annotated[Annotated[Int, Field(ge=1, le=MOST_SLOTS)] | None, WITH_SETS]
    act_as: Literal["auto", "flat"]
    action_bounds: Annotated[ActionBounds, SCALED_NUMBERS]
    vectorised: bool
    compiled: bool

    relabelled_steps: ClassVar[int] = 0  # see `relabelling`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.critic_only and self.reads_flat:
            raise ValueError("env.critic_only names parts, and with env.read_as=flat there are none")

    @functools.cached_property
    def maker(self) -> making.GymMaker:
        if self.id and self.factory:
            raise UserError(
                f"env.factory={self.factory} does not go with env.id={self.id}. Use env=gym with one of them."
            )
        given = self.copy_option, tuple(map(making.wrapper, self.wrappers, itertools.count()))
        if self.factory:
            options = making.options_for(factory := making.factory(self.factory), self.options)
            return making.GymMaker(f"env.factory={self.factory}", factory, options, *given, None)
        if not self.id:
            raise UserError("env.id has no value. Add env.id=VALUE, or env.factory=module:function.")
        registered = making.registration(self.id)
        frames = self.frames_within(registered.max_episode_steps)
        is_theirs = self.wrappers or registered.additional_wrappers or (frames or 0) % self.frame_skip
        options = making.options_for(registered.entry_point, self.options)
        return making.GymMaker(
            f"env.id={self.id}", registered, options, *given, frames if is_theirs else None
        )

    @property
    def probe(self) -> Probe:
        trial, own = functools.partial(GymTrial, omit=self.omit), self._registered_limit
        return Probe(self.maker, trial, self.workers >= self.num_envs, self.frames_within(own))

    @property
    def _registered_limit(self) -> int | None:
        return None if self.factory or not self.id else making.registration(self.id).max_episode_steps

    @functools.cached_property
    def actions(self) -> Actions:
        space = self.findings.facts.action_spaces[ALONE]
        return self.actions_in(
            space, "flat" if self.act_as == "flat" else self.takes.actions, self.action_bounds
        )

    @property
    def reads_flat(self) -> bool:
        return self.read_as == "flat"

    @functools.cached_property
    def readings(self) -> dict[Any, tuple[Space[Any], dict[str, Part]]]:
        space = self.findings.facts.observation_spaces[ALONE]
        if self.reads_flat:
            return {ALONE: (space, {})}
        if self.read_as == "state":
            if not (self.takes.states and isinstance(space, Discrete) and space.n <= MOST_STATES):
                raise UserError(
                    "env.read_as=state needs a Discrete observation, and an agent with a table, "
                    f"which may have up to {MOST_STATES:,} states."
                )
            return {ALONE: (space, {WHOLE: Part((1,))})}
        keys = self.read_as, self.channels, self.omit, self.critic_only
        parts = guess.read(space, self.samples(ALONE), *keys, slots=self._set_size)
        kept = {name: part for name, part in parts.items() if self.takes.critic_parts or not part.critic_only}
        return {ALONE: (space, kept)}

    def _set_size(self) -> int:
        return self.max_set_size or min(slots_for(self.probe.largest_set()), MOST_SLOTS)

    @property
    def _has_sets(self) -> bool:
        return any(part.is_set for part in self.readings[ALONE][1].values())

    @functools.cached_property
    def converter(self) -> Converter:
        facts, source = self.findings.facts, self.mask_source
        ignores = self.mask == "off" or self.reads_flat or bool(source and self.why_mask_is_not_kept())
        flags = sum(choices_of(self.actions.space)) if source and not ignores else 0
        if flags and source == "observation" and guess.is_omitted(MASK, self.critic_only):
            raise UserError(
                f"env.critic_only has {MASK}, which the policy needs in order to keep to it. "
                "Take it out, or add env.mask=off."
            )
        flatten = not (self.takes.layout or self._has_sets)  # an agent that takes no sets is refused later
        observations = Observations(facts.observation_spaces[ALONE], self.parts_of(ALONE), flatten, flags)
        self.require_readable(lambda _, obs: observations.batch([obs]))
        is_optional = facts.lacked_mask or self.mask == "info"
        return Converter(
            {ALONE: Player(observations, self.actions)}, source if flags else None, is_optional, ignores
        )

    def why_mask_is_not_kept(self) -> str | None:
        has_no_row = (self.frame_stack or 1) > 1 or any(
            part.spatial for part in self.parts_of(ALONE).values()
        )
        obstacles = {
            "env.read_as=flat has no place for one": self.reads_flat,
            "this agent does not set `masks = True`, as dqn, ppo and others do": not self.takes.masks,
            "this agent takes the mask at the end of a vector, and images and stacked frames are not "
            "vectors. Use env.read_as=vector and env.frame_stack=1, or use dqn or ppo": has_no_row
            and not self.takes.layout,
        }
        return self.misfit_of_mask(ALONE, self.actions) or next(filter(obstacles.get, obstacles), None)

    @property
    def has_goals(self) -> bool:
        return goals.has_goals(self.findings.facts.observation_spaces[ALONE])

    def hindsight_obstacle(self) -> str | None:
        if not has_alike_goals(self.converter.layout):
            return f"the agent does not see {ACHIEVED} and {DESIRED} as two arrays of one shape and type"
        if self.frame_skip > 1:
            return f"a step pays for env.frame_skip={self.frame_skip} frames, and {goals.REWARD} for one"
        return self.probe.goal_facts().obstacle

    def relabelling(self, n_step: int) -> Self:
        vars(spec := copy.copy(self))["relabelled_steps"] = n_step
        return spec

    def filled_in(self) -> Self:
        frames = self.findings.facts.limit if self.factory else self._registered_limit
        limit = self.max_episode_steps or self.steps_in(frames)
        return replace(
            self,
            max_episode_steps=limit,
            frame_stack=self.frame_stack or 1,
            precision=self.found_precision(),
            max_set_size=self._set_size() if self._has_sets else self.max_set_size,
        )

    def faults(self, limit_is_set: bool) -> list[str]:
        facts, steps = self.findings.facts, self.max_episode_steps
        faults = super().faults(limit_is_set) + [
            f"{each.kind.__name__} keeps statistics that no checkpoint has, so scores and the deployed "
            f"policy would be wrong. Take it out of the environment, and use {key}."
            for each in facts.wrappers
            for kind, key in ADAPTIVE.items()
            if issubclass(each.kind, kind)
        ]
        if limit_is_set and steps and steps > (self.steps_in(facts.limit) or steps):
            faults.append(
                f"env.max_episode_steps={steps} cannot be reached, since a TimeLimit wrapper inside "
                f"the environment ends each episode after {facts.limit:,} steps. "
                "Raise that wrapper's limit, or remove it."
            )
        return faults

    def notes(self) -> list[str]:
        converter, notes = self.converter, []
        layout, outside = converter.layout, converter.observations.outside
        if not self.reads_flat and self.takes.layout and (layout.named or len(layout.flat_shape) > 1):
            each = [f"{name} {guess.described(part)}".strip() for name, part in layout.parts.items()]
            keys = "env.max_set_size, " * bool(layout.sets) + "env.read_as or env.channels"
            notes.append(f"Observation: {'; '.join(each)}. To change that, set {keys}.")
        names = [part_name(*each) for each in leaves(outside)]
        left_out = [name for name in names if name not in converter.observations.leaves]
        if unseen := [name for name in left_out if guess.is_omitted(name, self.critic_only)]:
            notes.append(
                f"Left out of the observation: {', '.join(unseen)}, since env.critic_only keeps it from the "
                "policy, and this agent has no critic to read it."
            )
        if left_out := [name for name in left_out if name not in unseen]:
            reason = (
                "as env.omit says"
                if self.omit
                else "since it is text. To use it, encode it with a wrapper in env.wrappers"
            )
            notes.append(f"Left out of the observation: {', '.join(left_out)}, {reason}.")
        if isinstance(space := self.actions.space, ActionParts):
            numbers = ", and one for the continuous values" * (space.shape[0] > len(space.choices))
            notes.append(f"Actions: a head for each choice, with {list(space.choices)} options{numbers}.")
        return notes + super().notes()

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if self.workers and self._has_vector_version():
            warnings.append(
                "env.workers is unused, because the environment has a vector version. "
                "To use workers, add env.vectorised=false."
            )
        return warnings

    @property
    def small_images_get_small_kernels(self) -> bool:
        return not self.reads_flat

    def make(self, count: int, purpose: Purpose) -> Envs:
        facts, converter = self.findings.facts, self.converter
        if purpose == "check":
            return OutsideEnvs(converter, count, facts.model if self.frame_skip == 1 else None)
        # Evaluation seeds each episode apart, so it needs single environments.
        if purpose == "train" and self._has_vector_version() and (envs := self._vector_version(count)):
            return envs
        limit = self.max_episode_steps or self.cap
        if self.max_episode_steps and self.max_episode_steps == self.steps_in(facts.limit):
            # Its own TimeLimit ends the episode, and the wrappers around that may count steps differently.
            limit = max(self.max_episode_steps, LONGEST_EPISODE)
        settings = EnvSpec(num_envs=count, max_episode_steps=limit, frame_skip=self.frame_skip)
        workers = 0 if self._has_vector_version() and not self.isolated else self.workers_for(count, purpose)
        trail = None
        if purpose == "train" and (n_step := self.relabelled_steps):
            trail = functools.partial(goals.Trail, n_step=n_step, batched=self.probe.goal_facts().batched)
        return self.copies(count, purpose, workers, lambda envs: SyncEnvs(envs, settings, converter, trail))

    @property
    def takes_one_seed(self) -> bool:
        """Whether training's copies share one seed, as those of an outside vector version do."""
        return self._has_vector_version() and not self._has_compiled_version()

    def _has_compiled_version(self) -> bool:
        return self.compiled and self.id in COMPILED and not self.options

    def _has_vector_version(self) -> bool:
        has_one = self._has_compiled_version() or (
            getattr(self.maker.source, "vector_entry_point", None) and not self.findings.one_to_a_process
        )
        return bool(
            has_one
            and self.vectorised
            and self.frame_skip == 1
            and not (
                self.wrappers or self.copy_option or getattr(self.maker.source, "additional_wrappers", ())
            )
            and not (self.converter.mask_source or self.relabelled_steps or self._has_sets)
        )

    def _vector_version(self, count: int) -> Envs | None:
        if self._has_compiled_version():
            return COMPILED[str(self.id)](count, self.max_episode_steps, Spaces.through(self.converter))
        limit: dict[str, Any] = (
            {"max_episode_steps": self.max_episode_steps} if self.max_episode_steps else {}
        )
        registered = making.registration(str(self.id))
        options = built(making.options_for(registered.vector_entry_point, self.options))
        with self.maker.explained(self.options):
            try:
                env = gymnasium.make_vec(registered, count, **limit, **options)
            except TypeError:  # it does not take the arguments that the single form does
                return None
        facts = self.findings.facts
        if (env.single_observation_space.shape, env.single_action_space) == (
            facts.observation_spaces[ALONE].shape,
            facts.action_spaces[ALONE],
        ):
            return VectorEnvs(env, self.converter)
        env.close()  # it is another task, as Atari's is with its frames shrunk and stacked
        return None
