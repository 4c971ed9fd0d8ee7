"""The base class of policies with neural networks: from observations to tensors, and on to actions."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from rlrun.agents.base import Policy, Setup
from rlrun.agents.built_in import is_built_in
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.memory import Memory
from rlrun.agents.normalisers import InvariantObsNormaliser, ObsNormaliser
from rlrun.attributes import is_tensor, to_numpy
from rlrun.compiler.jit import Array
from rlrun.compiler.live import live_value, unwatched
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix, Struct, method
from rlrun.errors import UserError
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.normaliser import InvariantNormaliser, Normaliser, RewardScale, standardised_rows
from rlrun.networks.recorded import Outputs, Predictor, random_draws
from rlrun.networks.sequences import Inputs, Recalled
from rlrun.state import is_module

Names = tuple[str, ...]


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
    scratch: ClassVar[Names] = ("device", "memory", "rewards", "layout", "predictions")
    scratch += ("_predictors", "_original")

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
        self._predictors: dict[tuple[str, int, int], Predictor] = {}
        # In a copy by `with_memory`, the policy whose methods the shared tapes are recorded from.
        self._original: DeepPolicy | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the recorded tapes out of a copy, because the copy may get other networks."""
        return vars(self) | {"_predictors": {}, "_original": None}

    @property
    @unwatched
    def reward_unit(self) -> float:
        """The amount of the environment's reward that counts as 1 in a batch and in the learned values."""
        return 1.0 if self.reward_normaliser is None else live_value(lambda: self.rewards.unit)

    def weights(self) -> list[Tensor]:
        """The trainable weights of the policy's networks."""
        return list(dict.fromkeys(trainable(list(nested_values(vars(self))))))

    def predict(self, name: str, normalised_obs: Array, noise: Noise | None = None) -> Array:
        """Runs the method `name` of `predictions` on either engine.

        A stochastic one gets draws from `noise`.
        """
        if self.setup.engine.is_compiled and self.memory is None:
            return self.predictor(name)(normalised_obs, noise)
        rows, (width, uniforms, normals, _) = len(normalised_obs), self.predictions[name]
        draws = [random_draws(noise, rows, uniforms, normals)] if noise and uniforms + normals else []
        if self.setup.engine.is_compiled and (memory := self.memory):
            outputs, memory.next_rows = self.predictor(name).recalling(normalised_obs, draws, memory.rows)
            return outputs
        with self.acting(normalised_obs) as (inputs, mask):
            outputs = getattr(self, name)(inputs, mask, *map(self.tensor, draws))
            return to_numpy(outputs.float()).reshape(rows, width)

    def predictor(self, name: str, thread: int = 0) -> Predictor:
        """The recorded form of the method `name`.

        Each evaluation thread, counted from 1, has its own, because a tape can run only one replay at a time.
        """
        memory = self.memory.rows.shape[1] if self.memory else 0
        if (key := (name, thread, memory)) not in self._predictors:
            engine = replace(self.setup.engine, threads=1) if thread else self.setup.engine
            outputs = self.predictions.get(name) or Outputs(math.prod(self.setup.action_shape))
            function = getattr(self._original or self, name)
            self._predictors[key] = Predictor(function, outputs._replace(memory=memory), self.layout, engine)
        return self._predictors[key]

    def check_tapes(self, inside_too: bool = True) -> None:
        for predictor in self._predictors.values():
            predictor.program.check(inside_too)

    def draw_kernel(self, thread: int) -> Callable[[Matrix, Noise], Matrix]:
        """Returns a kernel that samples discrete actions from normalised observations."""
        raise NotImplementedError

    def chooser(self, thread: int = 0) -> Chooser | None:
        """Returns the policy as a `Chooser` for kernels, or None if kernels cannot play it."""
        if not (self.setup.discrete and takes_kernels(self.setup) and is_built_in(self)):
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
        """A copy that shares the weights and their tapes, with these hidden states."""
        other = copy.copy(self)
        other.memory = Memory(rows)
        other._predictors, other._original = self._predictors, self._original or self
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
        if obs.dtype.names and obs.dtype != (layout := self.setup.layout).dtype and layout.has_critic_parts:
            given = obs["obs"]  # by an environment that lacks what only critics read
            obs = layout.batch({name: given[name] for name in given.dtype.names or ()}, layout.masks(obs))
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


def takes_kernels(setup: Setup[Any]) -> bool:
    return setup.engine.is_compiled and setup.layout.is_rows and not (setup.layout.players or setup.memory)


def nested_values(values: object) -> Iterator[Any]:
    """Yields every value inside nested lists, tuples and dicts."""
    if isinstance(values, list | tuple | dict):
        for value in values.values() if isinstance(values, dict) else values:
            yield from nested_values(value)
    else:
        yield values


def trainable(values: list[Any]) -> Iterator[Tensor]:
    for value in values:
        held = value.parameters() if is_module(value) else [value] if is_tensor(value) else []
        yield from (weight for weight in held if weight.requires_grad and weight.is_leaf)
