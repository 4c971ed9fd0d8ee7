"""Any PettingZoo environment, parallel or turn-based, by its id."""

import functools
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from gymnasium.spaces import Discrete, Space
from pydantic import Field

from rlrun.config.switches import Needs
from rlrun.config.types import Int
from rlrun.envs.base import Envs, OutsideEnvs
from rlrun.envs.convert.converter import ALONE, Converter, Player
from rlrun.envs.convert.members import BadObservation
from rlrun.envs.convert.observations import Observations
from rlrun.envs.convert.precision import needs_float64, widened
from rlrun.envs.convert.team import Row, without_mask
from rlrun.envs.gym import guess
from rlrun.envs.gym.compiled import SPREAD, SPREAD_OPTIONS, simple_spread
from rlrun.envs.gym.probe import Probe
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.envs.layout import ActionParts, Part, choices_of
from rlrun.envs.spec import NO_LIMIT, EnvSpec, Purpose
from rlrun.envs.turns import SeatedEnvs
from rlrun.envs.zoo.aec import AECGames
from rlrun.envs.zoo.making import ZooTrial, maker_of
from rlrun.envs.zoo.parallel import MultiAgentEnvs
from rlrun.errors import UserError

AT_ONCE = Needs("players who move at once", lambda own, _: not own.takes_turns)
WITH_IMAGES = Needs("players who move at once, and see images", lambda own, _: own.has_images)


