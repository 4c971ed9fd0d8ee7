# DQN by self-play, on compiled dense layers.
train: {steps: 4000000}
eval: {episodes: 2000, selection_episodes: 200}
selfplay: {random_moves: 0.0, games: 500}
network:
  name: mlp
  hidden: [256, 128]
agent:
  gamma: 0.98
  n_step: 1
  dueling: true
  batch_size: 256
  update_every: 192
  tau: 0.02
  replay: {capacity: 300000}
schedule:
  epsilon: {end: 0.15}
