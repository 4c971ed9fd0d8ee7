# Crashes are rare late in training, so each rollout is long enough to hold some.
train: {steps: 40000000}
eval: {selection_episodes: 50}
env: {num_envs: 128}
agent:
  lr: 0.002
  update_every: 16384
  batch_size: 512
  entropy_weight: 0.002
  normalise_reward: true