@dataclass(frozen=True, kw_only=True)
class PettingZooSpec(ProbedSpec):
    id: str
    read_as: Annotated[Literal["auto", "flat"], AT_ONCE]
    picture_size: Annotated[Int, Field(ge=4, le=256), WITH_IMAGES]
    grey: Annotated[bool | None, WITH_IMAGES]
    compiled: bool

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
        return not self.takes_turns and any(row.segments for row in self._rows.values())

    def filled_in(self) -> Self:
        grey = bool(self.grey) if self.has_images else None
        return replace(self, frame_stack=self.frame_stack or 1, grey=grey, precision=self.found_precision())

    def make(self, count: int, purpose: Purpose) -> Envs:
        limit, converter = self.max_episode_steps or self.cap, self.converter
        if purpose == "check":
            described = OutsideEnvs(converter, count)
            described.turns = tuple(map(str, self.findings.facts.action_spaces)) * self.takes_turns
            return described
        if self.takes_turns:
            return self.copies(
                count,
                purpose,
                0,
                lambda envs: SeatedEnvs(AECGames(envs, converter), limit or NO_LIMIT, purpose == "video"),
            )
        if purpose == "train" and self._has_compiled_version:
            return simple_spread(count, self.max_episode_steps, converter, self.options)
        settings = EnvSpec(num_envs=count, max_episode_steps=limit, frame_skip=self.frame_skip)
        rewinds = self.findings.rewinds
        batch = functools.partial(MultiAgentEnvs, converter=converter, spec=settings, rewinds=rewinds)
        return self.copies(count, purpose, self.workers_for(count, purpose), batch)

    @property
    def _has_compiled_version(self) -> bool:
        is_plain = (
            self.frame_skip == 1 and self.options.keys() <= SPREAD_OPTIONS and not self.converter.team.mask
        )
        return (
            self.compiled
            and is_plain
            and getattr(getattr(self.maker.source, "__self__", None), "id", None) == SPREAD
        )

    @property
    def reads_flat(self) -> bool:
        return self.read_as == "flat" and not self.takes_turns

    @functools.cached_property
    def readings(self) -> dict[Any, tuple[Space[Any], dict[str, Part]]]:
        facts = self.findings.facts
        if self.takes_turns:  # every seat is read as the first is
            firsts = {
                ALONE: (next(iter(facts.observation_spaces.values())), [seen.obs for seen in facts.seen[:1]])
            }
        else:
            spaces = facts.observation_spaces.items()
            firsts = {name: (without_mask(space), self.samples(name)[:1]) for name, space in spaces}
        return {
            name: (space, {} if self.reads_flat else guess.read(space, first, "auto", "auto", ()))
            for name, (space, first) in firsts.items()
        }

    @functools.cached_property
    def converter(self) -> Converter:
        return self._for_turns() if self.takes_turns else self._for_team()

    @functools.cached_property
    def _rows(self) -> dict[Any, Row]:
        rows = {
            name: Row(space, self.parts_of(name), self.picture_size, bool(self.grey))
            for name, space in self.findings.facts.observation_spaces.items()
        }
        self.require_readable(lambda name, obs: rows[name].of(obs))
        return rows

    def _for_team(self) -> Converter:
        facts, players = self.findings.facts, {}
        for name, row in self._rows.items():
            players[name] = Player(row, self.actions_in(space := facts.action_spaces[name], "flat"))
            if isinstance(players[name].actions.space, ActionParts):
                raise UserError(
                    f"env: with several players, no agent takes actions of the space {space}. "
                    "Give each player a Discrete or a Box action space."
                )
        in_info = self.mask == "info" or any(source == "info" for source, _ in facts.masks.values())
        has_numbers = not all(isinstance(actions.space, Discrete) for _, actions in players.values())
        ignores = self.mask == "off" or bool(has_numbers and self.mask_source)
        return Converter(players, "info" if in_info else None, ignores_masks=ignores, state=self._state())

    @functools.cached_property
    def _state_reading(self) -> tuple[Space[Any], dict[str, Part], Any] | None:
        """The space, the parts and the first value of `state()`, if the agent reads one."""
        if not (found := self.takes.state and not self.takes_turns and self.probe.team_state()):
            return None
        space, first = without_mask(found[0]), found[1]
        return space, guess.read(space, [first], "auto", "auto", ()), first

    def found_precision(self) -> Literal["float32", "float64"]:
        state = None if self.precision else self._state_reading
        return "float64" if state and needs_float64(*state[:2], [state[2]]) else super().found_precision()

    def _state(self) -> Row | None:
        if not self._state_reading:
            return None
        space, parts, first = self._state_reading
        parts = widened(space, parts) if self.precision == "float64" else parts
        row = Row(space, parts, self.picture_size, bool(self.grey))
        try:
            row.of(first)
        except BadObservation as fault:
            raise UserError(
                f"{self.maker.setting} gave from state() a value {fault}. See its state_space."
            ) from None
        return row

    def _for_turns(self) -> Converter:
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
                f"{first}. Give all players the same spaces, and mask the actions that a player lacks."
            )
        space, actions = spaces[first][0], self.actions_in(spaces[first][1], self.takes.actions)
        if source and (misfit := self.misfit_of_mask(next(iter(facts.masks), first), actions)):
            raise UserError(f"env: the game's action mask does not fit: {misfit}.")
        observations = Observations(
            space, self.parts_of(ALONE), not self.takes.layout, sum(choices_of(actions.space)) * bool(source)
        )
        self.require_readable(lambda _, obs: observations.batch([obs]))
        is_optional = facts.lacked_mask or self.mask == "info"
        return Converter({ALONE: Player(observations, actions)}, source, is_optional, self.mask == "off")

    def why_mask_is_not_kept(self) -> str | None:
        if self.takes_turns:
            return None
        for name, (_, actions) in self.converter.players.items():
            if not isinstance(actions.space, Discrete):
                return "the actions here are continuous"
            try:
                actions.mask_from(self.findings.facts.masks.get(name, (None, None))[1])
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
        rows = () if self.takes_turns else self._rows.values()
        changes = {
            f"A player's image of {row.declared.shape} is {'made grey, and ' * row.grey}seen at "
            f"{row.picture_shape[1]} by {row.picture_shape[2]}. To change that, set env.picture_size.": None
            for row in rows
            if row.is_picture and (row.grey or row.whole.sides != row.picture_shape[1:])
        }
        if self.takes.state:
            sight = "the environment's state()" if self.converter.state else "every player's observation"
            changes[f"The critic also sees {sight}."] = None
        return [*changes, *super().notes()]
