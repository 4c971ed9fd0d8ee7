"""What an agent and its policy are. A policy acts; an agent explores and learns."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlrun.agents.schedules import Clock, Schedules
from rlrun.envs.base import Step
from rlrun.envs.joint import Joint, players_axis
from rlrun.errors import Diverged
from rlrun.games.exact import Model
from rlrun.jit import Array
from rlrun.networks.engine import Engine, Net
from rlrun.networks.spec import NetworkSpec, Shape
from rlrun.state import Stateful, is_tensor
from rlrun.streams import Noise, derive_seeds


@dataclass(frozen=True)
class Setup:
    """Everything that an agent or a policy is built from."""

    settings: Any  # the `agent` section, as the agent's `Settings`
    obs_space: Box
    action_space: Any  # Discrete, or a Box of one axis
    network: NetworkSpec
    engine: Engine
    schedule: Schedules
    seed: int
    num_envs: int
    frame_stack: int
    explore: tuple[Any, Any]  # the exploration rule's class, and its settings
    model: Model | None  # the environment's rules, if they are known as tables
    every_obs: Array | None  # in a small world, each state's observation
    # This many flags end an observation, or a player's row of one, and say which actions are allowed.
    mask: int = 0
    each: Any = None  # with independent learners, the agent class that each player is

    @property
    def joint(self) -> Joint:
        assert isinstance(self.obs_space, Joint)
        return self.obs_space

    @property
    def action_shape(self) -> tuple[int, ...]:
        """Of one environment's action."""
        return (*players_axis(self.obs_space), *self.action_space.shape)

    @property
    def discrete(self) -> bool:
        return isinstance(self.action_space, Discrete)

    @property
    def action_size(self) -> int:
        """How many actions there are, or how many numbers make one."""
        return int(self.action_space.n) if self.discrete else math.prod(self.action_space.shape)

    def seed_for(self, purpose: str) -> int:
        return derive_seeds(self.seed, purpose)[0]

    def net(self, name: str, outputs: int, inputs: int | None = None, **shape: Any) -> Net:
        """The configured network, from an observation or `inputs` numbers. Its first weights go by `name`."""
        takes = (inputs,) if inputs else self.obs_space.shape
        return self.engine.net(self.network, Shape(takes, outputs, **shape), self.seed_for(name))

    def allowed(self, scores: Array, obs: Array) -> Array:
        """(rows, actions) `scores`, with minus infinity for each action that its row of `obs` masks."""
        return np.where(obs[:, -self.mask :] > 0, scores, -np.inf) if self.mask else scores


class Policy(Stateful):
    """Its attributes are what a checkpoint stores for evaluation."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        """An action for each row of `obs`. Any chance must come from `noise`."""
        raise NotImplementedError


@dataclass(frozen=True)
class NoSettings:
    pass


class Agent(Stateful):
    """Its attributes are what is stored for resuming."""

    Settings: ClassVar[type] = NoSettings  # a dataclass with a field for each key of the agent's YAML file
    Policy: ClassVar[type[Policy]]
    actions: ClassVar[tuple[str, ...]] = ("discrete",)  # any of "discrete", "bounded" and "unbounded"
    # "states" for finitely many of them; "model" for their rules as well; "players"; or "one player".
    needs: ClassVar[str | None] = None
    game: ClassVar[str | None] = None  # the one task that it is written for
    masks: ClassVar[bool] = False  # whether it keeps to the actions that a mask allows
    explores: ClassVar[bool] = False  # whether it takes a rule from the `explore` group

    # An agent that plays in waves marks here the environments that are still to be stepped.
    playing: Array = None

    def __init__(self, setup: Setup, clock: Clock) -> None:
        self.setup, self.settings, self.clock = setup, setup.settings, clock
        self.policy: Any = self.Policy(setup)
        self.noise = Noise(derive_seeds(setup.seed, "exploration", setup.num_envs))
        self._totals: dict[str, list[float]] = {}

    def act(self, obs: Array) -> Array:
        """An action for each environment, exploring."""
        return self.policy.act(obs, self.noise, deterministic=False)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        """Takes in what came of `act`, and learns if it is time. Each update adds 1 to `clock.updates`."""
        raise NotImplementedError

    def next_wave(self) -> None:
        """Sets `playing` again once none is left in it. Every environment then begins a new episode."""

    def abandon_episodes(self) -> None:
        """The running episodes will not go on: a level has ended, or a resume could not bring them back."""

    def replay_bytes(self) -> int:
        return 0

    def record(self, **figures: Any) -> None:
        """Notes figures such as a loss. Each is logged as its mean since the last log.

        One that is not finite stops the run. A tensor on a GPU is summed there, since reading it would wait.
        """
        for name, value in figures.items():
            if type(value) is not float:
                value = _number(value)
            if type(value) is float and not math.isfinite(value):
                raise Diverged(f"its {name} is {value}")
            total = self._totals.get(name) or self._totals.setdefault(name, [0.0, 0])
            total[0] = total[0] + value
            total[1] += 1

    def metrics(self) -> dict[str, float]:
        """The figures to log now."""
        totals, self._totals = self._totals, {}
        return {name: float(total) / count for name, (total, count) in totals.items()}


class Fixed(Agent):
    """Plays its policy, and learns nothing."""

    masks = True

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        pass


def _number(value: Any) -> Any:
    if not is_tensor(value):
        return float(value)
    return value.item() if value.is_cpu else value.detach()


def action_kind(space: Box | Discrete) -> str:
    return "discrete" if isinstance(space, Discrete) else "bounded" if space.is_bounded() else "unbounded"
