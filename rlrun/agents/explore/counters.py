"""E-values stored in a table or in a network, and the generalised visit counts that they give."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import scipy  # its parts are imported at their first use
from pydantic import Field

from rlrun.agents.base import Agent, Setup
from rlrun.agents.deep_policy import DeepPolicy, on_device, tensors_of
from rlrun.attributes import to_numpy
from rlrun.compiler.jit import Array, kernel
from rlrun.config.switches import Needs
from rlrun.config.types import Count, Discount, Int, PositiveCount, Real
from rlrun.envs.base import Step
from rlrun.envs.onehot import OneHotSpace
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.recorded import Outputs, Predictor, RecordedUpdate
from rlrun.networks.spec import Layers, OptimiserSettings, Width, plain_layers
from rlrun.replay import uniform
from rlrun.state import Stateful

Rate = Annotated[Real, Field(gt=0, lt=1)]
REPLAYS = Needs("explore.network.update_every above 0", lambda own, _: own.update_every)
LOOKS_AHEAD = Needs("explore.gamma above 0", lambda _, parts: parts.setup.explore[1].gamma)
IN_TABLE = Needs("explore.counter=table", lambda own, parts: own.in_table(parts.setup))
IN_NETWORK = Needs("explore.counter=network", lambda own, parts: not own.in_table(parts.setup))


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(OptimiserSettings):
    hidden: Annotated[tuple[Width, ...], Field(max_length=64)]
    lr: Rate
    batch_size: Annotated[Int, Field(ge=1, le=2**20), REPLAYS]
    capacity: Annotated[PositiveCount, REPLAYS]
    update_every: Count
    target_every: Annotated[PositiveCount, LOOKS_AHEAD]


@dataclass(frozen=True, kw_only=True)
class CounterSettings:
    counter: Literal["auto", "table", "network"]
    gamma: Discount
    lr: Annotated[Rate, IN_TABLE, LOOKS_AHEAD]  # plain counts are the same at any rate
    network: Annotated[NetworkSettings, IN_NETWORK]

    def in_table(self, setup: Setup[object]) -> bool:
        return isinstance(setup.obs_space, OneHotSpace) and self.counter != "network"


@kernel
def _sarsa_on_logs(
    log_e: Array, taken: Any, following: Any, ends: Array, valid: Array, lr: float, gamma: float
) -> None:
    """Applies the SARSA update E += lr x (gamma x E' - E) to the logarithm of E.

    E itself would round to 0 after a few thousand visits.
    """
    (states, actions), (next_states, next_actions) = taken, following
    for i in range(len(states)):
        if valid[i]:
            kept = np.log1p(-lr) + log_e[states[i], actions[i]]
            ahead = -np.inf if ends[i] else np.log(lr * gamma) + log_e[next_states[i], next_actions[i]]
            log_e[states[i], actions[i]] = np.logaddexp(kept, ahead)


class TableCounter(Stateful):
    """A table of E-values.

    E starts at 1, and the generalised count is n = ln E / ln(1 - lr). With a gamma of 0, n is the number of
    visits.
    """

    stored = {"log_e": "log_e"}

    def __init__(self, agent: Agent, settings: CounterSettings) -> None:
        self.settings, self.setup = settings, agent.setup
        self.log_e = np.zeros((self.setup.one_hot.count, self.setup.action_size))

    def values(self, obs: Array) -> Array:
        return np.exp(self.log_e[self.setup.states(obs)])

    def counts(self, obs: Array) -> Array:
        return self.log_e.take(self.setup.states(obs), axis=0) / math.log1p(-self.settings.lr)

    def learn(self, obs: Array, actions: Array, step: Step, next_actions: Array) -> None:
        taken, following = (self.setup.states(obs), actions), (self.setup.states(step.obs), next_actions)
        lr, gamma = self.settings.lr, self.settings.gamma
        _sarsa_on_logs(self.log_e, taken, following, step.terminated, step.valid, lr, gamma)

    def abandon_episodes(self) -> None:
        pass


class NetworkCounter(Stateful):
    """A network that predicts E-values.

    E is a sigmoid of a last layer that starts at 0. So E starts at 0.5, and the generalised count is n = ln
    2E / ln(1 - lr).
    """

    stored = {
        "net": "net",
        "target": "target",
        "optimiser": "optimiser",
        "replay": "replay",
        "rounds": "rounds",
        "copies": "copies",
    }

    def __init__(self, agent: Agent, settings: CounterSettings) -> None:
        setup = agent.setup
        self.agent, self.gamma, self.settings = agent, settings.gamma, settings.network
        like = setup.network if isinstance(setup.network, Layers) else plain_layers()
        own = replace(setup, network=replace(like, hidden=self.settings.hidden))
        self.net, self.target = (own.net("e", setup.action_size) for _ in range(2))
        for net in self.net, self.target:
            net.state_dict()["out.weight"][:] = net.state_dict()["out.bias"][:] = 0
        self.optimiser = setup.engine.optimiser([self.net], self.settings)
        self.replay = uniform.Replay(
            self.settings.capacity,
            setup.num_envs,
            uniform.Column(setup.layout.shape, setup.layout.dtype),
            uniform.Column((2,), np.int64),  # the action, and the one taken next
            setup.seed_for("e replay"),
            setup.frame_stack,
        )
        self.rounds = self.copies = 0
        self.predictor = self.recorded = None
        if setup.engine.is_compiled:
            layout = agent.policy.layout if isinstance(agent.policy, DeepPolicy) else setup.layout
            rows = max(setup.num_envs, self.settings.batch_size)
            obs, actions = np.zeros((2, rows, *layout.shape), layout.dtype), np.zeros((2, rows), np.int64)
            columns = [*obs, *actions, np.zeros(rows, np.float32)]
            draws = setup.seed_for("e updates"), self.optimiser.state[0]["step"].numpy()
            self.recorded = RecordedUpdate(self.update, columns, 2, layout, setup.engine, draws)
            self.predictor = Predictor(
                lambda obs, mask: self.net(obs), Outputs(setup.action_size), layout, setup.engine
            )

    def values(self, obs: Array) -> Array:
        return scipy.special.expit(self._logits(obs))

    def counts(self, obs: Array) -> Array:
        return (scipy.special.log_expit(self._logits(obs)) + math.log(2)) / math.log1p(-self.settings.lr)

    def learn(self, obs: Array, actions: Array, step: Step, next_actions: Array) -> None:
        settings, steps, fresh = self.settings, self.agent.clock.steps, step.valid
        both = np.stack([actions, next_actions], axis=1)
        self.replay.add(obs, both, step)
        if steps // settings.target_every > self.copies:
            self.target.polyak_update(self.net, 1.0)
            self.copies = steps // settings.target_every
        self._learn_from(obs[fresh], both[fresh], step.obs[fresh], self.gamma * ~step.terminated[fresh])
        while settings.update_every and self.rounds < steps // settings.update_every:
            self.rounds += 1
            batch = self.replay.sample(settings.batch_size, 1, self.gamma)
            self._learn_from(batch.obs, batch.action, batch.next_obs, batch.discount)

    def abandon_episodes(self) -> None:
        self.replay.cut()

    def _normalised(self, obs: Array) -> Array:
        return self.agent.policy.normalised(obs) if isinstance(self.agent.policy, DeepPolicy) else obs

    def _logits(self, obs: Array) -> Array:
        obs = self._normalised(obs)
        with torch.no_grad():
            logits = self.predictor(obs) if self.predictor else self.net(tensors_of(obs, self.agent.setup)[0])
        return to_numpy(logits).astype(np.float64)

    def _learn_from(self, obs: Array, both_actions: Array, next_obs: Array, discount: Array) -> None:
        setup, (obs, next_obs) = self.agent.setup, map(self._normalised, (obs, next_obs))
        others = *both_actions.T, discount.astype(np.float32)
        if not len(obs):
            return
        if self.recorded:
            self.recorded(obs, next_obs, *others)
        else:
            tensors = [on_device(each, setup.engine.device) for each in others]
            self.update(*tensors_of(obs, setup), *tensors_of(next_obs, setup), *tensors)

    def update(self, obs: Obs, mask: Any, next_obs: Obs, next_mask: Any, *others: Tensor) -> None:
        """Takes a gradient step on the mean of (E(s, a) - discount x E(s', a'))^2."""
        actions, next_actions, discount = others
        with torch.no_grad():
            next_e = self.target(next_obs).gather(1, next_actions[:, None])[:, 0].sigmoid()
        e = self.net(obs).gather(1, actions[:, None])[:, 0].sigmoid()
        loss = (e - discount * next_e).square().mean()
        self.optimiser.minimise(loss, self.settings.lr)
        self.agent.record(e_loss=loss)
