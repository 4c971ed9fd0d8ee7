"""A population of genomes, bred by the neat-python library, and saved as plain values."""

import configparser
import copy
import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rlrun.config.switches import Needs
from rlrun.config.types import Fraction, Int, NonNegative, Positive, PositiveCount, Share
from rlrun.errors import UserError, needing
from rlrun.state import require_names

# A network's nodes in evaluation order, each as (index, bias, [(source's index, weight), ...]). The inputs
# have the first indices, then the outputs, then the hidden nodes.
Wiring = list[tuple[int, float, list[tuple[int, float]]]]

MOST_FIRST_LINKS = 10_000
THRESHOLD_STEP, THRESHOLD_RANGE = 0.3, (1.5, 4.5)
SEED_FOR_EACH = Needs(
    "env.vectorised=false, if the vector version takes only one seed",
    lambda _, parts: not getattr(parts.env, "takes_one_seed", False),
)


@dataclass(frozen=True)
class NEATSettings:
    population: Annotated[Int, Field(ge=4, le=100_000)]
    episodes: Annotated[Int, Field(ge=1, le=1000)]
    elitism: Annotated[Int, Field(ge=0, le=100)]
    survival: Share
    stagnation: PositiveCount
    add_node: Fraction
    add_link: Fraction
    nudge_weight: Fraction
    nudge_bias: Fraction
    nudge_size: NonNegative
    redraw: Fraction
    threshold: Positive
    species: tuple[PositiveCount, PositiveCount]
    same_episodes: Annotated[bool, SEED_FOR_EACH]


def _library_config(neat: Any, s: NEATSettings, inputs: int, outputs: int) -> Any:
    def number(
        name: str, mean: float = 0, spread: float = 0, nudge: float = 0, redraw: float = 0
    ) -> dict[str, Any]:
        start = {
            "init_mean": mean,
            "init_stdev": spread,
            "init_type": "gaussian",
            "min_value": -30,
            "max_value": 30,
        }
        change = {"mutate_rate": nudge, "mutate_power": s.nudge_size, "replace_rate": redraw}
        return {f"{name}_{key}": value for key, value in (start | change).items()}

    def fixed(name: str, value: str) -> dict[str, Any]:
        return {f"{name}_default": value, f"{name}_options": value, f"{name}_mutate_rate": 0}

    genome = {"num_inputs": inputs, "num_outputs": outputs, "num_hidden": 0, "feed_forward": True}
    genome |= number("weight", 0, 1, s.nudge_weight, s.redraw) | number("bias", 0, 1, s.nudge_bias, s.redraw)
    genome |= number("response", 1) | fixed("activation", "sigmoid") | fixed("aggregation", "sum")
    sections = {
        "NEAT": {
            "pop_size": s.population,
            "fitness_criterion": "max",
            "fitness_threshold": 0,
            "no_fitness_termination": True,
            "reset_on_extinction": True,
        },
        "DefaultGenome": genome
        | {
            "initial_connection": "full_direct",
            "conn_add_prob": s.add_link,
            "node_add_prob": s.add_node,
            "conn_delete_prob": 0,
            "node_delete_prob": 0,
            "single_structural_mutation": False,
            "structural_mutation_surer": "default",
            "enabled_default": True,
            "enabled_mutate_rate": 0,
            "enabled_rate_to_true_add": 0,
            "enabled_rate_to_false_add": 0,
            "compatibility_disjoint_coefficient": 1,
            "compatibility_weight_coefficient": 0.5,
        },
        "DefaultSpeciesSet": {"compatibility_threshold": s.threshold},
        "DefaultStagnation": {
            "species_fitness_func": "max",
            "max_stagnation": s.stagnation,
            "species_elitism": 2,
        },
        "DefaultReproduction": {
            "elitism": s.elitism,
            "survival_threshold": s.survival,
            "min_species_size": 1,
        },
    }
    parser = configparser.ConfigParser()
    parser.read_dict(sections)  # type: ignore[arg-type]
    with tempfile.TemporaryDirectory() as folder:  # the library reads only files
        with (path := Path(folder) / "neat.ini").open("w", encoding="utf-8") as file:
            parser.write(file)
        parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        return neat.Config(*parts, str(path))


