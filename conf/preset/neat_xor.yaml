# NEAT on exclusive or, for at most 100 generations. A return above 3.75 needs all four answers right.
train: {steps: 60000, stop_at_return: 3.76}
env: {num_envs: 150}
eval: {every: 600, episodes: 1}
tracking: {every: 600}
agent: {episodes: 1, add_node: 0.2, add_link: 0.5}  # at the default rates, neat-python seldom grows the hidden node in time
