"""The base class of agents with neural networks: the recorded update and the gradient step."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from rlrun.agents.anchor import Anchor
from rlrun.agents.base import AGENT_STATE, Agent, Component, Policy, Setup
from rlrun.agents.built_in import is_built_in
from rlrun.agents.deep_policy import DeepPolicy, Names, nested_values, takes_kernels, trainable
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.normalisers import Normalisers, Outcome
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.compiler.structs import Matrix, Struct
from rlrun.envs.base import Step
from rlrun.networks.lazy import Tensor, torch
from rlrun.networks.recorded import RecordedUpdate, replay_without_gradients
from rlrun.state import added_attributes

if TYPE_CHECKING:
    from rlrun.networks.modules import Network
    from rlrun.networks.optimiser import Optimiser


STEP_METHODS = {"act", "observe", "learn", "run_pending_updates", "restart_episodes"}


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
        return self.as_actions(self.act_on_rows(self.rows(obs)))

    def as_actions(self, rows: Matrix) -> Array:
        return rows[:, 0].astype(np.int64) if self.is_discrete else rows.copy()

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
        self,
        update: Callable[..., object],
        columns: Sequence[Array],
        observations: int,
        kind: Any = RecordedUpdate,
    ) -> Any:
        """Wraps `update` for the compiled engine, as a `RecordedUpdate` or a `RecordedByShape`.

        Each random number in it depends only on the seed, the update's number and its place in the update.
        """
        draws = self.setup.seed_for("updates"), self.clock.shared("updates")
        return kind(update, columns, observations, self.policy.layout, self.setup.engine, draws)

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
        is_plain &= not any(getattr(each, "hindsight", None) for each in parts)  # it takes in whole episodes
        return takes_kernels(self.setup) and is_plain and all(map(is_built_in, parts))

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
        added = [*nested_values(added_attributes(self)), *nested_values(added_attributes(self.policy))]
        if not (weights := dict.fromkeys(trainable(added))):
            return None
        from rlrun.networks.optimiser import Optimiser

        held = list(nested_values(vars(self)))
        groups = [
            group for each in held if isinstance(each, torch.optim.Optimizer) for group in each.param_groups
        ]
        taken = {weight for group in groups for weight in group["params"]}
        taken |= {weight for each in held if isinstance(each, Optimiser) for weight in each.parameters}
        free = [weight for weight in weights if weight not in taken]
        return Optimiser(free, self.settings) if free else None

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"lr": self.lr}
