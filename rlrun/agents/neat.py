"""NEAT (Stanley and Miikkulainen, 2002): evolves networks' wiring and weights. The breeding is in genomes.py.

Every genome plays `episodes` episodes, one in each environment. They go in batches of `env.num_envs`, so with
enough environments a generation is one batch.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from rlrun.agents.base import AGENT_STATE, Agent, Policy, RunningEpisodes, Setup
from rlrun.agents.genomes import Breeder, NEATSettings, Wiring
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise, derive_seeds
from rlrun.envs.base import Step
from rlrun.networks.distributions import masked
from rlrun.networks.lazy import Tensor, torch

STEEPNESS = 4.9


def packed(wirings: list[Wiring]) -> tuple[Array, ...]:
    """Packs networks into flat arrays for the `activate` kernel.

    The arrays are each network's first node, each node's first link, the nodes' indices and biases, and the
    links' sources and weights.
    """
    nodes = [node for wiring in wirings for node in wiring]
    links = [link for _, _, incoming in nodes for link in incoming]
    return (
        np.array([0, *itertools.accumulate(map(len, wirings))]),
        np.array([0, *itertools.accumulate(len(incoming) for _, _, incoming in nodes)]),
        np.array([place for place, _, _ in nodes], np.int64),
        np.array([bias for _, bias, _ in nodes], np.float64),
        np.array([source for source, _ in links], np.int64),
        np.array([weight for _, weight in links], np.float64),
    )


@kernel
def activate(networks: tuple[Array, ...], chosen: Array, obs: Array, outputs: int) -> Array:
    """Runs row i of `obs` through the network `chosen[i]`. A row with a negative `chosen[i]` is skipped."""
    first_node, first_link, places, biases, sources, weights = networks
    inputs, result = obs.shape[1], np.zeros((len(obs), outputs))
    values = np.zeros(inputs + outputs + len(places))
    for i in range(len(obs)):
        if chosen[i] < 0:
            continue
        values[:inputs], values[inputs : inputs + outputs] = obs[i], 0.0
        for node in range(first_node[chosen[i]], first_node[chosen[i] + 1]):
            total = biases[node]
            for link in range(first_link[node], first_link[node + 1]):
                total += weights[link] * values[sources[link]]
            values[places[node]] = 1 / (1 + np.exp(-STEEPNESS * total))
        result[i] = values[inputs : inputs + outputs]
    return result


class Champion(Policy):
    """The fittest network of the latest generation."""

    stored, varying = {"wiring": "wiring"}, ("wiring",)
    scratch = ("outputs", "_packed")

    def __init__(self, setup: Setup[NEATSettings]) -> None:
        super().__init__(setup)
        self.outputs = 1 if setup.discrete and setup.action_size == 2 else setup.action_size
        self.wiring: Wiring
        self.adopt([])

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.adopt(self.wiring)

    @property
    def reads_pixels(self) -> bool:
        return self.setup.layout.divisors() is not None

    def adopt(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self._packed = packed([self.wiring])

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return self.actions(self._packed, np.zeros(len(obs), np.int64), obs)

    def actions(self, networks: tuple[Array, ...], chosen: Array, obs: Array) -> Array:
        rows = obs.reshape(len(obs), -1)
        outputs = activate(networks, chosen, rows / 255 if self.reads_pixels else rows, self.outputs)
        if not self.setup.discrete:
            low, high = self.setup.bounds
            return (low + outputs * (high - low)).astype(np.float32).clip(low, high)
        if self.outputs < self.setup.action_size:  # one output chooses between two actions
            outputs = np.column_stack([outputs[:, 0] > 0.5, outputs[:, 0] <= 0.5])
        return self.setup.allowed(outputs, obs).argmax(axis=1)

    def best_actions(self, obs: Tensor, mask: Tensor | None) -> Tensor:
        """The champion's actions, computed with PyTorch operations so that the policy can be exported."""
        rows = obs.flatten(1).double() / (255 if self.reads_pixels else 1)
        zero, inputs = torch.zeros_like(rows[:, 0]), rows.shape[1]
        values: dict[int, Tensor] = {}
        for place, bias, links in self.wiring:
            terms = (
                weight * (rows[:, source] if source < inputs else values[source]) for source, weight in links
            )
            values[place] = 1 / (1 + (-STEEPNESS * sum(terms, zero + bias)).exp())
        outputs = torch.stack([values.get(inputs + i, zero) for i in range(self.outputs)], dim=1)
        if not self.setup.discrete:
            low, high = map(torch.tensor, self.setup.bounds)
            return (low + outputs.float() * (high - low)).clamp(low, high)
        if self.outputs < self.setup.action_size:
            outputs = torch.stack([outputs[:, 0] > 0.5, outputs[:, 0] <= 0.5], dim=1).double()
        return masked(outputs, mask).argmax(dim=1)


class NEAT(Agent):
    Settings = NEATSettings
    Policy = Champion
    actions = ("discrete", "bounded")
    needs = "one player"
    masks = needs_whole_episodes = True
    settings: NEATSettings
    policy: Champion
    stored = AGENT_STATE | {
        "breeder": "breeder",
        "networks": "networks",
        "returns": "returns",
        "jobs": "jobs",
        "playing": "active_envs",
    }
    varying = ("metrics", "networks")

    def __init__(self, setup: Setup[NEATSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.breeder = Breeder(self.settings, int(np.prod(setup.obs_space.shape)), self.policy.outputs)
        self._begin_generation()

    def act(self, obs: Array) -> Array:
        chosen = np.where(self.active_envs, self.jobs // self.settings.episodes, -1)
        return self.policy.actions(self.networks, chosen, obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.returns[self.jobs[step.valid]] += step.reward[step.valid]
        self.active_envs = self.active_envs & ~step.ended

    def restart_episodes(self, running: RunningEpisodes, step: Step) -> None:
        """Starts the next batch of episodes once all of this batch have ended.

        Breeds after the last batch.
        """
        if self.active_envs.any():
            return
        if self.jobs[-1] + 1 < len(self.returns):
            self._begin_batch(self.jobs[-1] + 1)
        else:
            self._breed()
        running.begin_episodes()

    def seeds_to_begin_from(self) -> list[int] | None:
        """Gives every genome the same episodes, so that fitness depends less on luck."""
        if not self.settings.same_episodes:
            return None
        seeds = derive_seeds(self.setup.seed, f"generation {self.clock.updates}", self.settings.episodes)
        return [seeds[job % len(seeds)] for job in self.jobs]

    def _breed(self) -> None:
        fitness = self.returns.reshape(-1, self.settings.episodes).mean(axis=1)
        champion = self.breeder.wirings()[fitness.argmax()]
        self.policy.adopt(champion)
        self.breeder.breed(fitness.tolist())
        self.clock.updates += 1
        self.record(
            generation=self.clock.updates,
            best_fitness=fitness.max(),
            mean_fitness=fitness.mean(),
            nodes=len(champion),
            links=sum(len(incoming) for _, _, incoming in champion),
            **self.breeder.metrics(),
        )
        self._begin_generation()

    def abandon_episodes(self) -> None:
        self._begin_batch(self.jobs[0])

    def _begin_generation(self) -> None:
        self.networks = packed(self.breeder.wirings())
        self.returns = np.zeros(self.settings.population * self.settings.episodes)
        self._begin_batch(0)

    def _begin_batch(self, first: int) -> None:
        self.jobs = first + np.arange(self.setup.num_envs)  # each is one episode of one genome
        self.active_envs = self.jobs < len(self.returns)
        self.returns[first:] = 0
