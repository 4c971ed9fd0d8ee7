# MADDPG on Tennis.
train: {steps: 200000}
env: {num_envs: 4}
eval: {every: 10000, selection_episodes: 50}
agent:
  critic_sees: own
  n_step: 3
  warmup_steps: 5000
  normalise_obs: true
  normalise_reward: true
