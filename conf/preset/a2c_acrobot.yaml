# A2C on Acrobot-v1.
train: {steps: 200000}
env: {num_envs: 16}
eval: {every: 50000, selection_episodes: 40}
agent:
  lr: 0.002
  gae_lambda: 0.9
  entropy_weight: 0.0
  normalise_obs: true
  normalise_reward: true
network: {activation: tanh}
