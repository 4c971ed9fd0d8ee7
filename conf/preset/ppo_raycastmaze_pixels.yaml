# PPO with an LSTM, from a small maze. The entropy bonus ends early, so that the policy learns to do without chance.
train:
  steps: 12000000
  levels:
    - {options.map_size: 6, max_episode_steps: 200}
    - {options.map_size: 10, max_episode_steps: 300}
    - {options.map_size: 10, max_episode_steps: 500}
    - {options.map_size: 10}
eval: {selection_episodes: 100}
env:
  num_envs: 128
  frame_stack: 1
  pixels: {size: 12, grey: false}
network:
  name: lstm
  convs: []
  hidden: [64]
  norm: layer
  centre_pixels: true
agent:
  lr: 0.0015
  gamma: 0.99
  gae_lambda: 0.5
  update_every: 4096
  batch_size: 512
  epochs: 2
  entropy_weight: 0.003
  normalise_advantage: false  # most batches hold no reward, and their noise would be blown up
  normalise_reward: true
schedule:
  lr: {end: 0.2}
  entropy: {shape: linear, start: 1.0, end: 0.0, length: 0.35}
