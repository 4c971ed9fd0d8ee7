"""The base classes of agents with neural networks: common settings, tensors and the gradient step."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np

from rlrun.agents.anchor import Anchor
from rlrun.agents.base import AGENT_STATE, Agent, Component, Policy, Setup
from rlrun.agents.built_in import is_built_in
from rlrun.agents.memory import Memory
from rlrun.agents.normalisers import InvariantObsNormaliser, Normalisers, ObsNormaliser, Outcome
from rlrun.agents.schedules import Clock
from rlrun.attributes import is_tensor, to_numpy
from rlrun.compiler.jit import Array
from rlrun.compiler.live import live_value, unwatched
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix, Struct, method
from rlrun.config.switches import Needs, Parts
from rlrun.config.types import Fraction, Positive, PositiveCount
from rlrun.envs.base import Step
from rlrun.errors import UserError
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.normaliser import InvariantNormaliser, Normaliser, RewardScale, standardised_rows
from rlrun.networks.recorded import Outputs, Predictor, RecordedUpdate, random_draws, replay_without_gradients
from rlrun.networks.sequences import Inputs, Recalled
from rlrun.networks.spec import ANY_LAYERS, Layers, OptimiserSettings
from rlrun.state import added_attributes, is_module

if TYPE_CHECKING:
    from rlrun.networks.modules import Network
    from rlrun.networks.optimiser import Optimiser


def _has_hidden_products(own: DeepSettings, parts: Parts) -> object:
    """Whether `agent.precision` has any layer to act on.

    A built-in network's last layer and its recurrent layer always compute in float32.
    """
    network = parts.setup.network
    if parts.has_users_code or not isinstance(network, Layers):
        return True
    return ANY_LAYERS.is_on(network, parts) or getattr(own, "mixer", None) == "monotonic"


Names = tuple[str, ...]
STEP_METHODS = {"act", "observe", "learn", "run_pending_updates", "restart_episodes"}
HIDDEN_PRODUCTS = Needs(ANY_LAYERS.switch, _has_hidden_products)
NOT_ONLY_IMAGES = Needs(
    "an observation that is not only images", lambda _, parts: parts.setup.layout.normalisable
)
SCALED_REWARDS = Needs("agent.normalise_reward=true", lambda own, _: own.normalise_reward)
ANYTHING_SCALED = Needs(
    "agent.normalise_obs=true or agent.normalise_reward=true",
    lambda own, _: own.normalise_obs or own.normalise_reward,
)


@dataclass(frozen=True, kw_only=True)
class DeepSettings(OptimiserSettings):
    lr: Positive
    gamma: Fraction
    update_every: PositiveCount
    engine: Literal["auto", "compiled", "torch"]
    precision: Annotated[Literal["float32", "bfloat16"], HIDDEN_PRODUCTS]
    normalise_obs: Annotated[bool, NOT_ONLY_IMAGES]
    normalise_reward: bool
    normaliser: Annotated[Literal["clipped", "invariant"], ANYTHING_SCALED]
    return_spread: Annotated[Positive, SCALED_REWARDS]
    reward_clip: Positive | None

    def for_players(self, count: int) -> Self:
        """Returns the settings for independent learners, where an environment step is `count` transitions."""
        return self


def gamma_at(clock: Clock, setup: Setup[DeepSettings]) -> float:
    return setup.settings.gamma * setup.schedule.discount.at(clock)


def on_device(array: Array, device: str) -> Tensor:
    """Returns an array as a tensor on `device`. Images stay bytes.

    CUDA has copied the array by the time this returns, but may still be busy.
    """
    tensor = torch.from_numpy(array)
    return tensor if device == "cpu" else tensor.to(device, non_blocking=device != "mps")


def tensors_of(obs: Array, setup: Setup[object]) -> tuple[Obs, Tensor | None]:
    """Converts a batch of observations to tensors on the run's device.

    Returns them and their action masks.
    """
    data, masks, device = setup.layout.data(obs), setup.layout.masks(obs), setup.engine.device
    tensors = (
        {key: on_device(data[key], device) for key in data}
        if isinstance(data, dict)
        else on_device(data, device)
    )
    return tensors, None if masks is None else on_device(masks, device)


class Chooser(Struct):
    """A policy's `act` in a form that kernels can call."""

    normaliser: Normaliser | None
    best: Predictor
    draw: Callable[[Matrix, Noise], Matrix]

    @method
    def choose(self, obs: Matrix, noise: Noise, deterministic: bool) -> Matrix:
        obs = standardised_rows(self.normaliser, obs)
        return self.best.of_rows(obs, obs) if deterministic else self.draw(obs, noise)


