# PPO on CartPole-v1.
train: {steps: 60000}
eval: {every: 12000, selection_episodes: 10}
agent:
  gamma: 0.98
  update_every: 512
  epochs: 10
  entropy_weight: 0.0
  normalise_obs: true
  normalise_reward: true
network: {activation: tanh}