class Breeder:
    """Breeds a NEAT population. Its randomness is Python's global generator, which a run seeds and saves."""

    def __init__(self, settings: NEATSettings, inputs: int, outputs: int) -> None:
        with needing("neat-python", "neat"):
            import neat
        if inputs * outputs > MOST_FIRST_LINKS:
            raise UserError(
                f"agent=neat would start from {inputs * outputs:,} links, "
                f"and takes at most {MOST_FIRST_LINKS:,}. Use a smaller observation."
            )
        self.neat, self.settings, self.inputs = neat, settings, inputs
        self.config = _library_config(neat, settings, inputs, outputs)
        self.population = neat.Population(self.config)

    def wirings(self) -> list[Wiring]:
        return [self._wiring(genome) for genome in self.population.population.values()]

    def breed(self, fitness: list[float]) -> None:
        """Makes the next generation, from the fitness of each of `wirings`."""

        def assign_fitness(genomes: list[tuple[int, Any]], config: Any) -> None:
            for (_, genome), value in zip(genomes, fitness, strict=True):
                genome.fitness = value

        # Each species keeps its elite, so many species leave room for fewer of them.
        room = self.settings.population // len(self.population.species.species)
        self.config.reproduction_config.elitism = min(self.settings.elitism, room)
        self.population.run(assign_fitness, 1)
        self.population.reproduction.ancestors.clear()
        (fewest, most), count = self.settings.species, len(self.population.species.species)
        moved = self.metrics()["threshold"] + THRESHOLD_STEP * ((count > most) - (count < fewest))
        lowest, highest = THRESHOLD_RANGE
        within = min(max(moved, min(lowest, self.settings.threshold)), max(highest, self.settings.threshold))
        self.config.species_set_config.compatibility_threshold = within

    def metrics(self) -> dict[str, float]:
        threshold = self.config.species_set_config.compatibility_threshold
        return {"species": len(self.population.species.species), "threshold": threshold}

    def _wiring(self, genome: Any) -> Wiring:
        network = self.neat.nn.FeedForwardNetwork.create(genome, self.config)
        keys = dict.fromkeys(
            [*network.input_nodes, *network.output_nodes, *(node[0] for node in network.node_evals)]
        )
        places = {key: place for place, key in enumerate(keys)}
        return [
            (places[key], bias, [(places[source], weight) for source, weight in links])
            for key, _, _, bias, _, links in network.node_evals
        ]

    def _counters(self) -> list[tuple[Any, str]]:
        population = self.population
        owners = population.reproduction, population.species, self.config.genome_config
        return list(zip(owners, ("genome_indexer", "indexer", "node_indexer"), strict=True))

    def state_dict(self) -> dict[str, Any]:
        population, counters = self.population, []
        for owner, name in self._counters():
            counters.append(value := getattr(owner, name) and next(getattr(owner, name)))
            setattr(owner, name, None if value is None else itertools.count(value))
        genomes = [
            (
                genome.key,
                *(
                    [dict(vars(gene)) for gene in genes.values()]
                    for genes in (genome.nodes, genome.connections)
                ),
            )
            for genome in population.population.values()
        ]
        species = [
            vars(each) | {"representative": each.representative.key, "members": list(each.members)}
            for each in population.species.species.values()
        ]
        innovations = population.reproduction.innovation_tracker.global_counter
        progress = population.generation, innovations, self.metrics()["threshold"]
        return {"genomes": genomes, "species": species, "counters": counters, "progress": progress}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("genomes", "species", "counters", "progress"), state)
        population, genes, state = self.population, self.neat.genes, copy.deepcopy(state)
        genomes = population.population = {}
        for key, nodes, links in state["genomes"]:
            genomes[key] = genome = self.neat.DefaultGenome(key)
            genome.nodes = {node["key"]: _filled(genes.DefaultNodeGene, node) for node in nodes}
            genome.connections = {link["key"]: _filled(genes.DefaultConnectionGene, link) for link in links}
        population.species.species = {}
        for saved in state["species"]:
            each = population.species.species[saved["key"]] = _filled(self.neat.species.Species, saved)
            each.update(genomes[each.representative], {key: genomes[key] for key in each.members})
        for (owner, name), value in zip(self._counters(), state["counters"], strict=True):
            setattr(owner, name, None if value is None else itertools.count(value))
        population.generation, innovations, threshold = state["progress"]
        population.reproduction.innovation_tracker.global_counter = innovations
        self.config.species_set_config.compatibility_threshold = threshold


def _filled(kind: Any, attributes: dict[str, Any]) -> Any:
    instance = object.__new__(kind)
    vars(instance).update(attributes)
    return instance
