# PPO with an LSTM. It guesses for some 300,000 steps, and stops once it has learned to look back at the object.
train: {steps: 2400000, stop_at_return: 0.95}
eval: {every: 50000, selection_episodes: 100}
env:
  num_envs: 32
  wrappers: [{_target_: rlrun.OneHotCodes, key: image, counts: [11, 6, 3]}]
  read_as: vector
network:
  name: lstm
  hidden: [64]
agent:
  update_every: 1024
  entropy_weight: 0.02
  shared_network: true
  normalise_obs: true
schedule:
  lr: {end: 0.3}
