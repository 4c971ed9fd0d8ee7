# The first level ends before any fireball arrives. Otherwise the player learns to hide, and leaves the coins.
train:
  steps: 600000
  levels: [{max_episode_steps: 50}, {max_episode_steps: 250}]
eval: {every: 100000, selection_episodes: 40, deterministic: false}
env:
  num_envs: 64
  frame_skip: 8
  frame_stack: 2
  pixels: {size: 48}
network:
  convs: [[16, 6, 3], [16, 4, 2]]
  hidden: [128]
  norm: layer
  centre_pixels: true
agent:
  gamma: 0.95
  gae_lambda: 0.8
  epochs: 2
  entropy_weight: 0.02
  reward_clip: 1.0
