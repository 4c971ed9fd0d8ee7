# DQN by self-play. Many random moves, on both sides, take it down every line that an opponent could play.
train: {steps: 1000000}
eval: {episodes: 2000, selection_episodes: 200}
selfplay: {random_moves: 0.25, games: 500}
network: {hidden: [128, 128]}
agent:
  lr: 0.002
  gamma: 0.95
  n_step: 1
  update_every: 32
schedule:
  epsilon: {end: 0.15, length: 0.3}
