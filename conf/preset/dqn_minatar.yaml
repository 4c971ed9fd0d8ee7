# DQN on any MinAtar game, with 5-step returns and one update for each step of the 64 games.
defaults: [_minatar, _self_]
env: {num_envs: 64}
agent:
  lr: 0.0005
  n_step: 5
  update_every: 64
  dueling: true
