# MAPPO on the compiled simple_spread.
train: {steps: 4000000}
env: {num_envs: 128}
eval: {every: 1000000, selection_episodes: 50}
network: {hidden: [64, 64]}
agent:
  lr: 0.002
  gamma: 0.95
  gae_lambda: 0.9
  update_every: 3200
  batch_size: 1200
  epochs: 4
  entropy_weight: 0.01
  normalise_obs: true
  normalise_reward: true
