# PPO by self-play. Dense layers are compiled, and learn more in a minute than convolutions do.
train: {steps: 20000000}
env: {num_envs: 256}
eval: {episodes: 2000, selection_episodes: 200}
selfplay: {snapshot_every: 500000, games: 500, random_moves: 0.05}
network:
  name: mlp
  hidden: [256, 128]
agent:
  lr: 0.002
  gamma: 0.97
  gae_lambda: 0.8
  update_every: 16384
  batch_size: 512
  epochs: 2
  entropy_weight: 0.03
  shared_network: true
