"""Any PettingZoo environment, parallel or turn-based, by its id."""

import functools
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from gymnasium.spaces import Discrete
from pydantic import Field

from rlrun.config.switches import Needs
from rlrun.config.types import Int
from rlrun.envs.base import Envs
from rlrun.envs.gym import guess
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import Interface, OutsideEnvs
from rlrun.envs.gym.observations import Observations
from rlrun.envs.gym.probe import Probe
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.envs.layout import WHOLE, choices_of
from rlrun.envs.spec import NO_LIMIT, EnvSpec, Purpose
from rlrun.envs.turns import SeatedEnvs
from rlrun.envs.zoo.aec import AECGames
from rlrun.envs.zoo.making import ZooTrial, maker_of
from rlrun.envs.zoo.parallel import MultiAgentEnvs
from rlrun.envs.zoo.seats import Seat, Seats, without_mask
from rlrun.errors import UserError

WITH_IMAGES = Needs("players who move at once, and see images", lambda own, _: own.has_images)


@dataclass(frozen=True, kw_only=True)
class PettingZooSpec(ProbedSpec):
    id: str
    picture_size: Annotated[Int, Field(ge=4, le=256), WITH_IMAGES]
    grey: Annotated[bool | None, WITH_IMAGES]

    @functools.cached_property
    def probe(self) -> Probe:
        maker = maker_of(self.id, self.options, self.copy_option)
        return Probe(maker, ZooTrial, self.workers >= self.num_envs, self.frames_within())

    @property
    def takes_turns(self) -> bool:
        return self.findings.facts.takes_turns

    @property
    def eval_width(self) -> int:
        return 1 if self.takes_turns and self.isolated else super().eval_width

    @property
    def has_images(self) -> bool:
        return not self.takes_turns and any(seat.segments for seat in self._each_seat.values())

    def filled_in(self) -> Self:
        grey = bool(self.grey) if self.has_images else None
        return replace(self, frame_stack=self.frame_stack or 1, grey=grey)

    def make(self, count: int, purpose: Purpose) -> Envs:
        limit = self.max_episode_steps or self.cap
        if self.takes_turns:
            interface = self._turns_interface()
            if purpose == "check":
                described = OutsideEnvs(interface, count)
                described.turns = tuple(map(str, self.findings.facts.action_spaces))
                return described
            return self.copies(
                count,
                purpose,
                0,
                lambda envs: SeatedEnvs(AECGames(envs, interface), limit or NO_LIMIT, purpose == "video"),
            )
        seats = self._seats
        settings = EnvSpec(num_envs=count, max_episode_steps=limit, frame_skip=self.frame_skip)
        if purpose == "check":
            described = OutsideEnvs(Interface.plain(seats.team, seats.action_space), count)
            described.seats = seats
            return described
        batch = functools.partial(MultiAgentEnvs, seats=seats, spec=settings, rewinds=self.findings.rewinds)
        return self.copies(count, purpose, self.workers_for(count, purpose), batch)

    @functools.cached_property
    def _each_seat(self) -> dict[Any, Seat]:
        facts, each = self.findings.facts, {}
        for name, space in facts.observation_spaces.items():
            parts = (
                {}
                if self.legacy
                else guess.read(without_mask(space), self.samples(name)[:1], "auto", "auto", ())
            )
            each[name] = Seat(
                space, facts.action_spaces[name], self.picture_size, parts, self.grey or self.legacy
            )
        self.require_readable(lambda name, obs: each[name].row(obs))
        return each

    @functools.cached_property
    def _seats(self) -> Seats:
        in_info = self.mask == "info" or any(
            source == "info" for source, _ in self.findings.facts.masks.values()
        )
        has_numbers = not all(isinstance(seat.actions.space, Discrete) for seat in self._each_seat.values())
        return Seats(self._each_seat, in_info, self.mask == "off" or bool(has_numbers and self.mask_source))

    def _turns_interface(self) -> Interface:
        self.refuse_frames("a step of a turn-based game is one move", ("frame_skip", "frame_stack"))
        if self.workers:
            raise UserError(
                f"env.workers={self.workers}: turn-based games are played in the run's own process. Use 0."
            )
        facts, source = self.findings.facts, self.mask_source
        spaces = {name: (sees, facts.action_spaces[name]) for name, sees in facts.observation_spaces.items()}
        first, *others = spaces
        if not others:
            raise UserError("env: a turn-based game needs two or more players, named in `possible_agents`.")
        for name in (name for name in others if spaces[name] != spaces[first]):
            raise UserError(
                f"env: one policy plays every seat of a turn-based game, and {name} has other spaces than "
                f"{first}. Give all players the same, with a mask for the actions that one lacks."
            )
        space, actions = spaces[first][0], Actions(spaces[first][1], self.takes.actions)
        if source and (misfit := self.misfit_of_mask(next(iter(facts.masks), first), actions)):
            raise UserError(f"env: the game's action mask does not fit: {misfit}.")
        parts = guess.read(space, [seen.obs for seen in facts.seen[:1]], "auto", "auto", ())
        observations = Observations(
            space, parts, not self.takes.layout, sum(choices_of(actions.space)) * bool(source)
        )
        self.require_readable(lambda _, obs: observations.batch([obs]))
        return Interface(
            observations, actions, source, facts.lacked_mask or self.mask == "info", self.mask == "off"
        )

    def why_mask_is_not_kept(self) -> str | None:
        if self.takes_turns:
            return None
        for name, seat in self._each_seat.items():
            if not isinstance(seat.actions.space, Discrete):
                return "the agent's actions here are numbers"
            try:
                seat.allowed(self.findings.facts.masks.get(name, (None, None))[1])
            except ValueError as error:
                return f"for {name}, {error}"
        return None

    def faults(self, limit_is_set: bool) -> list[str]:
        faults, found = super().faults(limit_is_set), self.findings
        if self.takes_turns and found.one_to_a_process and not found.clash:
            faults.append(
                f"Copies of {self.maker.setting} disturb each other in one process, where turn-based games "
                "are played. Keep a game's state in its instance, and not in its class or module."
            )
        return faults

    def notes(self) -> list[str]:
        seats = () if self.takes_turns else self._each_seat.values()
        changes = {
            f"A player's image of {seat.obs_space.shape} is {'made grey, and ' * seat.grey}seen at "
            f"{seat.picture_shape[1]} by {seat.picture_shape[2]}. To change that: env.picture_size.": None
            for seat in seats
            if seat.is_picture and (seat.grey or seat.parts[WHOLE].sides != seat.picture_shape[1:])
        }
        return [*changes, *super().notes()]
