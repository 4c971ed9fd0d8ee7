# DQN on sparse MountainCar.
train: {steps: 200000}
eval: {every: 40000, selection_episodes: 10}
agent: {normalise_obs: true, update_every: 8, n_step: 5}
