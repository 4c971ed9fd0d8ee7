"""The base classes of agents and policies. A policy acts; an agent explores and learns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, is_dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlrun.agents.schedules import Clock, Schedules
from rlrun.attributes import attributes_of, is_tensor
from rlrun.capture import Capture
from rlrun.compiler.jit import Array
from rlrun.compiler.live import RECORDER, unwatched
from rlrun.compiler.program import Program
from rlrun.compiler.streams import Noise, derive_seeds
from rlrun.data.dataset import Dataset
from rlrun.envs.base import Step
from rlrun.envs.convert.converter import Converter
from rlrun.envs.exact import Model
from rlrun.envs.layout import ActionParts, Layout, choices_of
from rlrun.envs.multiagent import MultiAgentSpace, players_axis
from rlrun.envs.onehot import OneHotSpace
from rlrun.errors import Diverged
from rlrun.networks.engine import Engine
from rlrun.networks.spec import Layers, MemorySpec, NetworkSpec, Shape
from rlrun.restore import Restore
from rlrun.state import Stateful

if TYPE_CHECKING:
    from rlrun.networks.modules import Network

S = TypeVar("S", covariant=True)

# What every built-in agent stores, besides its own entries.
AGENT_STATE = {"clock": "clock", "policy": "policy", "noise": "noise", "metrics": "_stored_totals"}


@dataclass(frozen=True)
class Setup(Generic[S]):
    """Everything that an agent or a policy is built from."""

    settings: S  # the `agent` section, as the agent's `Settings`
    obs_space: Box  # an observation as one array
    action_space: Box | Discrete  # a Box has one axis
    layout: Layout  # how a batch of observations is laid out in arrays
    network: NetworkSpec
    engine: Engine
    schedule: Schedules
    seed: int
    explore: tuple[type, object]  # the exploration strategy's class, and its settings
    model: Model | None  # the environment's rules, if they are known as tables
    every_obs: Array | None  # each state's observation, if the environment can list them
    num_envs: int = 1
    frame_stack: int = 1
    seats: int = 1  # the players who take turns. The agent makes about 1 / seats of the run's steps.
    memory: MemorySpec | None = None  # the recurrent layer, for the networks that ask for one
    player_agent: type[Agent] | None = None  # with independent learners, the agent that each player is
    converter: Converter | None = None  # translates to and from an outside environment's own spaces
    data: Dataset | None = None  # the recorded episodes, if the run uses any
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # the secret settings, by name

    @property
    def team(self) -> MultiAgentSpace:
        assert isinstance(self.obs_space, MultiAgentSpace)
        return self.obs_space

    @property
    def one_hot(self) -> OneHotSpace:
        assert isinstance(self.obs_space, OneHotSpace)
        return self.obs_space

    @property
    def action_shape(self) -> tuple[int, ...]:
        """The shape of one environment's action."""
        return (*players_axis(self.obs_space), *(self.action_space.shape or ()))

    @property
    def memory_width(self) -> int:
        """The size of what a policy remembers of one episode, for all of its players."""
        return self.memory.width * math.prod(players_axis(self.obs_space)) if self.memory else 0

    @property
    def discrete(self) -> bool:
        return isinstance(self.action_space, Discrete)

    @property
    def action_size(self) -> int:
        """The number of discrete actions, or the number of values in a Box action."""
        space = self.action_space
        return int(space.n) if isinstance(space, Discrete) else math.prod(space.shape)

    @property
    def choices(self) -> tuple[int, ...]:
        """The number of options in each discrete part of an action."""
        return choices_of(self.action_space)

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The low and high bounds of a Box action."""
        assert isinstance(self.action_space, Box)
        return self.action_space.low, self.action_space.high

    def seed_for(self, purpose: str) -> int:
        return derive_seeds(self.seed, purpose)[0]

    def net(
        self, name: str, outputs: int, inputs: Layout | None = None, is_critic: bool = False, **shape: Any
    ) -> Network:
        """Builds the configured network. Its input is an observation, unless `inputs` gives another layout.

        `name` seeds the initial weights. Unless it `is_critic`, it skips the parts that are for critics only.
        """
        takes, spec = inputs or self.layout, self.network
        if takes.has_critic_parts or (isinstance(spec, Layers) and spec.convs):
            takes = takes.in_segments()
        if takes.has_critic_parts and not is_critic:
            shape["given"], takes = takes, takes.for_actor()
            spec = replace(spec, convs=()) if isinstance(spec, Layers) and not takes.has_images else spec
        return self.engine.network(spec, Shape(takes, outputs, **shape), self.seed_for(name))

    def states(self, obs: Array) -> Array:
        """The state index of each one-hot observation, which is its row in a Q-table."""
        return self.one_hot.states(self.layout.flat(obs))

    def allowed(self, scores: Array, obs: Array) -> Array:
        """Returns the (rows, actions) `scores`, with minus infinity for each action that `obs` masks."""
        masks = self.layout.masks(obs)
        return scores if masks is None else np.where(masks, scores, -np.inf)


class Policy(Stateful):
    """Chooses actions from observations. A checkpoint stores the policy's state for evaluation.

    To be exported it needs `best_actions(obs, mask)` as well, from tensors to a tensor.
    """

    one_at_a_time: ClassVar[bool] = False  # True if it cannot play several episodes in one batch

    def __init__(self, setup: Setup[Any]) -> None:
        self.setup = setup

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        """Returns an action for each row of `obs`. All randomness must come from `noise`."""
        raise NotImplementedError


class Component(Stateful):
    """A part of an agent, such as its replay. The agent forwards the calls below to each component."""

    def abandon_episodes(self) -> None:
        pass

    def replay_bytes(self) -> int:
        return 0

    def metrics(self) -> dict[str, float]:
        return {}

    def programs(self) -> list[tuple[Program, int]]:
        """The programs that the compiled engine replays for this part, each with its usual batch size."""
        return []


class RunningEpisodes(Protocol):
    def restart(self, step: Step) -> None:
        """Begins a new episode in each environment where `step` ended one."""

    def begin_episodes(self) -> None:
        """Begins a new episode in every environment."""


@dataclass(frozen=True)
class NoSettings:
    pass


class ChangedSettings:
    """Saves the settings that an agent has itself assigned to, as in `self.settings.epsilon *= 0.99`."""

    def __init__(self, settings: Any) -> None:
        self.settings, self.first = settings, dict(attributes_of(settings))

    def state_dict(self) -> dict[str, Any]:
        now = attributes_of(self.settings)
        changed = {name: value for name, value in now.items() if value is not self.first.get(name)}
        return Capture(self.settings).attributes(changed)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        Restore(self.settings, for_user=True).attributes(state, held={})


class Agent(Stateful):
    """Explores, and learns from experience. A run stores the agent's state so that it can resume."""

    Settings: ClassVar[type] = NoSettings  # a dataclass with a field for each key of the agent's YAML file
    Policy: ClassVar[type[Policy]]
    actions: ClassVar[tuple[str, ...]] = ("discrete",)  # any of "discrete", "bounded" and "unbounded"
    # What the task must have: "states" (finitely many), "model" (their transition tables as well), "players"
    # (several) or "one player".
    needs: ClassVar[str | None] = None
    game: ClassVar[str | None] = None  # the one task that it is written for
    masks: ClassVar[bool] = False  # whether it keeps to the actions that a mask allows
    takes_parts: ClassVar[bool] = False  # whether it has a head for each part of an action
    supports_memory: ClassVar[bool] = False  # whether it can learn with a recurrent network
    has_critic: ClassVar[bool] = False  # whether its critics can see parts that its policy does not
    central_critic: ClassVar[bool] = False  # whether each player's critic sees the whole team's state
    curves: ClassVar[tuple[str, ...]] = ()  # the curves of `schedule` that it follows in training
    offline: ClassVar[bool] = False  # whether it learns from `setup.data` alone, in `run_pending_updates`
    explores: ClassVar[bool] = False  # whether it takes a strategy from the `explore` group
    needs_whole_episodes: ClassVar[bool] = False  # whether it learns nothing until an episode has ended
    reads_layout: ClassVar[bool] = False  # whether observations may come as records, and not as one array
    trades_return: ClassVar[bool] = False  # whether it gives up return on purpose, say for a constraint

    scratch: ClassVar[tuple[str, ...]] = ("active_envs",)

    def __init__(self, setup: Setup[Any], clock: Clock) -> None:
        self.setup, self.settings, self.clock = setup, setup.settings, clock
        self.policy = self.Policy(setup)
        self.noise = Noise(derive_seeds(setup.seed, "exploration", setup.num_envs))
        self.active_envs = np.ones(setup.num_envs, np.bool_)  # those that are stepped
        self._totals: dict[str, Any] = {}  # each metric's sum and count since the last log
        if is_dataclass(self.settings) and not self.settings.__dataclass_params__.frozen:  # type: ignore[union-attr]
            self._changed_settings = ChangedSettings(self.settings)

    def act(self, obs: Array) -> Array:
        """Returns an action for each environment, with exploration."""
        return self.policy.act(obs, self.noise, deterministic=False)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        """Receives the result of `act`, and learns if an update is due.

        Each update adds 1 to `clock.updates`.
        """
        raise NotImplementedError

    def run_pending_updates(self) -> None:
        """Runs the updates that are due. With `agent.overlap`, the loop calls this and `observe` does not."""

    def record_tapes(self) -> None:
        """Records the agent's programs for the compiled engine. Raises `Unrecordable` if it cannot."""
        for program, rows in self.programs():
            program.record(rows)

    def programs(self) -> list[tuple[Program, int]]:
        return [each for component in _components(self) for each in component.programs()]

    def step_kernels(self) -> Any:
        """Returns `act` and `observe` as kernels, or None if they cannot be. See step_kernels.py."""
        return None

    def restart_episodes(self, running: RunningEpisodes, step: Step) -> None:
        """Restarts the episodes that `step` ended.

        An override must deactivate any that it does not restart.
        """
        running.restart(step)

    def seeds_to_begin_from(self) -> list[int] | None:
        """A seed for each environment when they all restart together, or None to let the run choose."""
        return None

    def abandon_episodes(self) -> None:
        """Drops the running episodes, because a level has ended or a resume could not restore them."""
        for component in _components(self):
            component.abandon_episodes()

    def replay_bytes(self) -> int:
        return sum(component.replay_bytes() for component in _components(self))

    @unwatched
    def record(self, **metrics: Any) -> None:
        """Records metrics such as a loss. Each is logged as its mean since the last log.

        A value that is not finite stops the run. A tensor on a GPU is summed there, because reading it would
        wait for the GPU.
        """
        recorder = RECORDER.get()
        for name, value in metrics.items():
            if recorder:
                recorder.add_to_total(self.shared_total(name), value, name)
                continue
            if type(value) is not float:
                value = _number(value)
            if type(value) is float and not math.isfinite(value):
                raise Diverged(f"its {name} is {value}")
            total = self._totals.setdefault(name, [0.0, 0])
            total[0] = total[0] + value
            total[1] += 1

    def shared_total(self, name: str) -> Array:
        """A metric's sum and count, in memory that a tape or a kernel can add to."""
        self._totals[name] = np.asarray(self._totals.get(name, [0, 0]), np.float64)
        return self._totals[name]

    @property
    def _stored_totals(self) -> dict[str, list[Any]]:
        return {
            name: [float(total), int(count)] for name, (total, count) in sorted(self._totals.items()) if count
        }

    @_stored_totals.setter
    def _stored_totals(self, totals: dict[str, list[Any]]) -> None:
        shared = {name: total for name, total in self._totals.items() if isinstance(total, np.ndarray)}
        for name, total in shared.items():
            total[:] = totals.get(name, 0)
        self._totals = {name: list(total) for name, total in totals.items()} | shared

    def metrics(self) -> dict[str, float]:
        """Mean metrics since the last log."""
        totals, self._stored_totals = self._stored_totals, {}
        metrics = {name: total / count for name, (total, count) in totals.items()}
        for component in _components(self):
            metrics |= component.metrics()
        return metrics


class Fixed(Agent):
    """An agent that plays its policy and learns nothing."""

    masks = reads_layout = True
    stored, varying = AGENT_STATE, ("metrics",)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        pass


def _components(agent: Agent) -> list[Component]:
    return [value for value in vars(agent).values() if isinstance(value, Component)]


def _number(value: Any) -> Any:
    if not is_tensor(value):
        return float(value)
    return value.item() if value.is_cpu else value.detach()


def action_kind(space: Box | Discrete) -> str:
    if isinstance(space, ActionParts):
        return "parts"
    return "discrete" if isinstance(space, Discrete) else "bounded" if space.is_bounded() else "unbounded"
