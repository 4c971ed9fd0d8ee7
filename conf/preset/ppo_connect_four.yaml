# PPO by self-play, on compiled dense layers. Much entropy keeps it meeting positions off its own best lines.
train: {steps: 25000000}
env: {num_envs: 256}
eval: {episodes: 2000, selection_episodes: 200}
selfplay: {snapshot_every: 1000000, games: 500}
network:
  name: mlp
  hidden: [256, 128]
agent:
  lr: 0.003
  gamma: 0.99
  gae_lambda: 0.7
  update_every: 16384
  batch_size: 512
  epochs: 2
  entropy_weight: 0.15
  shared_network: true
