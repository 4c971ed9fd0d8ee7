# The field's usual PPO, with a narrower first policy and a faster start.
network: {activation: tanh}
agent:
  update_every: 512
  gae_lambda: 0.9
  batch_size: 64
  epochs: 10
  entropy_weight: 0.0
  log_std: -0.3
  normalise_obs: true
  normalise_reward: true
