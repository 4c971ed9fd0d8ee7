# DQN on sparse MountainCar, exploring by a network of E-values.
train: {steps: 100000}
eval: {every: 25000, selection_episodes: 10}
agent: {normalise_obs: true, update_every: 8, n_step: 5}
explore: {name: evalue, gamma: 0.99, network: {lr: 0.001}}
