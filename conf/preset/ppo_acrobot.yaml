# PPO on Acrobot-v1.
train: {steps: 400000}
env: {num_envs: 16}
eval: {every: 100000, selection_episodes: 30}
agent:
  lr: 0.002
  gae_lambda: 0.85
  epochs: 10
  entropy_weight: 0.005
  normalise_obs: true
  normalise_reward: true
