# PPO on Pendulum-v1.
train: {steps: 99000}
eval: {every: 19800}
agent:
  gamma: 0.9
  batch_size: 64
  epochs: 10
  entropy_weight: 0.0
  normalise_obs: true
  normalise_reward: true
