"""NEAT (Stanley and Miikkulainen, 2002): evolves networks' wiring and weights. The breeding is in genomes.py.

Every genome plays `episodes` episodes, one in each environment. They go in waves of `env.num_envs`, so with
enough environments a generation is one batch.
"""

import itertools
from typing import Any

import numpy as np

from rlrun.agents.base import Agent, Policy, Setup
from rlrun.agents.genomes import Breeder, NEATSettings, Wiring
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step
from rlrun.jit import Array, kernel
from rlrun.streams import Noise

STEEPNESS = 4.9


def packed(wirings: list[Wiring]) -> tuple[Array, ...]:
    """The networks as flat arrays: where each one's nodes begin, where each node's links do, and those."""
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
def activate(networks: Any, chosen: Array, obs: Array, outputs: int) -> Array:
    """Row i of `obs` goes through the network `chosen[i]`, if that is 0 or more."""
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

    scratch = ("_packed",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.outputs = 1 if setup.discrete and setup.action_size == 2 else setup.action_size
        self.load_state_dict({"wiring": []})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.wiring: Wiring = state["wiring"]
        self._packed = packed([self.wiring])

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return self.actions(self._packed, np.zeros(len(obs), np.int64), obs)

    def actions(self, networks: Any, chosen: Array, obs: Array) -> Array:
        rows, space = obs.reshape(len(obs), -1), self.setup.action_space
        outputs = activate(networks, chosen, rows / 255 if obs.dtype == np.uint8 else rows, self.outputs)
        if not self.setup.discrete:
            return (
                (space.low + outputs * (space.high - space.low))
                .astype(np.float32)
                .clip(space.low, space.high)
            )
        return outputs.argmax(axis=1) if self.outputs == space.n else (outputs[:, 0] <= 0.5).astype(np.int64)


class NEAT(Agent):
    Settings = NEATSettings
    Policy = Champion
    actions = ("discrete", "bounded")
    needs = "one player"

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.breeder = Breeder(self.settings, int(np.prod(setup.obs_space.shape)), self.policy.outputs)
        self._begin_generation()

    def act(self, obs: Array) -> Array:
        chosen = np.where(self.playing, self.jobs // self.settings.episodes, -1)
        return self.policy.actions(self.networks, chosen, obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.returns[self.jobs[step.valid]] += step.reward[step.valid]
        self.playing = self.playing & ~step.ended

    def next_wave(self) -> None:
        if self.jobs[-1] + 1 < len(self.returns):
            self._begin_wave(self.jobs[-1] + 1)
            return
        fitness = self.returns.reshape(-1, self.settings.episodes).mean(axis=1)
        champion = self.breeder.wirings()[fitness.argmax()]
        self.policy.load_state_dict({"wiring": champion})
        self.breeder.breed(fitness.tolist())
        self.clock.updates += 1
        self.record(
            generation=self.clock.updates,
            best_fitness=fitness.max(),
            mean_fitness=fitness.mean(),
            nodes=len(champion),
            links=sum(len(incoming) for _, _, incoming in champion),
            **self.breeder.figures(),
        )
        self._begin_generation()

    def abandon_episodes(self) -> None:
        self._begin_wave(self.jobs[0])

    def _begin_generation(self) -> None:
        self.networks = packed(self.breeder.wirings())
        self.returns = np.zeros(self.settings.population * self.settings.episodes)
        self._begin_wave(0)

    def _begin_wave(self, first: int) -> None:
        self.jobs = first + np.arange(self.setup.num_envs)  # each is one episode of one genome
        self.playing = self.jobs < len(self.returns)
        self.returns[first:] = 0
