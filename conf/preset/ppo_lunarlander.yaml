# PPO on LunarLander-v3.
train: {steps: 280000}
env: {num_envs: 16}
eval: {every: 70000, selection_episodes: 10}
agent:
  gamma: 0.995
  epochs: 10
  normalise_obs: true
  normalise_reward: true
