"""The settings that Gymnasium and PettingZoo environments share, and all that follows from probing them."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from gymnasium.spaces import Space
from pydantic import BeforeValidator, Field

from rlrun.config.switches import Needs
from rlrun.config.types import Positive
from rlrun.envs.base import Envs
from rlrun.envs.convert.actions import ActionForm, Actions, Mode
from rlrun.envs.convert.converter import ALONE, Converter
from rlrun.envs.convert.masks import MASK_PLACES, MaskSource
from rlrun.envs.convert.members import BadObservation
from rlrun.envs.convert.observations import in_episode
from rlrun.envs.convert.precision import needs_float64, widened
from rlrun.envs.copies import Maker
from rlrun.envs.gym.probe import Findings, Probe
from rlrun.envs.gym.workers import WorkerEnvs
from rlrun.envs.layout import Part
from rlrun.envs.spec import OutsideSpec, Purpose, Workers
from rlrun.errors import UserError

TO_IGNORE = "To allow every action, add env.mask=off."


def _on_or_off(value: Any) -> Any:
    return "auto" if value is True else "off" if value is False else value


MaskChoice = Annotated[Literal["auto", "info", "off"], BeforeValidator(_on_or_off)]

WITH_BOUNDS = Needs(
    "actions that are numbers with two bounds",
    lambda own, _: not own.scale_actions or any(each.stretch for _, each in own.converter.players.values()),
)
WITH_FLOAT64 = Needs(
    "an observation of float64 or of wide integers, and an agent that sets `reads_layout = True`",
    lambda own, parts: own.precision == "float32" or parts.setup.layout.floats is np.float64,
)


@dataclass(frozen=True, kw_only=True)
class ProbedSpec(OutsideSpec):
    options: dict[str, Any]
    copy_option: Annotated[str, Field(pattern=r"^[A-Za-z_]\w{0,99}$")] | None
    workers: Workers
    mask: MaskChoice
    precision: Annotated[Literal["float32", "float64"] | None, WITH_FLOAT64]
    scale_actions: Annotated[bool, WITH_BOUNDS]
    rounding: Literal["nearest", "truncate"]
    infinite_from: Positive | None

    cap: ClassVar[int | None] = None  # see `capped`. Unlike `max_episode_steps`, no wrapper sees it.

    def __post_init__(self) -> None:
        if self.copy_option and type(first := self.options.get(self.copy_option, 0)) is not int:
            raise ValueError(
                f"env.options.{self.copy_option}={first} should be a whole number, "
                "because env.copy_option numbers the copies upward from it"
            )

    @property
    def probe(self) -> Probe:
        raise NotImplementedError

    @property
    def converter(self) -> Converter:
        raise NotImplementedError

    @property
    def reads_flat(self) -> bool:
        """Whether `env.read_as=flat`: an observation is one array, with no parts and no mask beside it."""
        raise NotImplementedError

    @property
    def readings(self) -> dict[Any, tuple[Space[Any], dict[str, Part]]]:
        """The space that the agent sees of each player's observation, and its parts in float32, by player."""
        raise NotImplementedError

    def parts_of(self, player: Any) -> dict[str, Part]:
        space, parts = self.readings[player]
        return widened(space, parts) if self.precision == "float64" and self.takes.layout else parts

    def found_precision(self) -> Literal["float32", "float64"]:
        if self.precision or not self.takes.layout:
            return self.precision or "float32"
        if self.takes.unrounded and any(widened(*each) != each[1] for each in self.readings.values()):
            return "float64"
        seen = self.findings.facts.seen
        for player, (space, parts) in self.readings.items():
            if needs_float64(space, parts, [each.obs for each in seen if player in (ALONE, each.player)]):
                return "float64"
        return "float32"

    def actions_in(self, space: Space[Any], mode: Mode, bounds: Any = None) -> Actions:
        form = ActionForm(mode, self.scale_actions, self.rounding == "truncate", self.infinite_from)
        return Actions(space, form._replace(bounds=bounds) if self.scale_actions else form)

    @property
    def maker(self) -> Maker:
        return self.probe.maker

    @functools.cached_property
    def findings(self) -> Findings:
        return self.probe.findings()

    @property
    def isolated(self) -> bool:
        """Whether each environment has a process to itself."""
        return self.workers >= self.num_envs or self.findings.one_to_a_process

    @property
    def small_images_get_small_kernels(self) -> bool:
        return True

    @property
    def follows_seed(self) -> bool:
        return self.findings.follows_seed

    @property
    def eval_width(self) -> int:
        found = self.findings
        if not (found.repeats and found.follows_seed) or found.one_instance or found.clash:
            return 1
        return max(self.workers, 2) if self.isolated else 20

    def capped(self, cap: int) -> Self:
        vars(capped := copy.copy(self))["cap"] = cap
        return capped

    def steps_in(self, frames: int | None) -> int | None:
        """The last step may have fewer frames than `frame_skip`."""
        return frames and -(-frames // self.frame_skip)

    def frames_within(self, own_limit: int | None = None) -> int | None:
        """The time limit in frames. It is the environment's own, unless another has been set."""
        is_own = self.max_episode_steps in (None, self.steps_in(own_limit))
        return own_limit if is_own else self.limit * self.frame_skip

    def random_length(self, check_stop: Callable[[], None]) -> int | None:
        return self.steps_in(self.probe.episode_length(check_stop))

    def copies(self, count: int, purpose: Purpose, workers: int, batch: Callable[[list[Any]], Envs]) -> Envs:
        """Makes `count` copies, in `workers` processes if any.

        `batch` joins the copies that share a process.
        """
        maker, generators, drawn = self.maker, self.findings.generators, purpose == "video"
        seeds = np.random.randint(2**31, size=count).tolist() if generators else [0] * count

        def make(share: slice) -> Envs:
            envs: list[Any] = []
            try:
                envs.extend(maker.copy(drawn, generators, seed) for seed in seeds[share])
                return batch(envs)
            except BaseException:
                for env in envs:
                    env.close()
                raise

        return WorkerEnvs(make, count, workers) if workers else make(slice(count))

    def workers_for(self, count: int, purpose: Purpose) -> int:
        return count if self.isolated else 0 if purpose == "video" else self.workers

    def samples(self, player: Any) -> list[Any]:
        """A player's observations in the first episode, which are used to guess how to read them."""
        first = []
        for seen in self.findings.facts.seen:
            if seen.episode:
                break
            first += [seen.obs] * (seen.player == player)
        return first

    def require_readable(self, read: Callable[[Any, Any], Any]) -> None:
        """Calls `read(player, obs)` with every observation that was seen."""
        for seen in self.findings.facts.seen:
            try:
                read(seen.player, seen.obs)
            except BadObservation as fault:
                whom = "" if seen.player is None else f" {seen.player}"
                raise UserError(
                    f"{self.maker.setting} gave{whom}{in_episode(seen.step)} an observation {fault}."
                ) from None

    @property
    def mask_source(self) -> MaskSource | None:
        """The place where the environment puts its action masks, whether or not the agent can use them."""
        if self.mask != "auto":
            return "info" if self.mask == "info" else None
        return next((source for source, _ in self.findings.facts.masks.values()), None)

    def misfit_of_mask(self, player: Any, actions: Actions) -> str | None:
        if not actions.choices:
            return "the actions here are continuous"
        source, mask = self.findings.facts.masks.get(player, (None, None))
        try:
            actions.flags(mask if self.mask == "auto" or source == "info" else None)
        except (ValueError, TypeError) as error:
            return str(error)
        return None

    def why_mask_is_not_kept(self) -> str | None:
        raise NotImplementedError

    def faults(self, limit_is_set: bool) -> list[str]:
        found, setting, faults = self.findings, self.maker.setting, []
        if (source := self.mask_source) and (reason := self.why_mask_is_not_kept()):
            faults.append(f"The action mask in {MASK_PLACES[source]} cannot be used: {reason}. {TO_IGNORE}")
        if found.one_instance:
            faults.append(
                f"{setting} gives the same instance each time, and a run plays several at once. "
                "Make a new one in each call, as in `lambda: MyEnv()`."
            )
        if found.clash:
            way_out = (
                f"env.copy_option={self.copy_option} does not keep them apart. "
                "Use its number in every file, port or licence that they would share."
                if self.copy_option
                else "If each copy needs its own file, port or licence, give the environment an integer "
                "option NAME that chooses it, and add env.copy_option=NAME."
            )
            faults.append(
                f"Two copies of {setting} clash, even in separate processes: {found.clash}. {way_out}"
            )
        return faults

    def notes(self) -> list[str]:
        found, notes = self.findings, []
        if source := self.mask_source:
            notes.append(f"Action masks come from {MASK_PLACES[source]}. To ignore them, add env.mask=off.")
        if self.converter.layout.floats is np.float64:
            notes.append(
                "Observations stay in float64 until they are centred. To change that, set env.precision."
            )
        if self.infinite_from is None and any(
            each.actions.drops_a_bound for each in self.converter.players.values()
        ):
            notes.append(
                "An action's bound of 1e9 or more is treated as infinite, so that part of the action is not "
                "scaled. If the bound is real, add env.infinite_from=1e39."
            )
        if found.one_to_a_process:
            notes.append(
                "This environment allows only one copy in a process, or its copies disturb each other there, "
                "so each gets a worker process."
            )
        if not found.follows_seed:
            notes.append(
                "This environment's seed does not choose its episode, "
                "so evaluation plays one copy's episodes in sequence."
            )
        return notes

    def warnings(self) -> list[str]:
        if self.findings.repeats:
            return []
        return [
            "This environment played differently twice from one seed, so this run may not repeat. Call "
            "super().reset(seed=seed) in reset, draw every random number from self.np_random, and never "
            "replace that generator."
        ]
