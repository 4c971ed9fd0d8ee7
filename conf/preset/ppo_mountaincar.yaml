# PPO on MountainCar-v0.
train: {steps: 1000000}
env: {num_envs: 16}
eval: {every: 100000, selection_episodes: 40}
agent:
  update_every: 1024
  gae_lambda: 0.98
  normalise_obs: true
  normalise_reward: true
network: {activation: tanh}
