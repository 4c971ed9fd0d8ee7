# Independent DQN on ride-sharing: each passenger shortens its own wait.
train: {steps: 400000}
eval: {episodes: 1000, selection_episodes: 500}
agent:
  n_step: 1
  double: false
  update_every: 32
  target_update: none     # there is no next state to value
  normalise_obs: true
  replay: {capacity: 10000}
