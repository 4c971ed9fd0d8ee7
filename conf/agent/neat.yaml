# Evolves a network's wiring and weights. It needs the extra `neat`.
_target_: rlrun.agents.neat.NEAT
population: 150           # genomes in a generation
episodes: 3               # a genome's fitness is its mean return over this many
same_episodes: false      # a generation's genomes all play episodes from the same seeds
elitism: 2                # of each species, the fittest that go on unchanged
survival: 0.2             # share of each species that breeds
stagnation: 20            # generations without progress that end a species; the best two always stay
add_node: 0.03            # chance that a child gains a node
add_link: 0.05            # and a link
nudge_weight: 0.8         # chance that a weight is nudged
nudge_bias: 0.7           # and a bias
nudge_size: 0.5           # the spread of a nudge
redraw: 0.1               # chance that either is drawn afresh instead
threshold: 3.0            # the distance between genomes that first splits species
species: [5, 10]          # the threshold moves by 0.3 a generation, to keep their number within this
