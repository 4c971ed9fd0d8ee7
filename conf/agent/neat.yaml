# Evolves a network's wiring and weights. It needs the extra `neat`.
# The paper is Stanley and Miikkulainen, 2002, and the neat-python library does the breeding. A stored policy
# plays without that library. Every child comes from crossover, and the distance between genomes also counts
# nodes. Episodes must end. With env.num_envs at population x episodes, a generation is one batch.
#
# Nodes compute sigmoid(4.9x). Two actions share one output, which chooses the first above 0.5; more actions
# have an output each. A continuous action is an output stretched to the bounds. The policy is the latest
# generation's fittest network, and `updates` counts generations. It logs `generation`, `best_fitness`,
# `mean_fitness`, `species`, `threshold`, and the champion's `nodes` and `links`.
_target_: rlrun.agents.neat.NEAT
population: 150           # Genomes in a generation.
episodes: 3               # A genome's fitness is its mean return over this many episodes.
same_episodes: false      # Whether all genomes of a generation play from the same seeds, so that less of
                          # their ranking is luck.
elitism: 2                # How many of each species' fittest genomes go on unchanged.
survival: 0.2             # The share of each species that breeds.
stagnation: 20            # Generations without progress that end a species; the best two always stay.
add_node: 0.03            # The chance that a child gains a node.
add_link: 0.05            # The chance that a child gains a link.
nudge_weight: 0.8         # The chance that a weight is nudged.
nudge_bias: 0.7           # The chance that a bias is nudged.
nudge_size: 0.5           # The spread of a nudge.
redraw: 0.1               # The chance that a weight or a bias is drawn afresh instead.
threshold: 3.0            # The distance between genomes that first splits species.
species: [5, 10]          # The fewest and the most species. The threshold moves by 0.3 a generation to keep
                          # their number in this range.
