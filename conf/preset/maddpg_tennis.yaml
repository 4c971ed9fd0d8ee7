# MADDPG on Tennis. Wide noise keeps hard balls in the replay once rallies grow long.
train: {steps: 200000}
env: {num_envs: 4}
eval: {every: 5000, selection_episodes: 50}
agent:
  critic_sees: own
  gamma: 0.97
  tau: 0.03
  n_step: 2
  noise_sigma: 0.25
  warmup_steps: 5000
  normalise_obs: true
  normalise_reward: true