class DeepPolicy(Policy):
    """A policy with neural networks. Its methods that take tensors expect normalised observations."""

    stored = {"obs_scale": "obs_normaliser", "reward_scale": "reward_normaliser"}
    scratch: ClassVar[Names] = ("device", "memory", "rewards", "layout", "predictions", "_predictors")

    def __init__(self, setup: Setup[DeepSettings]) -> None:
        super().__init__(setup)
        self.settings, self.device = setup.settings, setup.engine.device
        s, is_invariant = setup.settings, setup.settings.normaliser == "invariant"
        of_obs = InvariantObsNormaliser if is_invariant else ObsNormaliser
        of_returns = InvariantNormaliser if is_invariant else Normaliser
        self.obs_normaliser = of_obs(setup.layout) if s.normalise_obs and setup.layout.normalisable else None
        self.reward_normaliser = of_returns(1) if s.normalise_reward else None
        self.memory: Memory | None = None  # the running episodes' hidden states, if it is recurrent
        self.rewards = RewardScale(returns=self.reward_normaliser, spread=s.return_spread)
        # The layout of observations after they are normalised.
        self.layout = self.obs_normaliser.scaled_layout if self.obs_normaliser else setup.layout
        # The methods that are used for acting. Each maps `obs` and `mask` to a row of numbers. See `predict`.
        self.predictions: dict[str, Outputs] = {}
        self._predictors: dict[tuple[str, int], Predictor] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the recorded tapes out of a copy, because the copy may get other networks."""
        return vars(self) | {"_predictors": {}}

    @property
    @unwatched
    def reward_unit(self) -> float:
        """The amount of the environment's reward that counts as 1 in a batch and in the learned values."""
        return 1.0 if self.reward_normaliser is None else live_value(lambda: self.rewards.unit)

    def weights(self) -> list[Tensor]:
        """The trainable weights of the policy's networks."""
        return list(dict.fromkeys(_weights(list(_items(vars(self))))))

    def predict(self, name: str, normalised_obs: Array, noise: Noise | None = None) -> Array:
        """Runs the method `name` of `predictions` on either engine.

        A stochastic one gets draws from `noise`.
        """
        if self.setup.engine.is_compiled:
            return self.predictor(name)(normalised_obs, noise)
        rows, (width, uniforms, normals) = len(normalised_obs), self.predictions[name]
        is_random = uniforms + normals > 0
        draws = [self.tensor(random_draws(noise, rows, uniforms, normals))] if noise and is_random else []
        with self.acting(normalised_obs) as (inputs, mask):
            return to_numpy(getattr(self, name)(inputs, mask, *draws).float()).reshape(rows, width)

    def predictor(self, name: str, thread: int = 0) -> Predictor:
        """The recorded form of the method `name`.

        Each evaluation thread, counted from 1, has its own, because a tape can run only one replay at a time.
        """
        if (name, thread) not in self._predictors:
            engine = replace(self.setup.engine, threads=1) if thread else self.setup.engine
            outputs = self.predictions.get(name) or Outputs(math.prod(self.setup.action_shape))
            self._predictors[name, thread] = Predictor(getattr(self, name), outputs, self.layout, engine)
        return self._predictors[name, thread]

    def check_tapes(self, inside_too: bool = True) -> None:
        for predictor in self._predictors.values():
            predictor.program.check(inside_too)

    def draw_kernel(self, thread: int) -> Callable[[Matrix, Noise], Matrix]:
        """Returns a kernel that samples discrete actions from normalised observations."""
        raise NotImplementedError

    def chooser(self, thread: int = 0) -> Chooser | None:
        """Returns the policy as a `Chooser` for kernels, or None if kernels cannot play it."""
        if not (self.setup.discrete and _takes_kernels(self.setup) and is_built_in(self)):
            return None
        self.check_tapes()
        best, draw = self.predictor("mode", thread), self.draw_kernel(thread)
        return Chooser(normaliser=self.obs_normaliser, best=best, draw=draw)

    def start_memory(self, networks: int) -> Memory:
        """Creates the hidden states for training, with a row for each environment."""
        assert self.setup.memory
        self.memory = Memory(np.zeros((self.setup.num_envs, networks * self.setup.memory.width), np.float32))
        return self.memory

    def with_memory(self, rows: Array) -> Self:
        """A copy that shares the weights, with these hidden states."""
        other = copy.copy(self)
        other.memory = Memory(rows)
        return other

    @contextlib.contextmanager
    def acting(self, normalised_obs: Array) -> Iterator[tuple[Inputs, Tensor | None]]:
        """Yields the networks' inputs and the action masks, with gradients off.

        Afterwards, a recurrent policy has its new hidden states in `memory.next_rows`.
        """
        obs, mask = self.tensors(normalised_obs)
        with torch.no_grad():
            if self.memory is None:
                yield obs, mask
                return
            memory = self.tensor(self.memory.rows)
            yield (recalled := Recalled(obs, memory, memory.clone())), mask
            self.memory.next_rows = to_numpy(recalled.next_memory)

    def mode(self, obs: Obs, mask: Tensor | None) -> Tensor:
        """The best actions, as the environment takes them."""
        raise NotImplementedError

    def as_replayed(self, actions: Array) -> Array:
        """Converts rows of actions, as the policy gives them, to the form that its agent's replay holds."""
        return actions

    def distance_to(self, other: Self, obs: Obs, mask: Tensor | None) -> Tensor:
        """A loss that is least where the policy acts as `other` does. No gradient reaches `other`."""
        raise NotImplementedError

    def best_actions(self, obs: Obs | Recalled, mask: Tensor | None) -> Tensor:
        scaled = self.obs_normaliser.on_tensors if self.obs_normaliser else lambda obs: obs
        if isinstance(obs, Recalled):  # only a policy whose `mode` takes this is given it
            return self.mode(cast(Obs, obs._replace(obs=scaled(obs.obs))), mask)
        return self.mode(scaled(obs), mask)

    def normalised(self, obs: Array) -> Array:
        return self.obs_normaliser.normalised(obs) if self.obs_normaliser else obs

    def inputs(self, obs: Array) -> Obs:
        """Normalises the environment's observations, and converts them to tensors for the networks."""
        return self.tensors(self.normalised(obs))[0]

    def tensors(self, normalised_obs: Array) -> tuple[Obs, Tensor | None]:
        return tensors_of(normalised_obs, self.setup)

    def tensor(self, array: Array) -> Tensor:
        return on_device(array, self.device)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in "obs", "reward":
            if state.get(f"{name}_scale") and not getattr(self.settings, f"normalise_{name}"):
                raise UserError(
                    f"The stored policy learned with agent.normalise_{name}=true. Set that in this run too."
                )
            if (theirs := state.get(f"{name}_scale")) and (
                kind := "invariant" if "varied" in theirs else "clipped"
            ) != self.settings.normaliser:
                raise UserError(
                    f"The stored policy learned with agent.normaliser={kind}. Set that in this run too."
                )
        super().load_state_dict(state)
        self.check_tapes()


