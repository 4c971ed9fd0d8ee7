# PPO on MountainCar-v0.
train: {steps: 300000}
env: {num_envs: 16}
eval: {every: 50000, selection_episodes: 40}
agent:
  update_every: 256
  batch_size: 64
  gae_lambda: 0.98
  entropy_weight: 0.0
  normalise_obs: true
  normalise_reward: true
network: {activation: tanh}
