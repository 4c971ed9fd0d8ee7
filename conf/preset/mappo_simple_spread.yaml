# Many short episodes at once, which the compiled game makes cheap.
train: {steps: 8000000}
env: {num_envs: 128}
eval: {every: 2000000, selection_episodes: 50}
network: {hidden: [128, 128]}
agent:
  lr: 0.002
  gamma: 0.95
  gae_lambda: 0.9
  update_every: 3200
  batch_size: 1200
  normalise_obs: true
  normalise_reward: true