class StepKernels:
    """An agent's `act` and `observe`, each as one kernel."""

    def __init__(
        self,
        agent: DeepAgent,
        act: Callable[[Matrix], Matrix],
        observe: Callable[[Matrix, Matrix, Outcome], None],
    ) -> None:
        self.agent, self.act_on_rows, self.observe_rows = agent, act, observe
        self.rows, self.is_discrete = agent.setup.layout.rows, agent.setup.discrete
        self.watched = [program for program, _ in agent.programs() if program.watched]

    def check_tapes(self, inside_too: bool = True) -> None:
        for program in self.watched:
            program.check(inside_too)
        if self.watched:
            self.agent.policy.check_tapes(inside_too)

    def act(self, obs: Array) -> Array:
        self.check_tapes(inside_too=False)
        actions = self.act_on_rows(self.rows(obs))
        return actions[:, 0].astype(np.int64) if self.is_discrete else actions

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.check_tapes(inside_too=False)  # since `act`, only an environment's code has run
        outcome = Outcome(self.rows(step.obs), np.ascontiguousarray(step.reward, np.float64), *step[2:6])
        self.observe_rows(
            self.rows(obs), np.ascontiguousarray(actions, np.float32).reshape(len(obs), -1), outcome
        )


class DeepAgent(Agent):
    settings: DeepSettings
    policy: DeepPolicy
    reads_layout = True
    curves: ClassVar[Names] = ("lr", "discount")
    stored = AGENT_STATE | {"normalisers": "normalisers", "added_optimiser": "added_optimiser"}
    stored |= {"anchor": "anchor"}
    varying, optional = ("metrics",), ("anchor",)
    scratch: ClassVar[Names] = ("device",)

    def __init__(self, setup: Setup[Any], clock: Clock, reward_shape: tuple[int, ...] = ()) -> None:
        super().__init__(setup, clock)
        self.device, policy = setup.engine.device, self.policy
        returns = np.zeros((setup.num_envs, *reward_shape))
        s = self.settings
        self.normalisers = Normalisers(policy.obs_normaliser, policy.rewards, returns, s.gamma, s.reward_clip)
        self.anchor = Anchor(self) if setup.schedule.anchor.start else None

    @property
    def lr(self) -> float:
        return self.settings.lr * self.setup.schedule.lr.at(self.clock)

    def recorded(
        self, update: Callable[..., object], columns: Sequence[Array], observations: int
    ) -> RecordedUpdate:
        """Wraps `update` for the compiled engine.

        Each random number in it depends only on the seed, the update's number and its place in the update.
        """
        draws = self.setup.seed_for("updates"), self.clock.shared("updates")
        return RecordedUpdate(update, columns, observations, self.policy.layout, self.setup.engine, draws)

    def record_tapes(self) -> None:
        self.added_optimiser  # noqa: B018  # what a tape changes must be there before it is recorded
        super().record_tapes()
        for name in self.policy.predictions if self.setup.engine.has_users_code else ():
            self.policy.predictor(name).record()

    @property
    def takes_step_kernels(self) -> bool:
        """Whether kernels may replace `act` and `observe`.

        They may not if a subclass has changed a method outside the recorded update, which they would skip.
        """
        owners = [self, *(kind for kind in type(self).__mro__ if not is_built_in(kind))]
        own = {name for owner in owners for name in vars(owner)}
        parts = [each for each in vars(self).values() if isinstance(each, Component | Struct | Policy)]
        parts += [each for part in parts for each in vars(part).values() if isinstance(each, Struct)]
        is_plain = not (own & STEP_METHODS or getattr(self.settings, "overlap", False))
        return _takes_kernels(self.setup) and is_plain and all(map(is_built_in, parts))

    def network(self, name: str, outputs: int) -> Network:
        """Builds another network like the agent's own, but not recurrent.

        `name` seeds its initial weights.
        """
        net = self.setup.net(name, outputs)
        if self.setup.engine.is_compiled:  # a subclass may call it at each step
            replay_without_gradients(net, outputs, self.setup.engine)
        return net

    def anchored(self, loss: Tensor, batch: Any) -> Tensor:
        """Adds any pull towards the starting policy to a loss. See schedule.anchor."""
        return loss if self.anchor is None else loss + self.anchor.loss(batch.obs, batch.mask)

    def minimise(self, loss: Tensor, optimiser: Optimiser) -> None:
        """Takes a gradient step on `loss`, for `optimiser`'s weights and any that a subclass has added."""
        if (added := self.added_optimiser) is None:
            optimiser.minimise(loss, self.lr)
            return
        loss.backward(inputs=[*optimiser.parameters, *added.parameters])
        optimiser.step(self.lr)
        added.step(self.lr)

    @functools.cached_property
    def added_optimiser(self) -> Optimiser | None:
        """The optimiser of the weights that a subclass has added and does not optimise itself, or None."""
        added = [*_items(added_attributes(self)), *_items(added_attributes(self.policy))]
        if not (weights := dict.fromkeys(_weights(added))):
            return None
        from rlrun.networks.optimiser import Optimiser

        held = list(_items(vars(self)))
        groups = [
            group for each in held if isinstance(each, torch.optim.Optimizer) for group in each.param_groups
        ]
        taken = {weight for group in groups for weight in group["params"]}
        taken |= {weight for each in held if isinstance(each, Optimiser) for weight in each.parameters}
        free = [weight for weight in weights if weight not in taken]
        return Optimiser(free, self.settings) if free else None

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"lr": self.lr}


def _takes_kernels(setup: Setup[Any]) -> bool:
    return setup.engine.is_compiled and setup.layout.is_rows and not setup.layout.players


def _items(values: object) -> Iterator[Any]:
    """Yields every value inside nested lists, tuples and dicts."""
    if isinstance(values, list | tuple | dict):
        for value in values.values() if isinstance(values, dict) else values:
            yield from _items(value)
    else:
        yield values


def _weights(values: list[Any]) -> Iterator[Tensor]:
    for value in values:
        held = value.parameters() if is_module(value) else [value] if is_tensor(value) else []
        yield from (weight for weight in held if weight.requires_grad and weight.is_leaf)
