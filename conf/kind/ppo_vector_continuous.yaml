# The field's usual PPO, with shorter rollouts and ReLUs, which start faster.
agent:
  update_every: 512
  gae_lambda: 0.9
  batch_size: 64
  epochs: 10
  entropy_weight: 0.0
  normalise_obs: true
  normalise_reward: true
